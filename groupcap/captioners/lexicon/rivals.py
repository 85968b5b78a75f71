"""Modifiers of one noun and facet are rivals: each photo divides its chance among them.

Evidence only says more or less, so that people in a yoga pose are more "jumping" than people who
sit. A chance among rivals says which of all the things to do they are doing.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.lexicon.entries import Modifier
from groupcap.captioners.lexicon.scoring import Scores

_RARITY = 0.5  # how much of a modifier's cost counts against it among its rivals
# Vectors are rounded to whole numbers at this length. Their products then stay under 2**24, where
# single precision is exact, so no result depends on the order of the photos.
_LENGTH = 2048


class Rivals:
    def __init__(self, modifiers: Sequence[Modifier], directions: Scores, costs: Scores) -> None:
        facets = np.array([f"{each.noun} {each.facet}" for each in modifiers])
        order = facets.argsort(kind="stable")  # rivals lie side by side
        self._places = order.argsort()
        _, self._starts, self._sizes = np.unique(
            facets[order], return_index=True, return_counts=True
        )
        length = np.linalg.norm(directions[0])  # they all have the same
        self._columns = np.rint(directions[order].T * _LENGTH / length).astype(np.float32, "C")
        self._scale = np.float32(length / _LENGTH**2)
        self._rarity = (_RARITY * costs[order]).astype(np.float32)

    def shares(self, targets: Scores, references: Scores) -> tuple[Scores, Scores]:
        """For each modifier, the targets' mean logarithm of its chance, and the references' mean.

        The logarithm asks it of every target, while any reference that shows it counts against it.
        """
        chances = self._chances(np.vstack([targets, references]))
        ours = np.log(chances[: len(targets)]).mean(0, dtype=np.float64)
        theirs = chances[len(targets) :].mean(0, dtype=np.float64)
        return ours[self._places], theirs[self._places]

    def _chances(self, photos: Scores) -> NDArray[np.floating]:
        evidence = np.rint(_LENGTH * photos).astype(np.float32) @ self._columns * self._scale
        odds = np.exp(evidence - self._rarity)
        return odds / np.add.reduceat(odds, self._starts, axis=1).repeat(self._sizes, axis=1)
