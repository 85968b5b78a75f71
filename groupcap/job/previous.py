"""Stage: tonight's group ids against the previous night's captions.

Even with no previous night, this is where a repeated id is found.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from groupcap import sizes
from groupcap.errors import InputError
from groupcap.groups import RESULT_SCHEMA, TITLE_PARTS
from groupcap.job.job import Job
from groupcap.job.shards import Shard, rows_for
from groupcap.progress import log
from groupcap.results.nights import History, Night
from groupcap.results.published import Published, read_results, read_side_file
from groupcap.storage.scratch import batched
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder

# As in `_inputs/`. `decided` has the decisions in force, and `photos` the hashes of the sample.
_TEXTS = ("group_id", "digest", "decided", "owner", "photos")
DIGESTS = pa.schema([*((name, pa.string()) for name in _TEXTS), TITLE_PARTS])
DELETED = pa.schema({"group_id": pa.string()})
BEFORE = pa.schema([("shard", pa.int64()), *RESULT_SCHEMA, *DIGESTS.remove(0)])

_NO_COLUMNS = pa.schema([])


@dataclass(frozen=True)
class Previous:
    groups: int
    before: SortedTable  # its rows for the groups that tonight has too
    deleted: SortedTable
    unlisted: SortedTable  # its rows for the albums whose folders cannot be listed tonight
    inputs: SortedTable  # all of its `_inputs/`
    own_schema: pa.Schema

    def rows_of(self, shard: Shard) -> Range:
        return self.before.between(shard.number, shard.number + 1)


class Earlier(NamedTuple):
    """The output that tonight's follows, if there is one."""

    output: Night | None
    captions: SortedTable
    digests: SortedTable
    own_schema: pa.Schema


def read_earlier(job: Job, history: History | None, replaced: str | None) -> Earlier:
    """The last night; or with no nights, the albums of the folder that will be `replaced`."""
    if history:
        return _read_output(job, history.previous)
    output = Published(replaced or "")
    if replaced and output.is_whole() and output.summary().get("kind") == "albums":
        try:
            found = _read_output(job, Night(replaced, "", "albums", 0))
            return found._replace(output=None, own_schema=_NO_COLUMNS)
        except InputError:
            log.warning(f"the titles in {replaced} cannot be read, and are made afresh")
    return _read_output(job, None)


def _read_output(job: Job, night: Night | None) -> Earlier:
    captions, digests = SortedTable(RESULT_SCHEMA), SortedTable(DIGESTS)
    if not night:
        return Earlier(None, captions, digests, _NO_COLUMNS)
    with _readable(night.folder):
        own_schema = night.own_schema()
    for table, uris in ((captions, night.caption_files()), (digests, night.side_files("_inputs"))):
        for runs in job.workers.map(partial(_read, job.work, night.folder), uris):
            table.runs += runs
    return Earlier(night, captions, digests, own_schema)


def match_previous(
    job: Job, ids: SortedTable, night: Earlier | None = None, unlisted: Sequence[str] = ()
) -> Previous:
    """`unlisted` has the folders that could not be listed. Their albums are not deleted."""
    _, captions, digests, own_schema = night or _read_output(job, None)
    both = SortedTable(DELETED, ids.runs + captions.runs)
    cuts = both.cuts(sizes.rows_a_join(len(both)))
    ranges = (table.ranges(cuts) for table in (ids, captions, digests))
    task = partial(_match, job.work, unlisted)
    before, deleted, waiting = zip(*job.workers.map(task, *ranges), strict=True)
    return Previous(
        len(captions),
        SortedTable(BEFORE, before),
        SortedTable(DELETED, deleted),
        SortedTable(BEFORE, waiting),
        digests,
        own_schema,
    )


def _read(work: WorkFolder, folder: str, uri: str) -> list[Run]:
    if uri.endswith(".parquet"):
        tables = read_results(uri)
    else:
        batches = batched(read_side_file(uri), sizes.ROWS_A_RUN)
        tables = (pa.Table.from_pylist(rows, DIGESTS) for rows in batches)
    with _readable(folder):
        return [work.save(table) for table in tables if len(table)]


def _match(
    work: WorkFolder, unlisted: Sequence[str], ids: Range, captions: Range, digests: Range
) -> tuple[Run, Run, Run]:
    tonight, before = ids.read(), captions.read()
    names = tonight["group_id"]
    if len(repeated := names[1:].filter(pc.equal(names[1:], names[:-1]))):
        raise InputError(f"more than one group has the id {repeated[0].as_py()!r}")
    shards = rows_for(before["group_id"], tonight)["shard"]
    inputs = rows_for(before["group_id"], digests.read()).columns[1:]
    rows = pa.table([shards, *before.columns, *inputs], schema=BEFORE)
    absent, folders = rows.filter(shards.is_null()), tuple(each and f"{each}/" for each in unlisted)
    under = (f"{each}/".startswith(folders) for each in absent["group_id"].to_pylist())
    waits = pa.array(under, pa.bool_())
    return (
        work.save(rows.filter(shards.is_valid())),
        work.save(absent.filter(pc.invert(waits)).select(DELETED.names)),
        work.save(absent.filter(waits).set_column(0, "shard", pa.repeat(0, waits.true_count))),
    )


@contextmanager
def _readable(folder: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, OSError, InputError) as error:
        raise InputError(
            f"the last published date, {folder}, cannot be read ({error}). Run that "
            "date again, or remove its _SUCCESS to compare with the date before it"
        ) from None
