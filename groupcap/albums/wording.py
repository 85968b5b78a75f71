"""From a caption to the English of a title: "dog in snow" becomes "Dog in the Snow"."""

import re

from groupcap.captioners.english import (
    ANIMATE,
    COLOURS,
    IRREGULAR_PLURALS,
    PREPOSITIONS,
    SCENERY,
    listed,
)
from groupcap.captioners.people import names_person
from groupcap.captioners.wording import is_link

_SMALL_WORDS = listed("a an the and or of in on at by to for from with near into over under")
_SMALL_WORDS |= listed("de del di du la le und von y")
_CAPITALS = listed("pc cn bbq tv dj id qr 3d suv atv bmx rv usb cd dvd")
# Nouns that take "the" after a preposition, besides scenery, and those that take nothing.
_WITH_THE = (SCENERY - listed("tree building rock fence wall window flower leaf puddle")) | listed(
    """airport aquarium bar bath bathroom bed bedroom carousel classroom clouds couch countryside
    crowd dock farm fog garage grill gym harbor jungle library market mountains museum office oven
    playground porch racetrack roof sandbox savanna sink stadium stage stars station subway swing
    swings table tracks zoo lawn dishes"""
)
_BARE = listed("""above armor basil beer camouflage cheese coffee cream display fall fish flight
    food fruit graffiti hair ham lemon line night paint pepperoni pineapple pottery rice sauce sheep
    spring sunset teeth wine wood dinner cake pizza watermelon television archery karate yoga rope
    skating skiing diving""")
_GAMES = listed("playing doing")


def title_case(text: str) -> str:
    """A word that already has a capital after its first letter keeps its spelling: "iPhone"."""
    words = (text.lower() if text.isupper() and len(text) > 4 else text).split()
    return " ".join(
        word.lower()
        if word.lower() in _SMALL_WORDS and 0 < number < len(words) - 1
        else _hyphenated(word)
        for number, word in enumerate(words)
    )


def with_articles(caption: str) -> str:
    """Captions leave them out. Each noun after a preposition or a verb gets the one it needs."""
    parts: list[list[str]] = [[]]
    for number, word in enumerate(caption.replace("in front of", "in_front_of").split()):
        if number and (is_link(word) or word == "in_front_of") and not _is_open(parts[-1], word):
            parts.append([])
        parts[-1].append(word)
    words = parts[0]
    for link, *noun in parts[1:]:
        is_verb = names_person(words, len(words) - 1) or words[-1].removesuffix("s") in ANIMATE
        is_linked = is_verb or not link.endswith("ing")  # unlike "orange sleeping bag"
        words += [link, *filter(None, [_article(link, noun) * is_linked]), *noun]
    return " ".join(words).replace("_", " ")


def _is_open(part: list[str], word: str) -> bool:
    """Whether a word in -ing starts a noun, as in "on cutting board"."""
    return len(part) == 1 and part[0] in PREPOSITIONS and word not in PREPOSITIONS


def _article(link: str, noun: list[str]) -> str:
    if not noun or link in _GAMES or noun[0] in ("a", "an", "the"):
        return ""
    head = noun[-1]
    if head in _WITH_THE and link not in ("with", "of") and len(noun) == 1:
        return "the"
    is_plural = head in IRREGULAR_PLURALS or bool(re.search("[^su]s$", head))
    if is_plural or head in _BARE or head in COLOURS or head in listed("ice snow grass water"):
        return ""
    return "an" if re.match("[aeio]|u(?!ni|ku)", noun[0]) else "a"


def _hyphenated(word: str) -> str:
    parts = word.split("-")
    is_small = [0 < n < len(parts) - 1 and part in _SMALL_WORDS for n, part in enumerate(parts)]
    return "-".join(
        p if small else _capitalised(p) for p, small in zip(parts, is_small, strict=True)
    )


def _capitalised(word: str) -> str:
    if word in _CAPITALS:
        return word.upper()
    return word[:1].upper() + word[1:] if word[1:] == word[1:].lower() else word
