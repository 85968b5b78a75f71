"""Make phrases for a group from the lexicon's written subjects and modifiers.

This is the paper's idea without training. What the targets and the references share gives the
subject, and what only the targets have gives the modifier. The mean feature of each side narrows
the lexicon to a shortlist, which is then scored against each target.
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
from groupcap.captioners.lexicon.entries import Entries, Noun
from groupcap.captioners.lexicon.pairs import Offer, Pairs, Rows, Shortlist, Tables
from groupcap.captioners.lexicon.scoring import Scores, Scoring, held_by_most, lower_median

_SUBJECTS, _MODIFIERS = 24, 48  # on a group's shortlist
CANDIDATES = 5


class Means(NamedTuple):
    """The mean evidence of one side of a group, for every entry."""

    subjects: Scores
    modifiers: Scores


class Sides(NamedTuple):
    targets: Scores  # unit features
    of_targets: Means
    of_references: Means | None
    costs: Scores  # of each modifier, in this group
    bars: Scores | None  # that the references set for each


@dataclass
class WrittenCaptioner:
    """Alone, this is a lexicon of format 1, which has no names.

    It computes in double precision, so that a caption does not depend on its batch's shape.
    """

    tables: Tables
    scoring: Scoring
    barred: Barred

    @classmethod
    def load(cls, config: dict[str, Any], weights: bytes, barred: Barred) -> Self:
        scoring = Scoring.from_json(config["scoring"])
        tables = Tables(Entries.from_json(config), Embeddings.from_bytes(weights), scoring, barred)
        return cls(tables, scoring, barred)

    @property
    def subjects(self) -> list[str]:
        return [each.text for each in self.tables.subjects]

    @property
    def low_confidence(self) -> float:
        return self.scoring.low_confidence

    def describe(self, batch: GroupBatch) -> list[list[Candidate]]:
        targets, references = unit_features(batch)
        return [
            self._candidates(sides, query)
            for sides, query in zip(self.sides(targets, references), batch.queries, strict=True)
        ]

    def _candidates(self, sides: Sides, query: str | None) -> list[Candidate]:
        candidates, confidence = [], 1.0
        for offer in islice(self.offers(sides, query), CANDIDATES):
            # An alternative is never surer than the caption.
            confidence = min(confidence, self.scoring.confidence_in(offer.signals()))
            support = sides.targets @ offer.vector
            cover = int(support.round(9).argmax())
            candidates.append(Candidate(offer.phrase, confidence, cover, support.tolist()))
        return candidates

    def sides(self, targets: list[Scores], references: list[Scores]) -> list[Sides]:
        groups = zip(
            targets, references, self._means(targets), self._means(references), strict=True
        )
        return [self._sides(*group) for group in groups]

    def _sides(
        self, targets: Scores, references: Scores, ours: Means, theirs: Means | None
    ) -> Sides:
        bars = None
        if theirs is not None:
            shares = self.tables.rivals.shares(targets, references)
            bars = self.scoring.bars(theirs.modifiers, *shares)
        return Sides(targets, ours, theirs, self.tables.modifier_costs, bars)

    def seen_at(self, sides: Sides, name: str) -> Sides:
        """The sides of a group that was recognised as `name`. If a pastime, it is cheap to say."""
        if (number := self.tables.of_pastime.get(name)) is None:
            return sides
        costs = sides.costs.copy()
        costs[number] = min(costs[number], self.scoring.seen_cost)
        return sides._replace(costs=costs)

    def _means(self, sides: list[Scores]) -> list[Any]:
        """A Means for each side, or None for one with no images."""
        means = np.stack([side.sum(0) / max(1, len(side)) for side in sides])
        evidence = means @ self.tables.subject_vectors.T, means @ self.tables.modifier_directions.T
        return [
            Means(subjects, modifiers) if len(side) else None
            for side, subjects, modifiers in zip(sides, *evidence, strict=True)
        ]

    def offers(self, sides: Sides, query: str | None) -> Iterator[Offer]:
        """Phrases with no barred word, the best first."""
        tables, (targets, of_targets, of_references, *_) = self.tables, sides
        named = tables.named_by(query) if query else None
        priors = self.scoring.subject_priors(
            tables.subject_costs, of_references and of_references.subjects
        )
        subjects = self._subjects(targets, of_targets.subjects + priors, named)
        modifiers = self._modifiers(sides, tables.allowed[subjects.numbers].max(0))
        allowed = tables.allowed[np.ix_(subjects.numbers, modifiers.numbers)]
        only_in_targets = np.zeros(len(allowed), bool)  # for each subject
        if of_references is not None:
            leads = of_targets.subjects - of_references.subjects
            only_in_targets = leads[subjects.numbers] > self.scoring.news
        scores = self._scores(targets, subjects, modifiers, allowed) + priors[subjects.numbers]
        gains = np.where(allowed, self._gains(modifiers, sides, only_in_targets), 0)
        rows = Rows(
            [tables.subjects[n] for n in subjects.numbers],
            tables.subject_vectors[subjects.numbers],
            subjects.evidence,
        )
        pairs = Pairs(tables, self.scoring, rows, modifiers, scores, gains)
        query_as_subject = None
        if query:  # keep one subject: alternatives with another would contradict the query
            row = int(pairs.merits.argmax())
            if named is not None:
                own = int(np.searchsorted(subjects.numbers, named))
                is_close = pairs.merits[row] - pairs.merits[own] < self.scoring.query_bonus
                if row == own or (is_close and not only_in_targets[row]):
                    row, query_as_subject = own, query
            pairs.keep_only(row)
        return self._without_barred(pairs, query_as_subject)

    def offers_for(
        self, sides: Sides, subject: Noun, vector: Scores, lead: float, cost: float
    ) -> Iterator[Offer]:
        """Phrases for a subject that was chosen elsewhere. Each modifier costs `cost` more.

        `lead` is the targets' evidence for the subject minus the references'.
        """
        allowed = self.tables.modifiers_of(subject) & ~self.tables.is_variety
        modifiers = self._modifiers(sides, allowed)
        gains = self._gains(modifiers, sides, np.array([lead > self.scoring.news]))
        gains = np.where(allowed[modifiers.numbers], gains - cost, 0)
        rows = Rows([subject], vector[None], sides.targets @ vector[:, None])
        pairs = Pairs(self.tables, self.scoring, rows, modifiers, np.zeros(1), gains)
        return self._without_barred(pairs, None)

    def _without_barred(self, pairs: Pairs, query_as_subject: str | None) -> Iterator[Offer]:
        count = self.barred.count
        typed = count(query_as_subject or "")
        return (each for each in pairs.offers(query_as_subject) if count(each.phrase.text) <= typed)

    def _subjects(self, targets: Scores, rough: Scores, named: int | None) -> Shortlist:
        # Include a subject that is not an animal, since `_scores` may rule out every animal.
        fallback = int(np.where(self.tables.is_animal, -np.inf, rough).argmax())
        extra = [fallback] if named is None else [fallback, named]
        numbers = np.union1d(_best(rough, _SUBJECTS), extra)
        return Shortlist(numbers, targets @ self.tables.subject_vectors[numbers].T)

    def _modifiers(self, sides: Sides, usable: NDArray[np.bool_]) -> Shortlist:
        rough = self.scoring.gains(sides.of_targets.modifiers, sides.bars, sides.costs)
        numbers = _best(np.where(usable, rough, -np.inf), _MODIFIERS)
        return Shortlist(numbers, sides.targets @ self.tables.modifier_directions[numbers].T)

    def _scores(
        self, targets: Scores, subjects: Shortlist, modifiers: Shortlist, allowed: np.ndarray
    ) -> Scores:
        """The targets' evidence for each subject."""
        tables, evidence = self.tables, subjects.evidence
        scores = held_by_most(evidence, self.scoring.subject_spread)
        # A plain noun matches weakly: "bench" beats "man", though "person on bench" beats both.
        phrases = lower_median(targets @ tables.example_vectors[modifiers.numbers].T)
        best = np.where(allowed, phrases, -np.inf).max(1)
        scores += self.scoring.lift * (best - lower_median(evidence)).clip(min=0)
        # People never get an animal's name: most targets must look more like it than like a person.
        person = (targets @ tables.people_vectors.T).max(1, keepdims=True)
        is_doubtful = tables.is_animal[subjects.numbers] & (lower_median(evidence - person) <= 0)
        return np.where(is_doubtful, -np.inf, scores)

    def _gains(self, modifiers: Shortlist, sides: Sides, only_in_targets: np.ndarray) -> Scores:
        """How much each modifier is worth with each subject, as (subjects, modifiers).

        Against references of another subject any colour stands out: boats are blacker than pizzas.
        So if only the targets show a subject, its modifier must also score well without the
        references.
        """
        of_targets = held_by_most(modifiers.evidence, self.scoring.modifier_spread)
        costs = sides.costs[modifiers.numbers]
        alone = self.scoring.gains(of_targets, None, costs)
        bars = None if sides.bars is None else sides.bars[modifiers.numbers]
        contrasted = self.scoring.gains(of_targets, bars, costs)
        return np.where(only_in_targets[:, None], np.minimum(alone, contrasted), contrasted)


def unit_features(batch: GroupBatch) -> tuple[list[Scores], list[Scores]]:
    """Each group's targets, and each group's references, as vectors of length one."""
    images = batch.features.astype(np.float64)
    images /= np.linalg.norm(images, axis=1, keepdims=True).clip(min=1e-9)
    targets, references = (
        [images[rows[rows != PADDING]] for rows in side]
        for side in (batch.targets, batch.references)
    )
    return targets, references


def _best(scores: Scores, count: int) -> NDArray[np.intp]:
    """The numbers of the highest scores, in ascending order of number."""
    return np.sort(np.argpartition(-scores, min(count, len(scores) - 1))[:count])
