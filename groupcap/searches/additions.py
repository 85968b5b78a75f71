"""What a refinement adds to a query, and where in the query it reads well."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple, Self

from groupcap.captioners.english import COLOURS, LEADING, SHADES, listed
from groupcap.captioners.wording import Phrase
from groupcap.searches import attributes

# English says "cheap men's red striped wool Acme running socks". Any other kind comes last.
_ORDER = ("leading", "audience", "colour", "pattern", "material", "brand")
TRAILING = listed("sale online deal deals offer offers outlet clearance price uk us usa size")
_SIZE = re.compile(r" size \S+$| (?:x+[sl]|[sml]|\d+)$")


class Addition(NamedTuple):
    """Words before or after the query's, or a narrower noun in place of its own."""

    kind: str  # "colour"; a refinement has at most one of a kind
    facet: tuple[str, str]  # the name and the value by which a shop could filter
    before: str = ""
    after: str = ""
    noun: str = ""
    replaces: int = 1  # words
    cost: float = 0  # how much more evidence it needs than a catalogue's attribute

    @property
    def rank(self) -> int:
        return _ORDER.index(self.kind) if self.kind in _ORDER else len(_ORDER)


class Query(NamedTuple):
    """A query in parts: "cheap", "leather boots", "for work"."""

    lead: list[str]
    thing: list[str]
    rest: list[str]

    @classmethod
    def of(cls, text: str) -> Self:
        words, (lead, end) = text.split(), _bounds_of_thing(text)
        return cls(words[:lead], words[lead:end], words[end:])


@lru_cache(1024)
def _bounds_of_thing(text: str) -> tuple[int, int]:
    head = Phrase.split(_SIZE.sub("", text.lower()))._replace(after="").text.split()
    while len(head) > 1 and _is_trailing(head[-1]):
        head.pop()
    return len(list(takewhile(LEADING.__contains__, map(_letters, head[:-1])))), len(head)


def refined(text: str, additions: Sequence[Addition]) -> str:
    """The query, as it was typed, with each addition in its place."""
    lead, thing, rest = Query.of(text)
    for each in sorted(additions, key=lambda each: not each.noun):
        if each.noun:
            thing[-each.replaces :] = [each.noun]
    ranked = [(_rank(word), word) for word in thing[:-1]]
    for each in (each for each in additions if each.before):
        place = len(list(takewhile(each.rank.__ge__, (rank for rank, _ in ranked))))
        ranked.insert(place, (each.rank, each.before))
    after = [each.after for each in additions if each.after]
    return " ".join([*lead, *(word for _, word in ranked), thing[-1], *after, *rest])


def kinds_in(text: str) -> set[str]:
    """Those that a query has settled: "red dress" gets no second colour."""
    words = text.split()
    runs = {" ".join(words[a:b]) for b in range(len(words) + 1) for a in range(b)}
    return {kind for kind in map(attributes.kind_of, runs - SHADES) if kind}


def _is_trailing(word: str) -> bool:
    return _letters(word) in TRAILING | LEADING | COLOURS and not attributes.noun_for(word)


def _rank(word: str) -> int:
    """A word that is not known belongs to the noun, as in "running shoes"."""
    kind = "leading" if word.lower() in LEADING else attributes.kind_of(word)
    return Addition(kind, ("", "")).rank if kind else len(_ORDER) + 1


def _letters(text: str) -> str:
    return text.lower().replace("'", "")
