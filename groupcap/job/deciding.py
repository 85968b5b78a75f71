"""Stage: people's decisions, and tonight's albums -> the decisions in force for each album.

A decision may follow its photos to any album of its owner, so both meet in ranges of owners.
One about a click log's refinement has no photos to follow, and is settled apart.
"""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from groupcap import sizes
from groupcap.albums.sampling import SHORT, owner_of
from groupcap.groups import SIBLINGS
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.previous import Previous
from groupcap.job.shards import OpenShard, Shard, rows_for
from groupcap.progress import counted, log
from groupcap.review import decisions, ties
from groupcap.review.decisions import REFINEMENT, Decision, PhotoMarks
from groupcap.storage.scratch import batched
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.store.table import Snapshot

_TEXT = pa.string()
# `top` is what the ids of all of an owner's albums start with.
_DECISIONS = pa.schema({"top": _TEXT, "json": _TEXT, "is_given": pa.bool_()})
_ALBUMS = pa.schema(
    {
        **dict.fromkeys(["top", "group_id", SIBLINGS], _TEXT),
        "shard": pa.int64(),
        "photos": pa.list_(pa.struct({"content": _TEXT, "key": _TEXT, "row": pa.uint64()})),
        "other_keys": _TEXT,
        "is_sampled": pa.bool_(),
        "is_new": pa.bool_(),
    }
)
IN_FORCE = pa.schema({"shard": pa.int64(), "group_id": _TEXT, "decided": _TEXT})


@dataclass(frozen=True)
class Decided:
    in_force: SortedTable  # `decided` has each value by its kind, as JSON
    to_append: SortedTable
    reviews: Counter[str] = field(default_factory=Counter)  # `reviewed` and `accepted`

    def rows_of(self, shard: Shard) -> Range:
        return self.in_force.between(shard.number, shard.number + 1)

    def append(self, job: Job, root: str) -> None:
        list(job.workers.map(partial(_append, root), self.to_append.runs))


def read_decisions(
    job: Job, root: str, given: Sequence[Decision], previous: Previous, one_owner: bool
) -> SortedTable:
    """Those in `root`, and those that are given tonight."""
    task = partial(_read, job.work, one_owner)
    uris = batched(decisions.decision_files(root), decisions.FILES_AT_ONCE)
    runs = [run for some in job.workers.map(task, uris) for run in some]
    if given:
        seen = _with_photos_as_reviewed(given, previous)
        runs += _save(job.work, one_owner, seen, are_given=True)
    return SortedTable(_DECISIONS, runs)


