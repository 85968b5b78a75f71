"""All that a table of an earlier format needs: to be read as it is, and to be brought up to date.

Formats 1 and 2 lack some of LATER_COLUMNS, and their addresses may hold secrets. Reading changes
nothing, so that a dry run, or a job with no right to write, can use such a table too.
"""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import lance
import pyarrow as pa
import pyarrow.compute as pc
from lance.commit import CommitConflictError

from groupcap.errors import RunError
from groupcap.photos.address import files_named
from groupcap.photos.facts import FACTS_SCHEMA
from groupcap.storage import files

FORMAT_VERSION = 3
VERSION_KEY = b"groupcap.format_version"
LATER_COLUMNS = pa.schema(
    [
        *FACTS_SCHEMA,
        ("facts_version", pa.int8()),
        ("failed_at", pa.timestamp("s", "UTC")),  # when the photo could last not be read again
    ]
)

_PURGE_KEY = b"groupcap.held_secrets"  # so the files of its earlier versions must go
_TRIES_AMONG_RIVALS = 5
_ROWS_AT_ONCE = 8192


class _Store(Protocol):
    """A FeatureStore, whose module imports this one."""

    uri: str

    def _open(self) -> AbstractContextManager[lance.LanceDataset]: ...
    def snapshot(self) -> Any: ...
    def append(self, rows: pa.Table) -> None: ...
    def erase(self, keys: Collection[str]) -> int: ...


def present(table: lance.LanceDataset, columns: list[str]) -> list[str]:
    """Those of `columns` that can be read. `completed` then adds the others."""
    absent = set(LATER_COLUMNS.names) - set(table.schema.names)
    return [name for name in columns if name not in absent]


def completed(rows: pa.Table, columns: list[str]) -> pa.Table:
    for field in LATER_COLUMNS:
        if field.name in columns and field.name not in rows.column_names:
            rows = rows.append_column(field, pa.nulls(len(rows), field.type))
    return rows.select(columns)


def upgrade(store: _Store) -> None:
    """The version is raised last, so that a killed job's rerun finishes the work."""
    files.make_private(store.uri, even_if_old=True)
    _among_rivals(store, _add_later_columns)
    _among_rivals(store, partial(_remove_secrets, store))
    version: dict[str, str | None] = {VERSION_KEY.decode(): str(FORMAT_VERSION)}
    _among_rivals(store, lambda table: table.update_schema_metadata(version))


def _among_rivals(store: _Store, change: Callable[[lance.LanceDataset], object]) -> None:
    """Another job may be making the same change."""
    for left in reversed(range(_TRIES_AMONG_RIVALS)):
        try:
            with store._open() as table:
                change(table)
            return
        except (RunError, CommitConflictError):
            if not left:
                raise


def _add_later_columns(table: lance.LanceDataset) -> None:
    if absent := [field for field in LATER_COLUMNS if field.name not in table.schema.names]:
        table.add_columns(pa.schema(absent))


def _remove_secrets(store: _Store, table: lance.LanceDataset) -> None:
    """Replace each row whose address holds one, down to its bytes."""
    before, first = replace(store.snapshot(), version=table.version), 0
    for batch in table.to_batches(["image"], batch_size=_ROWS_AT_ONCE, scan_in_order=True):
        images = pa.table(batch)["image"]
        places = pc.indices_nonzero(pc.not_equal(files_named(images), images)).to_pylist()
        numbers, first = [first + place for place in places], first + len(batch)
        if numbers:
            if _PURGE_KEY not in table.schema.metadata:
                table.update_schema_metadata({_PURGE_KEY.decode(): "true"})
            rows = before.copies(numbers)
            store.append(rows.set_column(1, "image", files_named(rows["image"])))
            before.drop(numbers)
    if _PURGE_KEY in table.schema.metadata:
        store.erase([])
