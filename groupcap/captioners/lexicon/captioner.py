"""The paper's idea without training: what both sides share gives the subject, and what is left
after subtracting the references gives the modifier.

Each side's mean narrows the lexicon to a shortlist, which is then weighed target by target.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import PADDING, Candidate, GroupBatch
from groupcap.captioners.lexicon.embeddings import Embeddings
from groupcap.captioners.lexicon.entries import Entries, Modifier, Subject
from groupcap.captioners.lexicon.scoring import Scores, Scoring, held_by_most, lower_median
from groupcap.captioners.lexicon.tables import Tables
from groupcap.captioners.wording import Phrase, content

_SUBJECTS, _MODIFIERS = 24, 48  # on a group's shortlist
_CANDIDATES = 6


class _Means(NamedTuple):
    """The mean evidence of one side of a group, for every entry."""

    subjects: Scores
    modifiers: Scores


class _Shortlist(NamedTuple):
    numbers: NDArray[np.intp]
    scores: Scores
    evidence: Scores  # (targets, entries)


@dataclass
class LexiconCaptioner:
    """In double precision, so that a caption does not depend on the shape of its batch."""

    tables: Tables
    scoring: Scoring
    barred: Barred
    low_confidence: float

    @classmethod
    def load(cls, config: dict[str, Any], weights: bytes, barred: Barred) -> Self:
        scoring = Scoring(**config["scoring"])
        tables = Tables(Entries.from_json(config), Embeddings.from_bytes(weights), scoring, barred)
        return cls(tables, scoring, barred, scoring.low_confidence)

    def describe(self, batch: GroupBatch) -> list[list[Candidate]]:
        images = batch.features.astype(np.float64)
        images /= np.linalg.norm(images, axis=1, keepdims=True).clip(min=1e-9)
        targets, references = (
            [images[rows[rows != PADDING]] for rows in side]
            for side in (batch.targets, batch.references)
        )
        groups = zip(
            targets, self._means(targets), self._means(references), batch.queries, strict=True
        )
        return [self._describe(*group) for group in groups]

    def _means(self, sides: list[Scores]) -> list[Any]:
        """A _Means for each side, or None for one with no images."""
        means = np.stack([side.sum(0) / max(1, len(side)) for side in sides])
        evidence = means @ self.tables.subject_vectors.T, means @ self.tables.modifier_directions.T
        return [
            _Means(subjects, modifiers) if len(side) else None
            for side, subjects, modifiers in zip(sides, *evidence, strict=True)
        ]

    def _describe(
        self, targets: Scores, ours: _Means, theirs: _Means | None, query: str | None
    ) -> list[Candidate]:
        named = self.tables.named_by(query) if query else None
        subjects = self._subjects(targets, ours, theirs, named)
        modifiers = self._modifiers(targets, ours, theirs, subjects.numbers)
        allowed = self.tables.allowed[np.ix_(subjects.numbers, modifiers.numbers)]
        gains = np.where(allowed & (modifiers.scores > 0), modifiers.scores, -np.inf)
        # A column for each modifier, and a last one for the subject alone.
        totals = np.zeros((len(gains), gains.shape[1] + 1))
        totals[:, :-1] = self.scoring.modifier_weight * gains
        totals += (subjects.scores + self._lift(targets, subjects, modifiers, allowed))[:, None]
        alias = None
        if query:  # a second subject would not refine the query, but contradict it
            best = totals.max(1).argmax()
            totals[np.arange(len(totals)) != best] = -np.inf
            alias = None if self._is_news(subjects.numbers[best], named, ours, theirs) else query
        return list(
            islice(self._candidates(totals, gains, subjects, modifiers, alias), _CANDIDATES)
        )

    def _subjects(
        self, targets: Scores, ours: _Means, theirs: _Means | None, named: int | None
    ) -> _Shortlist:
        tables, scoring = self.tables, self.scoring
        priors = scoring.subject_priors(tables.subject_costs, theirs and theirs.subjects)
        if named is not None:
            priors[named] += scoring.query_bonus
        rough = ours.subjects + priors
        # With a fallback that is no animal, in case all the others must go.
        fallback = np.where(tables.is_animal, -np.inf, rough).argmax()
        numbers = np.union1d(_best(rough, _SUBJECTS), [fallback])
        evidence = targets @ tables.subject_vectors[numbers].T
        scores = held_by_most(evidence, scoring.subject_spread) + priors[numbers]
        # People never get an animal's name: most targets must look more like it than like a person.
        person = (targets @ tables.people_vectors.T).max(1, keepdims=True)
        scores[tables.is_animal[numbers] & (lower_median(evidence - person) <= 0)] = -np.inf
        return _Shortlist(numbers, scores, evidence)

    def _modifiers(
        self, targets: Scores, ours: _Means, theirs: _Means | None, subjects: NDArray[np.intp]
    ) -> _Shortlist:
        tables, scoring = self.tables, self.scoring
        rough = scoring.of_modifiers(
            ours.modifiers, theirs and theirs.modifiers, tables.modifier_costs
        )
        numbers = _best(np.where(tables.allowed[subjects].any(0), rough, -np.inf), _MODIFIERS)
        evidence = targets @ tables.modifier_directions[numbers].T
        scores = scoring.of_modifiers(
            held_by_most(evidence, scoring.modifier_spread),
            theirs and theirs.modifiers[numbers],
            tables.modifier_costs[numbers],
        )
        return _Shortlist(numbers, scores, evidence)

    def _lift(
        self, targets: Scores, subjects: _Shortlist, modifiers: _Shortlist, allowed: np.ndarray
    ) -> Scores:
        """A plain noun matches weakly: "bench" beats "man", though "person on bench" beats both."""
        phrases = lower_median(targets @ self.tables.example_vectors[modifiers.numbers].T)
        best = np.where(allowed, phrases, -np.inf).max(1)
        return self.scoring.lift * (best - lower_median(subjects.evidence)).clip(min=0)

    def _is_news(
        self, subject: int, named: int | None, ours: _Means, theirs: _Means | None
    ) -> bool:
        """Whether the subject tells more than the query, which all the results answer, has told."""
        if subject == named:
            return False
        if theirs is None:
            return named is None
        return ours.subjects[subject] - theirs.subjects[subject] > self.scoring.news

    def _candidates(
        self,
        totals: Scores,
        gains: Scores,
        subjects: _Shortlist,
        modifiers: _Shortlist,
        alias: str | None,
    ) -> Iterator[Candidate]:
        said, ceiling = set(), 1.0
        order = np.argsort(-totals, axis=None, kind="stable")[: np.isfinite(totals).sum()]
        for row, column in (divmod(each, totals.shape[1]) for each in order.tolist()):
            for columns in self._with_a_second(column, gains[row], modifiers.numbers):
                subject = self.tables.subjects[subjects.numbers[row]]
                chosen = [self.tables.modifiers[n] for n in modifiers.numbers[columns]]
                phrase = _compose(subject, chosen, alias)
                if phrase.text in said or (not alias and self.barred.count(phrase.text)):
                    continue
                said.add(phrase.text)
                shows = subjects.evidence[:, row] + modifiers.evidence[:, columns].sum(1)
                match = subjects.evidence[:, row] + modifiers.evidence[:, columns[:1]].sum(1)
                sure = self.scoring.confidence_in(
                    float(lower_median(match)), gains[row, columns[:1]].sum()
                )
                ceiling = min(ceiling, sure)  # an alternative is never surer than the caption
                yield Candidate(phrase, ceiling, int(shows.round(9).argmax()))

    def _with_a_second(
        self, column: int, gains: Scores, numbers: NDArray[np.intp]
    ) -> Iterator[list[int]]:
        """The modifier with a strong one on the subject's other side, if any; then alone."""
        if column == len(gains):
            yield []
            return
        is_after = self.tables.is_after[numbers]
        others = np.where(is_after != is_after[column], gains, -np.inf)
        if others.max() > self.scoring.second_gain:
            first, second = (self.tables.modifiers[numbers[n]] for n in (column, others.argmax()))
            if first.facet != second.facet and content(first.text).isdisjoint(content(second.text)):
                yield [column, int(others.argmax())]
        yield [column]


def _best(scores: Scores, count: int) -> NDArray[np.intp]:
    """The numbers of the highest scores, in ascending order of number."""
    return np.sort(np.argpartition(-scores, min(count, len(scores) - 1))[:count])


def _compose(subject: Subject, modifiers: list[Modifier], alias: str | None) -> Phrase:
    """`alias` is a query that stands for the subject."""
    texts = {modifier.place: modifier.said_of(subject) for modifier in modifiers}
    before, name = texts.get("before", ""), texts.get("instead", subject.text)
    if alias is not None:  # a variety has to keep it too: "poodle dog"
        before = before or name.removesuffix(subject.text).strip()
        name = alias
    return Phrase(before, name, texts.get("after", ""))
