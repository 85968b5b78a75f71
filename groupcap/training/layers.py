"""The network of Li et al. (CVPR 2020), section 4: attend, pool, contrast, decode.

Shapes: B groups, N images a group, L words, C components of a feature, D the blocks' width,
G a group vector's, H the LSTM's, V the vocabulary. A mask is True where there is an image.
`captioners/network/network.py` runs the trained layers without PyTorch.
"""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from groupcap.captioners.base import PADDING
from groupcap.captioners.network import network as trained
from groupcap.captioners.network.beam_search import BOUNDARY
from groupcap.captioners.network.network import Architecture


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
        features = compress(features.double())
        variances, axes = torch.linalg.eigh(features.T.cov(correction=0))  # ascending
        count = self.basis.size(1)
        variances, axes = variances[-count:].clamp(min=0), axes[:, -count:]
        axes *= axes.sum(0).sign()  # eigh's choice of signs varies between machines
        # Only halfway to equal variances: the weakest components are mostly noise.
        scales = ((variances + variances.mean()) / 2 + 1e-12).rsqrt()
        self.mean.copy_(features.mean(0))
        self.basis.copy_(axes * scales)

    def forward(self, features: Tensor) -> Tensor:
        return (compress(features.to(self.mean.dtype)) - self.mean) @ self.basis


def compress(features: Tensor) -> Tensor:
    return features.sign() * features.abs().sqrt()


class Images(NamedTuple):
    """A set of images for each group."""

    vectors: Tensor  # (B, N, D)
    mask: Tensor  # (B, N)

    @classmethod
    def at(cls, rows: Tensor, vectors: Tensor) -> Self:
        """Look up (B, N) `rows` in (images, D) `vectors`. A row of PADDING is masked out."""
        return cls(nn.functional.embedding(rows.clamp(min=0), vectors), rows != PADDING)

    def beside(self, other: "Images") -> "Images":
        return Images(*(torch.cat(pair, dim=1) for pair in zip(self, other, strict=True)))

    def pooled(self) -> Tensor:
        """(B, D): the mean of the images that are there, or zero if there are none."""
        count = self.mask.sum(1, keepdim=True).clamp(min=1)
        return (self.vectors * self.mask[..., None]).sum(1) / count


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

    def attend(self, images: Images, pairs: Tensor | bool = True) -> tuple[Tensor, Tensor]:
        """The (B, N, N) weights and the (B, N, D) values. (N, N) `pairs` says who may see whom."""
        query, key, value = self.query_key_value(self.attention_norm(images.vectors)).chunk(3, -1)
        scores = query @ key.mT / math.sqrt(key.size(-1))
        visible = images.mask[:, None, :] & pairs
        # Finite, so that an image that can see none gets weights of zero and not NaN.
        scores = scores.masked_fill(~visible, torch.finfo(scores.dtype).min)
        return scores.softmax(-1) * visible, value

    def forward(self, images: Images, pairs: Tensor | bool = True) -> Images:
        weights, value = self.attend(images, pairs)
        vectors = (value if self.literal else images.vectors) + weights @ value
        return Images(vectors + self.feed_forward(self.feed_forward_norm(vectors)), images.mask)


class AttentionAcross(nn.Module):
    """Appendix B.2.1: one block over both sides, which are then parted again."""

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.kind = config.parts.across
        self.block = SelfAttention(config)
        if self.kind == "all":  # so that the block can tell the sides apart
            self.mark_target = nn.Linear(config.width, config.width)
            self.mark_reference = nn.Linear(config.width, config.width)

    def forward(self, targets: Images, references: Images) -> tuple[Images, Images]:
        if self.kind == "all":
            targets = Images(self.mark_target(targets.vectors), targets.mask)
            references = Images(self.mark_reference(references.vectors), references.mask)
        elif self.kind == "negative":
            references = Images(-references.vectors, references.mask)
        both, first = targets.beside(references), targets.mask.size(1)
        is_target = torch.arange(both.mask.size(1), device=both.mask.device) < first
        vectors, _ = self.block(both, self.kind == "all" or is_target[:, None] != is_target)
        return Images(vectors[:, :first], targets.mask), Images(vectors[:, first:], references.mask)


