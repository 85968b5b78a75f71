"""`--out titles.csv` and the like: the table of captions as one file, in the format of its name."""

import csv
import datetime
import itertools
import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from groupcap.errors import InputError
from groupcap.storage import files
from groupcap.storage.scratch import batched

Rows = Iterable[dict[str, Any]]

FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # and their full-width forms
_NUMBER = re.compile(r"-\d+([.,]\d+)?")
_NOT_WRITTEN = """.xls .xlsm .ods .numbers .txt .tab .xml .html .htm .pdf .md .yaml .yml .db .sqlite
    .feather .arrow .pq .orc .avro .pkl .gz .zip .zst .bz2 .xz""".split()  # noqa: SIM905
_SHEET_ROWS = 2**20  # Excel's own limit


def is_file_name(uri: str) -> bool:
    """Whether it is named like a file, and is not a folder already."""
    return suffix_of(uri) in (*_WRITERS, *_NOT_WRITTEN) and not files.is_folder(uri)


def suffix_of(uri: str) -> str:
    return PurePosixPath(uri).suffix.lower()


def check_format(uri: str) -> None:
    if suffix_of(uri) not in _WRITERS:
        raise InputError(f"--out {uri}: give a folder, or a file ending in {', '.join(_WRITERS)}")


def write_file(path: Path, schema: pa.Schema, rows: Rows) -> None:
    """In a workbook that is already at `path`, only the sheet with the table is replaced."""
    _WRITERS[path.suffix.lower()](path, schema, rows)


def as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return _as_json(value)
    return "" if value is None else str(value)


def _write_delimited(separator: str, path: Path, schema: pa.Schema, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        for row in itertools.chain([schema.names], (row.values() for row in rows)):
            cells = map(_cell, row)
            writer.writerow(cells if separator == "," else (" ".join(c.split()) for c in cells))


def _write_json_lines(path: Path, schema: pa.Schema, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{_as_json(row)}\n" for row in rows)


def _write_json(path: Path, schema: pa.Schema, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("[")
        file.writelines(f"{',' * bool(n)}\n{_as_json(row)}" for n, row in enumerate(rows))
        file.write("\n]\n")


def _write_parquet(path: Path, schema: pa.Schema, rows: Rows) -> None:
    texts = [field.name for field in schema if field.type == pa.string()]
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for some in batched(rows, 65_536):
            for row, name in itertools.product(some, texts):
                row[name] = None if row[name] is None else as_text(row[name])
            writer.write_table(pa.Table.from_pylist(some, schema))


def _write_workbook(path: Path, schema: pa.Schema, rows: Rows) -> None:
    import openpyxl  # slow to import, and most jobs write no workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = openpyxl.load_workbook(path) if path.exists() else openpyxl.Workbook()
    headers = (
        (sheet, number)
        for sheet in book
        for number, row in enumerate(itertools.islice(sheet.values, 50), 1)
        if "group_id" in row
    )
    sheet, top = next(headers, (book.worksheets[0], 1))
    names = [cell.value for cell in sheet[top]]
    old = [dict(zip(names, cells, strict=True)) for cells in sheet.iter_rows(min_row=top)]
    annotated = {row["group_id"].value: row for row in old if "group_id" in row}
    sheet.delete_rows(top, sheet.max_row)
    for number, row in enumerate(itertools.chain([{n: n for n in schema.names}], rows), top):
        if number > _SHEET_ROWS:
            raise InputError(f"a workbook is limited to {_SHEET_ROWS:,} rows; write .csv instead")
        for column, (name, value) in enumerate(row.items(), 1):
            cell, was = sheet.cell(number, column), annotated.get(row["group_id"], {}).get(name)
            is_date = isinstance(value, datetime.date) and not getattr(value, "tzinfo", None)
            if is_date or (isinstance(value, int | float) and abs(value) < 1e15):
                cell.value = value
            elif text := ILLEGAL_CHARACTERS_RE.sub(" ", as_text(value)):
                cell.value, cell.data_type = text, "s"  # and so never a formula
            if was:
                cell.comment, cell.hyperlink = was.comment, was.hyperlink
    book.save(path)


def _cell(value: Any) -> str:
    """Text that a spreadsheet would run gets an apostrophe, its own mark for plain text."""
    text = as_text(value)
    is_risky = isinstance(value, str) and FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_risky else text


def _as_json(value: Any) -> str:
    """Dates and the like become text. So that any parser takes it, NaN becomes null."""
    plain = json.loads(json.dumps(value, default=str), parse_constant=lambda name: None)
    return json.dumps(plain, ensure_ascii=False)


_WRITERS: dict[str, Callable[[Path, pa.Schema, Rows], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".xlsx": _write_workbook,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".parquet": _write_parquet,
}
