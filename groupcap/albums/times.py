"""When an album was made, at each grain that is true of its photos."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from groupcap.albums.moments import COVERED

_A_WEEK, _TWO_MONTHS = 8, 62  # days
_TROPICS = 23.5  # degrees of latitude, within which the seasons have other names


class When(NamedTuple):
    """Each end is a year, a year and a month, or a whole date."""

    first: tuple[int, ...]
    last: tuple[int, ...]
    season: int | None = None  # of those years, from 0 for winter

    @classmethod
    def at(cls, *date: int) -> Self:
        return cls(date, date)


class Time(NamedTuple):
    """Each is None unless it is true of the album."""

    day: When | None = None  # July 14, 2025; July 14 to 16, 2025
    month: When | None = None  # July 2025; summer 2025
    year: When | None = None  # 2025; 2019 to 2023
    days: int = 0  # from the first photo to the last

    @property
    def whens(self) -> list[When]:
        """The most exact last."""
        return [when for when in (self.year, self.month, self.day) if when]


def time_of(dates: Sequence[datetime], latitude: float | None, covered: float = COVERED) -> Time:
    if not dates:
        return Time()
    start, end = _without_strays(sorted(dates), covered)
    days = (end.date() - start.date()).days + 1
    first, last = (tuple(each.timetuple()[:3]) for each in (start, end))
    years = When(first[:1], last[:1])
    if first[:2] == last[:2]:
        return Time(When(first, last), When.at(*first[:2]), years, days)
    if days <= _A_WEEK:  # which goes by the month that it began in
        return Time(None, When.at(*first[:2]), When.at(start.year), days)
    if latitude is not None and abs(latitude) > _TROPICS and _season(start) == _season(end):
        return Time(
            None, years._replace(season=(_season(start) + 2 * (latitude < 0)) % 4), years, days
        )
    if days <= _TWO_MONTHS and start.year == end.year:
        return Time(None, When(first[:2], last[:2]), years, days)
    return Time(None, None, years, days)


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
