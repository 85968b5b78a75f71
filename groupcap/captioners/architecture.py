"""The sizes and choices that define a network. Apart from it, so reading them needs no PyTorch."""

from dataclasses import dataclass

from groupcap.errors import InputError


@dataclass(frozen=True)
class Architecture:
    components: int = 128  # principal components of the features that are kept
    width: int = 128  # of the attention blocks
    hidden: int = 256  # of the LSTM
    block: str = "norm"  # or "literal": the equations of the paper's section 4.3 as they stand
    dropout: float = 0.2
    feature_dropout: float = 0.15

    def __post_init__(self) -> None:
        if self.block not in ("norm", "literal"):
            raise InputError(f"--block is norm or literal, not {self.block!r}")


@dataclass(frozen=True)
class SearchOptions:
    beam: int = 3
    max_words: int = 10
    consensus: bool = True  # False: the likeliest phrase comes first, as in the paper
