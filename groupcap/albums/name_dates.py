"""The dates in an album's name: 2019-07-04, 4.7.2019, Juli 2019, 2019年7月, 1962-65, 1970s."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from babel import Locale

from groupcap.albums.name_words import languages, listed, pattern, plain

Date = tuple[int, ...]  # a year, then its month and day as far as they are sure

_ABBREVIATED = ("en", "de", "fr", "es", "pt", "it", "nl", "ru")  # others' look like too many words
_YEAR = r"(?P<year>(?:1[89]|20)\d\d)"
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|º)?(?![^\W_])"
_TO = r"\.? ?(?:[-~\N{EN DASH}〜]|to|bis|au|al?) ?"
_GAP = r"(?:[-_.,/ ]{1,3}(?:(?:de|del|of|năm)[-_ ])?)"
_WORD = r"(?P<word>tháng \d\d?|(?:(?![\d_])[\w\u0900-\u0dff\u0e00-\u0e7f]){3,12})"
_CLOCK = r"(?:[-_T ]?[0-2]\d[0-5]\d[0-5]\d(?:\d{3})?Z?|T\d\d:\d\d[\d:.]*Z?)"
# The word for "year" that follows one in Slavic languages.
_ERA = r"(?: ?(?:г|года?|р|року|r|roku)\b\.?)?"  # noqa: RUF001
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
# In this order. Where one has matched, no other does. `more` is the other end of a range.
_FORMS = [
    re.compile(rf"(?<![\d#]){form}(?!\d)", re.IGNORECASE)
    for form in (
        rf"{_YEAR} ?[年년](?: ?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日일号])?)?"
        rf"(?:{_TO}(?P<more>(?:\d\d? ?[月월] ?)?\d\d? ?[月월日일]))?",
        rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d){_CLOCK}?",
        rf"{_YEAR}(?P<gap>[-_./ ]|\. )(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)"
        rf"(?:{_CLOCK}|{_TO}(?P<more>[0-3]\d){_END}|(?-i:(?![a-z])))",
        rf"(?:(?P<more>\d\d?){_TO})?"
        rf"(?P<one>\d\d?)(?P<gap>[-_./ ]|\. )(?P<other>\d\d?)(?P=gap){_YEAR}{_ERA}",
        rf"{_START}(?:(?P<more>{_DAY}){_TO})?(?P<day>{_DAY}){_GAP}{_WORD}{_GAP}{_YEAR}{_ERA}",
        rf"{_START}(?P<day>[0-3]?\d){_WORD}{_YEAR}",
        rf"{_START}{_WORD}{_GAP}(?P<day>{_DAY})(?:{_TO}(?P<more>{_DAY}))?{_GAP}{_YEAR}",
        rf"{_START}{_WORD}{_GAP}?{_YEAR}{_ERA}",
        rf"{_YEAR}{_GAP}{_WORD}(?:{_GAP}(?P<day>{_DAY})\.?$)?{_END}",
        rf"{_YEAR}[-_./]?(?P<month>[01]\d)(?-i:(?![a-z]))",
        rf"^(?P<month>\d\d?)[-_./ ]{_YEAR}$",
        rf"{_YEAR}(?:{_TO}|[/_])(?P<until>(?:19|20)?\d\d){_END}(?![-.]\d)",
        rf"(?<!\dx){_YEAR}(?:(?P<decade>(?<=0)'?s|(?<=0)er){_END}|{_ERA}(?!(?:x\d|k?m\b|p\b)))",
    )
]


class Found(NamedTuple):
    start: int
    end: int
    first: Date
    last_year: int
    is_sure: bool  # that it tells when the photos were taken, unlike "Kia 2000" or "Class of 1994"


def dates_in(name: str) -> list[Found]:
    """From left to right."""
    found: list[Found] = []
    if re.search(_YEAR, name):
        for match in (match for form in _FORMS for match in _matches(form, name)):
            if all(match.end() <= each.start or each.end <= match.start() for each in found):
                with suppress(ValueError, KeyError):  # there is no such day, or no such month
                    found.append(_read(match))
    return sorted(found)


def without_dates(text: str) -> str:
    for found in reversed(dates_in(text)):
        before = text[: found.start]
        word = re.search(r"(?:^|[,(] ?)(\w+) $", before)  # March and May are months here
        text = (
            before[: word.start(1) if word and is_month(plain(word[1])) else None]
            + text[found.end :]
        )
    return " ".join(text.replace("()", "").split()).strip(" ,:-·\N{EN DASH}")


def shared(dates: Sequence[Found]) -> Date:
    """As much as is true of them all."""
    ends = [(each.last_year,) for each in dates if each.last_year != each.first[0]]
    parts = zip(*(each.first for each in dates), *ends, strict=False)
    return tuple(same[0] for same in takewhile(lambda part: len(set(part)) == 1, parts))


def is_month(word: str) -> bool:
    """`word` is plain."""
    return word in _months()


def is_weekday(word: str) -> bool:
    return word in _weekdays()


def has_a_day(name: str) -> bool:
    """Whether it has a date that lacks a full year: July 4, 14.06.19, 7月4日, '19."""
    if re.search(r"(?<!\d)\d\d?([-./])\d\d?\1\d\d(?!\d)|\d[月월]|(?<!\w)['\u2019]\d\d\b", name):
        return True
    words = re.sub(r"(?<=\d) (st|nd|rd|th|er)\b| (of|de)\b", "", plain(name))
    pairs = re.findall(r"(?=\b\d\d? (\S+)|(?<!\S)(\S+) \d\d?\b)", words)
    return any(is_month(after or before) for after, before in pairs)


