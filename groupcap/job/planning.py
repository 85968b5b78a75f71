"""Stage: decide which groups keep the previous night's caption, and which are described again."""

import hashlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.albums.places.home import Home
from groupcap.albums.sampling import SHORT, owner_of
from groupcap.groups import QUERY, SIBLINGS
from groupcap.job.deciding import Decided
from groupcap.job.grouping import Groups
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.previous import Previous
from groupcap.job.sample import Sample
from groupcap.job.shards import SIDES, OpenShard, Shard, rows_for
from groupcap.photos.address import files_named
from groupcap.review.decisions import title_in
from groupcap.storage.sorted_tables import Range, Run, WorkFolder

PLANNED = pa.schema(
    {
        "position": pa.int64(),
        "group_id": pa.string(),
        "digest": pa.string(),  # of all that decides its caption; null if no night will follow
        "is_carried": pa.bool_(),
        "decided": pa.string(),
        "owner": pa.string(),
        "photos": pa.string(),  # this and the two above are as in `_inputs/`
        "count": pa.int64(),  # of the photos of an album that has more than its sample
    }
)


@dataclass(frozen=True)
class Plan:
    """For one shard."""

    planned: Run
    to_describe: Shard
    sample: Run
    new: int  # groups that the previous night lacks


def plan_shards(
    job: Job,
    groups: Groups,
    images: Images,
    previous: Previous,
    captioner: str | None,
    decided: Decided,
    homes: Mapping[str, Home],
) -> list[Plan]:
    """`captioner` names all but the photos that decides a caption. None carries nothing."""
    found = (shard.part_of(images.found) for shard in groups.shards)
    task = partial(_plan, job.work, captioner, groups.sample, homes)
    others = (map(each.rows_of, groups.shards) for each in (previous, decided))
    return list(job.workers.map(task, groups.shards, found, *others))


def _plan(
    work: WorkFolder,
    captioner: str | None,
    sample: Sample,
    homes: Mapping[str, Home],
    shard: Shard,
    found: Range,
    before: Range,
    in_force: Range,
) -> Plan:
    opened = OpenShard.read(shard, found)
    ids = opened.groups["group_id"]
    earlier = rows_for(ids, before.read())
    decided = rows_for(ids, in_force.read())["decided"]
    kept = pa.array(map(title_in, decided.to_pylist()), pa.string())
    groups = opened.groups.drop_columns("kept").append_column("kept", kept)
    opened = replace(opened, groups=groups)
    digests = _digests(opened, captioner, homes) if captioner else [None] * len(ids)
    pairs = zip(digests, earlier["digest"].to_pylist(), strict=True)
    stale = {None, *(digest for digest, old in pairs if digest != old)}
    is_carried = [digest not in stale for digest in digests]
    if any(is_carried) or kept.null_count < len(kept):
        fresh = opened.where([not each for each in is_carried]).groups
        shard = replace(shard, groups=work.save(fresh))
    owners = list(map(owner_of, groups[SIBLINGS].to_pylist()))
    columns = [groups["position"], ids, digests, is_carried, decided, owners, _hashes(opened)]
    planned = pa.table([*columns, groups["photos"]], schema=PLANNED)
    new = earlier["group_id"].null_count
    return Plan(work.save(planned), shard, work.save(sample.of(opened)), new)


def _hashes(shard: OpenShard) -> list[str | None]:
    """Of each album's sampled photos, by which a decision finds it if it is renamed first."""
    if shard.groups["name"].null_count:
        return [None] * len(shard.groups)
    texts = [each and each.hex()[:SHORT] for each in shard.images["content"].to_pylist()]
    samples = shard.side("targets").to_pylist()
    return [" ".join(filter(None, map(texts.__getitem__, each))) for each in samples]


def _digests(shard: OpenShard, captioner: str, homes: Mapping[str, Home]) -> list[str | None]:
    """Siblings decide each other's captions, and so share one digest."""
    images, groups = shard.images, shard.groups
    photos = images["key"]
    if images["image_id"].null_count < len(images):  # one id may come to name another photo
        with_file = pc.binary_join_element_wise(photos, files_named(images["address"]), " ")
        photos = pc.if_else(images["image_id"].is_null(), photos, with_file)
    state = pc.if_else(images["has_facts"], pc.if_else(images["row"].is_valid(), "", "-"), "?")
    contents = pa.array(
        (each.hex() if each else "" for each in images["content"].to_pylist()), pa.string()
    )
    texts = pc.binary_join_element_wise(
        photos, images["name"], state, contents, " "
    ).combine_chunks()
    sides = (
        pc.binary_join(pa.ListArray.from_arrays(side.offsets, texts.take(side.values)), "\n")
        for side in map(shard.side, SIDES)
    )
    columns = [groups[SIBLINGS], groups["group_id"], groups[QUERY], *sides]
    columns += [groups["photos"].is_valid(), groups["notes"], groups["span"], groups["kept"]]
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    digests: list[str | None] = []
    for _, members in itertools.groupby(rows, lambda row: row[0] or (row[1],)):
        siblings = list(members)
        home = homes.get(owner_of(siblings[0][0]) or "")
        text = repr((captioner, [member[1:] for member in siblings], home))
        digest = hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
        digests += [digest] * len(siblings)
    return digests
