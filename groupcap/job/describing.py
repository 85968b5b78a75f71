"""Stage: shards and their stored features -> captions. A fallback model takes the doubtful ones."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.captioners.base import Captioner
from groupcap.captioners.describe import describe_groups
from groupcap.captioners.model import Model
from groupcap.groups import DESCRIBED_SCHEMA, QUERY, SIBLINGS, Status
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.shards import SIDES, OpenShard, Shard, rows_for
from groupcap.progress import Progress
from groupcap.storage.sorted_tables import NO_ROWS, Range, Run, SortedTable, WorkFolder
from groupcap.store.lookup import FAILURES, MENTIONS
from groupcap.store.table import FeatureStore, Snapshot

_GROUPS_A_BLOCK = 512  # whose features are in memory at once

_loaded: dict[str, Captioner] = {}  # in this process, by the model's digest
_MOST_LOADED = 2  # a model and its fallback


class Fallback(NamedTuple):
    model: Model
    store: FeatureStore


@dataclass(frozen=True)
class Described:
    captions: list[Run]  # of each shard
    fallback: dict[str, Any]  # for the summary
    failures: SortedTable  # of images that the first model could read, and the fallback not


def describe(
    job: Job,
    shards: Sequence[Shard],
    images: Images,
    model: Model,
    fallback: Fallback | None = None,
) -> Described:
    captions = _describe_all(job, shards, images, model)
    if fallback is None:
        return Described(captions, {}, SortedTable(FAILURES))
    found = (shard.part_of(images.found) for shard in shards)
    doubtful = list(job.workers.map(partial(_doubtful, job.work), shards, found, captions))
    model, store = fallback
    mentions = SortedTable(MENTIONS, [shard.mentions for shard in doubtful])
    theirs = Images(job, mentions, store, images.policy)
    theirs.embed_missing()
    second = _describe_all(job, doubtful, theirs, model)
    summary = {"model": model.name, "groups": sum(map(len, doubtful)), **asdict(theirs.counts())}
    del summary["failures"]
    captions = list(job.workers.map(partial(_prefer, job.work), second, captions))
    return Described(captions, summary, theirs.failures)


def _describe_all(job: Job, shards: Sequence[Shard], images: Images, model: Model) -> list[Run]:
    """A shard with no groups costs no task."""
    done = {}
    if busy := [shard for shard in shards if len(shard)]:
        task = partial(_describe_shard, job.work, model, images.snapshot)
        results = job.workers.map(task, busy, (shard.part_of(images.found) for shard in busy))
        with Progress("captioning", sum(map(len, busy)), "groups") as progress:
            for shard, done[shard.number] in zip(busy, results, strict=True):
                progress.advance(len(shard))
    return [done.get(shard.number, NO_ROWS) for shard in shards]


def _describe_shard(
    work: WorkFolder, model: Model, snapshot: Snapshot, shard: Shard, found: Range
) -> Run:
    opened, captioner = OpenShard.read(shard, found), loaded(model)
    names, rows = opened.images["name"].to_pylist(), opened.images["row"].to_pylist()
    images = [{"name": name, "key": str(row)} for name, row in zip(names, rows, strict=True)]
    groups = opened.groups.select(["group_id", QUERY, SIBLINGS]).to_pylist()
    for name in SIDES:
        for group, places in zip(groups, opened.side(name).to_pylist(), strict=True):
            group[name] = [images[place] for place in places]
    tables = []
    for block in blocks_of_siblings(groups):
        used = {image["key"] for group in block for name in SIDES for image in group[name]}
        features = snapshot.take(pa.array(map(int, used), pa.uint64()))
        described = describe_groups(block, features, captioner)
        for row, group in zip(described, block, strict=True):
            row.update(group_id=group["group_id"], model=model.name)
        tables.append(pa.Table.from_pylist(described, DESCRIBED_SCHEMA))
    return work.save(pa.concat_tables(tables))


def loaded(model: Model) -> Captioner:
    if model.digest not in _loaded:
        if len(_loaded) >= _MOST_LOADED:
            del _loaded[next(iter(_loaded))]
        _loaded[model.digest] = model.captioner()
    return _loaded[model.digest]


def blocks_of_siblings(groups: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Siblings stay in one block, where they can be given different captions."""
    block: list[dict[str, Any]] = []
    for group in groups:
        is_full = len(block) >= _GROUPS_A_BLOCK
        if is_full and (group[SIBLINGS] is None or group[SIBLINGS] != block[-1][SIBLINGS]):
            yield block
            block = []
        block.append(group)
    yield block


def _doubtful(work: WorkFolder, shard: Shard, found: Range, captions: Run) -> Shard:
    """The groups of low confidence, with the very images that the first model saw."""
    opened = OpenShard.read(shard, found)
    statuses = rows_for(opened.groups["group_id"], captions.read(DESCRIBED_SCHEMA))["status"]
    return opened.where([each == Status.LOW_CONFIDENCE for each in statuses.to_pylist()]).save(work)


def _prefer(work: WorkFolder, preferred: Run, others: Run) -> Run:
    better, rest = preferred.read(DESCRIBED_SCHEMA), others.read(DESCRIBED_SCHEMA)
    better = better.filter(better["caption"].is_valid())
    rest = rest.filter(pc.invert(pc.is_in(rest["group_id"], better["group_id"].combine_chunks())))
    return work.save(pa.concat_tables([better, rest]))
