"""Combine a group's scored subjects and modifiers into phrases, the best first."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.barred import Barred
from groupcap.captioners.english import paired
from groupcap.captioners.lexicon.embeddings import Embeddings
from groupcap.captioners.lexicon.entries import Entries, Noun
from groupcap.captioners.lexicon.rivals import Rivals
from groupcap.captioners.lexicon.scoring import ConfidenceSignals, Scores, Scoring, lower_median
from groupcap.captioners.wording import Phrase, content, stems
from groupcap.errors import InputError

# ---- A lexicon's entries as arrays. Shapes: S subjects, M modifiers, W the width of a feature.

_PEOPLE = frozenset({"person", "baby"})
_ANIMALS = frozenset({"animal", "bird", "cat", "dog", "fish", "insect"})
_AS_SHOPPERS_TYPE = paired("""cap:hat top:blouse tee:t-shirt heels:high_heels trainers:sneakers
    trousers:pants jumper:sweater purse:handbag flats:ballet_flats""")


class Tables:
    def __init__(
        self, entries: Entries, embeddings: Embeddings, scoring: Scoring, barred: Barred
    ) -> None:
        self.subjects = [each for each in entries.subjects if not barred.count(each.text)]
        self.modifiers = entries.modifiers
        if all(subject.is_like(_ANIMALS) for subject in self.subjects):
            raise InputError("the barred words leave the lexicon nothing to say")
        self.subject_vectors = 100 * embeddings.unit([each.example for each in self.subjects])
        self.subject_costs = np.array(
            [scoring.subject_cost[s.tier] + scoring.plural_cost * s.plural for s in self.subjects]
        )
        self.is_animal = np.array([subject.is_like(_ANIMALS) for subject in self.subjects])
        # Barred or not: a person must be recognised so as not to be called something else.
        people = [each.example for each in entries.subjects if each.is_like(_PEOPLE)]
        self.people_vectors = 100 * embeddings.unit(people)

        examples, nouns = zip(*((each.example, each.noun) for each in self.modifiers), strict=True)
        self.example_vectors = 100 * embeddings.unit(examples)
        differences = self.example_vectors - 100 * embeddings.unit(nouns)
        lengths = np.linalg.norm(differences, axis=1, keepdims=True)
        # A longer vector would score higher by chance alone, so all get the same length.
        self.modifier_directions = differences * (lengths.mean() / lengths)
        self.is_after = np.array([each.place == "after" for each in self.modifiers])
        costs = np.array([scoring.modifier_cost[each.tier] for each in self.modifiers])
        self.modifier_costs = costs - scoring.before_bonus * ~self.is_after

        self.is_variety = np.array([each.place == "instead" for each in self.modifiers])
        self.rivals = Rivals(self.modifiers, self.modifier_directions, costs)
        self.of_pastime = {each.pastime: n for n, each in enumerate(self.modifiers) if each.pastime}
        self._for_noun, self._with_word = defaultdict(list), defaultdict(list)
        for number, modifier in enumerate(self.modifiers):
            self._for_noun[modifier.noun].append(number)
            for word in content(modifier.text):
                self._with_word[word].append(number)
        self.allowed = np.stack([self.modifiers_of(each) for each in self.subjects])  # (S, M)
        self._subject_of = {tuple(stems(s.text)): n for n, s in enumerate(self.subjects)}
        self._subject_of |= {tuple(s.text.split()): n for n, s in enumerate(self.subjects)}
        for typed, text in _AS_SHOPPERS_TYPE.items():
            if (meant := self._subject_of.get(tuple(text.split()))) is not None:
                self._subject_of.setdefault(tuple(stems(typed)), meant)

    def named_by(self, query: str) -> int | None:
        """The subject that a query ends in, before any preposition: "car" in "red car at night"."""
        head = Phrase.split(query.lower())._replace(after="").text
        forms = head.split(), stems(head)
        endings = (tuple(words[start:]) for start in range(len(forms[0])) for words in forms)
        return next((self._subject_of[each] for each in endings if each in self._subject_of), None)

    def modifiers_of(self, subject: Noun) -> NDArray[np.bool_]:
        """Which modifiers a subject may take, as (M,).

        It takes those of its own noun and of the nouns that it is like, except any that repeat it:
        "fries with fries".
        """
        allowed = np.zeros(len(self.modifiers), bool)
        for noun in subject.like:
            allowed[self._for_noun[noun]] = True
        own = np.array(self._for_noun[subject.text], np.intp)
        allowed[own] = True
        allowed[[n for word in content(subject.text) for n in self._with_word[word]]] = False
        allowed[self.is_variety] = False
        allowed[own[self.is_variety[own]]] = True
        return allowed


# ---- Combine a group's scored subjects and modifiers into phrases, the best first.


class Shortlist(NamedTuple):
    numbers: NDArray[np.intp]  # of entries in the tables
    evidence: Scores  # (targets, entries)


class Rows(NamedTuple):
    """The subjects to choose from."""

    subjects: Sequence[Noun]
    vectors: Scores  # (subjects, width)
    evidence: Scores  # (targets, subjects)


class Offer(NamedTuple):
    """A phrase, and what it was made from."""

    phrase: Phrase
    subject: Noun
    modifiers: Sequence[int]  # their numbers in the tables
    vector: Scores  # the mean of its parts' vectors; a photo's product with it is its evidence
    signals: Callable[[], ConfidenceSignals]  # only a lexicon without names needs them


@dataclass
class Pairs:
    """The score of each pair of a subject and a modifier on a group's shortlists.

    There is a row for each subject, a column for each modifier, and a last column for the subject
    alone.
    """

    tables: Tables
    scoring: Scoring
    rows: Rows
    modifiers: Shortlist
    scores: Scores  # (subjects,)
    gains: Scores  # (subjects, modifiers); above zero where the pair is worth saying

    def __post_init__(self) -> None:
        self._gains = np.where(self.gains > 0, self.gains, -np.inf)
        alone = np.zeros((len(self._gains), 1))
        self._totals = np.hstack([self.scoring.modifier_weight * self._gains, alone])
        self._totals += self.scores[:, None]

    @property
    def merits(self) -> Scores:
        """Each subject's score with its best modifier."""
        return self._totals.max(1)

    def keep_only(self, row: int) -> None:
        self._totals[np.arange(len(self._totals)) != row] = -np.inf

    def offers(self, query_as_subject: str | None) -> Iterator[Offer]:
        """The phrases, best first. A `query_as_subject` is written in place of the subject."""
        seen = set()
        for row, columns in self._in_order():
            if (phrase := self._phrase(row, columns, query_as_subject)).text in seen:
                continue
            seen.add(phrase.text)
            numbers, parts = (
                [int(self.modifiers.numbers[n]) for n in columns],
                self.rows.vectors[row],
            )
            for number in numbers:
                parts = parts + self.tables.modifier_directions[number]
            signals = partial(self._signals, row, columns)
            yield Offer(
                phrase, self.rows.subjects[row], numbers, parts / (1 + len(numbers)), signals
            )

    def _signals(self, row: int, columns: list[int]) -> ConfidenceSignals:
        top = self._totals.max()
        log_total = top + np.log(np.exp(self._totals - top).sum())
        evidence, gain = self.rows.evidence[:, row], 0.0
        dissent = self.rows.evidence.max(1).mean() - evidence.mean()
        if columns:
            evidence = evidence + self.modifiers.evidence[:, columns[0]]
            gain = self._gains[row, columns[0]]
        log_share = self._totals[row, columns[0] if columns else -1] - log_total
        return ConfidenceSignals(float(lower_median(evidence)), gain, dissent, log_share)

    def _in_order(self) -> Iterator[tuple[int, list[int]]]:
        """Each pair by falling score, as a subject's row and up to two modifiers' columns."""
        totals, alone = self._totals.copy(), self._gains.shape[1]
        while totals.flat[best := int(totals.argmax())] > -np.inf:
            totals.flat[best] = -np.inf
            row, column = divmod(best, alone + 1)
            if column != alone and (second := self._second_modifier(row, column)) is not None:
                yield row, [column, second]
            yield row, [] if column == alone else [column]

    def _second_modifier(self, row: int, column: int) -> int | None:
        """The column of a strong modifier to put on the subject's other side, if there is one."""
        numbers = self.modifiers.numbers
        is_after = self.tables.is_after[numbers]
        others = np.where(is_after != is_after[column], self._gains[row], -np.inf)
        if others[second := int(others.argmax())] <= self.scoring.second_gain:
            return None
        one, other = (self.tables.modifiers[numbers[n]] for n in (column, second))
        is_new = one.facet != other.facet and content(one.text).isdisjoint(content(other.text))
        return second if is_new else None

    def _phrase(self, row: int, columns: list[int], query_as_subject: str | None) -> Phrase:
        subject = self.rows.subjects[row]
        modifiers = (self.tables.modifiers[self.modifiers.numbers[n]] for n in columns)
        texts = {modifier.place: modifier.text_for(subject) for modifier in modifiers}
        before, name = texts.get("before", ""), texts.get("instead", subject.text)
        if query_as_subject is not None:  # a variety goes before the query: "poodle dog"
            before = before or name.removesuffix(subject.text).strip()
            name = query_as_subject
        return Phrase(before, name, texts.get("after", ""))