def _matches(form: re.Pattern[str], name: str) -> Iterator[re.Match[str]]:
    """Also those that overlap, since the first may turn out to be no date."""
    start = 0
    while match := form.search(name, start):
        yield match
        start = match.start() + 1


def _read(match: re.Match[str]) -> Found:
    parts = {name: text for name, text in match.groupdict().items() if text}
    numbers = {n: int(d[0]) for n, text in parts.items() if (d := re.match(r"\d+", text))}
    year, month, day = numbers["year"], numbers.get("month"), numbers.get("day")
    before, is_whole = plain(match.string[: match.start()]), match[0] == match.string
    if "word" in parts:
        month = _months()[word := plain(parts["word"])]
        is_alone = not plain(pattern("links").sub("", pattern("photos").sub("", before)))
        is_alone &= not plain(match.string[match.end() :])
        is_word = word in listed("dates", "also_words") and not is_alone
        if not day and (is_word or parts["word"].lower() in listed("dates", "also_names")):
            raise KeyError(word)
    if "one" in parts:
        month, day = sorted([numbers["one"], numbers["other"]])
    date(year, 1 if month is None else month, 1 if day is None else day)
    first = tuple(filter(None, (year, month, day)))
    if "more" in parts:
        first = first[: 1 if re.search("[月월]", parts["more"]) else 2]
    if "one" in parts and day and month != day <= 12:  # either may be the month
        first = first[:1]
    last = year + 9 * ("decade" in parts)
    if "until" in parts:
        until = numbers["until"]
        last = until if until > 99 else year + (until - year) % 100
        if not year < last <= (date.today().year + 1 if until > 99 else year + 10):
            raise ValueError(last)
    is_label = any(
        m.end() == len(before) for m in pattern("dates", "not_before_years").finditer(before)
    )
    is_round = match[0].isdigit() and len(first) == 1 and year % 100 == 0 and not is_whole
    is_sure = year <= date.today().year and (len(first) > 1 or not (is_label or is_round))
    return Found(*match.span(), first, last, is_sure)


@cache
def _months() -> dict[str, int]:
    return {
        word: number
        for language in reversed(languages())
        for widths in Locale(language).months.values()
        for width in ("wide", "abbreviated")[: 1 + (language in _ABBREVIATED)]
        for number, name in widths[width].items()
        if not (word := plain(name))[0].isdigit()
    } | {"sept": 9, "maerz": 3, "janner": 1}


@cache
def _weekdays() -> set[str]:
    days = (Locale(language).days["format"]["wide"].values() for language in languages())
    return {word for names in days for name in names for word in plain(name).split()}