class GroupEncoder(nn.Module):
    """Summarise each side, and follow the two summaries with the variant's differences."""

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        parts = config.parts
        self.differences = parts.differences
        self.width = (2 + len(self.differences)) * config.width

        # Without attention, what the images have in common is their plain mean too.
        def attention() -> nn.Module:
            return SelfAttention(config) if parts.within else nn.Identity()

        self.within_side = attention()  # shared by targets and references
        self.across = AttentionAcross(config) if parts.across else None
        self.over_all = attention() if any("common" in pair for pair in self.differences) else None

    def forward(self, images: Tensor, targets: Tensor, references: Tensor) -> Tensor:
        """Each group's vector, (B, G). The two sides are (B, N) rows of (images, D), or PADDING."""
        target_images, reference_images = Images.at(targets, images), Images.at(references, images)
        sides = self.within_side(target_images), self.within_side(reference_images)
        if self.across is not None:
            sides = self.across(*sides)
        summary = {"target": sides[0].pooled(), "reference": sides[1].pooled()}
        if self.over_all is not None:
            summary["common"] = self.over_all(target_images.beside(reference_images)).pooled()
        contrast = (summary[one] - summary[other] for one, other in self.differences)
        return torch.cat([summary["target"], summary["reference"], *contrast], dim=-1)


class Decoder(nn.Module):
    """An LSTM that starts from the group's vector.

    The paper makes that vector the first hidden state. Here a layer maps it there, so that H is
    free. It also scales and shifts the LSTM's output at every word, which spares the LSTM from
    carrying it to the end of the phrase, and makes learning several times quicker.
    """

    def __init__(self, group_width: int, words: int, config: Architecture) -> None:
        super().__init__()
        self.read_group = nn.Linear(group_width, 2 * config.hidden)
        self.embedding = nn.Embedding(words, config.width)
        self.lstm = nn.LSTM(config.width, config.hidden, batch_first=True)
        self.read_state = nn.Linear(config.hidden, config.hidden)
        self.output = nn.Linear(config.hidden, words)
        self.dropout = nn.Dropout(config.dropout)

    def phrase_loss(self, group: Tensor, phrases: Tensor) -> Tensor:
        """(B, G) and (B, L) to the negative log-probability (B,) of each phrase."""
        previous = nn.functional.pad(phrases[:, :-1].clamp(min=0), (1, 0), value=BOUNDARY)
        group, hidden = self.read_group(self.dropout(group)).chunk(2, dim=-1)
        start = hidden.tanh()[None], hidden.new_zeros(1, *hidden.shape)
        outputs, _ = self.lstm(self.dropout(self.embedding(previous)), start)
        shifted = self.read_state(outputs) * (1 + group[:, None]) + group[:, None]
        logits = self.output(self.dropout(shifted))
        losses = nn.functional.cross_entropy(
            logits.flatten(0, 1), phrases.flatten(), reduction="none"
        )
        return losses.view_as(phrases).sum(1)


class WordDetector(nn.Module):
    """A logistic regression for each word, on one image. The paper has no such part."""

    frequency: Tensor  # (V,) among training images; zero for "in", which claims nothing by itself

    def __init__(self, width: int, words: int) -> None:
        super().__init__()
        self.evidence = nn.Linear(width, words, bias=False)
        self.register_buffer("frequency", torch.zeros(words))

    def forward(self, images: Tensor) -> Tensor:
        """(images, D) to logits (images, V)."""
        return self.evidence(images) + self.frequency.logit(eps=1e-6)


class Network(nn.Module):
    def __init__(self, features: int, words: int, config: Architecture) -> None:
        super().__init__()
        self.config = config
        components = min(features, config.components)
        self.whiten = Whitening(features, components)
        # The paper gives no width for the blocks.
        self.project = nn.Sequential(
            nn.Dropout(config.feature_dropout), nn.Linear(components, config.width)
        )
        self.encode = GroupEncoder(config)
        self.decode = Decoder(self.encode.width, words, config)
        self.detect = WordDetector(config.width, words)

    def frozen(self) -> trained.Network:
        """A copy to caption with."""
        weights = {name: values.cpu().numpy() for name, values in self.state_dict().items()}
        return trained.Network(weights, self.config)

    def forward(
        self,
        whitened: Tensor,
        targets: Tensor,
        references: Tensor,
        phrases: Tensor,
        image_words: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The decoder's and the detector's loss for each group, both (B,).

        `whitened` is (images, C), and `targets` and `references` are rows of it. `image_words` is
        (images, V), with a 1 for each word that people used about an image.
        """
        images = self.project(whitened)
        phrase_loss = self.decode.phrase_loss(self.encode(images, targets, references), phrases)
        logits = self.detect(images if self.config.guided else images.detach())
        word_losses = nn.functional.binary_cross_entropy_with_logits(
            logits, image_words, reduction="none"
        )
        members = Images.at(
            torch.cat([targets, references], dim=1), word_losses.sum(1, keepdim=True)
        )
        return phrase_loss, members.pooled()[:, 0]
