"""The lexicon's subjects and modifiers, and the files in `words/` that list them."""

import itertools
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from groupcap.captioners.lexicon.names import WORDS, activities

TIERS = ("common", "usual", "rare")
NAMED = "named"  # the tier of a modifier that is made from the name of a pastime

_EXAMPLES = {"before": "{0} {1}", "after": "{1} {0}", "instead": "{0}"}
_CHOICE = re.compile(r"\{([^{}]*)\}")
_PLURAL_ENDING = re.compile(r"\((\w+)\)")


@dataclass(frozen=True)
class Noun:
    text: str
    example: str  # what is embedded for it: "a construction crane"
    tier: str  # one of TIERS, or "own" for a user's phrase
    like: Sequence[str] = ()  # nouns whose modifiers it takes, besides its own
    plural: bool = False

    def is_like(self, nouns: frozenset[str]) -> bool:
        return not nouns.isdisjoint(self.like)


@dataclass(frozen=True)
class Modifier:
    text: str  # with any plural ending in brackets: "in hat(s)"
    example: str  # "person in hat"; the modifier's embedding is this one's minus the noun's
    tier: str
    noun: str  # "person"; it applies to this subject, and to those whose `like` lists it
    facet: str  # a phrase has at most one modifier of a facet
    place: str  # "before" or "after" the subject, or "instead" of it
    pastime: str = ""  # the name of the sport or activity that it says: "chess"

    def text_for(self, subject: Noun) -> str:
        return _PLURAL_ENDING.sub(r"\1" if subject.plural else "", self.text)


@dataclass(frozen=True)
class Entries:
    subjects: tuple[Noun, ...]
    modifiers: tuple[Modifier, ...]

    @classmethod
    def shipped(cls) -> Self:
        files = [tomllib.loads(path.read_text("utf-8")) for path in sorted(WORDS.glob("*.toml"))]
        subjects = [
            Noun(text, meaning or text, tier, each.get("like", []), each.get("plural", False))
            for file in files
            for each in file.get("subjects", [])
            for text, meaning, tier in _listed(each)
        ]
        modifiers = [
            modifier
            for file in files
            for each in file.get("modifiers", [])
            for modifier in _modifiers(each)
        ]
        return cls(tuple(subjects), tuple(_with_activities(modifiers)))

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return cls(
            tuple(Noun(**each) for each in values["subjects"]),
            tuple(Modifier(**each) for each in values["modifiers"]),
        )

    def to_json(self) -> dict[str, Any]:
        return {name: [vars(entry) for entry in entries] for name, entries in vars(self).items()}

    def texts(self) -> list[str]:
        """Every text that needs an embedding."""
        examples = [text for each in self.modifiers for text in (each.example, each.noun)]
        return sorted({*examples, *(subject.example for subject in self.subjects)})


def _modifiers(section: dict[str, Any]) -> Iterator[Modifier]:
    place = section.get("place", "after")
    for noun, (text, meaning, tier) in itertools.product(section["for"], _listed(section)):
        example = _EXAMPLES[place].format(_PLURAL_ENDING.sub("", meaning or text), noun)
        yield Modifier(text, example, tier, noun, section["facet"], place)


def _with_activities(written: list[Modifier]) -> Iterator[Modifier]:
    """The written modifiers, and one for each pastime that they lack."""
    names = {f"person {text}": name for name, text in activities().items()}
    for modifier in written:
        yield replace(modifier, pastime=names.pop(modifier.example, ""))
    for example, name in names.items():
        text = example.removeprefix("person ")
        yield Modifier(text, example, NAMED, "person", "action", "after", name)


def _listed(section: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each entry's text, what follows its `=` if anything, and its tier."""
    for tier in TIERS:
        for entry in filter(str.strip, section.get(tier, "").split(",")):
            texts, _, meaning = " ".join(entry.split()).partition(" = ")
            yield from ((text, meaning, tier) for text in _expanded(texts))


def _expanded(entry: str) -> list[str]:
    """An entry for each choice in `{a|b}`."""
    if not (choice := _CHOICE.search(entry)):
        return [entry]
    start, end = entry[: choice.start()], entry[choice.end() :]
    return [text for option in choice[1].split("|") for text in _expanded(start + option + end)]
