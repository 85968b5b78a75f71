"""The words that no captioner may say. `barred.txt` has the list and its format."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from groupcap.captioners.english import ANIMATE, CLOTHING, PREPOSITIONS, listed
from groupcap.captioners.people import may_name_person, names_person
from groupcap.captioners.wording import is_link

_BUILT_IN = Path(__file__).with_name("barred.txt")
_PERSON = "PERSON"
_NEW_NOUN_FOLLOWS = PREPOSITIONS - listed("up down off out")  # not in "stand up comedian"
_OF_A_PART = listed("eyed haired headed shirted sleeved")  # "red haired girl"
_WORN = listed("in wearing")


class Barred:
    def __init__(self, lines: Iterable[str]) -> None:
        self._runs: set[tuple[str, ...]] = set()
        self._not_of_people: set[tuple[str, ...]] = set()
        for entry in (line.partition("#")[0] for line in lines):
            if entry.split()[-1:] == [_PERSON]:
                self._not_of_people.add(tuple(words(entry)[:-1]))
            elif run := words(entry):
                self._runs |= {(*run[:-1], run[-1] + ending) for ending in ("", "s")}
        everything = self._runs | self._not_of_people
        self._lengths = sorted(set(map(len, everything)))
        self._starts = {run[0] for run in everything if run}
        longer = [run for run in self._runs if len(run) > 1]
        self._first_words = {run[0] for run in (*longer, *self._not_of_people) if run}
        self._last_words = {run[-1] for run in longer}

    @classmethod
    def default(cls, extra: Iterable[str] = ()) -> Self:
        return cls([*_BUILT_IN.read_text("utf-8").splitlines(), *extra])

    def count(self, text: str) -> int:
        """How many barred runs of words `text` holds."""
        found, total = words(text), 0
        is_of_person = None
        for start, word in enumerate(found):
            if word in self._starts or () in self._not_of_people:
                for end in (start + n for n in self._lengths if start + n <= len(found)):
                    run = tuple(found[start:end])
                    total += run in self._runs
                    if run in self._not_of_people:
                        is_of_person = is_of_person or _person_finder(text)
                        total += is_of_person(start, end)
        return total

    def may_start(self, text: str) -> bool:
        """Whether a barred run of several words could start in `text`."""
        return not self._first_words.isdisjoint(words(text))

    def may_end(self, text: str) -> bool:
        """Whether a barred run of several words could end in `text`."""
        return any(
            word in self._last_words or (self._not_of_people and may_name_person(word))
            for word in words(text)
        )


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _person_finder(text: str) -> Callable[[int, int], bool]:
    """Tells whether the words from a start to an end describe a person who is named after them.

    Any number of words may lie between, but a preposition ends the search. A verb or "and" ends it
    only if the words already have another noun to describe: it does in "black dog chasing boy", and
    does not in "black smiling boy".
    """
    found = words(text)
    hyphenated = [bool(hyphen) for hyphen in re.findall(r"\w+(-?)", text.lower())]  # "in-line"
    # What a search finds from each word on: without a noun of its own, and with one.
    finds = [(False, False)] * (len(found) + 1)
    for at, word in reversed(list(enumerate(found))):
        if names_person(found, at, at + 1 == len(found) or _joins_nouns(found[at + 1])):
            finds[at] = True, True
        elif hyphenated[at] or word not in _NEW_NOUN_FOLLOWS:
            is_noun = any(form in ANIMATE or form in CLOTHING for form in (word, word[:-1]))
            later = finds[at + 1][is_noun]
            finds[at] = later, later and (hyphenated[at] or not _joins_nouns(word))

    def is_of_person(start: int, end: int) -> bool:
        has_own_noun = start > 0 and found[start - 1] in _WORN  # "woman in black holding baby"
        return finds[end][has_own_noun] and found[end] not in _OF_A_PART

    return is_of_person


def _joins_nouns(word: str) -> bool:
    return word == "and" or is_link(word)
