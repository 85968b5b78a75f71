"""The feature store: a Lance table for each encoder, on disk or in S3, with a row an image."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Self, cast

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lance.commit import CommitConflictError
from numpy.typing import NDArray

from groupcap import home
from groupcap.encoders.encoder import EVERY_ENCODER, Encoder
from groupcap.errors import InputError, RunError
from groupcap.photos.failures import Reason
from groupcap.storage import files, s3
from groupcap.storage.formats import require_version
from groupcap.storage.scratch import batched
from groupcap.store.upgrade import (
    FORMAT_VERSION,
    LATER_COLUMNS,
    VERSION_KEY,
    completed,
    present,
    upgrade,
)

FACTS_VERSION = 1  # rises when a release reads other dates or positions from the same bytes

# Every column but `feature`. A row has either a feature or a reason for having none.
RECORD_SCHEMA = pa.schema(
    [
        ("key", pa.string()),
        ("image", pa.string()),
        ("taken", pa.timestamp("s")),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("read_at", pa.timestamp("s", "UTC")),
        *LATER_COLUMNS,
    ]
)
NOT_ENCODED = "not_encoded"  # the reason in a row that holds only a photo's facts
OUTCOME_SCHEMA = pa.schema(
    [
        *map(RECORD_SCHEMA.field, ["key", "image", "reason", "detail", "read_at"]),
        *map(RECORD_SCHEMA.field, ["content_hash", "facts_version", "failed_at"]),
        ("row", pa.uint64()),
    ]
)
OPT_OUT_SCHEMA = pa.schema(map(RECORD_SCHEMA.field, ["image", "read_at"]))
KEEP_VERSIONS = timedelta(days=2)  # after they are replaced; no job reads one for longer

_OUTCOME_COLUMNS = [*OUTCOME_SCHEMA.names[:-1], "_rowoffset"]
_FEATURE_COLUMNS = ["key", "taken", "feature"]
ID_MARK = "id:"  # in the `detail` of a feature, before a hash of its `image_id`
_CREATED_KEY = b"groupcap.created"
_INDEXES = {"key_idx": "key", "content_idx": "content_hash"}
_TRIES_AMONG_RIVALS = 5
_KEYS_A_QUERY = 8192
_UNINDEXED_FRAGMENTS = 8  # each one adds a request to every look-up
_ROWS_A_FRAGMENT = 65_536  # compaction rewrites smaller ones: 256 MB of ResNet50 features


@dataclass(frozen=True)
class Features:
    """Some images' features in memory."""

    row_of: dict[str, int]  # by key, or by number from `Snapshot.take`. Only those with a feature.
    vectors: NDArray[np.float16]  # (rows, width)
    taken: list[datetime | None]

    @classmethod
    def from_rows(cls, rows: pa.Table) -> Self:
        """Of two features under one key, the first wins."""
        rows = rows.filter(rows["feature"].is_valid())
        row_of: dict[str, int] = {}
        for row, key in enumerate(rows["key"].to_pylist()):
            row_of.setdefault(key, row)
        column = rows["feature"].combine_chunks()
        vectors = column.flatten().to_numpy().reshape(len(rows), column.type.list_size)
        return cls(row_of, vectors, rows["taken"].to_pylist())


def feature_column(vectors: NDArray[np.float16], present: NDArray[np.bool_]) -> pa.Array:
    values = pa.array(vectors.ravel())
    return pa.FixedSizeListArray.from_arrays(values, vectors.shape[1], mask=pa.array(~present))


def with_id_marks(rows: pa.Table) -> pa.Table:
    """Add each feature's `image_id` to its `detail`, so that `forget` can find all its versions."""
    if rows["image_id"].null_count == len(rows):
        return rows
    details = []
    for row in rows.select(["image_id", "reason", "detail"]).to_pylist():
        detail = row["detail"]
        if row["image_id"] and not row["reason"]:
            digest = hashlib.blake2b(row["image_id"].encode(), digest_size=12).hexdigest()
            detail = f"{detail or ''} {ID_MARK}{digest}".lstrip()
        details.append(detail)
    column = pa.array(details, pa.string())
    return rows.set_column(rows.column_names.index("detail"), "detail", column)


