"""Commit the rows of newly read images to the store, every few seconds."""

import time

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.store.copies import with_known_features
from groupcap.store.guard import SourceGuard
from groupcap.store.table import NOT_ENCODED, FeatureStore, with_id_marks

COMMIT_SECONDS = 5.0
_COMMIT_BYTES = 128 * 2**20
_COMMITS_A_COMPACTION = 500
_MOST_COPIES_WAITING = 8192
_FAILURES_A_CHECK = 200  # at most, so that a source that fails quickly is judged as quickly


class StoreWriter:
    """Features are always kept. Failures are kept only while the source looks sound.

    Otherwise a mistyped folder would be remembered as so many dead images, and the next run, with
    nothing left to attempt, would succeed.
    """

    def __init__(self, store: FeatureStore, guard: SourceGuard) -> None:
        self.copies = 0  # files that were given the feature of another with the same bytes
        self._store, self._guard = store, guard
        self._waiting: list[pa.Table] = []  # copies of files that this job is encoding
        self._features: list[pa.Table] = []
        self._failures: list[pa.Table] = []
        # The first commit comes sooner, so that a store that cannot be written shows at once.
        self._committed_at = time.monotonic() - 0.8 * COMMIT_SECONDS
        self._commits = self._unchecked_failures = 0

    def add(self, rows: pa.Table) -> None:
        """Take the store's columns, `address`, `image_id` and `was_encoded`."""
        self._guard.note(rows)
        failed, rows = rows["reason"].is_valid(), with_id_marks(rows)
        read = rows.filter(pc.invert(failed))
        self._features.append(done := read.filter(read["feature"].is_valid()))
        self.copies += done["was_encoded"].to_pylist().count(False)
        if len(rest := read.filter(read["feature"].is_null())):
            self._waiting.append(rest)
        self._failures.append(rows.filter(failed))
        self._unchecked_failures += len(self._failures[-1])
        self._commit_if_due()

    def add_copies(self, rows: pa.Table) -> None:
        """Take the store's columns, for features that it has already."""
        self._features.append(rows)
        self._commit_if_due()

    def _commit_if_due(self) -> None:
        if (
            time.monotonic() - self._committed_at >= COMMIT_SECONDS
            or sum(table.nbytes for table in self._features) >= _COMMIT_BYTES
            or self._unchecked_failures >= _FAILURES_A_CHECK
        ):
            self.commit(is_last=False)

    def commit(self, is_last: bool) -> None:
        """Raises RunError if the source is broken."""
        tables, self._features, self._unchecked_failures = self._features, [], 0
        try:
            if self._guard.check(is_last):
                tables, self._failures = tables + self._failures, []
        finally:
            self._append(tables)
        if self._waiting and (is_last or sum(map(len, self._waiting)) >= _MOST_COPIES_WAITING):
            self._append_waiting(is_last)
        self._committed_at = time.monotonic()

    def _append_waiting(self, is_last: bool) -> None:
        """At the end, a copy whose original never came is left for the next round to encode."""
        rows = with_known_features(pa.concat_tables(self._waiting), self._store.snapshot())
        done, rest = (rows.filter(each(rows["feature"])) for each in (pc.is_valid, pc.is_null))
        self._append([done, _facts_only(rest)] if is_last else [done])
        self._waiting = [] if is_last else [rest.select(self._waiting[0].column_names)]
        self.copies += len(done)

    def _append(self, tables: list[pa.Table]) -> None:
        if any(len(table) for table in tables):
            self._store.append(pa.concat_tables(tables).combine_chunks())
            self._commits += 1
            if self._commits % _COMMITS_A_COMPACTION == 0:
                self._store.compact()


def _facts_only(rows: pa.Table) -> pa.Table:
    reasons = pa.repeat(NOT_ENCODED, len(rows))
    return rows.set_column(rows.column_names.index("reason"), "reason", reasons)
