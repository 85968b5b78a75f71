"""The network of Li et al. (CVPR 2020), section 4: attend, pool, contrast, decode.

Shapes: B groups, N images a group, L words, D the blocks' width, H the LSTM's, V the vocabulary.
A mask is True where there is an image.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from groupcap.captioners.architecture import Architecture
from groupcap.captioners.base import PADDING
from groupcap.captioners.vocabulary import BOUNDARY


class Projection(nn.Module):
    """Standardise an encoder's features and narrow them to D.

    The paper gives no width and takes the features as they are. Narrowing them first makes
    every later layer small enough to train on a CPU.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, features: int, config: Architecture) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))
        self.dropout = nn.Dropout(config.feature_dropout)
        self.linear = nn.Linear(features, config.width)

    def fit(self, features: Tensor) -> None:
        features = self.compress(features.float())
        variance = features.var(0)
        self.mean.copy_(features.mean(0))
        self.deviation.copy_((variance + 0.1 * variance.mean()).sqrt().clamp(min=1e-6))

    def forward(self, features: Tensor) -> Tensor:
        features = self.compress(features.to(self.mean.dtype))
        return self.linear(self.dropout((features - self.mean) / self.deviation))

    @staticmethod
    def compress(features: Tensor) -> Tensor:
        """A signed square root: ResNet50's features are mostly near zero, with a long tail."""
        return features.sign() * features.abs().sqrt()


class SelfAttention(nn.Module):
    """The paper's F: one head of attention among a set of images, then a feed-forward layer.

    The literal block adds the attention to the values and has no normalisation. The default one
    normalises first and adds to its input, as transformers now do; it bears a higher learning rate.
    """

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        width = config.width
        self.literal = config.block == "literal"
        norm = nn.Identity if self.literal else nn.LayerNorm
        self.attention_norm, self.feed_forward_norm = norm(width), norm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        # The paper does not give the inner width.
        self.feed_forward = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, images: Tensor, mask: Tensor) -> Tensor:
        """(B, N, D) and (B, N) to (B, N, D)."""
        query, key, value = self.query_key_value(self.attention_norm(images)).chunk(3, dim=-1)
        scores = query @ key.mT / math.sqrt(key.size(-1))  # (B, N, N)
        # Finite, so that a set with no images gives numbers, which pooling then discards.
        scores = scores.masked_fill(~mask[:, None, :], torch.finfo(scores.dtype).min)
        images = (value if self.literal else images) + scores.softmax(-1) @ value
        return images + self.feed_forward(self.feed_forward_norm(images))


def pool(images: Tensor, mask: Tensor) -> Tensor:
    """(B, N, D) to (B, D): the mean of the images that are there, or zero if there are none."""
    return (images * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


class GroupEncoder(nn.Module):
    """Summarise each side, and subtract from both what all the images have in common."""

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.within_side = SelfAttention(config)  # shared by targets and references
        self.over_all = SelfAttention(config)

    def forward(self, images: Tensor, targets: Tensor, references: Tensor) -> Tensor:
        """(images, D), and two (B, N) of its rows or PADDING, to (B, 4D)."""

        def summarise(block: SelfAttention, rows: Tensor) -> Tensor:
            mask = rows != PADDING
            return pool(block(images[rows], mask), mask)

        target = summarise(self.within_side, targets)
        reference = summarise(self.within_side, references)
        common = summarise(self.over_all, torch.cat([targets, references], dim=1))
        return torch.cat([target, reference, target - common, reference - common], dim=-1)


class DecoderState(NamedTuple):
    group: Tensor  # (B, D), shown to the LSTM again with every word
    hidden: Tensor  # (B, H)
    cell: Tensor  # (B, H)


class Decoder(nn.Module):
    """An LSTM that starts from the group's vector.

    The paper makes that vector the first hidden state. Here a layer maps it there, so that H is
    free, and another adds it to each word, so that the last word sees it as well as the first.
    """

    def __init__(self, words: int, config: Architecture) -> None:
        super().__init__()
        self.to_hidden = nn.Linear(4 * config.width, config.hidden)
        self.to_input = nn.Linear(4 * config.width, config.width)
        self.embedding = nn.Embedding(words, config.width)
        self.lstm = nn.LSTMCell(config.width, config.hidden)
        self.output = nn.Linear(config.hidden, words)
        self.dropout = nn.Dropout(config.dropout)

    def start(self, group: Tensor) -> DecoderState:
        group = self.dropout(group)
        hidden = self.to_hidden(group).tanh()
        return DecoderState(self.to_input(group), hidden, torch.zeros_like(hidden))

    def step(self, previous: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """From the previous words (B,), the logits (B, V) of the next."""
        word = self.dropout(self.embedding(previous))
        hidden, cell = self.lstm(word + state.group, (state.hidden, state.cell))
        return self.output(self.dropout(hidden)), DecoderState(state.group, hidden, cell)

    def forward(self, group: Tensor, phrases: Tensor) -> Tensor:
        """(B, 4D) and (B, L) to the logits (B, L, V) of each word, given those before it."""
        previous = nn.functional.pad(phrases[:, :-1].clamp(min=0), (1, 0), value=BOUNDARY)
        state, logits = self.start(group), []
        for words in previous.unbind(1):
            step_logits, state = self.step(words, state)
            logits.append(step_logits)
        return torch.stack(logits, dim=1)


class Network(nn.Module):
    def __init__(self, features: int, words: int, config: Architecture) -> None:
        super().__init__()
        self.project = Projection(features, config)
        self.encode = GroupEncoder(config)
        self.decode = Decoder(words, config)

    def forward(
        self, features: Tensor, targets: Tensor, references: Tensor, phrases: Tensor
    ) -> Tensor:
        """The negative log-probability (B,) of each group's phrase."""
        return self.surprise(self.encode(self.project(features), targets, references), phrases)

    def surprise(self, group: Tensor, phrases: Tensor) -> Tensor:
        logits = self.decode(group, phrases)
        return nn.functional.cross_entropy(logits.mT, phrases, reduction="none").sum(1)
