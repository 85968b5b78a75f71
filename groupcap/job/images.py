"""Stage: mentions of images -> their rows in the store, once the missing ones are embedded."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from lance.commit import CommitConflictError

from groupcap import sizes
from groupcap.errors import GroupcapError, RunError
from groupcap.job.job import Job
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Progress, counted, log
from groupcap.storage.scratch import batched
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.store.extract import ImagesToRead, Reader, in_blocks, read_again
from groupcap.store.lookup import (
    FAILURES,
    FOUND,
    MENTIONS,
    STALE,
    TO_READ,
    Lookup,
    Totals,
)
from groupcap.store.table import OUTCOME_SCHEMA, FeatureStore, Snapshot
from groupcap.store.writer import SourceGuard, StoreWriter
from groupcap.summaries import ImageCounts

_EXAMPLES = 5
_STALE_A_TASK = 256
_TASKS_AT_A_TIME = 4096  # whose addresses the driver holds


@dataclass(frozen=True)
class _Saved:
    """The `Answer` for one range of keys, with its tables in the work folder."""

    totals: Totals
    found: Run
    to_read: Run
    failures: Run
    stale: Run
    known_good: dict[str, list[str]]
    local_example: str | None


class Images:
    """A job's images, and what the store has for them. Workers share the look-up by key."""

    def __init__(
        self,
        job: Job,
        mentions: SortedTable,
        store: FeatureStore,
        policy: ReadPolicy,
        wants_facts: bool = False,
    ) -> None:
        self.store, self.policy, self._wants_facts = store, policy, wants_facts
        self._job, self._mentions = job, mentions
        self._cuts = mentions.cuts(sizes.rows_a_join(len(mentions)))
        self._tried: list[list[Run]] = [[] for _ in range(len(self._cuts) + 1)]  # by range
        self._copies = 0  # images that this job gave the feature of a file with the same bytes
        self._look_up()

    def embed_missing(self, here: bool = False) -> None:
        """With nothing to read, this needs neither Ray nor the encoder.

        Stale photos are read first, in this process if `here`, since one that changed is missing.
        """
        if self.snapshot.rows:
            self._update_stale(here)
        while len(table := SortedTable(TO_READ, [each.to_read for each in self._saved])):
            self._read(table)  # a second time only for copies of a file that then failed
            for tried, saved in zip(self._tried, self._saved, strict=True):
                tried.append(saved.to_read)
            self._look_up()

    def counts(self) -> ImageCounts:
        """Missing images count as embedded, as they would be."""
        totals = self.totals
        return ImageCounts(
            images=totals.images,
            embedded=totals.embedded - self._copies + totals.missing,
            cached=totals.stored - totals.embedded + self._copies,
            failed=totals.failures.total(),
            failures=dict(sorted(totals.failures.items(), key=lambda item: (-item[1], item[0]))),
        )

    def failure_examples(self) -> list[dict[str, str]]:
        first = next(filter(len, self.failures.tables(1024)), FAILURES.empty_table())
        return failure_rows(first[:_EXAMPLES])

    def _tidy(self) -> None:
        try:
            self.store.tidy()
        except RunError as error:  # the features are safe, and the next job tries again
            log.warning(f"the store's upkeep was left undone: {error}")

    def _look_up(self) -> None:
        self.snapshot = self.store.snapshot()
        opt_outs = self.store.opt_outs() if self.policy.for_training else None
        lookup = Lookup(self.policy, self._wants_facts, opt_outs)
        task = partial(_answer, self._job.work, self.snapshot, lookup)
        ranges = self._mentions.ranges(self._cuts)
        self._saved = list(self._job.workers.map(task, ranges, self._outcomes(), self._tried))
        self.totals = sum((each.totals for each in self._saved), Totals())
        self.found = SortedTable(FOUND, [each.found for each in self._saved])
        self.failures = SortedTable(FAILURES, [each.failures for each in self._saved])

    def _outcomes(self) -> Iterable[Range | None]:
        """For each range, its part of the store. A lone range asks the store by itself."""
        if not self._cuts:
            return [None]
        rows, step = range(self.snapshot.rows), sizes.rows_a_run(self.snapshot.rows)
        parts = [rows[start : start + step] for start in rows[::step]]
        runs = self._job.workers.map(partial(_scan, self._job.work, self.snapshot), parts)
        return SortedTable(OUTCOME_SCHEMA, runs).ranges(self._cuts)

    @cached_property
    def _guard(self) -> SourceGuard:
        known_good = {s: found for each in self._saved for s, found in each.known_good.items()}
        return SourceGuard(self.store.encoder, self.policy, self.totals.by_source, known_good)

    def _update_stale(self, here: bool) -> None:
        try:
            if self.store.is_outdated():
                self.store.create()
                self._look_up()
            if not len(stale := SortedTable(STALE, [each.stale for each in self._saved])):
                return
            self._read_again(stale, here)
        except GroupcapError as error:
            log.warning(f"the store could not be brought up to date, and is used as it is: {error}")
        self._look_up()

    def _read(self, table: SortedTable) -> None:
        self.store.create()
        self._tidy()  # an older store has no index of its contents
        writer = StoreWriter(self.store, self._guard)
        local = next(filter(None, (each.local_example for each in self._saved)), None)
        reader = Reader(self.store.snapshot(), self.policy)
        extracted = self._job.workers.extract(ImagesToRead(table, reader, local))
        with Progress("embedding", len(table), "images") as progress:
            for rows in extracted:
                writer.add(rows)
                progress.advance(len(rows))
        writer.commit(is_last=True)
        self._copies += writer.copies
        self._tidy()

    def _read_again(self, stale: SortedTable, here: bool) -> None:
        task, failed = partial(read_again, self.snapshot, self.policy), 0
        writer = StoreWriter(self.store, self._guard)
        with Progress("reading again", len(stale), "stored images") as progress:
            for blocks in batched(in_blocks(stale, _STALE_A_TASK), _TASKS_AT_A_TIME):
                replaced = []
                for rows in self._job.workers.map(task, blocks, here=here):
                    writer.add_copies(rows)
                    replaced += rows["replaces"].drop_null().to_pylist()
                    failed += len(rows["failed_at"].drop_null())
                    progress.advance(len(rows))
                writer.commit(is_last=False)
                with suppress(RunError, CommitConflictError):  # the new rows outrank these anyway
                    self.snapshot.drop(replaced)
        if failed:
            log.warning(
                f"{counted(failed, 'stored images')} could not be read again, so what is stored "
                "is used; --retry-failed tries once more"
            )
        self._tidy()


