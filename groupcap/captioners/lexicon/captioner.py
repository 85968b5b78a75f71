"""The default captioner: recognise what the photos show, and then put it into words.

    photos -> shots -> sightings -> themes -> a name, or a written phrase -> confidence

docs/lexicon.md explains each step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import Candidate, GroupBatch, Theme
from groupcap.captioners.lexicon.confidence import Calibration, ModifierSigns, SubjectSigns
from groupcap.captioners.lexicon.embeddings import Embeddings
from groupcap.captioners.lexicon.entries import Entries
from groupcap.captioners.lexicon.names import Names
from groupcap.captioners.lexicon.naming import LEFT_OUT, Naming, shots_of
from groupcap.captioners.lexicon.pairs import Tables
from groupcap.captioners.lexicon.phrasing import Claim, Part, Phraser
from groupcap.captioners.lexicon.scoring import Scores, Scoring, lower_median
from groupcap.captioners.lexicon.themes import Findings, Recogniser, Sightings, ThemeFinder
from groupcap.captioners.lexicon.topics import BLANK, Topics
from groupcap.captioners.lexicon.written import CANDIDATES, Sides, WrittenCaptioner, unit_features
from groupcap.captioners.wording import Phrase

_NO_COVER = 20.0  # the evidence that a photo loses as a cover if it does not show the subject


class Recognised(NamedTuple):
    """What was recognised in one group's targets."""

    photos: Scores
    shots: Scores  # without the blank ones, unless all are blank
    shot_of_photo: NDArray[np.intp]  # or LEFT_OUT
    sightings: Sightings  # of the shots
    findings: Findings
    is_blank: bool


class Judged(NamedTuple):
    claim: Claim
    subjects: list[SubjectSigns]
    modifiers: list[ModifierSigns]


