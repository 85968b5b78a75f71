"""A phrase's pool of images, and drawing groups from it. Images are numbers here."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.options import BuildOptions

TARGETS = 5
REFERENCES = 15
_GROUPS_A_PHRASE = 3  # at most, so that the commonest phrases do not decide a score

Images = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Pool:
    """The images whose captions hold a phrase, and those that share only its subject."""

    phrase: str
    type: str
    subject: str
    targets: Images
    votes: NDArray[np.int32]  # for each target, how many of its captions hold the phrase
    context: Images  # all that show the subject, ascending; one array serves all its phrases
    shown: Images  # the part of the context that may show the whole phrase, ascending

    @property
    def n_references(self) -> int:
        return len(self.context) - len(self.shown)

    def fills(self, group: "Shape") -> bool:
        return len(self.targets) >= group.targets and self.n_references >= group.references

    def draw_targets(self, count: int, rng: np.random.Generator, agreement: float = 0) -> Images:
        """Draw different targets, each weighted by its votes to the power of `agreement`."""
        weights = self.votes.astype(np.float64) ** agreement
        count = min(count, len(self.targets))
        return rng.choice(self.targets, count, replace=False, p=weights / weights.sum())

    def draw_references(self, count: int, rng: np.random.Generator) -> Images:
        """Draw from the images in `context` that are not in `shown`, without listing them."""
        ranks = rng.choice(self.n_references, min(count, self.n_references), replace=False)
        return self.context[ranks + np.searchsorted(self._references_before, ranks, side="right")]

    @cached_property
    def _references_before(self) -> NDArray[np.intp]:
        """For each of `shown`, the number of references ahead of it in the context."""
        return np.searchsorted(self.context, self.shown) - np.arange(len(self.shown))


class Example(NamedTuple):
    phrase: str
    targets: Images
    references: Images


@dataclass(frozen=True)
class Shape:
    """How many images a group has. `noise` of its targets are replaced by unrelated images."""

    targets: int = TARGETS
    references: int = REFERENCES
    noise: int = 0

    def cut(self, example: Example, unrelated: Images, rng: np.random.Generator) -> Example:
        """Cut a full group down to this shape, drawing its noise from the `unrelated` images."""
        targets = example.targets[: self.targets].copy()
        if count := min(self.noise, len(targets)):
            targets[-count:] = rng.choice(unrelated, count)
        return Example(example.phrase, targets, example.references[: self.references])


FULL = Shape()
SMALL = Shape(2, 3)  # the least, for a catalogue that has too few groups of the usual shape


def fixed_examples(pools: Iterable[Pool], seed: int) -> Iterator[Example]:
    """A few groups of up to 5 targets and 15 references for each phrase, with no target in two."""
    for pool in pools:
        rng = np.random.default_rng([seed, zlib.crc32(pool.phrase.encode())])
        count = max(1, min(len(pool.targets) // TARGETS, _GROUPS_A_PHRASE))
        for targets in pool.draw_targets(count * TARGETS, rng).reshape(count, -1):
            yield Example(pool.phrase, targets, pool.draw_references(REFERENCES, rng))


# ---- Divide a corpus into training, validation and test.

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Splitter:
    by: str = BuildOptions.split
    held_out: float = BuildOptions.held_out
    seed: int = BuildOptions.seed

    def split_of(self, text: str) -> str:
        """The split of an image's name or a phrase, by hash, so that new data moves nothing."""
        digest = hashlib.blake2b(f"{self.seed} {text}".encode(), digest_size=8).digest()
        position = int.from_bytes(digest) / 2**64
        if position < self.held_out:
            return "test"
        return "validation" if position < 2 * self.held_out else "train"

    def by_phrase(self, pools: list[Pool]) -> dict[str, list[Pool]]:
        return {s: [pool for pool in pools if self.split_of(pool.phrase) == s] for s in SPLITS}
