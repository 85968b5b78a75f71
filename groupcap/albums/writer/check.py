"""A writer's answer is untrusted text. It becomes a title only if nothing speaks against it."""

import re
import unicodedata
from collections.abc import Iterator
from enum import StrEnum
from functools import cache

import numpy as np
from babel import Locale

from groupcap.albums.drafts import Draft
from groupcap.albums.name_dates import dates_in, has_a_day, without_dates
from groupcap.albums.name_words import plain
from groupcap.albums.names import read_name
from groupcap.albums.places.gazetteer import Area, gazetteer
from groupcap.albums.places.locating import around_home
from groupcap.albums.titles import Source, Title
from groupcap.albums.wording import title_case
from groupcap.albums.writer.answers import Answer
from groupcap.albums.writer.questions import LONGEST, Question

_LIKENESS = 0.05  # the least, as a cosine
_MOST_WORDS = 12
_WELL_KNOWN = 50_000  # people, in a town that a title may be taken to mean
_NEARBY_KM = 100
_PUNCTUATION = " ,.:!?&/()-'\"–’·・、，：（）「」¡¿"  # noqa: RUF001
_ADDRESS = re.compile(
    r"\w\.[a-z]{2}|//|\d{5}|(?:\d[ .-]?){9}", re.IGNORECASE
)  # or a number to call
# Towns such as Reading and Nice are places only where the words around them say so.
_BEFORE_A_PLACE = re.compile(r"(?:\b(?:in|at|to|of|near|from|around|and)\b(?: the)?|[,:]) ")
_MONTHS = [Locale("en").months["format"]["wide"][number] for number in range(1, 13)]
_MONTH = re.compile(rf"\b(?!(?:March|May)\b(?! \d))({'|'.join(_MONTHS)})\b")  # two are words too


class Refusal(StrEnum):
    MALFORMED = "malformed"
    BARRED = "barred"
    VAGUE = "vague"
    REPEATED = "repeated"
    WRONG_DATE = "wrong_date"
    WRONG_PLACE = "wrong_place"
    UNLIKE = "unlike_the_photos"


def checked(answer: Answer, question: Question, draft: Draft) -> tuple[Title, float] | Refusal:
    """The title with the chance that it is true, or why there is none."""
    texts = list(dict.fromkeys([answer.title, answer.english]))
    if not all(map(_is_one_short_line, texts)):
        return Refusal.MALFORMED
    if any(map(draft.style.barred.count, texts)) or any(read_name(t).is_solemn for t in texts):
        return Refusal.BARRED
    if not read_name(answer.english).words:
        return Refusal.VAGUE
    ours, *others = (
        plain(without_dates(t)) for t in [draft.say(draft.usual), *question.neighbours]
    )
    if plain(without_dates(answer.title)) in {*others} - {ours}:
        return Refusal.REPEATED
    if not all(_has_true_dates(text, draft) for text in texts):
        return Refusal.WRONG_DATE
    if not all(_has_true_places(text, draft) for text in texts):
        return Refusal.WRONG_PLACE
    if (found := likeness(answer, draft)) < _LIKENESS:
        return Refusal.UNLIKE
    words = answer.title.rstrip(".")
    words = title_case(words) if words.islower() and len(texts) == 1 else words
    is_dated = dates_in(words) or has_a_day(words)
    title = Title(Source.WRITER, words, when=None if is_dated else draft.suggested[0].when)
    return title, round(min(0.95, 0.5 + 10 * (found - _LIKENESS)), 3)


def likeness(answer: Answer, draft: Draft) -> float:
    """To the third of the album's photos that it fits best."""
    vector = np.frombuffer(bytes.fromhex(answer.embedding), np.int8).astype(np.float32)
    cosines = np.sort(draft.album.features @ vector) / np.linalg.norm(vector)
    return float(cosines[-max(1, len(cosines) // 3) :].mean())


def _is_one_short_line(text: str) -> bool:
    """Of words and plain punctuation, which no page, shell or spreadsheet would act on."""
    is_plain = all(unicodedata.category(c)[0] in "LMN" or c in _PUNCTUATION for c in text)
    is_short = 0 < len(text) <= LONGEST and len(text.split()) <= _MOST_WORDS
    is_whole = text.count("(") == text.count(")") and not text.startswith(tuple("-/.:"))
    return is_plain and is_short and is_whole and not _ADDRESS.search(text)


def _has_true_dates(text: str, draft: Draft) -> bool:
    """Each lies within the album's time. An album with no time can have none."""
    ends = [tuple(date.timetuple()[:3]) for date in draft.dates]
    ends = ends or [end for when in draft.time.whens[-1:] for end in (when.first, when.last)]
    said = [found.first for found in dates_in(text)]
    months = {1 + _MONTHS.index(word) for word in _MONTH.findall(text)}
    if months - {end[1] for end in ends if len(end) > 1}:
        return False
    return all(ends and min(ends)[: len(date)] <= date <= max(ends)[: len(date)] for date in said)


def _has_true_places(text: str, draft: Draft) -> bool:
    """None is home, or far from every photo. Where the photos were is unknown, any may be true."""
    shown = plain(f"{draft.place.name} {draft.place.full_name}") if draft.place else ""
    hidden = {a.town or a.region for a in around_home(draft.home) if isinstance(a, Area)}
    hidden |= {name.partition(",")[0] for name in draft.home.names} - {"home"}
    if any(
        f" {name} " in f" {plain(text)} " and name not in shown
        for name in map(plain, hidden)
        if name
    ):
        return False
    named = [name for name in _places_in(text) if plain(name) not in shown]
    if not draft.style.with_places:
        return not named
    positions = [each.position for each in draft.moments if each.position]
    positions *= 2 * len(positions) >= len(draft.moments)  # a few may miss part of a trip
    positions = positions or gazetteer().positions_in(draft.place.name if draft.place else "")[:20]
    return not positions or all(gazetteer().distance(n, positions) <= _NEARBY_KM for n in named)


def _places_in(text: str) -> Iterator[str]:
    """The longest name at the start of each part. Only a country counts at the very start."""
    for number, part in enumerate(_BEFORE_A_PLACE.split(text)):
        words = plain(part).split()
        starts = (" ".join(words[:size]) for size in range(len(words), 0, -1))
        if name := next(filter(None, map(_place_names().get, starts)), None):
            is_all = plain(name) == " ".join(words)
            if is_all or number or name in gazetteer().countries():
                yield name


@cache
def _place_names() -> dict[str, str]:
    return {plain(name): name for name in sorted(gazetteer().names(_WELL_KNOWN))}
