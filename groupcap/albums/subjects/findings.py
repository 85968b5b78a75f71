"""The subject to say: the one most likely to make a good title, less the risk that it is false."""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.albums.languages import Language
from groupcap.albums.subjects.evidence import Flags, Floats, tree, weigh
from groupcap.albums.subjects.tree import DOCUMENT, SOLEMN, Subject
from groupcap.captioners.barred import Barred
from groupcap.captioners.wording import content

# Logistic regressions on the signs of `weigh`, which `benchmarks/subjects.py` fits: that a subject
# is true of an album, and that if it is, the owner would keep it.
IS_TRUE = np.array([0.48, 0.97, 0.36, 0.1, -0.35, -0.96, -1.36, 0.8, 6.52])
IS_GOOD = np.array([0.3, -0.12, 0.15, 0.28, -0.43, -0.42, 1.39, -0.64, 1.29])

SURE = 0.8  # the chance from which a title is `ok`

# What a title is worth. One that the owner would keep is worth 1 more than a true one.
_TRUE, _FALSE, _FALSE_RITE = 0.15, -0.25, -1.0
_STAYS = 0.3  # by which a title that an album already has may fall short of the best

_LIKELY = 0.5  # the least chance of a subject, or share of the votes, for it to be said
_POSSIBLE = 0.25  # and for it to be offered
_BROAD = 60  # subjects under one that says too little for a summary
_TELLING = 0.6  # of one photo's vote, without which an album is neither a rite nor solemn
_SOLEMN = 0.25  # of an album's votes, which do as well
_FINISHED = 3  # photos that tell what was made; the others show the work
_MOST_BY_PHOTOS = {1: 2 / 3, 2: 3 / 4}  # of a chance. The constants were fitted on larger albums
_CONSIDERED, _SHOWN = 8, 3


class Finding(NamedTuple):
    subject: Subject
    made: Subject | None  # by it, if it is an activity


@lru_cache(32)
def sayable(language: Language, barred: Barred) -> Flags:
    """Any other subject gives way to its parent."""
    words = (language.subjects.get(subject.name) for subject in tree().subjects)
    pairs = zip(tree().number, words, strict=True)
    is_allowed = [bool(word) and not barred.count(f"{name}, {word}") for name, word in pairs]
    return np.array(is_allowed) & ~tree().marked(SOLEMN)