def decide(
    job: Job,
    said: SortedTable,
    shards: Sequence[Shard],
    images: Images,
    previous: Previous,
    one_owner: bool,
) -> Decided:
    if not len(said):
        return Decided(SortedTable(IN_FORCE), said)
    tops = SortedTable(
        pa.schema({"top": _TEXT}), job.workers.map(partial(_tops, job.work), said.runs)
    )
    found = (shard.part_of(images.found) for shard in shards)
    task = partial(_list_albums, job.work, tops, one_owner)
    albums = SortedTable(
        _ALBUMS, job.workers.map(task, shards, found, map(previous.rows_of, shards))
    )
    cuts = albums.cuts(sizes.rows_a_join(len(albums)) // 8)
    settle = partial(_settle, job.work, images.snapshot)
    in_force, to_append, homeless, reviews = zip(
        *job.workers.map(settle, said.ranges(cuts), albums.ranges(cuts)), strict=True
    )
    if sum(homeless):
        log.warning(
            f"--keep: {counted(sum(homeless), 'titles')} found no album with that id; "
            "each applies if its album comes"
        )
    return Decided(
        SortedTable(IN_FORCE, in_force), SortedTable(_DECISIONS, to_append), sum(reviews, Counter())
    )


def settle_rulings(job: Job, root: str, given: Sequence[Decision]) -> dict[str, str]:
    """The ruling in force on each refinement. Those that are given tonight are saved."""
    uris = batched(decisions.decision_files(root), decisions.FILES_AT_ONCE)
    stored = [each for some in job.workers.map(_read_rulings, uris) for each in some]
    news = list(ties.news((each for each in given if each.kind == REFINEMENT), stored))
    decisions.append(root, news)
    return {each.group_id: each.value for each in sorted(stored + news, key=ties.precedence)}


def _read_rulings(uris: Sequence[str]) -> list[Decision]:
    return [each for each in decisions.read_files(uris) if each.kind == REFINEMENT]


def _top(group_id: str, one_owner: bool) -> str:
    return "" if one_owner else group_id.partition("/")[0]


def _read(work: WorkFolder, one_owner: bool, uris: Sequence[str]) -> list[Run]:
    return _save(work, one_owner, decisions.read_files(uris))


def _save(
    work: WorkFolder, one_owner: bool, some: Iterable[Decision], are_given: bool = False
) -> list[Run]:
    rows = (
        {"top": _top(each.group_id, one_owner), "json": each.to_json(), "is_given": are_given}
        for each in some
        if each.kind != REFINEMENT
    )
    return [work.save(pa.Table.from_pylist(b, _DECISIONS)) for b in batched(rows, sizes.ROWS_A_RUN)]


def _append(root: str, run: Run) -> None:
    decisions.append(root, map(Decision.from_json, run.read(_DECISIONS)["json"].to_pylist()))


def _with_photos_as_reviewed(given: Sequence[Decision], previous: Previous) -> list[Decision]:
    """A person saw the previous output, and the album may have been renamed since."""
    ids = pa.array({each.group_id for each in given}, _TEXT)
    tables = (rows.filter(pc.is_in(rows["group_id"], ids)) for rows in previous.inputs.tables())
    seen = {row["group_id"]: row for rows in tables for row in rows.to_pylist()}
    return [
        replace(each, owner=row["owner"], photos=[*map(PhotoMarks, (row["photos"] or "").split())])
        if not each.photos and (row := seen.get(each.group_id))
        else each
        for each in given
    ]


def _tops(work: WorkFolder, run: Run) -> Run:
    return work.save(pa.table({"top": run.read(_DECISIONS)["top"].unique()}))


def _list_albums(
    work: WorkFolder, tops: SortedTable, one_owner: bool, shard: Shard, found: Range, before: Range
) -> Run:
    """Those of the owners who have decided anything."""
    opened, wanted = OpenShard.read(shard, found), set(tops.read()["top"].to_pylist())
    ids = opened.groups["group_id"].to_pylist()
    opened = opened.where([_top(each, one_owner) in wanted for each in ids])
    mentions = opened.mentions.select(["mention", "key"]).to_pydict().values()
    key_of = {mention: key[:SHORT] for mention, key in zip(*mentions, strict=True)}
    read = opened.images.filter(opened.images["content"].is_valid())
    photo_of = {
        row["mention"]: (row["content"].hex()[:SHORT], row["key"][:SHORT], row["row"])
        for row in read.select(["mention", "content", "key", "row"]).to_pylist()
    }
    groups = opened.groups.select(["group_id", SIBLINGS, "targets", "other_keys"]).to_pylist()
    is_new = rows_for(opened.groups["group_id"], before.read())["group_id"].is_null().to_pylist()
    for group, group["is_new"] in zip(groups, is_new, strict=True):
        unread = [key_of[each] for each in group["targets"] if each not in photo_of]
        group.update(
            top=_top(group["group_id"], one_owner),
            shard=shard.number,
            photos=[photo_of[each] for each in group["targets"] if each in photo_of],
            is_sampled=bool(group["other_keys"]),
            other_keys=" ".join([group["other_keys"] or "", *unread]),
        )
    return work.save(pa.Table.from_pylist(groups, _ALBUMS))


def _settle(
    work: WorkFolder, snapshot: Snapshot, said: Range, albums: Range
) -> tuple[Run, Run, int, Counter[str]]:
    stored, given = list[Decision](), list[Decision]()
    for row in said.read().to_pylist():
        (given if row["is_given"] else stored).append(Decision.from_json(row["json"]))
    ids = {each.group_id for each in stored + given}
    contents = {photo.content for each in stored + given for photo in each.photos}
    rows = [
        row
        for batch in albums.read().to_batches(1024)
        for row in batch.to_pylist()
        if row["group_id"] in ids
        or row["is_new"]
        or any(photo["content"] in contents for photo in row["photos"])
    ]
    settled = ties.settle(stored, given, _as_albums(rows, snapshot))
    for row in rows:
        values = settled.in_force.get(row["group_id"])
        row["decided"] = json.dumps(values, ensure_ascii=False) if values else None
    in_force = pa.Table.from_pylist(rows, IN_FORCE).drop_null()
    news = [{"top": "", "json": each.to_json()} for each in settled.to_append]
    homeless = {each.group_id for each in settled.homeless if each.source == decisions.KEEP}
    to_append = work.save(pa.Table.from_pylist(news, _DECISIONS))
    return work.save(in_force), to_append, len(homeless), settled.reviews


def _as_albums(rows: list[dict[str, Any]], snapshot: Snapshot) -> list[ties.SampledAlbum]:
    numbers = [photo["row"] for row in rows for photo in row["photos"]]
    all_facts, albums = iter(snapshot.copies(numbers, ["glimpse", "taken"]).to_pylist()), []
    for row in rows:
        facts = list(itertools.islice(all_facts, len(row["photos"])))
        dates = sorted(each["taken"].isoformat() for each in facts if each["taken"])
        photos = [
            PhotoMarks(photo["content"], photo["key"], ties.look_of(known["glimpse"]))
            for photo, known in zip(row["photos"], facts, strict=True)
        ]
        albums.append(
            ties.SampledAlbum(
                row["group_id"],
                owner_of(row[SIBLINGS]),
                photos,
                set(row["other_keys"].split()),
                dates[:1] + dates[-1:],
                row["is_sampled"],
                row["is_new"],
            )
        )
    return albums
