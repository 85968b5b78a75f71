"""Rows: every kind of input in one schema, an image a row, sorted by group."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.groups import REFINES, output_name
from groupcap.inputs import cells
from groupcap.inputs.batches import Batch
from groupcap.photos.address import IMAGE_SCHEMA, ImageRef, told_apart

# The user's own columns follow these, each called by its name and its type, since files may differ.
ROWS = pa.schema(
    [
        ("sort_key", pa.string()),  # the same for the rows of a group
        *IMAGE_SCHEMA,  # null in a row that names no image
        ("is_target", pa.bool_()),
        ("place", pa.string()),  # in the input, if a message about the group may need it
    ]
)

IMAGE_COLUMNS = ("image", "image_id", "version")

_BEFORE_TYPE, _JSON = "\x1f", "json"
_NO_IMAGE = (None,) * len(IMAGE_SCHEMA)


class TopFolder(NamedTuple):
    """One that lies in the root, and has photos in or under it."""

    is_nested: bool  # it has photos in subfolders
    photo: str  # the first of their addresses

    def merged(self, other: "TopFolder") -> "TopFolder":
        return TopFolder(self.is_nested or other.is_nested, min(self.photo, other.photo))


@dataclass
class Reading:
    """What a task needs while it turns batches into rows, and what it notes on the way."""

    image_root: str | None
    one_owner: bool
    position: int  # of the present batch's first row; it rises through the whole input
    apart: Mapping[str, str] = field(default_factory=dict)  # parts of exports: each one's export
    skipped: Counter[str] = field(default_factory=Counter)
    remarks: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # on dates and places
    unlisted: list[str] = field(default_factory=list)  # folders that could not be listed
    parts: set[str] = field(default_factory=set)  # of exports
    top_folders: dict[str, TopFolder] = field(default_factory=dict)  # "" is the root itself
    is_nested: bool = False  # a photo lies two or more folders deep
    has_photos: bool = False  # of a folder
    names_an_image: bool = False  # or a product
    by_product: bool = False  # a log's products are ids, and not addresses
    keeps_columns: bool = True  # the user's own
    user_columns: set[str] = field(default_factory=set)  # of a log


class GroupRows(NamedTuple):
    """The rows of one group, in the order of the input."""

    sort_key: str
    images: Sequence[ImageRef | None]
    is_target: Sequence[bool | None]
    places: Sequence[str | None]
    columns: Mapping[str, Sequence[Any]]

    def only(self, rows: Sequence[int]) -> "GroupRows":
        def some(values: Sequence[Any]) -> list[Any]:
            return [values[row] for row in rows]

        columns = {name: some(values) for name, values in self.columns.items()}
        return GroupRows(
            self.sort_key, some(self.images), some(self.is_target), some(self.places), columns
        )

    def agreed_columns(self) -> dict[str, Any]:
        """For each of the user's columns, the value that its filled cells agree on, or None."""
        agreed = {}
        for name, values in self.columns.items():
            filled = [value for value in values if value is not None and value != ""]
            agreed[name] = filled[0] if filled and filled.count(filled[0]) == len(filled) else None
        return agreed


def sort_key(*names: str | None) -> str:
    """A JSON list. Keys that start with the same name, such as an owner's, sort together."""
    return f"[{', '.join(map(json.dumps, names))}]"


def own_columns(
    batch: Batch, but: Sequence[str], blank: Sequence[str] = ()
) -> dict[str, Sequence[Any]]:
    """The columns for the output, under their names there. `blank` ones only hold their place."""
    columns = {name: values for name, values in batch.columns.items() if name not in but}
    for name in columns.keys() & {"caption", REFINES}:
        columns[name] = batch.read(name, cells.words)
    for name in columns.keys() & blank:
        columns[name] = [None] * len(batch)
    return {output_name(name): values for name, values in columns.items()}


def make_rows(
    sort_keys: Sequence[str | None],
    images: Sequence[ImageRef | None],
    columns: Mapping[str, Sequence[Any]],
    is_target: Sequence[bool | None] | None = None,
    places: Sequence[str] | None = None,
) -> pa.Table:
    if not images:
        return ROWS.empty_table()
    blank = pa.nulls(len(images))
    fields = zip(*(image or _NO_IMAGE for image in images), strict=True)
    table = pa.table([sort_keys, *fields, is_target or blank, places or blank], schema=ROWS)
    return with_own_columns(table, columns)


def with_own_columns(table: pa.Table, columns: Mapping[str, Sequence[Any]]) -> pa.Table:
    for name, values in columns.items():
        kind, array = _as_array(list(values))
        table = table.append_column(f"{name}{_BEFORE_TYPE}{kind}", array)
    return table


def by_group(rows: pa.Table) -> Iterator[GroupRows]:
    """`rows` is sorted."""
    fields = zip(*rows.select(IMAGE_SCHEMA.names).to_pydict().values(), strict=True)
    images = [None if each[0] is None else ImageRef._make(each) for each in fields]
    is_target, places = rows["is_target"].to_pylist(), rows["place"].to_pylist()
    columns = _own_cells(rows)
    keys = pc.run_end_encode(rows["sort_key"].combine_chunks())
    spans = itertools.starmap(slice, itertools.pairwise([0, *keys.run_ends.to_pylist()]))
    for key, span in zip(keys.values.to_pylist(), spans, strict=True):
        own = {name: values[span] for name, values in columns.items()}
        yield GroupRows(key, told_apart(images[span]), is_target[span], places[span], own)


def _as_array(values: Sequence[Any]) -> tuple[str, pa.Array]:
    """Cells of mixed types travel as JSON. So do objects, whose fields may vary without end."""
    with suppress(TypeError):
        if dict in set(map(type, values)):
            return _JSON, pa.array([None if v is None else json.dumps(v) for v in values])
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(values)
        return str(array.type).replace(_BEFORE_TYPE, ""), array
    return _JSON, pa.array([None if v is None else json.dumps(v, default=str) for v in values])


def _own_cells(rows: pa.Table) -> dict[str, list[Any]]:
    """Each of the user's columns, put together again from its parts of different types."""
    columns: dict[str, list[Any]] = {}
    for label in (label for label in rows.column_names if _BEFORE_TYPE in label):
        name, _, kind = label.rpartition(_BEFORE_TYPE)
        values = rows[label].to_pylist()
        if kind == _JSON:
            values = [value and json.loads(value) for value in values]
        if name in columns:
            values = [b if a is None else a for a, b in zip(columns[name], values, strict=True)]
        columns[name] = values
    return columns
