"""The sizes and choices that define a network."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from groupcap.errors import InputError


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
