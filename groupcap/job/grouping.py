"""Stage: sorted rows -> shards of groups."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from groupcap.albums import owners
from groupcap.albums import reading as albums
from groupcap.albums.events import EarlierEvent, events_of, id_prefix
from groupcap.albums.sampling import MOST_SIBLINGS, Album, album_groups
from groupcap.errors import InputError
from groupcap.groups import Group
from groupcap.inputs import group_files
from groupcap.inputs.columns import LONG_GROUPS, PHOTO_FILES, WIDE_GROUPS, Shape
from groupcap.inputs.inputs import Input
from groupcap.inputs.rows import by_group
from groupcap.job.job import Job, open_small_job
from groupcap.job.reading import Rows, is_read_here, read_rows
from groupcap.job.sample import Sample, lowest_hashes, lowest_of
from groupcap.job.shards import Shard, as_tables
from groupcap.options import AlbumOptions
from groupcap.progress import Progress
from groupcap.redaction import redacted
from groupcap.searches import sessions
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.store.lookup import MENTIONS

GROUP_IDS = pa.schema({"group_id": pa.string(), "shard": pa.int64()})
OWN_COLUMNS = pa.schema({"group_id": pa.string()})  # and then the user's own

_AFTER_ANY_NAME = "\x7f"  # sort keys are ASCII


@dataclass(frozen=True)
class Grouping:
    """How rows become groups."""

    shape: Shape
    sampling: AlbumOptions
    one_owner: bool
    is_day_first: dict[str, bool]
    only_labelled: bool = False  # then groups with no label are skipped, as are other columns
    earlier: SortedTable | None = None  # the previous night's captions, for the ids of events

    def groups(self, rows: pa.Table, skipped: Counter[str]) -> Iterator[Group]:
        for group in self._all(rows, skipped):
            if not self.only_labelled:
                yield group
            elif re.search(r"\w", label := group.columns.get("label") or ""):
                yield group._replace(columns={"label": label})
            else:
                skipped["unlabelled"] += 1

    def _all(self, rows: pa.Table, skipped: Counter[str]) -> Iterator[Group]:
        if self.shape.kind == "clicks":
            return sessions.click_groups(by_group(rows), skipped)
        if self.shape == WIDE_GROUPS:
            return group_files.wide_groups(by_group(rows))
        if self.shape == LONG_GROUPS:
            return group_files.long_groups(by_group(rows))
        if self.shape == PHOTO_FILES:
            found = albums.folder_albums(by_group(rows), self.one_owner, skipped)
        else:
            found = albums.table_albums(by_group(rows), self.one_owner, self.is_day_first)
        if self.sampling.events:
            rolls = list(found)
            found = events_of(rolls, self._earlier_events(rolls))
        return album_groups(found, self.sampling)

    def _earlier_events(self, rolls: list[Album]) -> list[EarlierEvent]:
        if not (self.earlier and rolls):
            return []
        prefixes = sorted(map(id_prefix, rolls))
        rows = self.earlier.between(prefixes[0], prefixes[-1] + "\U0010ffff").read()
        spans = rows.select(["group_id", "taken_from", "taken_to"]).drop_null()
        return [EarlierEvent(*row.values()) for row in spans.to_pylist()]


@dataclass(frozen=True)
class Groups:
    """All of a job's groups, as the driver knows them."""

    shards: list[Shard]  # at least one, though it be empty
    own_columns: list[Run]  # of each shard
    own_schema: pa.Schema
    ids: SortedTable
    sample: Sample
    skipped: Counter[str]
    layout: str | None  # for albums, which of them are compared with each other
    unlisted: list[str]  # folders that could not be listed, as the starts of their albums' ids

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def has_one_owner(self) -> bool:
        return self.layout == "one owner"

    @property
    def mentions(self) -> SortedTable:
        return SortedTable(MENTIONS, [shard.mentions for shard in self.shards])


@dataclass(frozen=True)
class _Made:
    shard: Shard
    ids: Run
    own_columns: Run
    own_schema: pa.Schema
    skipped: Counter[str]


