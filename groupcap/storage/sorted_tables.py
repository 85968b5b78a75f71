"""Tables that many tasks write and many others read, each reader taking one range of keys.

This is how rows move between a job's stages. A writer sorts its rows and saves them as one file, a
*run*. The driver holds only each run's index, from which it cuts ranges of about equal size.
"""

import hashlib
import itertools
import re
import secrets
import time
import uuid
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from groupcap.errors import GroupcapError
from groupcap.storage import files
from groupcap.storage.temporary import temporary_folder

ROWS_A_CHUNK = 1024  # a reader fetches whole chunks

_NONCE_BYTES = 12
_IPC = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


@dataclass(frozen=True)
class Chunks:
    """Neighbouring chunks of one run, which one request fetches."""

    uri: str
    secret: bytes = field(repr=False)
    offsets: Sequence[int]  # of each chunk's start, and of the last one's end

    def read(self) -> list[pa.Table]:
        start = self.offsets[0]
        content = memoryview(files.read_range(self.uri, start, self.offsets[-1]))
        sealed = (content[a - start : b - start] for a, b in itertools.pairwise(self.offsets))
        cipher = AESGCM(self.secret)
        plain = (cipher.decrypt(each[:_NONCE_BYTES], each[_NONCE_BYTES:], None) for each in sealed)
        return [pa.ipc.open_stream(chunk).read_all() for chunk in plain]


@dataclass(frozen=True)
class Run:
    """The index of one writer's rows."""

    chunks: Chunks
    rows: int
    first_keys: Sequence[Any]  # of each chunk
    last_key: Any

    def read(self, schema: pa.Schema) -> pa.Table:
        return SortedTable(schema, [self]).read()

    def between(self, low: Any, high: Any) -> Chunks | None:
        """The chunks that may hold keys from `low` to just under `high`."""
        if not self.rows or (low is not None and low > self.last_key):
            return None
        start = 0 if low is None else max(0, bisect_left(self.first_keys, low) - 1)
        end = len(self.first_keys) if high is None else bisect_left(self.first_keys, high)
        offsets = self.chunks.offsets[start : end + 1]
        return Chunks(self.chunks.uri, self.chunks.secret, offsets) if end > start else None


NO_ROWS = Run(Chunks("", b"", []), 0, [], None)


@dataclass(frozen=True)
class WorkFolder:
    """Where a job keeps its runs until it ends.

    Addresses in them may be signed, and a bucket may keep deleted objects. So they are encrypted,
    with a key that is held only in memory.
    """

    uri: str
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(16), repr=False)
    rows_a_chunk: int = field(default_factory=lambda: ROWS_A_CHUNK)

    def save(self, table: pa.Table) -> Run:
        """Sort by the first column, which is the key. Rows with equal keys keep their order."""
        if not len(table):
            return NO_ROWS
        uri = f"{self.uri}/{uuid.uuid4().hex}"
        table = table.sort_by(table.column_names[0]).combine_chunks()
        keys, cipher = table.column(0), AESGCM(self.secret)
        # The first chunk's size varies, so that the starts of the others sample the keys fairly.
        first = 1 + zlib.crc32(f"{keys[0]} {len(table)}".encode()) % self.rows_a_chunk
        starts = [0, *range(first, len(table), self.rows_a_chunk)]
        sealed = []
        for start, end in itertools.pairwise([*starts, len(table)]):
            with pa.ipc.new_stream(
                sink := pa.BufferOutputStream(), table.schema, options=_IPC
            ) as w:
                w.write_table(table.slice(start, end - start))
            nonce = secrets.token_bytes(_NONCE_BYTES)
            sealed.append(nonce + cipher.encrypt(nonce, sink.getvalue().to_pybytes(), None))
        files.write(uri, b"".join(sealed))
        chunks = Chunks(uri, self.secret, [0, *itertools.accumulate(map(len, sealed))])
        return Run(chunks, len(table), keys.take(starts).to_pylist(), keys[-1].as_py())


