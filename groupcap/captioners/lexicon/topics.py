"""Everything that the lexicon can recognise, as a tree: a beagle is a hound, which is a dog.

Names, written subjects and the examples of modifiers are each a *label* of one topic. "Dog", "dogs"
and "dog in snow" all label the topic "dog", and every word for a person labels "people".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from groupcap.captioners.lexicon.entries import NAMED, Entries, Modifier, Noun
from groupcap.captioners.lexicon.names import PASTIMES, Kind, Names
from groupcap.captioners.wording import Phrase, stems

NONE = -1
BLANK, PEOPLE = 0, 1  # the first two topics

_PERSONS = frozenset({"person", "baby", "crowd"})
_ROLES = frozenset({"performer", "athlete"})


@dataclass(slots=True)
class Topic:
    text: str
    example: str  # what is embedded for it
    kind: Kind
    parent: int = NONE
    plural: str = ""  # what several photos of it are called, if that is not its text
    written: Noun | None = None  # the written subject that says the same, if there is one
    is_pastime: bool = False


class Label(NamedTuple):
    example: str
    topic: int
    tier: str  # a name's or a subject's, or "phrase" for a modifier's example
    is_person: bool = False


class Topics:
    def __init__(self, entries: Entries, names: Names) -> None:
        people = Topic("people", "people doing something", Kind())
        self.topics = [Topic("blank photos", names.blanks[0], Kind()), people]
        self.labels = [Label(example, BLANK, "blank") for example in names.blanks]
        self.of_subject: dict[str, int] = {}  # by the written subject's text
        self._kinds = names.kinds
        self._with_text: dict[str, list[int]] = {}
        self._pastimes: dict[tuple[str, ...], int] = {}  # by their stems
        self._generals: dict[str, int] = {}  # by kind
        self._add_names(names)
        for subject in entries.subjects:
            self._add_subject(subject)
        for modifier in entries.modifiers:
            if modifier.tier != NAMED:  # or its name is a label already
                self._add_example(modifier)

    def __getitem__(self, number: int) -> Topic:
        return self.topics[number]

    def lineage(self, number: int) -> list[int]:
        """The topic and then its ancestors."""
        found = [number]
        while (number := self.topics[number].parent) != NONE:
            found.append(number)
        return found

    def called(self, query: str) -> list[int]:
        """The topics that a query ends in, before any preposition; the longest names first."""
        words = Phrase.split(query.lower())._replace(after="").text.split()
        endings = (" ".join(words[start:]) for start in range(len(words)))
        texts = (text for each in endings for text in (each, each.removesuffix("s")))
        return [number for text in texts for number in self._with_text.get(text, [])]

    @staticmethod
    def is_person(subject: Noun) -> bool:
        return subject.is_like(_PERSONS | _ROLES)

    def _add(self, topic: Topic) -> int:
        self.topics.append(topic)
        for text in filter(None, (topic.text, topic.plural)):
            self._with_text.setdefault(text, []).append(len(self.topics) - 1)
        return len(self.topics) - 1

    def _add_names(self, names: Names) -> None:
        for name_of_kind, kind in names.kinds.items():
            if kind.general:
                general = Topic(kind.general, kind.general, kind, plural=kind.plural)
                self._generals[name_of_kind] = self._add(general)
        by_example = {self[number].example: number for number in self._generals.values()}
        numbers, added = {}, []
        for name in names.names:
            example = name.example or name.text
            if example not in by_example:  # or it is listed under two kinds
                topic = Topic(name.text, example, names.kinds[name.kind], plural=name.plural)
                by_example[example] = self._add(topic)
                added.append(name)
            numbers[name.kind, name.text] = by_example[example]
        for name in added:
            number = numbers[name.kind, name.text]
            parent = numbers.get((name.kind, name.parent), self._generals.get(name.kind, NONE))
            if parent != NONE and number not in self.lineage(parent):
                self[number].parent = parent
            self.labels.append(Label(self[number].example, number, name.tier))
            if name.kind in PASTIMES:
                self[number].is_pastime = True
                self._pastimes[tuple(stems(name.text))] = number

    def _add_subject(self, subject: Noun) -> None:
        is_person = self.is_person(subject)
        if subject.is_like(_PERSONS):
            number = PEOPLE
        elif is_person:
            number = self._pastime_in(subject.text)
        else:
            number = self._topic_called(subject.text, subject.like)
            if number == NONE:
                name, kind = self._kind_like(subject)
                parent = self._generals.get(name, NONE)
                number = self._add(Topic(subject.text, subject.example, kind, parent))
            if self[number].text == subject.text:
                self[number].written = subject
        self.of_subject[subject.text] = number
        self.labels.append(Label(subject.example, number, subject.tier, is_person))

    def _add_example(self, modifier: Modifier) -> None:
        if modifier.noun in _PERSONS | _ROLES | {"adult", "child", "people", "man"}:
            number = self._pastime_in(modifier.example)
            self.labels.append(Label(modifier.example, number, "phrase", is_person=True))
        elif modifier.place != "instead" and modifier.noun in self.of_subject:
            self.labels.append(Label(modifier.example, self.of_subject[modifier.noun], "phrase"))

    def _topic_called(self, text: str, like: Sequence[str]) -> int:
        """Of several topics with this text, the one that takes the same modifiers."""
        found = self._with_text.get(text) or self._with_text.get(text.removesuffix("s"), [])
        return max(found, key=lambda n: bool({*like} & {*self[n].kind.like}), default=NONE)

    def _kind_like(self, subject: Noun) -> tuple[str, Kind]:
        alike = (each for each in self._kinds.items() if subject.is_like(frozenset(each[1].like)))
        return next(alike, ("", Kind()))

    def _pastime_in(self, text: str) -> int:
        """The sport or activity that a phrase about people names, or else PEOPLE."""
        words = stems(text)
        runs = (
            tuple(words[start : start + length])
            for length in (2, 1)
            for start in range(len(words) - length + 1)
        )
        return next((self._pastimes[run] for run in runs if run in self._pastimes), PEOPLE)
