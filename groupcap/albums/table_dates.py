"""Dates as people and programs write them in a table's cells. A cell is read whole or not at all.

A time zone is ignored: the local clock is what counts.
"""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, ClassVar

from dateutil import parser

from groupcap.inputs.cells import plain
from groupcap.photos.dates import plausible

Readings = dict[bool | None, datetime]  # by whether the day comes first; None if that is no matter

_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:e\+?\d\d?)?")
_DIGITS = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[t_ ]?(\d\d)(\d\d)(\d\d)?z?)?")
_TIME = re.compile(
    r"(?:^(?=\d\d?:)|(?<=\d)t|,? (?:at |um |à |om |- )?)(?P<clock>\d\d?(?:[:.h]\d\d(?:[:.]\d\d)?"
    r"|(?= ?[ap]\.?m)))(?:[.,]\d+)? ?(?P<half>[ap]\.?m\.?)?"
    r"(?: ?(?:z|utc|gmt|[a-z]{1,2}[sde]t|uhr|[a-z]+/[a-z_]+|[-+]\d\d(?::?\d\d)?|[(\[]\D+[)\]]))*"
    r"(?=$|[, ])"
)
_FILLERS = re.compile(r"^[^\W\d]+,|\b(?:of|de|the)\b|(?<=\d)(?:st|nd|rd|th|er)\b|[日일]")
_YEAR_FIRST = re.compile(r"(\d{4})\D ?(\d\d?)\D ?(\d\d?)")
# 25-07-14 may start with its year, and so is left out.
_YEAR_LAST = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|(?<![- ])\d\d)")
# With a month's name, as M. The library would make a date of much else, such as July 14-16.
_IN_WORDS = re.compile(r"\d\d? M (?:\d\d){1,2}|M \d\d? \d{4}|\d{4} M \d\d?")


class _Words(parser.parserinfo):
    """English, German, French, Spanish, Italian, Portuguese and Dutch."""

    MONTHS: ClassVar = [
        tuple(names.split())
        for names in (
            "jan january januar jänner janvier janv enero ene gennaio gen janeiro januari",
            "feb february februar février févr febrero febbraio fevereiro fev februari",
            "mar march märz mär mrz mars marzo março maart mrt",
            "apr april avril avr abril abr aprile",
            "may mai mayo maggio mag maio mei",
            "jun june juni juin junio giugno giu junho",
            "jul july juli juillet juil julio luglio lug julho",
            "aug august août agosto ago augustus",
            "sep sept september septembre septiembre settembre set setembro",
            "oct october oktober okt octobre octubre ottobre ott outubro out",
            "nov november novembre noviembre novembro",
            "dec december dezember dez décembre déc diciembre dic dicembre dezembro",
        )
    ]

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """No photo is from the future."""
        now = date.today().year
        return year if century_specified or year > 99 else now - (now - year) % 100


_WORDS = _Words()
_PARSER = parser.parser(_WORDS)


def readings(cell: Any) -> Readings:
    """What a cell may mean."""
    text = plain(cell).lower()
    if digits := _DIGITS.fullmatch(text.removesuffix(".0")):
        text = "{}-{}-{} {}:{}:{}".format(*digits.groups("00"))
    with suppress(ValueError, ArithmeticError):
        if _NUMBER.fullmatch(text):
            found = _from_number(Decimal(text.replace(",", ".")))
        elif clock := _TIME.search(text):
            rest, since = f"{text[: clock.start()]} {text[clock.end() :]}", _since_midnight(clock)
            found = {order: day + since for order, day in _days(rest).items()}
        else:
            found = _days(text)
        return {order: each for order, each in found.items() if plausible(each)}
    return {}


def date_of(cell: Any, is_day_first: bool | None = None) -> datetime | None:
    found = readings(cell)
    return next(iter(found.values())) if len(found) == 1 else found.get(is_day_first)


def _days(text: str) -> Readings:
    text = _FILLERS.sub(" ", text).strip(" .,")
    parts = [part for part in re.findall(r"\d+|[^\W\d]+", text) if _WORDS.weekday(part) is None]
    if _IN_WORDS.fullmatch(" ".join("M" if _WORDS.month(part) else part for part in parts)):
        return {None: _PARSER.parse(" ".join(parts))}
    text = re.sub(r"^[^\W\d]+", lambda word: word[0] * (word[0] in parts), text).strip()
    if found := _YEAR_FIRST.fullmatch(text):
        return {None: datetime(int(found[1]), int(found[2]), int(found[3]))}
    days: Readings = {}
    if found := _YEAR_LAST.fullmatch(text):
        one, other, year = int(found[1]), int(found[3]), _WORDS.convertyear(int(found[4]))
        for order, month, day in ((True, other, one), (False, one, other)):
            with suppress(ValueError):
                days[None if one == other else order] = datetime(year, month, day)
    return days


def _since_midnight(found: re.Match[str]) -> timedelta:
    """Some phones write the first hour of a day as 24."""
    hour, minute, second, *_ = *map(int, re.split("[:.h]", found["clock"])), 0, 0
    if half := found["half"]:
        hour = hour % 12 + 12 * (half[0] == "p")
    return datetime(1, 1, 1, 0 if hour == 24 else hour, minute, second) - datetime.min


def _from_number(number: Decimal) -> Readings:
    """A spreadsheet's count of days, or the time since 1970 in any usual unit."""
    if 10_000 <= number < 80_000:  # a smaller one may be a year
        return {None: datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))}
    if len(number.as_tuple().digits) >= 8:  # or else a spreadsheet has rounded it
        for seconds in (number / 1000**power for power in range(4)):
            if 1e8 < abs(seconds) < 1e10:
                return {None: datetime(1970, 1, 1) + timedelta(seconds=int(seconds))}
    return {}