class FeatureStore:
    """One encoder's table. A row is never changed, so several jobs can share it."""

    def __init__(self, root: files.Location | None, encoder: Encoder) -> None:
        self.root = files.destination(root or home.data_dir() / "features")
        self.encoder = encoder
        self.uri = f"{self.root}/{encoder.label}.lance"
        self._schema = pa.schema(
            [*RECORD_SCHEMA, ("feature", pa.list_(pa.float16(), encoder.width))],
            metadata={VERSION_KEY: str(FORMAT_VERSION)},
        )

    def create(self) -> None:
        """Make the table, and bring the store up to date. Call this before adding rows."""
        if files.is_in_the_way(self.root):
            raise InputError(f"{self.root} is a file; the feature store needs a folder")
        for store in self._tables():
            if store.is_outdated():
                upgrade(store)
        if self.exists():
            return
        files.make_private(self.root)
        files.make_private(self.uri)
        # A plain write would retry on top of a rival creator's table, and drop its rows.
        now = {_CREATED_KEY: datetime.now(UTC).isoformat()}
        schema = self._schema.with_metadata(self._schema.metadata | now)
        empty = lance.LanceOperation.Overwrite(schema, [])
        with self._explained():
            try:
                lance.LanceDataset.commit(
                    self.uri, empty, read_version=0, max_retries=0, **self._access()
                )
            except (OSError, CommitConflictError):
                if not self.exists():
                    raise

    def created(self) -> bytes:
        """When, as text that sorts. It is empty for a table of version 1, which is the oldest."""
        with self._open() as table:
            return table.schema.metadata.get(_CREATED_KEY, b"")

    def is_outdated(self) -> bool:
        with self._open() as table:
            return int(table.schema.metadata[VERSION_KEY]) < FORMAT_VERSION

    def _tables(self) -> list["FeatureStore"]:
        """Those that exist, of every encoder."""
        encoders = {each.label: each for each in [*EVERY_ENCODER, self.encoder]}.values()
        return [store for each in encoders if (store := FeatureStore(self.root, each)).exists()]

    def append(self, rows: pa.Table) -> None:
        """Lance gives up after 30 seconds among rival writers, which a slow server can use up."""
        rows = rows.select(self._schema.names).cast(self._schema)
        for left in reversed(range(_TRIES_AMONG_RIVALS)):
            with self._open() as table:
                try:
                    table.insert(rows)
                    return
                except OSError as error:
                    if not left or "concurrent writers" not in str(error):
                        raise

    def read(self, keys: Collection[str]) -> Features:
        """By key alone. If an `image_id` may name several photos, use a Lookup."""
        with self._open() as table:
            found = [_look_up(table, b, _FEATURE_COLUMNS) for b in batched(keys, _KEYS_A_QUERY)]
        return Features.from_rows(pa.concat_tables(found) if found else self._schema.empty_table())

    def scan(self, columns: list[str], where: str | None = None) -> Iterator[pa.Table]:
        with self._open() as table:
            for rows in table.to_batches(present(table, columns), filter=where, batch_size=65_536):
                yield completed(pa.Table.from_batches([rows]), columns)

    def opt_outs(self) -> pa.Table:
        """Each `image` whose server asked not to be trained on, from every encoder's table."""
        where = f"reason = '{Reason.OPTED_OUT}' OR starts_with(detail, '{Reason.OPTED_OUT}')"
        found = [OPT_OUT_SCHEMA.empty_table()]
        for store in self._tables():
            found += store.scan(OPT_OUT_SCHEMA.names, where)
        return pa.concat_tables(found)

    def snapshot(self) -> "Snapshot":
        if not self.exists():
            return Snapshot(self, None)
        with self._open() as table:
            return Snapshot(self, table.version, table.count_rows())

    def tidy(self) -> None:
        """Upkeep, as far as it is needed: drop old versions, merge small fragments, index."""
        with self._open() as table, _yielding_to_rivals():
            # The last of the old versions may have been current until a moment ago.
            limit = datetime.now() - KEEP_VERSIONS
            old = [v["version"] for v in table.versions() if cast(datetime, v["timestamp"]) < limit]
            if len(old) > 1:
                table.cleanup_old_versions(versions=sorted(old)[:-1])
            indexed = {index.name for index in table.describe_indices()}
            fragments, rows = len(table.get_fragments()), table.count_rows()
            if indexed >= _INDEXES.keys():
                index = table.stats.index_stats("key_idx")
                fragments, rows = index["num_unindexed_fragments"], index["num_unindexed_rows"]
            if fragments < _UNINDEXED_FRAGMENTS and rows < _ROWS_A_FRAGMENT:
                return
            _compact(table)
            if indexed:
                table.optimize.optimize_indices()
            for name in sorted(_INDEXES.keys() - indexed):
                table.create_scalar_index(_INDEXES[name], "BTREE", name=name)

    def compact(self) -> None:
        """Only the merging. Every commit lists every fragment, so a long job cannot put it off."""
        with self._open() as table, _yielding_to_rivals():
            _compact(table)

    def erase(self, keys: Collection[str]) -> int:
        """Remove all rows with these keys, down to their bytes, and count them."""
        erased = 0
        for batch in batched(keys, _KEYS_A_QUERY):
            with self._open() as table:
                if count := table.count_rows(_among(batch)):
                    table.delete(_among(batch))
                    erased += count
        # Also when nothing matched: an earlier call may have been cut short after deleting.
        with self._open() as table:
            _compact(table, materialize_deletions_threshold=0.0)
        with self._open() as table:
            # Never with `delete_unverified`, which would destroy a running job's next commit.
            table.cleanup_old_versions(older_than=timedelta(0))
        return erased

    @contextmanager
    def _open(self, **options: Any) -> Iterator[lance.LanceDataset]:
        files.exists(self.uri)  # which gives up on an outage in seconds, where Lance takes minutes
        with self._explained():
            table = (s3.open_lance if files.is_s3(self.uri) else lance.dataset)(self.uri, **options)
            version = int((table.schema.metadata or {}).get(VERSION_KEY, 0))
            require_version(self.uri, version, FORMAT_VERSION)
            yield table

    def exists(self) -> bool:
        return any(
            entry.path.endswith(".manifest") for entry in files.walk(f"{self.uri}/_versions")
        )

    def _access(self) -> dict[str, Any]:
        return s3.lance_arguments(self.uri) if files.is_s3(self.uri) else {}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise RunError(f"feature store {self.uri}: {s3.explain(error)}") from error


