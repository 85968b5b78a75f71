"""A shard's file in the output, and the side tables."""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from groupcap import sizes
from groupcap.albums.titling import recounted
from groupcap.groups import (
    ADDED_SCHEMA,
    CAPTION_SCHEMA,
    CHANGE,
    RESULT_SCHEMA,
    TITLE_PARTS,
    Status,
    with_added_columns,
)
from groupcap.job.grouping import OWN_COLUMNS, conformed
from groupcap.job.job import Job
from groupcap.job.planning import Plan
from groupcap.job.previous import DIGESTS
from groupcap.job.sample import Sample
from groupcap.job.shards import rows_for
from groupcap.results import nights
from groupcap.results.published import examples_of, file_name
from groupcap.storage.sorted_tables import NO_ROWS, Range, Run, SortedTable, WorkFolder
from groupcap.storage.staging import Staging, StagingArea

SURE_CAPTIONS = pa.schema({"group_id": pa.string(), "caption": pa.string()})

_RETITLED = 50

SideRows = Callable[[pa.Table], list[dict[str, Any]]]


@dataclass(frozen=True)
class Written:
    """What the driver learns of one shard."""

    names: list[str]  # of its files
    described: int  # groups; the others were carried over
    statuses: Counter[str]
    changes: Counter[str]
    retitled: list[dict[str, str]]  # a sample of the groups whose title changed
    examples: pa.Table
    sample: Run
    sure_captions: Run  # of a click log
    verdicts: Counter[str] = field(default_factory=Counter)  # on a writer's titles
    unanswered: int = 0  # albums that a writer is still to be asked about


@dataclass(frozen=True)
class ShardWriter:
    work: WorkFolder
    staging: str
    sample: Sample
    own_schema: pa.Schema  # the user's columns
    is_nightly: bool
    is_click_log: bool

    def write(self, number: int, plan: Plan, fresh: pa.Table, own: pa.Table) -> Written:
        """A group that is not among the `fresh` captions has its row of the previous output."""
        ids, area = plan.groups["group_id"], StagingArea(self.staging)
        earlier = rows_for(ids, plan.before).select(
            names := [*RESULT_SCHEMA.names, TITLE_PARTS.name]
        )
        ours = rows_for(ids, pa.concat_tables([fresh.select(names), earlier]))
        ours = _recounted(ours, plan.groups["count"])
        own = rows_for(ids, conformed(own, pa.schema([*OWN_COLUMNS, *self.own_schema])))
        changes = [_changes(ours, earlier)] if self.is_nightly else []
        first, added = (ours.select(each.names).columns for each in (CAPTION_SCHEMA, ADDED_SCHEMA))
        table = pa.table([*first, *changes, *own.columns[1:], *added], self._schema.names)
        area.add_table(file_name(number), table.cast(self._schema))
        if (inputs := _inputs(plan.groups, ours[TITLE_PARTS.name])) or self.is_nightly:
            area.add_side_table("_inputs", inputs, number)
        sure = ours.filter(pc.equal(ours["status"], Status.OK.value)).select(SURE_CAPTIONS.names)
        shown = 0 if self.is_click_log else len(ours)  # a search's id holds its query
        return Written(
            area.names,
            described=len(fresh),
            statuses=Counter(ours["status"].to_pylist()),
            changes=Counter(changes[0].to_pylist() if changes else []),
            retitled=_retitled(ours[:shown], earlier[:shown]) if self.is_nightly else [],
            examples=examples_of(ours[:shown]),
            sample=self.work.save(self.sample.of(plan.shard, fresh)),
            sure_captions=self.work.save(sure) if self.is_click_log else NO_ROWS,
        )

    @property
    def _schema(self) -> pa.Schema:
        """A column that is blank throughout has Arrow's null type, which other readers lack."""
        own = [f.with_type(pa.string()) if f.type == pa.null() else f for f in self.own_schema]
        if self.is_nightly:
            own = [CHANGE, *(each.with_name(nights.partition_name(each.name)) for each in own)]
        return with_added_columns(pa.schema([*CAPTION_SCHEMA, *own]))


def write_side_table(
    job: Job, staging: Staging, name: str, table: SortedTable, rows: SideRows = pa.Table.to_pylist
) -> int:
    """Write it in parts, at least one, and count its rows."""
    ranges = list(table.ranges(table.cuts(sizes.rows_a_join(len(table)))))
    task, count = partial(_write_part, staging.uri, name, rows), 0
    for names, written in job.workers.map(task, range(len(ranges)), ranges):
        staging.names += names
        count += written
    return count


def write_whole(
    job: Job, staging: Staging, name: str, rows: Callable[[], Iterable[dict[str, Any]]]
) -> None:
    """A side table of bounded size, which one worker makes."""
    (names,) = job.workers.map(partial(_write_whole, staging.uri, name), [rows])
    staging.names += names


def _recounted(rows: pa.Table, photos: pa.ChunkedArray) -> pa.Table:
    if photos.null_count == len(photos):
        return rows
    columns = rows[name := "suggested_summary"], rows[TITLE_PARTS.name], photos
    texts = [
        recounted(parts, count) if parts and count else text
        for text, parts, count in zip(*(each.to_pylist() for each in columns), strict=True)
    ]
    return rows.set_column(rows.column_names.index(name), name, pa.array(texts, pa.string()))


def _inputs(planned: pa.Table, title_parts: pa.ChunkedArray) -> list[dict[str, Any]]:
    """What the next job needs to know of each group, if anything. Nulls are left out."""
    rows = planned.append_column(TITLE_PARTS, title_parts).select(DIGESTS.names).to_pylist()
    filled = ({name: value for name, value in row.items() if value is not None} for row in rows)
    return [row for row in filled if len(row) > 1]


def _changes(tonight: pa.Table, earlier: pa.Table) -> pa.ChunkedArray:
    caption, cover, status = (
        pc.equal(tonight[name].fill_null(""), earlier[name].fill_null(""))
        for name in ("caption", "cover", "status")
    )
    title = pc.equal(tonight["suggested_title"], earlier["suggested_title"]).fill_null(True)
    is_same = pc.and_(pc.and_(caption, cover), pc.and_(status, title))
    return pc.if_else(earlier["group_id"].is_null(), "new", pc.if_else(is_same, "same", "changed"))


def _retitled(tonight: pa.Table, earlier: pa.Table) -> list[dict[str, str]]:
    """A group that is no album has its caption for a title."""
    old, new = (
        pc.coalesce(each["suggested_title"], each["caption"]) for each in (earlier, tonight)
    )
    pairs = pa.table({"group_id": tonight["group_id"], "old": old, "new": new})
    return some_retitled(pairs.filter(pc.not_equal(old, new)).to_pylist())


def some_retitled(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """From all over the table, and the same however it was cut into shards."""
    chosen = heapq.nsmallest(_RETITLED, rows, lambda row: zlib.crc32(row["group_id"].encode()))
    return sorted(chosen, key=lambda row: row["group_id"])


def _write_part(
    staging: str, name: str, rows: SideRows, number: int, part: Range
) -> tuple[list[str], int]:
    area, found = StagingArea(staging), rows(part.read())
    area.add_side_table(name, found, number)
    return area.names, len(found)


def _write_whole(
    staging: str, name: str, rows: Callable[[], Iterable[dict[str, Any]]]
) -> list[str]:
    (area := StagingArea(staging)).add_side_table(name, rows())
    return area.names
