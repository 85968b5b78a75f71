"""A plain CSV file in spans of bytes, which workers share and Arrow parses.

Plain is UTF-8, with a header on the first line and one whole row on each other. A span that finds
anything else gives up, and `formats.py` reads the file, or says what is wrong with it.
"""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from groupcap import sizes
from groupcap.errors import InputError
from groupcap.inputs.batches import Batch, Coded
from groupcap.inputs.columns import Naming, is_header_again
from groupcap.inputs.formats import UNQUOTED, layout_of, split_line
from groupcap.inputs.inputs import Piece
from groupcap.inputs.json_files import STARTS_AS_JSON
from groupcap.inputs.layouts import HEAD_CHARACTERS, Layout, take_head
from groupcap.inputs.tables import TablePiece
from groupcap.storage import files

_BYTES_A_BATCH = 4 * 2**20
_LONGEST_LINE = 2**16  # bytes
_BATCHES_A_SPAN = 2  # at least


class NotPlain(Exception):
    pass


def in_spans(pieces: Sequence[Piece]) -> list[Piece]:
    """Those that start as plain CSV are cut up. The others stay as they are."""
    most = _BATCHES_A_SPAN * sizes.rows_a_run(sum(piece.size for piece in pieces))
    cut = files.in_threads(lambda piece: _spans(piece, most) or [piece], pieces)
    return [part for parts in cut for part in parts]


@dataclass(frozen=True)
class Span:
    """The lines that start after `start`, and no later than `end`. So the header is in none."""

    whole: TablePiece
    layout: Layout
    start: int
    end: int
    size: int

    def batches(self) -> Iterator[Batch]:
        for start in range(self.start, self.end, _BYTES_A_BATCH):
            if (lines := self._lines(start, min(start + _BYTES_A_BATCH, self.end))).strip(b"\r\n"):
                columns = _columns(lines, self.layout)
                named = self.whole.named(self.layout.header, columns)
                yield Batch(self.whole.uri, named, range(len(columns[0])))

    def _lines(self, start: int, end: int) -> bytes:
        content = files.read_range(self.whole.uri, start, end + _LONGEST_LINE)
        first, last = content.find(b"\n"), content.find(b"\n", end - start)
        if last < 0 and len(content) == end + _LONGEST_LINE - start:
            raise NotPlain
        return content[first + 1 : last + 1 or None] if first >= 0 else b""


def _spans(piece: Piece, most: int) -> list[Piece]:
    if not isinstance(piece, TablePiece) or piece.rows is not None:
        return []
    if not (layout := _plain_layout(piece)):
        return []
    size, parts = files.size(piece.uri) or 0, piece.size // most + 1
    ends = [size * number // parts for number in range(parts + 1)]
    return [Span(piece, layout, ends[n], ends[n + 1], piece.size // parts) for n in range(parts)]


def _plain_layout(piece: TablePiece) -> Layout | None:
    options, start = piece.table.options, files.read_range(piece.uri, 0, HEAD_CHARACTERS)
    if (options.encoding or "utf-8").lower() not in ("utf-8", "utf8") or b"\0" in start:
        return None
    with suppress(UnicodeError, InputError):
        text = start[: start.rfind(b"\n") + 1].decode("utf-8-sig").replace("\r\n", "\n")
        if text.strip() and "\r" not in text and not STARTS_AS_JSON.match(text):
            head = take_head(f"{line}\n" for line in text.split("\n"))
            layout = layout_of(head, Naming(options.columns), piece.uri)
            piece.named(layout.header, [])
            is_whole = len(split_line(head[0], layout.separator)) == len(layout.header)
            if layout.line == 1 and is_whole and _has_whole_rows(head[0].encode(), layout):
                return layout
    return None


def _columns(lines: bytes, layout: Layout) -> list[Coded]:
    """Stripped cells, less the rows that are blank or a header again."""
    if b"\0" in lines or "\ufeff".encode() in lines or not _has_whole_rows(lines, layout):
        raise NotPlain
    names, is_quoted = list(map(str, range(len(layout.header)))), layout.separator not in UNQUOTED
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(lines),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=len(lines)),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, quote_char=is_quoted and '"'),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        raise NotPlain from None
    columns, is_filled = [], np.zeros(len(table), bool)
    for column in table.columns:
        coded = column.combine_chunks().dictionary_encode()
        cells = coded.dictionary.to_pylist()
        if max(map(len, cells)) >= csv.field_size_limit():
            raise NotPlain
        if is_quoted or b'"' not in lines:
            cells = list(map(str.strip, cells))
        else:
            cells = [split_line(cell, layout.separator)[0] for cell in cells]
        columns.append(Coded(cells, coded.indices.to_numpy()))
        is_filled |= np.array(list(map(bool, cells)))[columns[-1].codes]
    is_filled[_headers(columns, layout)] = False
    return columns if is_filled.all() else [column.where(is_filled) for column in columns]


def _has_whole_rows(lines: bytes, layout: Layout) -> bool:
    """Whether each quote that opens a cell closes it on the same line."""
    if (mark := layout.separator) in UNQUOTED or b'"' not in lines:
        return True
    cell = rf'(?:"(?:[^"\r\n]|"")*"| *(?:[^ "{mark}\r\n][^{mark}\r\n]*)?)'
    pattern = rf"\A{cell}(?:[{mark}\r\n]{cell})*\z"
    return bool(pc.match_substring_regex(pa.scalar(lines, pa.binary()), pattern).as_py())


def _headers(columns: Sequence[Coded], layout: Layout) -> list[int]:
    """The rows in which it comes again."""
    names = layout.first_cells()
    codes = [code for code, cell in enumerate(columns[0].cells) if cell.casefold() in names]
    rows = np.flatnonzero(np.isin(columns[0].codes, codes)).tolist()
    try:
        return [row for row in rows if is_header_again([c[row] for c in columns], layout.header)]
    except ValueError:
        raise NotPlain from None
