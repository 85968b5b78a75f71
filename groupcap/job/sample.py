"""The side table `_sample/`: the images of a bounded number of groups, for `report` to show."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from groupcap.errors import InputError
from groupcap.groups import WEIGHTS
from groupcap.job.shards import SIDES, OpenShard, rows_for
from groupcap.photos.address import stored_addresses
from groupcap.results.nights import Night
from groupcap.results.published import SAMPLED_GROUPS
from groupcap.storage.sorted_tables import SortedTable

_MOST_IMAGES = 200_000

_IMAGES = pa.list_(pa.struct({"name": pa.string(), "address": pa.string()}))
SAMPLE = pa.schema(
    [("position", pa.int64()), ("group_id", pa.string()), *((n, _IMAGES) for n in SIDES), WEIGHTS]
)


@dataclass(frozen=True)
class Sample:
    """The groups whose ids hash lowest, so that one night's sample is much like the last."""

    highest: bytes

    def of(self, shard: OpenShard, captions: pa.Table) -> pa.Table:
        """Its sampled groups, with the images that were used, and any weights from `captions`."""
        shard = shard.where([each <= self.highest for each in _hashes(shard.groups["group_id"])])
        sides = []
        for side in map(shard.side, SIDES):
            used = shard.images.take(side.values)
            fields = [used["name"].combine_chunks(), stored_addresses(used["address"])]
            images = pa.StructArray.from_arrays(fields, ["name", "address"])
            sides.append(pa.ListArray.from_arrays(side.offsets, images))
        weights = rows_for(ids := shard.groups["group_id"], captions)[WEIGHTS.name]
        return pa.table([shard.groups["position"], ids, *sides, weights], schema=SAMPLE)


def lowest_hashes(ids: pa.ChunkedArray) -> list[bytes]:
    return sorted(_hashes(ids))[:SAMPLED_GROUPS]


def lowest_of(first: list[bytes], second: list[bytes]) -> list[bytes]:
    """Of two results of `lowest_hashes`, what it would give for both sets of ids."""
    return sorted(first + second)[:SAMPLED_GROUPS]


def sample_rows(sample: SortedTable, previous: Night | None) -> Iterator[dict[str, Any]]:
    """A group that was carried over keeps the weights that it had in the previous sample."""
    weights_of = {}
    with suppress(InputError):  # without them, a report only lacks some bars
        for row in previous.side_table("_sample") if previous else []:
            weights_of[row["group_id"]] = {t["name"]: t["weight"] for t in row["targets"]}
    images = 0
    for batch in sample.read().drop_columns("position").to_batches(64):
        for row in batch.to_pylist():
            if (images := images + len(row["targets"]) + len(row["references"])) > _MOST_IMAGES:
                return
            fresh = row.pop(WEIGHTS.name)
            found = weights_of.get(row["group_id"], {}) if fresh is None else dict(fresh)
            yield row | {"targets": [t | {"weight": found.get(t["name"])} for t in row["targets"]]}


def _hashes(ids: pa.ChunkedArray) -> Iterable[bytes]:
    texts = ids.cast(pa.binary()).to_pylist()
    return (hashlib.md5(text, usedforsecurity=False).digest() for text in texts)