@dataclass(frozen=True)
class Range:
    """The rows of a SortedTable from `low` to just under `high`. It is small enough to send."""

    schema: pa.Schema
    low: Any  # None: from the start
    high: Any  # None: to the end
    parts: Sequence[Chunks]

    def read(self) -> pa.Table:
        """In order of key, then of run. Runs may have more columns than the schema declares."""
        remote = any(files.is_s3(part.uri) for part in self.parts[:1])
        found = files.in_threads(self._read, self.parts) if remote else map(self._read, self.parts)
        table = pa.concat_tables([self.schema.empty_table(), *found], promote_options="default")
        return table.sort_by(self.schema.names[0]) if len(self.parts) > 1 else table

    def _read(self, part: Chunks) -> pa.Table:
        table = pa.concat_tables(part.read()).combine_chunks()
        keys = table.column(0)
        start = 0 if self.low is None else pc.sum(pc.less(keys, self.low)).as_py()
        end = len(keys) if self.high is None else pc.sum(pc.less(keys, self.high)).as_py()
        return table if end - start == len(table) else table.take(pa.arange(start, end))


class SortedTable:
    """The runs of all of a stage's writers. The key is the schema's first column."""

    def __init__(self, schema: pa.Schema, runs: Iterable[Run] = ()) -> None:
        self.schema = schema
        self.runs = [run for run in runs if run.rows]

    def __len__(self) -> int:
        return sum(run.rows for run in self.runs)

    def cuts(self, rows: int) -> list[Any]:
        """Keys that divide the table into ranges of about that many rows."""
        keys = sorted(key for run in self.runs for key in run.first_keys[1:])
        parts = -(-len(self) // rows)
        return sorted({keys[n * len(keys) // parts] for n in range(1, parts) if keys})

    def between(self, low: Any = None, high: Any = None) -> Range:
        parts = [part for run in self.runs if (part := run.between(low, high))]
        return Range(self.schema, low, high, parts)

    def ranges(self, cuts: Sequence[Any]) -> Iterator[Range]:
        """One more range than there are cuts. Together they hold every row once."""
        return itertools.starmap(self.between, itertools.pairwise([None, *cuts, None]))

    def read(self) -> pa.Table:
        return self.between().read()

    def tables(self, rows: int = 65_536) -> Iterator[pa.Table]:
        """All rows in order, about that many at a time."""
        return (each.read() for each in self.ranges(self.cuts(rows)))


# ---- The folder for what a job's stages pass to each other. It goes when the job ends.

_ABANDONED_SECONDS = 2 * 86400  # no job runs for longer
_NAME = re.compile(r"(?P<started>\d+)-(?P<output>[0-9a-f]*)-[0-9a-f]{32}")


@contextmanager
def local_work_folder() -> Iterator[WorkFolder]:
    with temporary_folder() as folder:
        yield WorkFolder(str(folder))


@contextmanager
def shared_work_folder(parent: str, locked_output: str | None = None) -> Iterator[WorkFolder]:
    """A new folder under `parent`, which several jobs may use at once.

    It first removes those that killed jobs left: any that is two days old, and any for the output
    whose lock this job holds.
    """
    output = hashlib.sha256(locked_output.encode()).hexdigest()[:16] if locked_output else ""
    for name in filter(None, map(_NAME.fullmatch, files.children(parent)[1])):
        is_old = int(name["started"]) < time.time() - _ABANDONED_SECONDS
        if is_old or (output and name["output"] == output):
            _remove(f"{parent}/{name[0]}")
    folder = f"{parent}/{time.time():.0f}-{output}-{uuid.uuid4().hex}"
    files.make_private(folder)
    try:
        yield WorkFolder(folder)
    finally:
        _remove(folder)


def _remove(folder: str) -> None:
    with suppress(GroupcapError):  # then a later job does it
        files.delete_folder(folder)
