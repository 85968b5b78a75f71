"""What an album's photos say for each subject of the tree.

A photo shares one vote among all subjects, by its likeness to each. A subject has its own votes and
those of all below it, so a parent gains when its children are in doubt.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.albums.subjects.tree import PLAIN, RITE, UNDATED, YEARLY, Subject, subjects
from groupcap.captioners.lexicon.embeddings import Embeddings

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

EMBEDDINGS = Path(__file__).with_name("embeddings.safetensors")

_SCALE = 100  # from a cosine to a logit
_LEAST = 0.005  # a share of the votes; less is as good as none


class Tree:
    """The subjects as arrays. Those below a subject follow it, up to its `end`."""

    def __init__(self) -> None:
        self.subjects = list(subjects().values())
        self.number = {subject.name: n for n, subject in enumerate(self.subjects)}
        above = [self.number[a.name] for each in self.subjects for a in each.lineage()]
        self.sizes = np.bincount(above)
        self.ends = np.arange(len(self.subjects)) + self.sizes
        stored = Embeddings.read(EMBEDDINGS)
        self.vectors = stored.unit(list(map(described, self.subjects))).astype(np.float32)
        self.is_rite = self.marked(RITE) | self.marked(YEARLY)
        self.is_plain = self.marked(PLAIN)
        self.traits = [np.log(self.sizes), self.marked(UNDATED), self.is_rite, self.is_plain]

    def marked(self, mark: str) -> Flags:
        return np.array([mark in subject.marks for subject in self.subjects])

    def below(self, name: str) -> slice:
        """That subject and all under it."""
        return slice(self.number[name], self.ends[self.number[name]])

    def votes(self, likeness: Floats) -> Floats:
        """Each subject's share, with that of all below it. The last axis is the subjects'."""
        odds = np.exp(likeness - likeness.max(-1, keepdims=True))
        totals = odds.cumsum(-1)
        return (totals[..., self.ends - 1] - totals + odds) / totals[..., -1:]


@cache
def tree() -> Tree:
    return Tree()


def described(subject: Subject) -> str:
    """All that its embedding is made from."""
    return "; ".join([subject.name, *subject.shows])


class Evidence(NamedTuple):
    likeness: Floats  # (photos, subjects)
    votes: Floats  # (photos, subjects)
    signs: Floats  # (signs, subjects): all that the chance of a subject is estimated from


def weigh(photos: NDArray[np.float32], weights: NDArray[np.float32]) -> Evidence:
    """`photos` have length one, and `weights` add up to one."""
    likeness = _SCALE * (photos @ tree().vectors.T).astype(np.float64)
    of_album, wide = weights @ likeness, tree().votes(likeness / 2)
    signs: list[NDArray[Any]] = [
        _log_odds(weights @ wide),  # the photos' votes, each spread more widely
        weights @ np.log(wide + _LEAST),  # whether any photo is against it
        _log_odds(tree().votes(of_album)),  # the vote of the album as one picture
        of_album - of_album.max(),  # how well its own words fit, beside the best
        *tree().traits,
        np.ones_like(of_album),
    ]
    return Evidence(likeness, tree().votes(likeness), np.stack(signs))


def _log_odds(share: Floats) -> Floats:
    return np.log((share + _LEAST) / (1 + _LEAST - share))
