"""A year in an album's name outranks the dates in its files, which may be those of scanning."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from groupcap.albums.moments import Moment
from groupcap.albums.names import dates_of

_AROUND = timedelta(days=60)  # by which an album may run over its year


def years_named(albums: Sequence[tuple[str, str]], owner: str | None) -> list[list[int]]:
    """For the id and name of each of an owner's albums: its first and last year, or nothing.

    A number with nothing beside it may be an album's number. It is a date only if none of the
    owner's other albums is numbered.
    """
    is_numbered = any(name.isdigit() and len(name) > 2 and not _years(name) for _, name in albums)
    may_be_bare = owner is not None and not is_numbered
    found = []
    for group_id, name in albums:
        names = name, *folders_of(group_id, name, owner)
        parts = [part for part in names if may_be_bare or not part.isdigit()]
        found.append(next(filter(None, map(_years, parts)), []))
    return found


def folders_of(group_id: str, name: str, owner: str | None) -> list[str]:
    """Those that an album is in, the nearest first, but for its owner's."""
    *folders, last = group_id.split("/")[0 if owner == "" else 1 :] or [""]
    return folders[::-1] if name and last == name else []


def within_years(moments: Sequence[Moment], years: Sequence[int]) -> Sequence[Moment]:
    """Without their dates, if none of them is near those years."""
    if not years:
        return moments
    start, end = datetime(years[0], 1, 1) - _AROUND, datetime(years[-1], 12, 31) + _AROUND
    if any(moment.taken and start <= moment.taken <= end for moment in moments):
        return moments
    return [moment._replace(taken=None) for moment in moments]


def _years(name: str) -> list[int]:
    years = [year for each in dates_of(name) for year in (each.first[0], each.last_year)]
    return [min(years), min(max(years), datetime.now().year)] if years else []
