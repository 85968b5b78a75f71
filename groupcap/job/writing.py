"""Stage: each worker writes its shard's part of the output, and the side tables follow."""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from groupcap import sizes
from groupcap.albums.summary import recounted
from groupcap.groups import (
    ADDED_SCHEMA,
    CAPTION_SCHEMA,
    CHANGE,
    CONFIRMED,
    DESCRIBED_SCHEMA,
    RESULT_SCHEMA,
    Status,
    with_added_columns,
)
from groupcap.job.grouping import OWN_COLUMNS, Groups
from groupcap.job.job import Job
from groupcap.job.own_columns import conformed
from groupcap.job.planning import PLANNED, Plan
from groupcap.job.previous import DIGESTS, Previous
from groupcap.job.sample import SAMPLE_WEIGHTS, Sample
from groupcap.job.shards import rows_for
from groupcap.results import nights
from groupcap.results.captions import Tally, examples_of, file_name
from groupcap.storage.sorted_tables import NO_ROWS, Range, Run, SortedTable, WorkFolder
from groupcap.storage.staging import Staging, StagingArea

SURE_CAPTIONS = pa.schema({"group_id": pa.string(), "caption": pa.string()})

_RETITLED = 50

SideRows = Callable[[pa.Table], list[dict[str, Any]]]


@dataclass(frozen=True)
class Output:
    """What is the same for every shard's file."""

    own_schema: pa.Schema  # the user's columns
    is_nightly: bool
    is_click_log: bool

    @property
    def schema(self) -> pa.Schema:
        """A column that is blank throughout has Arrow's null type, which other readers lack."""
        own = [f.with_type(pa.string()) if f.type == pa.null() else f for f in self.own_schema]
        if self.is_nightly:
            own = [CHANGE, *(field.with_name(nights.partition_name(field.name)) for field in own)]
        return with_added_columns(pa.schema([*CAPTION_SCHEMA, *own]))


@dataclass(frozen=True)
class Written:
    tally: Tally
    changes: Counter[str]
    retitled: list[dict[str, str]]  # a sample of the groups whose title changed
    weights: SortedTable  # of the sampled groups that were described
    sure_captions: list[Run]  # of each shard of a click log


@dataclass(frozen=True)
class _WrittenShard:
    names: list[str]
    statuses: Counter[str]
    changes: Counter[str]
    retitled: list[dict[str, str]]
    examples: pa.Table
    weights: Run
    sure_captions: Run


def write_captions(
    job: Job,
    staging: Staging,
    output: Output,
    groups: Groups,
    plans: list[Plan],
    captions: list[Run],
    previous: Previous,
) -> Written:
    task = partial(_write_shard, job.work, staging.uri, output, groups.sample)
    planned, before = (plan.planned for plan in plans), map(previous.rows_of, groups.shards)
    shards = list(
        job.workers.map(task, range(len(plans)), planned, captions, before, groups.own_columns)
    )
    if len(previous.unlisted):
        rows = previous.unlisted.between()
        shards += job.workers.map(partial(_write_as_before, job.work, task, len(plans)), [rows])
    tally = Tally()
    for shard in shards:
        staging.names += shard.names
        tally.add(shard.statuses, shard.examples)
    return Written(
        tally,
        sum((shard.changes for shard in shards), Counter()),
        _some([each for shard in shards for each in shard.retitled]),
        SortedTable(SAMPLE_WEIGHTS, [shard.weights for shard in shards]),
        [shard.sure_captions for shard in shards],
    )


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


def _write_shard(
    work: WorkFolder,
    staging: str,
    output: Output,
    sample: Sample,
    number: int,
    planned: Run,
    captions: Run,
    before: Range,
    own_columns: Run,
) -> _WrittenShard:
    groups, fresh = planned.read(PLANNED), captions.read(DESCRIBED_SCHEMA)
    ids, area = groups["group_id"], StagingArea(staging)
    earlier = rows_for(ids, before.read()).select(names := [*RESULT_SCHEMA.names, CONFIRMED.name])
    either = [fresh.select(names), earlier.filter(groups["is_carried"])]
    ours = _recounted(rows_for(ids, pa.concat_tables(either)), groups["count"])
    own = conformed(own_columns.read(OWN_COLUMNS), pa.schema([*OWN_COLUMNS, *output.own_schema]))
    changes = [_changes(ours, earlier)] if output.is_nightly else []
    first, added = (ours.select(each.names).columns for each in (CAPTION_SCHEMA, ADDED_SCHEMA))
    columns = [*first, *changes, *rows_for(ids, own).columns[1:], *added]
    table = pa.table(columns, output.schema.names).cast(output.schema)
    area.add_table(file_name(number), table)
    if (inputs := _inputs(groups, ours[CONFIRMED.name])) or output.is_nightly:
        area.add_side_table("_inputs", inputs, number)
    sampled = fresh.filter(pa.array(sample.includes(fresh["group_id"]), pa.bool_()))
    sure = table.filter(pc.equal(table["status"], Status.OK.value)).select(SURE_CAPTIONS.names)
    return _WrittenShard(
        area.names,
        statuses=Counter(table["status"].to_pylist()),
        changes=Counter(changes[0].to_pylist() if changes else []),
        retitled=_retitled(ours, earlier) if output.is_nightly else [],
        examples=examples_of(table),
        weights=work.save(sampled.select(SAMPLE_WEIGHTS.names)),
        sure_captions=work.save(sure) if output.is_click_log else NO_ROWS,
    )


def _write_as_before(
    work: WorkFolder, write: Callable[..., _WrittenShard], number: int, before: Range
) -> _WrittenShard:
    """As one more shard. With no digests, its albums are described again when they are back."""
    rows = before.read()
    planned = [
        row | {"position": position, "is_carried": True, "digest": None}
        for position, row in enumerate(rows.select(DIGESTS.names).to_pylist())
    ]
    return write(
        number, work.save(pa.Table.from_pylist(planned, PLANNED)), NO_ROWS, before, NO_ROWS
    )


def _recounted(rows: pa.Table, photos: pa.ChunkedArray) -> pa.Table:
    if photos.null_count == len(photos):
        return rows
    pairs = zip(rows[name := "suggested_summary"].to_pylist(), photos.to_pylist(), strict=True)
    texts = [recounted(text, count) if text and count else text for text, count in pairs]
    return rows.set_column(rows.column_names.index(name), name, pa.array(texts, pa.string()))


def _inputs(planned: pa.Table, confirmed: pa.ChunkedArray) -> list[dict[str, Any]]:
    """What the next job needs to know of each group, if anything. Nulls are left out."""
    rows = planned.append_column(CONFIRMED, confirmed).select(DIGESTS.names).to_pylist()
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
    return _some(pairs.filter(pc.not_equal(old, new)).to_pylist())


def _some(rows: list[dict[str, str]]) -> list[dict[str, str]]:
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
