"""A shard and its stored features -> captions. A fallback model takes the doubtful ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.captioners.base import Captioner
from groupcap.captioners.describe import describe_groups
from groupcap.captioners.model import Model
from groupcap.groups import DESCRIBED_SCHEMA, QUERY, SIBLINGS, Status
from groupcap.job.shards import SIDES, OpenShard, part_of, rows_for
from groupcap.storage.sorted_tables import SortedTable
from groupcap.store.table import FeatureStore, Snapshot

_GROUPS_A_BLOCK = 512  # whose features are in memory at once

_loaded: dict[str, Captioner] = {}  # in this process, by the model's digest
_MOST_LOADED = 2  # a model and its fallback


class Fallback(NamedTuple):
    model: Model
    store: FeatureStore


@dataclass(frozen=True)
class Describer:
    model: Model
    snapshot: Snapshot
    fallback: "tuple[Describer, SortedTable] | None" = None  # with what was found in its store

    def describe(self, shard: OpenShard) -> pa.Table:
        """A row for each group. A shard with no groups loads no model."""
        if not len(shard.groups):
            return DESCRIBED_SCHEMA.empty_table()
        captions = pa.concat_tables(self._blocks(shard))
        if not self.fallback:
            return captions
        other, found = self.fallback
        better = other.describe(doubtful(shard, captions).seen(part_of(found, shard.number).read()))
        either = pa.concat_tables([better.filter(better["caption"].is_valid()), captions])
        return rows_for(captions["group_id"], either)

    def _blocks(self, shard: OpenShard) -> Iterator[pa.Table]:
        captioner = loaded(self.model)
        names, rows = shard.images["name"].to_pylist(), shard.images["row"].to_pylist()
        images = [{"name": name, "key": str(row)} for name, row in zip(names, rows, strict=True)]
        groups = shard.groups.select(["group_id", QUERY, SIBLINGS]).to_pylist()
        for name in SIDES:
            for group, places in zip(groups, shard.side(name).to_pylist(), strict=True):
                group[name] = [images[place] for place in places]
        for block in blocks_of_siblings(groups):
            used = {image["key"] for group in block for name in SIDES for image in group[name]}
            features = self.snapshot.take(pa.array(map(int, used), pa.uint64()))
            described = describe_groups(block, features, captioner)
            for row, group in zip(described, block, strict=True):
                row.update(group_id=group["group_id"], model=self.model.name)
            yield pa.Table.from_pylist(described, DESCRIBED_SCHEMA)


def doubtful(shard: OpenShard, captions: pa.Table) -> OpenShard:
    """Its groups of low confidence."""
    statuses = rows_for(shard.groups["group_id"], captions)["status"]
    return shard.where(pc.equal(statuses, Status.LOW_CONFIDENCE.value).to_pylist())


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
