"""When an album was made: by its photos and its name, and in words."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from groupcap.albums.moments import COVERED, Moment
from groupcap.albums.names import read_name
from groupcap.captioners.english import NUMBERS

_MONTHS = """January February March April May June July August September October November
    December""".split()  # noqa: SIM905 (not the locale's)
_SEASONS = ("Winter", "Spring", "Summer", "Fall")
_A_WEEK = 8  # days
_TROPICS = 23.5  # degrees of latitude, within which the seasons have other names
_DASH = "\N{EN DASH}"


class Time(NamedTuple):
    """Each is blank unless it is true of the album."""

    day: str = ""  # "July 14, 2025", "July 14-16, 2025"
    month: str = ""  # "July 2025", or a season, "Summer 2025"
    year: str = ""  # "2025", "2019-2023"
    days: int = 0  # from the first photo to the last


def time_of(dates: Sequence[datetime], latitude: float | None, covered: float = COVERED) -> Time:
    if not dates:
        return Time()
    dates = sorted(dates)
    first, last = _without_strays(dates, covered)
    days = (last.date() - first.date()).days + 1
    year = str(first.year) if first.year == last.year else f"{first.year}{_DASH}{last.year}"
    name = _MONTHS[first.month - 1]
    if (first.year, first.month) == (last.year, last.month):
        span = first.day if days == 1 else f"{first.day}{_DASH}{last.day}"
        return Time(f"{name} {span}, {year}", f"{name} {year}", year, days)
    if days <= _A_WEEK:  # which goes by the month that it began in
        return Time("", f"{name} {first.year}", str(first.year), days)
    if latitude is not None and abs(latitude) > _TROPICS and _season(first) == _season(last):
        season = _SEASONS[(_season(first) + 2 * (latitude < 0)) % 4]
        short = year if first.year == last.year else f"{first.year}{_DASH}{last:%y}"
        return Time("", f"{season} {short}", year, days)
    if days <= 62 and first.year == last.year:
        return Time("", f"{name}{_DASH}{_MONTHS[last.month - 1]} {year}", year, days)
    return Time("", "", year, days)


def duration(time: Time, is_whole: bool) -> str:
    """For the summary. Unless all dates are known, an album may have lasted longer."""
    if not time.days:
        return ""
    if 1 < time.days <= 10:
        return f"over {'' if is_whole else 'at least '}{list(NUMBERS)[time.days - 1]} days"
    when = (time.days == 1 and is_whole and time.day) or time.month or time.year
    if when.startswith(_SEASONS):
        return f"from {when.lower()}"
    return f"from {when.replace(_DASH, ' to ')}"


def _without_strays(dates: list[datetime], covered: float) -> tuple[datetime, datetime]:
    """The shortest span that covers enough, and all that lies close to it."""
    count = math.ceil(covered * len(dates) - 1e-9)
    start = min(range(len(dates) - count + 1), key=lambda n: dates[n + count - 1] - dates[n])
    first, last = dates[start], dates[start + count - 1]
    reach = max(timedelta(days=7), last - first)
    close = [date for date in dates if first - reach <= date <= last + reach]
    return close[0], close[-1]


def _season(date: datetime) -> int:
    """Counted from a northern winter."""
    return (12 * date.year + date.month) // 3


# ---- A year in an album's name outranks the dates in its files, which may be those of scanning.

_YEAR = re.compile(
    r"(?i)(?<!class of )(?:(?<![^\W_])|(?<=[^\W\d]{4}))(?:1[89]|20)\d\d(?:s\b|(?!\d))"
)
_TO_YEAR = re.compile(r"(?<!\d)(\d\d)(\d\d)[-\N{EN DASH}](\d\d)(?![\d-])")  # 1962-65
_AROUND = timedelta(days=60)  # by which an album may run over its year


def years_named(albums: Sequence[tuple[str, str]], owner: str | None) -> list[list[int]]:
    """For the id and name of each of an owner's albums: its first and last year, or nothing.

    A number with no words beside it may be an album's number. It is a year only if none of the
    owner's other albums is numbered.
    """
    is_numbered = any(name.isdigit() and len(name) > 2 and not _years(name) for _, name in albums)
    may_be_bare = owner is not None and not is_numbered
    found = []
    for group_id, name in albums:
        folders = group_id.split("/")[0 if owner == "" else 1 : -1] if name else []
        parts = [
            part for part in (name, *reversed(folders)) if may_be_bare or read_name(part).words
        ]
        found.append(next(filter(None, map(_years, parts)), []))
    return found


def within_years(moments: Sequence[Moment], years: Sequence[int]) -> Sequence[Moment]:
    """Without their dates, if none of them is near those years."""
    if not years:
        return moments
    start, end = datetime(years[0], 1, 1) - _AROUND, datetime(years[-1], 12, 31) + _AROUND
    if any(moment.taken and start <= moment.taken <= end for moment in moments):
        return moments
    return [moment._replace(taken=None) for moment in moments]


def time_of_years(years: Sequence[int]) -> Time | None:
    return Time(year="\N{EN DASH}".join(map(str, dict.fromkeys(years)))) if years else None


def _years(name: str) -> list[int]:
    """One that is yet to come, as in "Class of 2040", dates no photo."""
    found = []
    for text in _YEAR.findall(name[:200]):
        found += [int(text[:4]), int(text[:4]) + 9 * text.endswith("s")]
    found += [int(a + c) for a, b, c in _TO_YEAR.findall(name[:200]) if found and c > max(b, "12")]
    past = [year for year in found if year <= datetime.now().year]
    return [min(past), max(past)] if past else []
