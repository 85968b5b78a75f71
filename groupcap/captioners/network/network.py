"""A trained network's forward pass, in NumPy, so that captioning needs no PyTorch.

`training/layers.py` has the same layers, and explains them. Shapes: B groups, N images a side,
D the blocks' width, G a group vector's, H the LSTM's, V the vocabulary.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.base import PADDING
from groupcap.errors import InputError

# ---- The sizes and choices that define a network.


class Variant(NamedTuple):
    """Which parts turn a group's images into its vector."""

    within: bool = False  # attention within each side
    across: Literal["all", "cross", "negative"] | None = None  # then attention over both
    differences: tuple[tuple[str, str], ...] = ()  # the contrast: each is one summary less another
    per_image: bool = False  # each target is captioned alone, and they vote


_CONTRAST = (("target", "common"), ("reference", "common"))

VARIANTS = {
    # Section 4
    "average": Variant(),
    "sa": Variant(within=True),
    "average+contrast": Variant(differences=_CONTRAST),
    "sa+contrast": Variant(within=True, differences=_CONTRAST),
    # Appendix B.2
    "attenall": Variant(across="all"),
    "sa+ca": Variant(within=True, across="cross"),
    "sa+nca": Variant(within=True, across="negative"),
    "sa+contrast1": Variant(within=True, differences=(("target", "reference"),)),
    "sa+contrast2": Variant(within=True, differences=(("target", "common"),)),
    # Appendix C
    "per-image": Variant(per_image=True),
}


@dataclass(frozen=True)
class Architecture:
    components: int = 128  # principal components of the features that are kept
    width: int = 128  # of the attention blocks
    hidden: int = 256  # of the LSTM
    variant: str = "sa+contrast"
    block: str = "norm"  # or "literal": the equations of the paper's section 4.3 as they stand
    guided: bool = True  # the word detector's loss shapes the images' vectors too
    dropout: float = 0.2
    feature_dropout: float = 0.15

    def __post_init__(self) -> None:
        if self.variant not in VARIANTS:
            raise InputError(f"unknown variant {self.variant!r}; choose from {', '.join(VARIANTS)}")

    @property
    def parts(self) -> Variant:
        return VARIANTS[self.variant]


@dataclass(frozen=True)
class SearchOptions:
    beam: int = 3
    max_words: int = 10
    # A phrase's merit is its log-probability, plus how true it is of the targets, less how true of
    # the references, with these weights. At zero the likeliest comes first, as in the paper.
    truth: float = 1.25
    contrast: float = 0.9


# ---- A trained network's forward pass, in NumPy, so that captioning needs no PyTorch.

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]


class Images(NamedTuple):
    """A set of images for each group."""

    vectors: Floats  # (B, N, D)
    mask: NDArray[np.bool_]  # (B, N): True where there is an image

    @classmethod
    def at(cls, rows: Rows, vectors: Floats) -> Self:
        return cls(vectors[rows], rows != PADDING)

    def beside(self, other: "Images") -> "Images":
        return Images(np.hstack([self.vectors, other.vectors]), np.hstack([self.mask, other.mask]))

    def pooled(self) -> Floats:
        count = self.mask.sum(1, keepdims=True).clip(min=1)
        return (self.vectors * self.mask[..., None]).sum(1) / count


class DecoderState(NamedTuple):
    group: Floats  # (B, H), constant
    hidden: Floats
    cell: Floats


