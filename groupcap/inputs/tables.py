"""Users' tables: find their shape, cut them into pieces, and read a piece as batches."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from groupcap import limits, sizes
from groupcap.errors import InputError
from groupcap.inputs import parquet
from groupcap.inputs.batches import ROWS_A_BATCH, Batch
from groupcap.inputs.columns import CLICKS, EVENTS, WIDE_GROUPS, Header, Naming, Shape
from groupcap.inputs.formats import read_records
from groupcap.inputs.options import ReadOptions
from groupcap.progress import silenced
from groupcap.storage import files
from groupcap.storage.scratch import batched

_BYTES_A_ROW, _PACKED_BYTES_A_ROW = 50, 10  # rough, for planning
IMAGES_A_WIDE_ROW = 20
_PARQUET_HEADER = "its columns"


@dataclass(frozen=True)
class Table:
    """One or more files with the same shape. The first header decides it.

    Under `root`, a folder called `owner=ann` gives its files that column, as Spark and Hive mean.
    """

    root: str
    shape: Shape
    columns: list[str]  # of the first header, under our names
    options: ReadOptions
    is_flattened: bool = False  # a log of events, or one whose fields are nested

    def pieces(self, uris: Sequence[str]) -> list["TablePiece"]:
        """A text file is one piece, and a Parquet file may be many."""
        whole = files.in_threads(self._whole_file, uris)
        most = sizes.rows_a_run(sum(piece.size for piece in whole))
        return [part for piece in whole for part in piece.cut(most)]

    def batches(self, uris: Sequence[str]) -> Iterator[Batch]:
        return (batch for uri in uris for batch in self._whole_file(uri).batches())

    def _whole_file(self, uri: str) -> "TablePiece":
        if parquet.is_parquet(uri):
            rows = parquet.layout(uri)[1]
            images = IMAGES_A_WIDE_ROW if self.shape == WIDE_GROUPS else 1
            return TablePiece(self, uri, rows * images, range(rows))
        is_packed = uri.lower().endswith((".gz", ".xlsx"))
        size = (files.size(uri) or 0) // (_PACKED_BYTES_A_ROW if is_packed else _BYTES_A_ROW)
        return TablePiece(self, uri, size)


def find_table(
    root: str, uris: Sequence[str], shapes: Sequence[Shape], options: ReadOptions
) -> Table:
    """Match the first header in `uris` to the first of `shapes` that fits it."""
    naming = Naming(options.columns)
    for uri in uris:
        if first := _first_header(uri, naming, options.encoding):
            header = _with_partition(first[0], _partition(uri, root))
            try:
                with _at(uri, first[1]):
                    shape = naming.shape_of(header, shapes)
                    return Table(root, shape, naming.renamed(header, shape), options)
            except InputError:
                if CLICKS in shapes and (log := _as_event_log(root, uri, options)):
                    return log
                raise
    return Table(root, shapes[0], list(shapes[0].required), options)


def named_rows(uri: str, options: ReadOptions) -> Generator[tuple[str, dict[str, Any]], None, None]:
    """Each row's place, and its cells under their own names. A header is a blank row."""
    if parquet.is_parquet(uri):
        batches = parquet.read_rows(uri, range(parquet.layout(uri)[1]))
        rows = (row for batch in batches for row in batch.to_pylist())
        yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
        return
    naming = Naming(options.columns, widely=True)
    with closing(read_records(uri, naming, options.encoding)) as records:
        for each in records:
            yield each.place, dict(itertools.zip_longest(each.header, each.values or ()))


def first_rows(uri: str, options: ReadOptions, most: int = ROWS_A_BATCH) -> list[dict[str, Any]]:
    with silenced(), closing(named_rows(uri, options)) as rows:  # it is read again
        return [row for _, row in itertools.islice(rows, most)]


def _as_event_log(root: str, uri: str, options: ReadOptions) -> Table | None:
    """Judged by its first rows, since not every event has every field."""
    naming = Naming(options.columns, widely=True)
    rows = first_rows(uri, options)
    names = tuple(dict.fromkeys(name for row in rows for name in row))
    header, _ = flattened(names, [[row.get(name) for row in rows] for name in names])
    header = _with_partition(header, _partition(uri, root))
    with suppress(ValueError):
        shape = naming.shape_of(header, [CLICKS, EVENTS])
        ours = naming.renamed(header, shape)
        chosen = {name: header[ours.index(name)] for name in shape.required}
        options = replace(options, columns={**(options.columns or {}), **chosen})
        return Table(root, shape, ours, options, is_flattened=True)
    return None