class Findings:
    """Of one album. `months` are those of its photos, if they are known."""

    def __init__(
        self,
        photos: NDArray[np.float32],
        weights: NDArray[np.float32],
        months: Collection[int],
        sayable: Flags,
    ) -> None:
        self._weights, self._evidence = weights, weigh(photos, weights)
        signs, votes = self._evidence.signs, self._evidence.votes
        self._chances = _logistic(IS_TRUE @ signs)
        cost = np.where(tree().is_rite, _FALSE_RITE, _FALSE)
        self._keeps = self._chances * _logistic(IS_GOOD @ signs)
        self._values = self._keeps + self._chances * _TRUE + (1 - self._chances) * cost
        in_season = _seasons()[list(months)].any(0) if months else True
        self._may_say = sayable & in_season
        is_told = ~tree().is_rite | (votes.max(0)[_rites()] >= _TELLING)
        self._is_candidate = self._may_say & is_told
        solemn = votes[:, _tops(SOLEMN)].sum(1)
        self.is_solemn = bool(solemn.max() >= _TELLING or weights @ solemn >= _SOLEMN)
        self.are_documents: Flags = votes[:, _tops(DOCUMENT)].sum(1) >= _LIKELY

    def likely(self) -> list[Finding]:
        """The best first. There may be none."""
        return self._best(self._values, self._is_candidate & (self._chances >= _LIKELY))

    def promising(self) -> list[Finding]:
        """Those that the owner would most likely keep, whatever the risk that they are false."""
        found = self._best(self._keeps, self._is_candidate & (self._chances >= _POSSIBLE))
        firsts = {each.made or each.subject: each for each in reversed(found)}.values()
        return [each for each in found if each in firsts]  # each product once

    def _best(self, values: Floats, among: Flags) -> list[Finding]:
        (numbers,) = among.nonzero()
        ranked = numbers[np.argsort(-values[numbers].round(6), kind="stable")[:_CONSIDERED]]
        return [Finding(tree().subjects[n], self._made_by(tree().subjects[n])) for n in ranked]

    def chance(self, subject: str, made: str = "") -> float:
        """That both are true."""
        number = tree().number[subject]
        share = self._products(tree().subjects[number].makes)[tree().number[made]] if made else 1
        most = _MOST_BY_PHOTOS.get(len(self._weights), 1)
        return float(min(most, self._chances[number]) * share)

    def is_nearly_best(self, subject: str, made: str) -> bool:
        """Whether a title with these, or with no subject, may stay."""
        best = self._values[self._is_candidate & (self._chances >= _LIKELY)].max(initial=0)
        if not subject:
            return bool(best <= _STAYS)
        numbers = [tree().number.get(name) for name in filter(None, (subject, made))]
        if not all(n is not None and self._may_say[n] for n in numbers):
            return False
        if made and not tree().subjects[tree().number[subject]].makes:
            return False
        is_likely = min(self.chance(subject), 2 * self.chance(subject, made)) >= _LIKELY
        return is_likely and bool(self._values[tree().number[subject]] >= best - _STAYS)

    def shown(self) -> list[str]:
        """The commonest things in it: each the most particular that several photos plainly show."""
        shares = self._weights @ (self._evidence.votes >= _LIKELY)
        is_shown = (shares > min(1.2 * self._weights.max(), _LIKELY)) & (self._chances >= _LIKELY)
        is_telling = (tree().sizes <= _BROAD) & ~tree().is_plain & ~tree().is_rite
        (numbers,) = (is_shown & is_telling & self._is_candidate).nonzero()
        is_last = np.append(numbers[1:], np.inf)[: len(numbers)] >= tree().ends[numbers]
        ranked = sorted(numbers[is_last], key=lambda n: -shares[n].round(4))
        return [tree().subjects[n].name for n in ranked[:_SHOWN]]

    def merits(self, subject: str) -> Floats:
        """From 0 to 1: how well each photo shows that subject, which may be blank."""
        likeness = self._evidence.likeness[:, tree().number.get(subject, 0)]
        return bool(subject) * (1 + (likeness - likeness.max()) / 4).clip(0)

    def _made_by(self, subject: Subject) -> Subject | None:
        """The most particular of its products that the photos agree on, if one plainly shows it."""
        kind = tree().number.get(subject.makes)
        if kind is None or self._evidence.votes[:, kind].max() < _LIKELY:
            return None
        (likely,) = ((self._products(subject.makes) >= _LIKELY) & self._may_say).nonzero()
        if (number := likely.max(initial=kind)) == kind:
            return None
        made: Subject = tree().subjects[number]
        is_said = any(content(each.name) & content(subject.name) for each in made.lineage())
        return None if is_said else made

    def _products(self, kind: str) -> Floats:
        """The votes among them alone."""
        likeness, products = np.full(len(tree().subjects), -np.inf), tree().below(kind)
        likeness[products] = np.sort(self._evidence.likeness[:, products], 0)[-_FINISHED:].mean(0)
        return tree().votes(likeness)


@cache
def _seasons() -> Flags:
    """For each month, from 1: the subjects that can be in it."""
    return np.array([[not s.months or n in s.months for s in tree().subjects] for n in range(13)])


@cache
def _rites() -> list[int]:
    """For each subject, the most general rite that it is a kind of, or else itself."""
    lineages = ([tree().number[a.name] for a in each.lineage()] for each in tree().subjects)
    return [next((n for n in reversed(line) if tree().is_rite[n]), line[0]) for line in lineages]


@cache
def _tops(mark: str) -> list[int]:
    """The most general subjects that have it."""
    marked = (each for each in tree().subjects if mark in each.marks)
    return [tree().number[s.name] for s in marked if not s.parent or mark not in s.parent.marks]


def _logistic(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-logits))