@dataclass
class LexiconCaptioner:
    recogniser: Recogniser
    finder: ThemeFinder
    phraser: Phraser
    naming: Naming
    calibration: Calibration
    barred: Barred

    @classmethod
    def load(cls, config: dict[str, Any], weights: bytes, barred: Barred) -> Self:
        entries, embeddings = Entries.from_json(config), Embeddings.from_bytes(weights)
        scoring, naming = Scoring.from_json(config["scoring"]), Naming(**config["naming"])
        topics = Topics(entries, Names.from_json(config))
        recogniser = Recogniser(topics, embeddings, naming)
        written = WrittenCaptioner(Tables(entries, embeddings, scoring, barred), scoring, barred)
        return cls(
            recogniser,
            ThemeFinder(topics, recogniser.priors, naming, barred),
            Phraser(written, topics, embeddings, naming),
            naming,
            Calibration(**config["calibration"]),
            barred,
        )

    @property
    def subjects(self) -> list[str]:
        return self.phraser.written.subjects

    @property
    def low_confidence(self) -> float:
        return self.naming.low_confidence

    def describe(self, batch: GroupBatch) -> list[list[Candidate]]:
        return [
            self._candidates(seen, judged, query)
            for (seen, judged), query in zip(self.judge(batch), batch.queries, strict=True)
        ]

    def judge(self, batch: GroupBatch) -> Iterator[tuple[Recognised, list[Judged]]]:
        """For each group, its possible captions and the signs that they are true."""
        targets, references = unit_features(batch)
        groups = list(self._look_at(targets))
        cores = [
            seen.shots[self.phraser.core(seen.findings, query)]
            for seen, query in zip(groups, batch.queries, strict=True)
        ]
        references = [
            side if query else self._unlike(side, own)
            for side, own, query in zip(references, targets, batch.queries, strict=True)
        ]
        all_sides = self.phraser.written.sides(cores, references)
        for seen, sides, theirs, query in zip(
            groups, all_sides, references, batch.queries, strict=True
        ):
            claims = self.phraser.claims(seen.findings, sides, theirs, query)
            judged = list(self._judged(list(islice(claims, CANDIDATES)), seen, sides))
            yield seen, judged if query or len(theirs) else self._without_doubtful_modifier(judged)

    def _look_at(self, targets: list[Scores]) -> Iterator[Recognised]:
        all_shots = [shots_of(photos, self.naming.same_picture) for photos in targets]
        sightings = self.recogniser.recognise(np.vstack([each.features for each in all_shots]))
        is_blank = (sightings.chances * (sightings.topics == BLANK)).sum(1) >= 0.5
        start = 0
        for photos, shots in zip(targets, all_shots, strict=True):
            own = np.arange(start, start := start + len(shots.features))
            is_empty = bool(is_blank[own].all())
            counted = np.flatnonzero(~is_blank[own] | is_empty)
            features, seen = shots.features[counted], sightings.of(own[counted])
            of_photo = np.full(len(own) + 1, LEFT_OUT)  # the last is for a photo in no shot
            of_photo[counted] = np.arange(len(counted))
            findings = self.finder.read(features, seen)
            yield Recognised(photos, features, of_photo[shots.of_photo], seen, findings, is_empty)

    def _unlike(self, references: Scores, targets: Scores) -> Scores:
        """The references that are not copies of a target, and so can tell something about it."""
        return references[(references @ targets.T).max(1, initial=0) < self.naming.same_photo]

    def _judged(self, claims: list[Claim], seen: Recognised, sides: Sides) -> Iterator[Judged]:
        """The claims of one group have most of their parts in common, so each is judged once."""
        tables, numbers = (
            self.phraser.written.tables,
            [n for each in claims for n in each.modifiers],
        )
        evidence = lower_median(seen.shots @ tables.modifier_directions[numbers].T)
        examples = lower_median(seen.shots @ tables.example_vectors[numbers].T)
        leads = np.zeros(len(numbers))
        if sides.of_references is not None:
            leads = sides.of_targets.modifiers[numbers] - sides.of_references.modifiers[numbers]
        modifiers = zip(evidence.tolist(), examples.tolist(), leads.tolist(), strict=True)
        known: dict[str, SubjectSigns] = {}
        for claim in claims:
            if len(claim.subjects) > 1:
                subjects = [self._signs(part, seen, part.shots) for part in claim.subjects]
            else:
                if (text := claim.subjects[0].example) not in known:
                    known[text] = self._signs(claim.subjects[0], seen, slice(None))
                subjects = [known[text]]
            signs = [
                ModifierSigns(alone, example - subjects[0].evidence, lead, not sides.of_references)
                for alone, example, lead in islice(modifiers, len(claim.modifiers))
            ]
            yield Judged(claim, subjects, signs)

    def _without_doubtful_modifier(self, judged: list[Judged]) -> list[Judged]:
        """With no references to tell the group from, a sure subject is better alone."""
        claim, subjects, modifiers = judged[0]
        chance = self.calibration.chance
        if not chance(subjects, modifiers) < self.low_confidence <= chance(subjects, []):
            return judged
        (part,) = claim.subjects
        bare = Claim(Phrase("", part.text), [part], [], self.phraser.vector(part.example))
        others = (each for each in judged if each.claim.phrase.text != part.text)
        return [Judged(bare, subjects, []), *islice(others, CANDIDATES - 1)]

    def _signs(self, part: Part, seen: Recognised, shots: slice | np.ndarray) -> SubjectSigns:
        evidence = seen.shots[shots] @ self.phraser.vector(part.example)
        chances = self.finder.chances_of(part.topic, seen.sightings)[shots]
        return SubjectSigns(
            float(lower_median(evidence)),
            -float(lower_median(evidence - seen.sightings.best[shots])),
            float(chances.sum()) / len(chances),
            part.is_person,
            part.is_name,
        )

    def _candidates(
        self, seen: Recognised, judged: list[Judged], query: str | None
    ) -> list[Candidate]:
        topics, claims = self.phraser.topics, [each.claim for each in judged]
        if seen.is_blank:
            phrase = Phrase("", query or topics[BLANK].text)
            return [Candidate(claims[0].phrase if self.barred.count(phrase.text) else phrase, 0, 0)]
        found = [*seen.findings.subjects, *seen.findings.others]
        found.sort(key=lambda each: -round(each.share, 9))
        supports = _supports(
            seen,
            [each.vector for each in claims]
            + [self.phraser.vector(topics[each.topic].example) for each in found],
            [each.subjects[0].shots for each in claims] + [each.shown for each in found],
        )
        covers = supports.round(9).argmax(1).tolist()
        themes = [
            Theme(self.phraser.name(each), each.share, cover)
            for each, cover in zip(found, covers[len(claims) :], strict=True)
        ]
        chances = (self.calibration.chance(each.subjects, each.modifiers) for each in judged)
        confidences = accumulate(chances, min)  # an alternative is never surer than the caption
        return [
            Candidate(claim.phrase, confidence, cover, support, themes)
            for claim, confidence, cover, support in zip(
                claims, confidences, covers, supports.tolist(), strict=False
            )
        ]


def _supports(seen: Recognised, vectors: list[Scores], shots: list[slice | np.ndarray]) -> Scores:
    """Each photo's evidence for each vector, lowered if it is not among that vector's shots."""
    penalties = np.full((len(vectors), len(seen.shots) + 1), _NO_COVER)  # the last is LEFT_OUT
    for row, own in zip(penalties[:, :-1], shots, strict=True):
        row[own] = 0
    return np.array(vectors) @ seen.photos.T - penalties[:, seen.shot_of_photo]