class Network:
    """It computes in double precision.

    In single precision, rounding varies enough with the shape of a batch to swap two phrases that
    are nearly tied, so a caption would depend on the other groups in its batch.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], config: Architecture) -> None:
        self.weights = {name: values.astype(np.float64) for name, values in weights.items()}
        self.config = config

    def images(self, features: np.ndarray) -> Floats:
        """An encoder's features to (images, D)."""
        centred = compress(features) - self.weights["whiten.mean"]
        return self._linear("project.1", centred @ self.weights["whiten.basis"])

    def groups(self, images: Floats, targets: Rows, references: Rows) -> Floats:
        """(B, G): a summary of each side, and then the variant's differences."""
        parts, sides = (
            self.config.parts,
            [Images.at(each, images) for each in (targets, references)],
        )
        everything = sides[0].beside(sides[1])
        if parts.within:
            sides = [self._block("encode.within_side", side) for side in sides]
        if parts.across:
            sides = self._across(*sides)
        summary = {"target": sides[0].pooled(), "reference": sides[1].pooled()}
        if any("common" in pair for pair in parts.differences):
            common = self._block("encode.over_all", everything) if parts.within else everything
            summary["common"] = common.pooled()
        contrast = (summary[one] - summary[other] for one, other in parts.differences)
        return np.hstack([summary["target"], summary["reference"], *contrast])

    def attend(
        self, block: str, images: Images, pairs: np.ndarray | bool = True
    ) -> tuple[Floats, Floats]:
        """The (B, N, N) weights and the (B, N, D) values. (N, N) `pairs` says who may see whom."""
        normal = self._norm(f"{block}.attention_norm", images.vectors)
        query, key, value = np.split(self._linear(f"{block}.query_key_value", normal), 3, -1)
        visible = images.mask[:, None, :] & pairs
        scores = np.where(visible, query @ key.mT / np.sqrt(key.shape[-1]), -1e30)
        return np.exp(log_softmax(scores)) * visible, value

    def start(self, groups: Floats) -> DecoderState:
        group, hidden = np.split(self._linear("decode.read_group", groups), 2, -1)
        return DecoderState(group, np.tanh(hidden), np.zeros_like(hidden))

    def next_words(self, words: Rows, state: DecoderState) -> tuple[Floats, DecoderState]:
        """For each of (B,) words, the log-probabilities (B, V) of the one after it."""
        inputs = {"ih": self.weights["decode.embedding.weight"][words], "hh": state.hidden}
        gates = sum(
            x @ self.weights[f"decode.lstm.weight_{name}_l0"].T
            + self.weights[f"decode.lstm.bias_{name}_l0"]
            for name, x in inputs.items()
        )
        let_in, keep, new, let_out = np.split(gates, 4, -1)
        cell = sigmoid(keep) * state.cell + sigmoid(let_in) * np.tanh(new)
        hidden = sigmoid(let_out) * np.tanh(cell)
        output = self._linear("decode.read_state", hidden) * (1 + state.group) + state.group
        logits = self._linear("decode.output", output)
        return log_softmax(logits), DecoderState(state.group, hidden, cell)

    def _block(self, name: str, images: Images, pairs: np.ndarray | bool = True) -> Images:
        weights, value = self.attend(name, images, pairs)
        vectors = (value if self.config.block == "literal" else images.vectors) + weights @ value
        normal = self._norm(f"{name}.feed_forward_norm", vectors)
        inner = self._linear(f"{name}.feed_forward.0", normal).clip(min=0)
        return Images(vectors + self._linear(f"{name}.feed_forward.2", inner), images.mask)

    def _across(self, targets: Images, references: Images) -> list[Images]:
        kind, ours, theirs = self.config.parts.across, targets.vectors, references.vectors
        if kind == "all":
            ours = self._linear("encode.across.mark_target", ours)
            theirs = self._linear("encode.across.mark_reference", theirs)
        elif kind == "negative":
            theirs = -theirs
        both = Images(ours, targets.mask).beside(Images(theirs, references.mask))
        is_target = np.arange(both.mask.shape[1]) < ours.shape[1]
        pairs = kind == "all" or is_target[:, None] != is_target
        vectors = self._block("encode.across.block", both, pairs).vectors
        ours, theirs = vectors[:, is_target], vectors[:, ~is_target]
        return [Images(ours, targets.mask), Images(theirs, references.mask)]

    def _linear(self, name: str, x: Floats) -> Floats:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return (x.reshape(-1, x.shape[-1]) @ weight.T + bias).reshape(*x.shape[:-1], len(bias))

    def _norm(self, name: str, x: Floats) -> Floats:
        if self.config.block == "literal":
            return x
        normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return normal * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]


def compress(features: np.ndarray) -> Floats:
    """A signed square root: ResNet50's features are mostly near zero, with a long tail."""
    return np.sign(features) * np.sqrt(abs(features), dtype=np.float64)


def sigmoid(x: Floats) -> Floats:
    return (1 + np.tanh(x / 2)) / 2


def log_softmax(x: Floats) -> Floats:
    x = x - x.max(-1, keepdims=True, initial=-1e30)
    return x - np.log(np.exp(x).sum(-1, keepdims=True).clip(min=1))
