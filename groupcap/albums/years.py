"""A year in an album's name outranks the dates in its files, which may be those of scanning."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from groupcap.albums.moments import Moment
from groupcap.albums.names import read_name
from groupcap.albums.times import Time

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