def make_groups(
    job: Job,
    source: Input,
    sampling: AlbumOptions,
    only_labelled: bool = False,
    earlier: SortedTable | None = None,
    rows: Rows | None = None,
) -> Groups:
    """`rows` are those of `source`, if it has been read."""
    rows = rows or read_rows(job, source, sampling.one_owner)
    grouping, ranges = _plan(job, source, rows, sampling, only_labelled)
    grouping = replace(grouping, earlier=earlier if sampling.events else None)
    made, lowest, skipped = [], list[bytes](), rows.skipped
    task = partial(_make_shard, job.work, grouping)
    here = source.shape == PHOTO_FILES and is_read_here(job, source)  # for the sidecars
    with Progress("making", None, "groups") as progress:
        for each, hashes in job.workers.map(task, range(len(ranges)), ranges, here=here):
            made.append(each)
            lowest, skipped = lowest_of(lowest, hashes), skipped + each.skipped
            progress.advance(len(each.shard))
    made = [each for each in made if len(each.shard)] or made[:1]
    return Groups(
        shards=[each.shard for each in made],
        own_columns=[each.own_columns for each in made],
        own_schema=unified((each.own_schema for each in made), source.kind == "clicks"),
        ids=SortedTable(GROUP_IDS, [each.ids for each in made]),
        sample=Sample(max(lowest, default=b"")),
        skipped=skipped,
        layout=_layout(source, rows, grouping.one_owner),
        unlisted=_unlisted(rows, grouping),
    )


class LoadedGroups(NamedTuple):
    groups: list[Group]
    skipped: Counter[str]
    layout: str | None


def load_groups(source: Input, sampling: AlbumOptions, only_labelled: bool = False) -> LoadedGroups:
    """The same groups as records in this process, for a caller that needs all of them at once."""
    with open_small_job() as job:
        rows = read_rows(job, source, sampling.one_owner)
        grouping, ranges = _plan(job, source, rows, sampling, only_labelled)
        groups = [group for each in ranges for group in grouping.groups(each.read(), rows.skipped)]
    return LoadedGroups(groups, rows.skipped, _layout(source, rows, grouping.one_owner))


def _plan(
    job: Job, source: Input, rows: Rows, sampling: AlbumOptions, only_labelled: bool
) -> tuple[Grouping, list[Range]]:
    """Cut the rows into a range for each shard."""
    one_owner = sampling.one_owner or (
        source.shape == PHOTO_FILES and _is_one_persons(rows, sampling.events)
    )
    cuts = rows.cuts()
    if source.kind == "albums" and sampling.events:  # all of an owner's photos stay together
        cuts = sorted({albums.owner_prefix(key, one_owner) or key for key in cuts})
    elif source.kind == "albums":
        cuts = _between_owners(job, rows.table, cuts, one_owner)
    grouping = Grouping(source.shape, sampling, one_owner, rows.is_day_first, only_labelled)
    return grouping, list(rows.table.ranges(cuts))


def _is_one_persons(rows: Rows, events: bool) -> bool:
    """Whether a folder's top-level folders are something other than owners.

    With `events`, a wrong guess would mix people's photos, and folders are no albums anyway.
    """
    is_an_export = rows.is_an_export and len(rows.top_folders) > 1
    are_albums = not rows.is_nested or (not events and owners.are_albums(rows.top_folders))
    return are_albums or is_an_export or owners.are_sorted_by_date(rows.top_folders)


def _between_owners(job: Job, rows: SortedTable, cuts: list[str], one_owner: bool) -> list[str]:
    """Move the cuts so that albums that are compared with each other stay together.

    An owner that spans several cuts is large. Workers list its albums, and it is cut where one set
    of siblings ends and the next begins.
    """
    moved, large, ranges = set[str](), list[str](), list[Range]()
    for owner, keys in itertools.groupby(cuts, lambda key: albums.owner_prefix(key, one_owner)):
        inside = list(keys)
        moved.update(inside if owner is None else [owner])
        if owner is not None and len(inside) > 1:
            bounds = itertools.pairwise([owner, *inside, owner + _AFTER_ANY_NAME])
            ranges += itertools.starmap(rows.between, bounds)
            large += [owner] * (len(inside) + 1)
    listed = zip(large, job.workers.map(_list_albums, ranges), strict=True)
    for _, parts in itertools.groupby(listed, lambda pair: pair[0]):
        names = itertools.chain.from_iterable(part for _, part in parts)
        moved.update(itertools.islice(names, 0, None, MOST_SIBLINGS))
    return sorted(moved)


