"""The network of Li et al. (CVPR 2020), section 4: attend, pool, contrast, decode.

Shapes: B groups, N images a group, L words, C components of a feature, D the blocks' width,
H the LSTM's, V the vocabulary. A mask is True where there is an image.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from groupcap.captioners.architecture import Architecture
from groupcap.captioners.base import PADDING
from groupcap.captioners.vocabulary import BOUNDARY


class Whitening(nn.Module):
    """A fixed map from an encoder's features to their C leading principal components.

    The paper takes the features as they are. This is fitted once, before training; it leaves a
    network that has few photos to learn from less room to memorise them.
    """

    mean: Tensor
    basis: Tensor

    def __init__(self, features: int, components: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("basis", torch.eye(features, components))

    def fit(self, features: Tensor) -> None:
        features = _compress(features.double())
        variances, axes = torch.linalg.eigh(features.T.cov(correction=0))  # ascending
        count = self.basis.size(1)
        variances, axes = variances[-count:].clamp(min=0), axes[:, -count:]
        axes *= axes.sum(0).sign()  # eigh's choice of signs varies between machines
        # Only halfway to equal variances: the weakest components are mostly noise.
        scales = ((variances + variances.mean()) / 2 + 1e-12).rsqrt()
        self.mean.copy_(features.mean(0))
        self.basis.copy_(axes * scales)

    def forward(self, features: Tensor) -> Tensor:
        return (_compress(features.to(self.mean.dtype)) - self.mean) @ self.basis


def _compress(features: Tensor) -> Tensor:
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
    group: Tensor  # (B, H), constant
    hidden: Tensor  # (B, H)
    cell: Tensor  # (B, H)


class Decoder(nn.Module):
    """An LSTM that starts from the group's vector.

    The paper makes that vector the first hidden state. Here a layer maps it there, so that H is
    free. It also scales and shifts the LSTM's output at every word, which spares the LSTM from
    carrying it to the end of the phrase, and makes learning several times quicker.
    """

    def __init__(self, words: int, config: Architecture) -> None:
        super().__init__()
        self.read_group = nn.Linear(4 * config.width, 2 * config.hidden)
        self.embedding = nn.Embedding(words, config.width)
        self.lstm = nn.LSTM(config.width, config.hidden, batch_first=True)
        self.read_state = nn.Linear(config.hidden, config.hidden)
        self.output = nn.Linear(config.hidden, words)
        self.dropout = nn.Dropout(config.dropout)

    def start(self, group: Tensor) -> DecoderState:
        group, hidden = self.read_group(self.dropout(group)).chunk(2, dim=-1)
        return DecoderState(group, hidden.tanh(), hidden.new_zeros(hidden.shape))

    def forward(self, words: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """For each of the (B, L) words, the logits (B, L, V) of the one after it."""
        inputs = self.dropout(self.embedding(words))
        outputs, (hidden, cell) = self.lstm(inputs, (state.hidden[None], state.cell[None]))
        group = state.group[:, None]
        logits = self.output(self.dropout(self.read_state(outputs) * (1 + group) + group))
        return logits, DecoderState(state.group, hidden[0], cell[0])

    def surprise(self, group: Tensor, phrases: Tensor) -> Tensor:
        """(B, 4D) and (B, L) to the negative log-probability (B,) of each phrase."""
        previous = nn.functional.pad(phrases[:, :-1].clamp(min=0), (1, 0), value=BOUNDARY)
        logits, _ = self(previous, self.start(group))
        losses = nn.functional.cross_entropy(
            logits.flatten(0, 1), phrases.flatten(), reduction="none"
        )
        return losses.view_as(phrases).sum(1)


class Network(nn.Module):
    def __init__(self, features: int, words: int, config: Architecture) -> None:
        super().__init__()
        components = min(features, config.components)
        self.whiten = Whitening(features, components)
        # The paper gives no width for the blocks.
        self.project = nn.Sequential(
            nn.Dropout(config.feature_dropout), nn.Linear(components, config.width)
        )
        self.encode = GroupEncoder(config)
        self.decode = Decoder(words, config)

    def forward(
        self, whitened: Tensor, targets: Tensor, references: Tensor, phrases: Tensor
    ) -> Tensor:
        """The loss (B,) of each group. `whitened` is (images, C); the sides are rows of it."""
        return self.decode.surprise(
            self.encode(self.project(whitened), targets, references), phrases
        )
