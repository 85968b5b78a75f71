"""The input and output of every captioner: batches of groups, and candidate captions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.barred import Barred
from groupcap.captioners.wording import Phrase

PADDING = -1


@dataclass(frozen=True)
class GroupBatch:
    """Groups of any sizes, as rows of one matrix, so that an image in many groups is held once."""

    features: np.ndarray  # (images, width)
    targets: NDArray[np.int64]  # (groups, most targets) rows of `features`, or PADDING
    references: NDArray[np.int64]  # (groups, most references) rows of `features`, or PADDING
    queries: Sequence[str | None]  # what each group's user searched for, if anything

    @classmethod
    def gather(
        cls,
        features: np.ndarray,
        targets: Sequence[Sequence[int] | np.ndarray],
        references: Sequence[Sequence[int] | np.ndarray],
    ) -> Self:
        """Take from `features` only the rows that these groups name."""
        sides = [_padded(targets), _padded(references)]
        used = np.unique(np.concatenate([side[side != PADDING] for side in sides]))
        targets_, references_ = (
            np.where(side == PADDING, PADDING, np.searchsorted(used, side)) for side in sides
        )
        return cls(features[used], targets_, references_, [None] * len(targets))


class Theme(NamedTuple):
    """One of the things that a group shows."""

    phrase: str
    share: float  # of the targets, with a burst counted once
    cover: int  # the position of the target that shows it best


@dataclass(frozen=True)
class Candidate:
    """One possible caption for a group."""

    phrase: Phrase
    confidence: float  # from 0 to 1
    cover: int  # the position of the target that shows it best
    # How well each target shows it, as a logarithm. Only the differences between targets count.
    support: Sequence[float] = field(default=(), compare=False)
    themes: Sequence[Theme] = field(default=(), compare=False)  # the group's, the largest first

    @property
    def text(self) -> str:
        return self.phrase.text


class Captioner(Protocol):
    barred: Barred

    @property
    def subjects(self) -> Sequence[str]:
        """What it can call a thing, in words that may be the user's own."""
        ...

    @property
    def low_confidence(self) -> float:
        """The confidence below which a caption gets the status `low_confidence`."""
        ...

    def describe(self, batch: GroupBatch) -> list[list[Candidate]]:
        """For each group, one or more different candidates, the best first.

        Every group has at least one target.
        """
        ...


def _padded(rows: Sequence[Sequence[int] | np.ndarray]) -> NDArray[np.int64]:
    padded = np.full((len(rows), max([1, *map(len, rows)])), PADDING, np.int64)
    for number, row in enumerate(rows):
        padded[number, : len(row)] = row
    return padded