@dataclass
class Snapshot:
    """One version of the table, in which rows have numbers. Reading by number needs no index."""

    store: FeatureStore
    version: int | None  # None while there is no table
    rows: int = 0

    def outcomes_of(self, keys: pa.Array) -> pa.Table:
        """What became of each attempt to read the images with these distinct keys."""
        # In S3 a look-up costs a request a row, while a scan reads thousands in one.
        if len(keys) * 1000 < self.rows:
            with self.store._open(version=self.version) as table:
                batches = batched(keys.to_pylist(), _KEYS_A_QUERY)
                found = [_as_outcomes(_look_up(table, each, _OUTCOME_COLUMNS)) for each in batches]
        else:
            scanned = self.outcomes(range(self.rows))
            found = [rows.filter(pc.is_in(rows["key"], keys)) for rows in scanned]
        return pa.concat_tables([OUTCOME_SCHEMA.empty_table(), *found])

    def outcomes(self, rows: range) -> Iterator[pa.Table]:
        """What became of the attempts in these rows."""
        if not rows:
            return
        with self.store._open(version=self.version) as table:
            for batch in table.to_batches(
                present(table, _OUTCOME_COLUMNS[:-1]),
                offset=rows.start,
                limit=len(rows),
                batch_size=65_536,
                fragment_readahead=2,
                scan_in_order=True,
            ):
                numbers, rows = pa.arange(rows.start, rows.start + len(batch)), rows[len(batch) :]
                yield _as_outcomes(pa.table(batch).append_column("_rowoffset", numbers))

    def features_of_contents(self, hashes: list[bytes]) -> pa.Table:
        """The `content_hash` and `feature` of the rows that have a feature and one of these."""
        columns = ["content_hash", "feature"]
        if not (self.rows and hashes):
            return self.store._schema.empty_table().select(columns)
        listed = ",".join(f"X'{each.hex()}'" for each in hashes)
        with self.store._open(version=self.version, session=self._session) as table:
            return table.to_table(columns, filter=f"content_hash IN ({listed}) AND reason IS NULL")

    def take(self, rows: pa.Array) -> Features:
        """The features in these rows, each under its row's number as text."""
        numbers = rows.unique().sort()
        found = self._take(numbers, ["taken", "feature"])
        return Features.from_rows(found.append_column("key", numbers.cast(pa.string())))

    def vectors(self, rows: list[int]) -> NDArray[np.float16]:
        """The features in these rows, in their order."""
        found = self.take(pa.array(rows, pa.uint64()))
        return found.vectors[[found.row_of[str(row)] for row in rows]]

    def copies(self, rows: list[int], columns: list[str] | None = None) -> pa.Table:
        """These rows, in their order, with all their columns or with those."""
        numbers, places = np.unique(np.array(rows, np.uint64), return_inverse=True)
        return self._take(pa.array(numbers), columns or self.store._schema.names).take(places)

    def drop(self, rows: list[int]) -> None:
        """Delete these rows from the table's newest version. This one keeps them."""
        for batch in batched(sorted(rows), _KEYS_A_QUERY):
            with self.store._open(version=self.version, session=self._session) as table:
                ids = table.take(batch, ["_rowid"])["_rowid"].to_pylist()
                table.delete(f"_rowid IN ({','.join(map(str, ids))})")

    def _take(self, rows: pa.Array, columns: list[str]) -> pa.Table:
        if not len(rows):
            return self.store._schema.empty_table().select(columns)
        with self.store._open(version=self.version, session=self._session) as table:
            return completed(table.take(rows, present(table, columns)), columns)

    @cached_property
    def _session(self) -> lance.Session:
        """Remembers the layout of each file, which costs several requests to read."""
        return lance.Session(metadata_cache_size_bytes=256 * 2**20)


def _as_outcomes(rows: pa.Table) -> pa.Table:
    rows = completed(rows, _OUTCOME_COLUMNS)
    return rows.rename_columns(OUTCOME_SCHEMA.names).cast(OUTCOME_SCHEMA)


def _compact(table: lance.LanceDataset, **options: Any) -> None:
    table.optimize.compact_files(
        target_rows_per_fragment=_ROWS_A_FRAGMENT, batch_size=4096, num_threads=1, **options
    )


@contextmanager
def _yielding_to_rivals() -> Iterator[None]:
    """Give up upkeep that another job finished first. Lance reports that in two ways."""
    try:
        yield
    except (CommitConflictError, OSError) as error:
        if isinstance(error, OSError) and "conflict" not in str(error).lower():
            raise


def _among(keys: list[str]) -> str:
    quoted = ",".join(f"'{key}'" for key in keys)  # keys are hexadecimal
    return f"key IN ({quoted})"


def _look_up(table: lance.LanceDataset, keys: list[str], columns: list[str]) -> pa.Table:
    return table.to_table(present(table, columns), filter=_among(keys), scan_in_order=True)
