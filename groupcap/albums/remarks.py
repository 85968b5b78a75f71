"""What a table's dates and places show as a whole: the order of day and month, and bad cells.

Workers make remarks as they read, and the driver draws the conclusions and tells the user.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from groupcap.albums.coordinates import LATITUDE, LONGITUDE, degrees_of, position_in
from groupcap.albums.notes import Cell, filled_cells, place_name, position_in_columns
from groupcap.albums.table_dates import readings
from groupcap.progress import log

Remarks = Counter[tuple[str, str, str]]  # cells by column and kind, with the first as an example

_ORDERS = {True: "day_first", False: "month_first"}
_FIXES = {
    "ambiguous_date": "may have the day or the month first; write dates as 2025-07-14",
    "unreadable_date": "is no whole date; write dates as 2025-07-14 or 2025-07-14 18:30",
    "unreadable_position": "gives no position; write both the latitude and the longitude in "
    "degrees, as 51.48 and -0.01",
    "unreadable_place": "is neither a position nor a name such as Kyoto, Japan; write one of those",
}


def add_remarks(columns: Mapping[str, Sequence[Any]], remarks: Remarks) -> None:
    examples = {(column, kind): example for column, kind, example in remarks}
    for cells in filled_cells(columns):
        for (column, value), kind in _remarks_on(cells):
            if (column, kind) not in examples:
                examples[column, kind] = _shown(str(value), kind)
            remarks[column, kind, examples[column, kind]] += 1


def conclude(remarks: Iterable[Remarks], skipped: Counter[str]) -> dict[str, bool]:
    """Whether the day comes first, for each column whose values settle it. The rest is told."""
    counts, examples = Counter[tuple[str, str]](), dict[tuple[str, str], str]()
    for (column, kind, example), count in (item for each in remarks for item in each.items()):
        counts[column, kind] += count
        examples.setdefault((column, kind), example)
    is_day_first = {
        column: order
        for column, kind in counts
        for order in _ORDERS
        if kind == _ORDERS[order] and not counts[column, _ORDERS[not order]]
    }
    for (column, kind), count in counts.items():
        if kind in _FIXES and not (kind == "ambiguous_date" and column in is_day_first):
            skipped[kind] += count
            log.warning(
                f"column {column}: {examples[column, kind]} {_FIXES[kind]}. "
                f"Such cells are not used ({count:,})"
            )
    return is_day_first


def _remarks_on(cells: Mapping[str, Cell]) -> Iterator[tuple[Cell, str]]:
    if cell := cells.get("taken"):
        match list(readings(cell.value)):
            case []:
                yield cell, "unreadable_date"
            case [bool(order)]:
                yield cell, _ORDERS[order]
            case [_, _]:
                yield cell, "ambiguous_date"
    sides = {"latitude": LATITUDE, "longitude": LONGITUDE}
    if (halves := [name for name in sides if name in cells]) and not position_in_columns(cells):
        worst = min(halves, key=lambda n: degrees_of(cells[n].value, sides[n]) is not None)
        yield cells[worst], "unreadable_position"
    if (cell := cells.get("position")) and not position_in(cell.value):
        yield cell, "unreadable_position"
    for name in ("place", "city", "country"):
        cell = cells.get(name)
        if cell and not (place_name(cell.value) or (name == "place" and position_in(cell.value))):
            yield cell, "unreadable_place"


def _shown(value: str, kind: str) -> str:
    """Of what may be a position, only the form."""
    is_date = kind.endswith("date") and not re.search(r"(?<![\d.:])\d{1,3}[.,]\d{3}|°", value)
    if is_date or re.fullmatch(r"#[A-Z/0]+[!?]?|[^\d.]*", value):
        return repr(value[:40])
    return "a value of the form " + repr(
        re.sub(r"[^\W\dNSEWO]", "x", re.sub(r"\d", "9", value[:40]))
    )
