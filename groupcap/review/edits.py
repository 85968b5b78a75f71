"""What has been typed into a sheet: each cell that is not as groupcap wrote it.

A spreadsheet rewrites ids such as 2025-07-14 and 007, and may save a copy that it opened several
runs ago. So each row has a mark, under which the row is remembered as it was written.
"""

import hashlib
import math
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, Self

from dateutil.parser import parse as parse_date

from groupcap.inputs.cells import words
from groupcap.results.single_file import as_text
from groupcap.review.decisions import SHEET, TITLE, Decision, PhotoMarks

Row = dict[str, Any]

MARK = "groupcap_row"  # the column
COLUMN = "column:"  # before a column's name, it is the kind of a decision on a cell

_EXCEL_EPOCH = datetime(1899, 12, 30)


class WrittenRow(NamedTuple):
    mark: str
    run: int  # the number of the last one that wrote it
    cells: dict[str, str]
    owner: str | None = None
    photos: str = ""  # this and `owner` are as in `_inputs/`

    @classmethod
    def of(cls, row: Row, run: int, inputs: Row) -> Self:
        cells = {name: text for name, cell in row.items() if (text := text_of(cell))}
        mark = (
            "r" + hashlib.blake2b(repr(sorted(cells.items())).encode(), digest_size=6).hexdigest()
        )
        return cls(mark, run, cells, inputs.get("owner"), inputs.get("photos", ""))

    @property
    def id(self) -> str:
        return self.cells["group_id"]


def origins(rows: list[Row], written: Iterable[WrittenRow]) -> list[WrittenRow | None]:
    """What each row was when written: by its mark, or else its id. None if a person added it."""
    by_mark = {each.mark: each for each in sorted(written, key=lambda each: each.run)}
    by_id = {each.id: each for each in by_mark.values()}
    ids = [text_of(row.get("group_id")) for row in rows]
    found = [
        by_mark.get(row.get(MARK, ""), by_id.get(id)) for row, id in zip(rows, ids, strict=True)
    ]
    first: dict[str, int] = {}  # among the copies of a row, the one that has its id
    for number in sorted(range(len(rows)), key=lambda n: (f := found[n]) is None or f.id != ids[n]):
        if origin := found[number]:
            first.setdefault(origin.mark, number)
    return [each if each and first[each.mark] == n else None for n, each in enumerate(found)]


def edits_in(
    row: Row, origin: WrittenRow, names: Collection[str], title: str
) -> Iterator[Decision]:
    """Among the cells with those names. `title` is the column that has albums' titles, if any."""
    for name in sorted({*names} - {"group_id", MARK}):
        if not _is_respelt(origin.cells.get(name, ""), text_of(row.get(name))):
            kind, value = COLUMN + name, as_text(row.get(name)).strip()
            if name == title:
                kind, value = TITLE, words(value) or ""
            photos = [PhotoMarks(each) for each in origin.photos.split()]
            yield replace(
                Decision.new(origin.id, kind, value, SHEET), owner=origin.owner, photos=photos
            )


def text_of(cell: Any) -> str:
    return " ".join(re.sub(r"[\x00-\x1f]", " ", as_text(cell)).split())


def _is_respelt(was: str, now: str) -> bool:
    """Whether a spreadsheet may have made the one of the other, by itself."""
    if was == now or (was, now) in (("True", "TRUE"), ("False", "FALSE")):
        return True
    garbled = was.encode("cp1252", "replace"), was.encode()  # saved or opened as Windows does
    if now in (text_of(each.decode("cp1252", "replace")) for each in garbled):
        return True
    with suppress(ValueError):
        return math.isclose(float(was), float(now.replace(",", ".")), rel_tol=1e-5, abs_tol=1e-9)
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-\d\d-\d\d", was):
            day = datetime.fromisoformat(was[:10])
            return re.split("[.,]", now)[0] == str((day - _EXCEL_EPOCH).days) or any(
                parse_date(now, dayfirst=each).date() == day.date() for each in (False, True)
            )
    return False
