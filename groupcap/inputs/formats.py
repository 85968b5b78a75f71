"""From a text file or a workbook to its records. `parquet.py` reads the other kind of table."""

import csv
import itertools
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress

from groupcap import limits
from groupcap.errors import InputError
from groupcap.inputs.columns import Naming
from groupcap.inputs.json_files import STARTS_AS_JSON, json_records
from groupcap.inputs.layouts import (
    HEAD_CHARACTERS,
    Layout,
    Record,
    find_layout,
    names_an_image,
    table_records,
    take_head,
)
from groupcap.inputs.text import pieces, too_long, whole_lines
from groupcap.inputs.workbooks import workbook_records
from groupcap.storage import files


def read_records(
    uri: str, naming: Naming, encoding: str | None = None
) -> Generator[Record, None, None]:
    """The records of a table on disk or in S3, read as they are asked for.

    Its content decides the format, not its name.
    """
    with files.local_copy(uri) as path, path.open("rb") as file, files.damage_named(uri):
        match file.peek(4)[:4]:
            case b"":  # as a failed export leaves it
                raise InputError(f"{uri} is an empty file")
            case b"PK\x03\x04":
                records = workbook_records(file, uri, naming)
            case b"\xd0\xcf\x11\xe0":
                raise InputError(f"{uri} is an Excel workbook that is .xls or has a password")
            case _:
                records = _text_records(pieces(file, uri, encoding), uri, naming)
        for record in records:
            if len(record.header) > limits.COLUMNS:
                raise InputError(f"{uri}, {record.place}: over {limits.COLUMNS:,} columns")
            yield record


def _text_records(source: Iterator[str], uri: str, naming: Naming) -> Iterator[Record]:
    blank_lines = 0
    for piece in source:
        if piece.strip():
            text = itertools.chain(itertools.repeat("\n", blank_lines), [piece], source)
            if STARTS_AS_JSON.match(piece):
                return json_records(text, uri)
            return delimited_records(whole_lines(text, uri), uri, naming)
        blank_lines += piece.count("\n")
    return iter(())


# ---- CSV and TSV, with commas, tabs, semicolons or bars.

_SEPARATORS = ",\t;|"
UNQUOTED = "\t|"  # here a quote is an ordinary character; honouring it would merge rows in silence
_QUOTED = re.compile(r'"([^"]*(?:""[^"]*)*)"')


def delimited_records(lines: Iterator[str], uri: str, naming: Naming) -> Iterator[Record]:
    """The records of text that is not all blank. Its separator is the one in its header."""
    layout = layout_of(head := take_head(lines), naming, uri)
    rows = _cells(itertools.chain(head[layout.line :], lines), layout, uri)
    return table_records(layout, head, rows, uri)


def layout_of(head: list[str], naming: Naming, uri: str) -> Layout:
    layout = find_layout(head, naming, _SEPARATORS, split_line)
    if naming.count_known(layout.header) < 2 and any(line.startswith('{"') for line in head):
        raise InputError(f"{uri}, line 1: JSON cannot start with {''.join(head).strip()[:20]!r}")
    return layout


def _cells(lines: Iterable[str], layout: Layout, uri: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and its stripped cells."""
    number = layout.line + 1
    if layout.separator in UNQUOTED:
        yield from enumerate((split_line(line, layout.separator) for line in lines), number)
        return
    taken: list[str] = []  # the lines of the present record

    def feed() -> Iterator[str]:
        size = 0
        for line in lines:
            if (size := len(line) + size * bool(taken)) > limits.LINE_CHARACTERS:
                raise too_long(uri, number)
            taken.append(line)
            yield line

    try:
        for cells in csv.reader(
            feed(), delimiter=layout.separator, skipinitialspace=True, strict=True
        ):
            if len(taken) > 1 and sum(names_an_image(line, layout) for line in taken) > 1:
                raise csv.Error(f"it runs on over {len(taken)} lines that look like rows")
            yield number, [cell.strip() for cell in cells]
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        if "field limit" in str(error) and len(taken) == 1:
            problem = f"a cell is limited to {csv.field_size_limit():,} characters"
        else:
            problem = f"a quote is not closed where its cell ends ({error})"
            if any('\\"' in line for line in taken):
                problem += """; CSV writes a quote as "", which in Spark is escape='"'"""
        raise InputError(f"{uri}, line {number}: {problem}") from error


def split_line(line: str, separator: str) -> list[str]:
    """One line by itself. Quotes round a whole cell are taken off, as Excel and R add them."""
    if separator not in UNQUOTED:
        with suppress(csv.Error):
            line = line[:HEAD_CHARACTERS]
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            return [cell.strip() for cell in cells]
    cells = [cell.strip() for cell in line.split(separator, limits.COLUMNS)]
    if '"' not in line:
        return cells
    return [q[1].replace('""', '"') if (q := _QUOTED.fullmatch(c)) else c for c in cells]
