"""Temporary DuckDB databases, which spill to disk so that memory does not grow with the data."""

import itertools
import operator
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from groupcap.storage.temporary import temporary_folder

if TYPE_CHECKING:  # it is slow to import, and many callers want only `batched`
    import duckdb

T = TypeVar("T")

_MEMORY_LIMIT = "512MB"  # DuckDB spills to disk beyond it
_BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Scratch:
    """A database that is deleted when its block ends."""

    db: "duckdb.DuckDBPyConnection"

    def load(self, name: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        """Make the table `name` from a stream of Arrow tables."""
        self.db.register("incoming", schema.empty_table())
        self.db.execute(f"CREATE OR REPLACE TABLE {name} AS FROM incoming")
        self.db.unregister("incoming")
        for table in tables:
            self.db.register("incoming", table)
            self.db.execute(f"INSERT INTO {name} BY NAME FROM incoming")
            self.db.unregister("incoming")

    def table(self, query: str) -> pa.Table:
        """A small result, whole."""
        return self.db.sql(query).to_arrow_table()

    def tables(self, query: str, rows: int = _BATCH_ROWS) -> Iterator[pa.Table]:
        """Stream a query's result, at most `rows` at a time."""
        with self.db.cursor() as cursor:
            for batch in cursor.sql(query).to_arrow_reader(rows):
                yield pa.Table.from_batches([batch])

    def rows(self, query: str) -> Iterator[dict[str, Any]]:
        for table in self.tables(query):
            yield from table.to_pylist()

    def value(self, query: str) -> Any:
        return self.db.execute(query).fetchall()[0][0]


@contextmanager
def open_scratch() -> Iterator[Scratch]:
    import duckdb

    config: dict[str, Any] = {
        "memory_limit": _MEMORY_LIMIT,
        "threads": 2,  # each thread needs its own share of the memory
        "autoinstall_known_extensions": False,
    }
    with (
        temporary_folder() as folder,
        duckdb.connect(f"{folder}/scratch.duckdb", config=config) as db,
    ):
        db.execute("SET enable_progress_bar = false")
        yield Scratch(db)


@contextmanager
def open_in_memory() -> Iterator[Scratch]:
    """For tables that are known to be small. It uses one core, as a task should."""
    import duckdb

    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
        db.execute("SET enable_progress_bar = false")
        yield Scratch(db)


def batched(items: Iterable[T], size: int = _BATCH_ROWS) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(itertools.islice(iterator, size)):
        yield batch


def gather(pairs: Iterable[tuple[str, T]]) -> Iterator[tuple[str, Iterator[T]]]:
    """Bring together the values of each key, however many pairs there are and in whatever order.

    Keys come out sorted, and each key's values in their order of arrival. Read those before
    asking for the next key.
    """
    schema = pa.schema([("key", pa.string()), ("value", pa.binary())])
    tables = (
        pa.table(
            [[key for key, _ in batch], [pickle.dumps(value) for _, value in batch]], schema=schema
        )
        for batch in batched(pairs)
    )
    with open_scratch() as scratch:
        scratch.load("pairs", schema, tables)
        ordered = scratch.rows("SELECT key, value FROM pairs ORDER BY key, rowid")
        for key, rows in itertools.groupby(ordered, operator.itemgetter("key")):
            yield key, (pickle.loads(row["value"]) for row in rows)
