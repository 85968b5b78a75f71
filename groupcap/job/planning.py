"""Stage: decide which groups keep the previous night's caption, and which are described again."""

import hashlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.groups import QUERY, SIBLINGS
from groupcap.job.grouping import Groups
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.previous import Previous
from groupcap.job.sample import Sample
from groupcap.job.shards import SIDES, OpenShard, Shard, rows_for
from groupcap.photos.address import files_named
from groupcap.storage.sorted_tables import NO_ROWS, Range, Run, WorkFolder

KEPT = pa.schema({"group_id": pa.string(), "kept": pa.string()})
DECISIONS = pa.schema(
    {
        "position": pa.int64(),
        "group_id": pa.string(),
        "digest": pa.string(),  # of all that decides its caption; null if no night will follow
        "is_carried": pa.bool_(),
        "kept": pa.string(),  # a person's title
        "photos": pa.int64(),  # of an album that has more than its sample
    }
)


@dataclass(frozen=True)
class Plan:
    """For one shard."""

    decisions: Run
    to_describe: Shard
    sample: Run
    new: int  # groups that the previous night lacks
    kept: int  # groups that `--keep` names


def plan_shards(
    job: Job,
    groups: Groups,
    images: Images,
    previous: Previous,
    captioner: str | None,
    kept: Mapping[str, str],
) -> list[Plan]:
    """`captioner` names all but the photos that decides a caption. None carries nothing."""
    found = (shard.part_of(images.found) for shard in groups.shards)
    titles = (
        job.work.save(pa.table([list(kept), list(kept.values())], schema=KEPT)) if kept else NO_ROWS
    )
    task = partial(_plan, job.work, captioner, groups.sample, titles)
    return list(job.workers.map(task, groups.shards, found, map(previous.rows_of, groups.shards)))


def _plan(
    work: WorkFolder,
    captioner: str | None,
    sample: Sample,
    titles: Run,
    shard: Shard,
    found: Range,
    before: Range,
) -> Plan:
    opened = OpenShard.read(shard, found)
    ids = opened.groups["group_id"]
    earlier = rows_for(ids, before.read())
    given = rows_for(ids, titles.read(KEPT))["kept"]
    kept = _kept(given, earlier["kept"])
    groups = opened.groups.drop_columns("kept").append_column("kept", kept)
    opened = replace(opened, groups=groups)
    digests = _digests(opened, captioner) if captioner else [None] * len(ids)
    pairs = zip(digests, earlier["digest"].to_pylist(), strict=True)
    stale = {None, *(digest for digest, old in pairs if digest != old)}
    is_carried = [digest not in stale for digest in digests]
    if any(is_carried) or kept.null_count < len(kept):
        fresh = opened.where([not each for each in is_carried]).groups
        shard = replace(shard, groups=work.save(fresh))
    columns = [groups["position"], ids, digests, is_carried, kept, groups["photos"]]
    decisions = pa.table(columns, schema=DECISIONS)
    counts = earlier["group_id"].null_count, len(given) - given.null_count
    return Plan(work.save(decisions), shard, work.save(sample.of(opened)), *counts)


def _kept(given: pa.ChunkedArray, earlier: pa.ChunkedArray) -> pa.ChunkedArray:
    """A person's title lasts from night to night. A blank one counts only where it ends that."""
    is_idle = pc.and_(pc.equal(given, ""), earlier.is_null())
    return pc.coalesce(pc.if_else(is_idle, None, given), earlier)


def _digests(shard: OpenShard, captioner: str) -> list[str | None]:
    """Siblings decide each other's captions, and so share one digest."""
    images, groups = shard.images, shard.groups
    photos = images["key"]
    if images["image_id"].null_count < len(images):  # one id may come to name another photo
        with_file = pc.binary_join_element_wise(photos, files_named(images["address"]), " ")
        photos = pc.if_else(images["image_id"].is_null(), photos, with_file)
    state = pc.if_else(images["has_facts"], pc.if_else(images["row"].is_valid(), "", "-"), "?")
    texts = pc.binary_join_element_wise(photos, images["name"], state, " ").combine_chunks()
    sides = (
        pc.binary_join(pa.ListArray.from_arrays(side.offsets, texts.take(side.values)), "\n")
        for side in map(shard.side, SIDES)
    )
    columns = [groups[SIBLINGS], groups["group_id"], groups[QUERY], *sides]
    columns += [groups["photos"].is_valid(), groups["notes"], groups["span"], groups["kept"]]
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    digests: list[str | None] = []
    for _, members in itertools.groupby(rows, lambda row: row[0] or (row[1],)):
        siblings = [member[1:] for member in members]
        digest = hashlib.blake2b(repr((captioner, siblings)).encode(), digest_size=16).hexdigest()
        digests += [digest] * len(siblings)
    return digests