def embed_mentions(
    job: Job, mentions: Iterable[pa.Table], store: FeatureStore, policy: ReadPolicy
) -> Images:
    """For a command that holds its images itself, as `build` and `train` do."""
    images = Images(job, SortedTable(MENTIONS, map(job.work.save, mentions)), store, policy)
    images.embed_missing()
    return images


def failure_rows(failures: pa.Table) -> list[dict[str, Any]]:
    """As `_failures/` and the summary show them."""
    return list(failures.drop_columns("mention").to_pylist())


def _scan(work: WorkFolder, snapshot: Snapshot, rows: range) -> Run:
    return work.save(pa.concat_tables(snapshot.outcomes(rows)))


def _answer(
    work: WorkFolder,
    snapshot: Snapshot,
    lookup: Lookup,
    mentions: Range,
    outcomes: Range | None,
    tried: list[Run],
) -> _Saved:
    wanted = mentions.read()
    stored = outcomes.read() if outcomes else snapshot.outcomes_of(wanted["key"].unique())
    answer = lookup.answer(wanted, stored, SortedTable(TO_READ, tried).read()["mention"].to_numpy())
    return _Saved(
        answer.totals,
        work.save(answer.found),
        work.save(answer.to_read),
        work.save(answer.failures),
        work.save(answer.stale),
        answer.known_good,
        answer.local_example,
    )