def _list_albums(rows: Range) -> list[str]:
    return list(rows.read()["sort_key"].unique().to_pylist())


def _make_shard(
    work: WorkFolder, grouping: Grouping, number: int, rows: Range
) -> tuple[_Made, list[bytes]]:
    groups = list(grouping.groups(rows.read(), skipped := Counter[str]()))
    table, mentions = as_tables(groups, number)
    ids, own = table.select(["group_id"]), own_arrays(groups, grouping.shape.kind == "clicks")
    made = _Made(
        Shard(number, work.save(table), work.save(mentions)),
        ids=work.save(ids.append_column("shard", pa.repeat(number, len(ids)))),
        own_columns=work.save(pa.table({"group_id": table["group_id"], **own})),
        own_schema=pa.schema({name: values.type for name, values in own.items()}),
        skipped=skipped,
    )
    return made, lowest_hashes(table["group_id"])


def _unlisted(rows: Rows, grouping: Grouping) -> list[str]:
    if not grouping.sampling.events:  # which are cut from all of an owner's folders
        return rows.unlisted
    return ["" if grouping.one_owner else folder.partition("/")[0] for folder in rows.unlisted]


def _layout(source: Input, rows: Rows, one_owner: bool) -> str | None:
    if source.kind != "albums" or not source.pieces:
        return None
    # An export in one top-level folder is that one owner's, so its events' ids start with it.
    if one_owner or rows.is_an_export:
        return "one owner"
    if source.shape == PHOTO_FILES:
        return "owner/album"
    return "owner column" if "owner" in source.columns else "no owner"


# ---- The user's own columns, on their way to the output. Parquet needs one type for each.
#
# In a click log, a column of mixed types becomes text. Elsewhere it is refused.


def own_arrays(groups: Sequence[Group], may_be_mixed: bool) -> dict[str, pa.Array]:
    columns = {}
    for name in groups[0].columns if groups else ():  # a shard's groups all have the same ones
        values = redacted([group.columns[name] for group in groups])
        try:
            columns[name] = pa.array(values)
        except (pa.ArrowException, OverflowError) as error:
            if not may_be_mixed:
                raise _mixed(name, error) from error
            columns[name] = _as_text(values)
    return columns


def unified(schemas: Iterable[pa.Schema], may_be_mixed: bool) -> pa.Schema:
    """An object with no fields becomes text too, since Parquet has no such type."""
    types: dict[str, pa.DataType] = {}
    for field in itertools.chain.from_iterable(schemas):
        both = [pa.schema([field]), pa.schema({field.name: types.get(field.name, pa.null())})]
        try:
            types[field.name] = pa.unify_schemas(both[::-1], promote_options="permissive").types[0]
        except pa.ArrowException as error:
            if not may_be_mixed:
                raise _mixed(field.name, error) from error
            types[field.name] = pa.string()
    return pa.schema({n: pa.string() if "struct<>" in str(t) else t for n, t in types.items()})


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """One shard's columns, in the types that `unified` gave."""
    for number, field in enumerate(table.schema):
        if schema.field(field.name).type == pa.string() != field.type:
            table = table.set_column(number, field.name, _as_text(table[number].to_pylist()))
    return pa.concat_tables([schema.empty_table(), table], promote_options="permissive")


def _as_text(values: Iterable[Any]) -> pa.Array:
    texts = (v if v is None or isinstance(v, str) else json.dumps(v, default=str) for v in values)
    return pa.array(texts, pa.string())


def _mixed(column: str, error: Exception) -> InputError:
    return InputError(f"the values of column {column} are not of one type: {error}")
