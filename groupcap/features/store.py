"""The feature store: a Lance table for each encoder, on disk or in S3, with a row an image."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import lance
import numpy as np
import pyarrow as pa
from lance.commit import CommitConflictError
from numpy.typing import NDArray

from groupcap import home
from groupcap.errors import InputError, RunError
from groupcap.features.encoders import Encoder
from groupcap.storage import files, s3
from groupcap.storage.formats import require_version
from groupcap.storage.scratch import batched

FORMAT_VERSION = 1

# Every column but `feature`. A row has either a feature or a reason.
RECORD_SCHEMA = pa.schema(
    [
        ("key", pa.string()),
        ("image", pa.string()),
        ("taken", pa.timestamp("s")),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("read_at", pa.timestamp("s", "UTC")),
    ]
)
OUTCOME_SCHEMA = pa.schema(RECORD_SCHEMA.field(n) for n in ("key", "reason", "detail", "read_at"))

_VERSION_KEY = b"groupcap.format_version"
_KEYS_A_QUERY = 8192
_ADDRESSES_A_DELETION = 100
_UNINDEXED_FRAGMENTS = 8  # each one adds a request to every look-up
_ROWS_A_FRAGMENT = 65_536  # compaction rewrites smaller ones: 256 MB of ResNet50 features


@dataclass(frozen=True)
class Features:
    """Some images' features in memory."""

    row_of: dict[str, int]  # by key; an image without a feature is absent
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


class FeatureStore:
    """One encoder's table. Jobs only add rows, so several can share it."""

    def __init__(self, root: files.Location | None, encoder: Encoder) -> None:
        self.root = files.absolute(root or home.data_dir() / "features")
        self.encoder = encoder
        self.uri = f"{self.root}/{encoder.name}-{encoder.fingerprint}.lance"
        self._schema = pa.schema(
            [*RECORD_SCHEMA, ("feature", pa.list_(pa.float16(), encoder.width))],
            metadata={_VERSION_KEY: str(FORMAT_VERSION)},
        )

    def create(self) -> None:
        """Make the table unless it exists. Call this once before anything else."""
        if files.exists(self.root):
            raise InputError(f"{self.root} is a file; the feature store needs a folder")
        if self.exists():
            return
        # A plain write would retry on top of a rival creator's table, and drop its rows.
        empty = lance.LanceOperation.Overwrite(self._schema, [])
        with self._explained():
            try:
                lance.LanceDataset.commit(
                    self.uri, empty, read_version=0, max_retries=0, storage_options=self._options()
                )
            except (OSError, CommitConflictError):
                if not self.exists():
                    raise

    def append(self, rows: pa.Table) -> None:
        rows = rows.select(self._schema.names).cast(self._schema)
        with self._open() as table:
            table.insert(rows)

    def read(self, keys: Collection[str]) -> Features:
        columns = ["key", "taken", "feature"]
        with self._open() as table:
            found = [_look_up(table, batch, columns) for batch in batched(keys, _KEYS_A_QUERY)]
        return Features.from_rows(pa.concat_tables(found) if found else self._schema.empty_table())

    def outcomes(self, keys: Iterator[str], count: int) -> Iterator[pa.Table]:
        """What became of each attempt at `count` keys, and perhaps at others too."""
        with self._open() as table:
            # In S3 a look-up costs a request a row, while a scan reads thousands in one.
            if count * 1000 < table.count_rows():
                for batch in batched(keys, _KEYS_A_QUERY):
                    yield _look_up(table, batch, OUTCOME_SCHEMA.names)
            else:
                for rows in table.to_batches(OUTCOME_SCHEMA.names, batch_size=65_536):
                    yield pa.Table.from_batches([rows])

    def tidy(self) -> None:
        """Merge small fragments and index their keys, once enough have piled up to slow reads."""
        with self._open() as table, _yielding_to_rivals():
            indexed = bool(table.describe_indices())
            if indexed:
                loose = table.stats.index_stats("key_idx")["num_unindexed_fragments"]
            else:
                loose = len(table.get_fragments())
            if loose < _UNINDEXED_FRAGMENTS:
                return
            table.optimize.compact_files(target_rows_per_fragment=_ROWS_A_FRAGMENT, batch_size=4096)
            if indexed:
                table.optimize.optimize_indices()
            else:
                table.create_scalar_index("key", "BTREE", name="key_idx")

    def erase(self, addresses: Sequence[str]) -> int:
        """Remove, down to their bytes, the rows at these addresses and under them."""
        erased = 0
        for batch in batched(addresses, _ADDRESSES_A_DELETION):
            matches = " OR ".join(map(_at_or_under, batch))
            with self._open() as table:
                if count := table.count_rows(matches):
                    table.delete(matches)
                    erased += count
        # Also when nothing matched: an earlier call may have been cut short after deleting.
        with self._open() as table:
            table.optimize.compact_files(
                target_rows_per_fragment=_ROWS_A_FRAGMENT,
                materialize_deletions_threshold=0.0,
                batch_size=4096,
            )
        with self._open() as table:
            # Never with `delete_unverified`, which would destroy a running job's next commit.
            table.cleanup_old_versions(older_than=timedelta(0))
        return erased

    @contextmanager
    def _open(self) -> Iterator[lance.LanceDataset]:
        with self._explained():
            table = lance.dataset(self.uri, storage_options=self._options())
            version = int((table.schema.metadata or {}).get(_VERSION_KEY, 0))
            require_version(self.uri, version, FORMAT_VERSION)
            yield table

    def exists(self) -> bool:
        return any(
            entry.path.endswith(".manifest") for entry in files.walk(f"{self.uri}/_versions")
        )

    def _options(self) -> dict[str, str] | None:
        return s3.lance_options() if files.is_s3(self.uri) else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise RunError(f"feature store {self.uri}: {s3.explain(error)}") from error


@contextmanager
def _yielding_to_rivals() -> Iterator[None]:
    """Give up upkeep that another job finished first. Lance reports that in two ways."""
    try:
        yield
    except (CommitConflictError, OSError) as error:
        if isinstance(error, OSError) and "conflict" not in str(error).lower():
            raise


def _at_or_under(address: str) -> str:
    """A condition on `image`. As a range, since `%` and `_` in a pattern would match too much."""
    quoted = address.replace("'", "''")
    folder = quoted.rstrip("/")
    return f"(image = '{quoted}' OR (image >= '{folder}/' AND image < '{folder}0'))"  # 0 follows /


def _look_up(table: lance.LanceDataset, keys: list[str], columns: list[str]) -> pa.Table:
    quoted = ",".join(f"'{key}'" for key in keys)  # keys are hexadecimal
    return table.to_table(columns, filter=f"key IN ({quoted})", scan_in_order=True)
