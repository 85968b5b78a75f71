"""Ordinary queries, which say nothing of who typed them: one known thing, described in known words.

Known words alone are not enough, since names and streets are made of them. "Elm road cap" has three
things, and "ruby brown cap" has two colours.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from groupcap.captioners.english import COLOURS, LEADING, PREPOSITIONS, SHADES, listed
from groupcap.captioners.lexicon.entries import Entries
from groupcap.captioners.lexicon.names import Names
from groupcap.searches import attributes
from groupcap.searches.additions import TRAILING

Words = tuple[str, ...]

_SIZE = re.compile(r" size (\d\d?([.,]5)?|x*[sml]|small|medium|large)$")
_LIKE_NAMES = ("colour", "stone")  # facets
_PLAIN = listed("cotton wool silk linen casual plain waterproof warm oversized slim")
_OCCASIONS = listed("work office school travel home sport sports gym night day rain wear")
_SEASONS = listed("spring summer autumn fall winter")


class _Known(NamedTuple):
    freely_before: set[Words]  # "cheap", "leather"
    once_before: set[Words]  # "brown", "young"
    things: set[Words]
    after: set[Words]  # "in snow", "for men"


class Ordinary:
    def __init__(self, own_things: Iterable[str] = ()) -> None:
        """`own_things` are what the user's model can say."""
        self._known = _shipped()._replace(things=_shipped().things | _with_plurals(own_things))

    def includes(self, key: str, products: Iterable[Iterable[str]] = ()) -> bool:
        """The texts of any one of its results' `products` may lend a query their words."""
        words = _words(_SIZE.sub("", key))
        ends = [n for n in range(1, len(words) + 1) if words[n:] in self._known.after]
        lent = {frozenset(words).intersection(_words(" ".join(texts))) for texts in products}
        return any(
            self._is_one_thing(words[:end], own, may_qualify=True)
            for own in {*lent, frozenset[str]()}
            for end in ends
        )

    def is_half_typed(self, key: str) -> bool:
        """Whether it ends in a preposition, or in the start of a known word: "cap for wom"."""
        last, known = key.rpartition(" ")[2], _all_words()
        if last in PREPOSITIONS or last in known or not (last.isascii() and last.isalpha()):
            return last in PREPOSITIONS
        return not _SIZE.search(key) and any(each.startswith(last) for each in known)

    def _is_one_thing(self, words: Words, own: frozenset[str], may_qualify: bool) -> bool:
        if not words or words in self._known.things:
            return True
        for end in range(1, len(words) + 1):
            is_free = words[:end] in self._known.freely_before or (end == 1 and words[0] in own)
            fits = is_free or (may_qualify and words[:end] in self._known.once_before)
            if fits and self._is_one_thing(words[end:], own, may_qualify and is_free):
                return True
        return False


@cache
def _shipped() -> _Known:
    entries = Entries.shipped()
    facets = [facet for each in attributes.facets_by_noun().values() for facet in each]
    free = {value for each in facets if each.name not in _LIKE_NAMES for value in each.values}
    once = {value for each in facets for value in each.values} | COLOURS | _SEASONS
    once |= {f"{shade} {colour}" for shade in SHADES for colour in COLOURS}
    after = {"", *(f"for {word}" for word in LEADING)}
    things = {each.text for each in entries.subjects} | attributes.all_nouns()
    things |= {text for each in Names.shipped().names for text in (each.text, each.plural)}
    for each in entries.modifiers:
        forms = {re.sub(r"\((\w+)\)", ending, each.text) for ending in ("", r"\1")}
        {"before": once, "after": after, "instead": things}[each.place].update(forms)
    return _Known(
        {*map(_words, free | LEADING | _PLAIN)},
        {*map(_words, once)},
        _with_plurals(things),
        {*map(_words, after)},
    )


@cache
def _all_words() -> frozenset[str]:
    return TRAILING | _OCCASIONS | {word for some in _shipped() for each in some for word in each}


def _with_plurals(texts: Iterable[str]) -> set[Words]:
    return {
        _words(form)
        for text in filter(None, texts)
        for form in (text, text + ("es" if text.endswith(("s", "x", "ch", "sh")) else "s"))
    }


def _words(text: str) -> Words:
    return tuple(re.findall(r"\w+", re.sub(r"['\N{RIGHT SINGLE QUOTATION MARK}]", "", text)))
