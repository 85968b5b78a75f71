"""Excel workbooks (.xlsx): the one sheet that holds a table, with its cells as text."""

import datetime
import functools
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from groupcap.errors import InputError
from groupcap.inputs.columns import Naming
from groupcap.inputs.layouts import Record, find_layout, table_records, take_head
from groupcap.progress import log

WORKBOOK_BYTES = 512 * 2**20  # unzipped, less its pictures; its distinct texts are held in memory
_SHEET_ROWS = 2**20  # Excel's own limit
_EXACT_DIGITS = 15  # of a number in Excel
_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")  # a number format such as 000 or 0.00


def workbook_records(file: IO[bytes], uri: str, naming: Naming) -> Iterator[Record]:
    """The records of the only sheet with rows, or else of the only one with groupcap's columns."""
    with _damage_named(uri):
        parts = zipfile.ZipFile(file).infolist()
    if sum(part.file_size for part in parts if "/media/" not in part.filename) > WORKBOOK_BYTES:
        raise InputError(f"{uri}: a workbook is limited to {WORKBOOK_BYTES >> 20} MiB unzipped")
    load = functools.cache(functools.partial(_load_sheets, file, uri))
    heads = {
        title: take_head(_as_line(cells) for _, cells in _rows(load, title, uri))
        for title in load(results=False)
    }
    layouts = {
        title: find_layout(head, naming, "\t", str.split)
        for title, head in heads.items()
        if any(head)
    }
    if not layouts:
        return
    title = _choose_sheet({t: naming.count_known(lay.header) for t, lay in layouts.items()}, uri)
    layout = layouts[title]
    rows = (
        (number, cells + [""] * (len(layout.header) - len(cells)))
        for number, cells in itertools.islice(_rows(load, title, uri), layout.line, None)
    )
    yield from table_records(layout, heads[title], rows, uri, "row")


def _choose_sheet(known_columns: dict[str, int], uri: str) -> str:
    """The one sheet that is a table, given how many of groupcap's columns each filled sheet has."""
    enough = min(2, max(known_columns.values()))
    title, *rivals = (title for title, known in known_columns.items() if known >= enough)
    if rivals:
        raise InputError(
            f"{uri}: each of the sheets {', '.join(map(repr, [title, *rivals]))} could be the "
            "table; keep one, or save each as a file and give their folder"
        )
    if others := [repr(other) for other in known_columns if other != title]:
        log.warning(f"{uri}: the table is on sheet {title!r}; not read: {', '.join(others)}")
    return title


def _load_sheets(file: IO[bytes], uri: str, results: bool) -> dict[str, Any]:
    """The sheets by title. A formula's cell holds its saved result, or else the formula."""
    import openpyxl  # slow to import, and most jobs read no workbook

    with _damage_named(uri), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record too small a size, which would lose rows
    return {sheet.title: sheet for sheet in book.worksheets}


def _rows(
    load: Callable[..., dict[str, Any]], title: str, uri: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and texts. The sheet is read a second time only for formulas' results."""
    results = None
    with _damage_named(uri):
        for number, row in enumerate(load(results=False)[title].rows, 1):
            if number > _SHEET_ROWS:
                raise InputError(f"{uri}: a sheet is limited to {_SHEET_ROWS:,} rows")
            if formulas := [n for n, cell in enumerate(row) if cell.data_type == "f"]:
                results = results or enumerate(load(results=True)[title].rows, 1)
                row = next(cells for n, cells in results if n == number)
                if any(row[n].value is None and row[n].data_type == "n" for n in formulas):
                    raise InputError(
                        f"{uri}, row {number}: a formula has no saved result; "
                        "open the workbook in a spreadsheet program and save it"
                    )
            yield number, [_as_text(cell) for cell in row]


def _as_text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            return value.replace("_x000D_", "").strip()  # Excel's escape for a carriage return
        case bool():
            return str(value).upper()
        case int() | float() if abs(value) >= 10**_EXACT_DIGITS:
            return f"{value:.{_EXACT_DIGITS - 1}E}"  # in this form, a rounded id is refused
        case int() | float() if fixed := _FIXED_DIGITS.fullmatch(cell.number_format):
            shown, exact = (
                f"{value:0{len(fixed[0]) + (value < 0)}.{len(fixed[2] or '')}f}",
                f"{value:.{_EXACT_DIGITS}G}",
            )
            return shown if float(shown) == float(exact) else exact  # a format may hide digits
        case int() | float():
            return f"{value:.{_EXACT_DIGITS}G}"
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
    return str(value)


def _as_line(cells: list[str]) -> str:
    """A row as the header search takes it: one line, with tabs between its cells."""
    return "\t".join(cell.replace("\t", " ") for cell in cells).rstrip()


@contextmanager
def _damage_named(uri: str) -> Iterator[None]:
    """openpyxl raises errors of many types for a file that it cannot read."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{uri} is a damaged workbook, or a ZIP archive that is not .xlsx ({error})"
        ) from error