@dataclass(frozen=True)
class TablePiece:
    table: Table
    uri: str
    size: int  # about how many images it names
    rows: range | None = None  # for Parquet

    def cut(self, most: int) -> list["TablePiece"]:
        if not self.rows or self.size <= most:
            return [self]
        parts = min(-(-self.size // most), len(self.rows))
        ends = [len(self.rows) * n // parts for n in range(parts + 1)]
        size = self.size // parts
        return [
            TablePiece(self.table, self.uri, size, range(*pair))
            for pair in itertools.pairwise(ends)
        ]

    def batches(self) -> Iterator[Batch]:
        naming = Naming(self.table.options.columns)
        return self._text(naming) if self.rows is None else self._parquet(self.rows, naming)

    def named(self, header: Header, cells: list[Any]) -> dict[str, Any]:
        """Columns that hold no objects, under our names."""
        flat = replace(self, table=replace(self.table, is_flattened=False))
        return flat._columns(header, cells, Naming(self.table.options.columns), "line 1")

    def _parquet(self, rows: range, naming: Naming) -> Iterator[Batch]:
        header = parquet.layout(self.uri)[0]
        self._columns(header, [], naming, _PARQUET_HEADER)
        first = rows.start + 1
        for batch in parquet.read_rows(self.uri, rows):
            with files.damage_named(self.uri):
                cells = [column.to_pylist() for column in batch.columns]
            columns = self._columns(header, cells, naming, _PARQUET_HEADER)
            yield Batch(self.uri, columns, range(first, first := first + len(batch)))

    def _text(self, naming: Naming) -> Iterator[Batch]:
        """In JSON each row has a header of its own. A column that a row lacks is blank."""
        for records in batched(
            read_records(self.uri, naming, self.table.options.encoding), ROWS_A_BATCH
        ):
            columns: dict[str, Any] = {}
            places: list[str | int] = []
            for header, alike in itertools.groupby(records, lambda record: record.header):
                first, *others = alike
                rows = [record for record in (first, *others) if record.values is not None]
                cells = list(zip(*(row.values or () for row in rows), strict=True))
                found = self._columns(header, cells, naming, first.place, bool(rows))
                for name, values in found.items():
                    column = columns.setdefault(name, [])
                    column += [None] * (len(places) - len(column)) + list(values)
                places += [row.place for row in rows]
            for column in columns.values():
                column += [None] * (len(places) - len(column))
            if places:
                yield Batch(self.uri, columns, places)

    def _columns(
        self, header: Header, cells: list[Any], naming: Naming, place: str, are_rows: bool = False
    ) -> dict[str, Any]:
        """The columns under our names, with the partition's. A required one may not be absent."""
        shape, partition = self.table.shape, _partition(self.uri, self.table.root)
        count = len(cells[0]) if cells else 0
        if self.table.is_flattened:
            if not cells:
                return {}
            header, cells = flattened(header, cells)
        more = [[value] * count for name, value in partition.items() if name not in header]
        with _at(self.uri, place):
            names = naming.renamed(_with_partition(header, partition), shape)
            # Spark's JSON leaves out what is null.
            blank = shape.skippable if are_rows and set(names) < set(self.table.columns) else ()
            if self.table.is_flattened:
                blank = shape.required
            if missing := [name for name in shape.required if name not in (*names, *blank)]:
                found = ", ".join(names)[:200]
                raise ValueError(
                    f"this row has no column {' and no '.join(missing)}; found {found}"
                )
        return dict(zip(names, [*cells, *more], strict=True)) if cells else {}


def _first_header(uri: str, naming: Naming, encoding: str | None) -> tuple[Header, str] | None:
    """With its place."""
    if parquet.is_parquet(uri):
        return parquet.layout(uri)[0], _PARQUET_HEADER
    with silenced(), closing(read_records(uri, naming, encoding)) as records:  # it is read again
        return next(((record.header, record.place) for record in records), None)


def _partition(uri: str, root: str) -> dict[str, str | None]:
    folders = uri.removeprefix(f"{root}/").split("/")[:-1] if uri != root else []
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def _with_partition(header: Header, partition: dict[str, str | None]) -> Header:
    return (*header, *(name for name in partition if name not in header))


@contextmanager
def _at(uri: str, place: str) -> Iterator[None]:
    """Say where a header's problem lies."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{uri}, {place}: {error}") from None


# ---- Objects in a table's cells, as columns of their own: `event.object.id`.


def flattened(header: Header, cells: Sequence[Sequence[Any]]) -> tuple[Header, list[Sequence[Any]]]:
    """`cells` has a sequence for each column. Fields past the limit on columns are left out."""
    columns = dict(
        field
        for name, values in zip(header, cells, strict=False)
        for field in _fields(name, values)
    )
    names = list(columns)[: limits.COLUMNS]
    return tuple(names), [columns[name] for name in names]


def _fields(name: str, values: Sequence[Any]) -> Iterator[tuple[str, Sequence[Any]]]:
    if not (objects := [value for value in values if isinstance(value, dict)]):
        yield name, values
    for key in list(dict.fromkeys(key for each in objects for key in each))[: limits.COLUMNS]:
        inner = [value.get(key) if isinstance(value, dict) else None for value in values]
        yield from _fields(f"{name}.{key}", inner)
