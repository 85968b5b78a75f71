"""Which of a shard's groups are carried over: those for which nothing that decides them changed."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.albums.places.home import Home
from groupcap.albums.sampling import SHORT, owner_of
from groupcap.groups import QUERY, SIBLINGS
from groupcap.job.shards import SIDES, OpenShard, rows_for
from groupcap.photos.address import files_named
from groupcap.review.decisions import cover_in, title_in

_PLANNED = pa.schema(
    {
        **dict.fromkeys(["group_id", "digest", "decided", "owner", "photos"], pa.string()),
        "count": pa.int64(),  # of the photos of an album that has more than its sample
    }
)


@dataclass(frozen=True)
class Plan:
    groups: pa.Table  # all of the shard's, with what `_inputs/` says of each
    before: pa.Table  # the previous output's rows for them
    shard: OpenShard
    to_describe: OpenShard  # the others are carried over

    def not_to_carry(self, ids: Sequence[str]) -> Self:
        """With no digests, those groups are described again the next night."""
        is_open = pc.is_in(self.groups["group_id"], pa.array(ids, pa.string()))
        digests = pc.if_else(is_open, None, self.groups["digest"])
        return replace(self, groups=self.groups.set_column(1, "digest", digests))


@dataclass(frozen=True)
class Planner:
    captioner: str | None  # names all but the photos that decides a caption; None carries nothing
    homes: Mapping[str, Home]

    def plan(self, shard: OpenShard, before: pa.Table, in_force: pa.Table) -> Plan:
        ids = shard.groups["group_id"]
        decided = rows_for(ids, in_force)["decided"]
        kept = pa.array(map(title_in, decided.to_pylist()), pa.string())
        covers = pa.array(map(_cover, decided, shard.groups["images"]), pa.string())
        groups = shard.groups.append_column("kept", kept).append_column("cover", covers)
        shard = replace(shard, groups=groups.drop_columns(["images", "addresses"]))
        digests = self._digests(shard) if self.captioner else [None] * len(ids)
        pairs = zip(digests, rows_for(ids, before)["digest"].to_pylist(), strict=True)
        changed = {None, *(digest for digest, old in pairs if digest != old)}
        owners = list(map(owner_of, shard.groups[SIBLINGS].to_pylist()))
        columns = [ids, digests, decided, owners, _hashes(shard), shard.groups["photos"]]
        to_describe = shard.where([digest in changed for digest in digests])
        return Plan(pa.table(columns, schema=_PLANNED), before, shard, to_describe)

    def _digests(self, shard: OpenShard) -> list[str | None]:
        """Siblings decide each other's captions, and so share one digest."""
        images, groups = shard.images, shard.groups
        photos = images["key"]
        if images["image_id"].null_count < len(images):  # one id may come to name another photo
            with_file = pc.binary_join_element_wise(photos, files_named(images["address"]), " ")
            photos = pc.if_else(images["image_id"].is_null(), photos, with_file)
        known = pc.if_else(images["has_facts"], "", "?")
        texts = pc.binary_join_element_wise(photos, images["name"], known, _contents(shard), " ")
        sides = (
            pa.ListArray.from_arrays(side.offsets, texts.combine_chunks().take(side.values))
            for side in map(shard.side, SIDES)
        )
        columns = [groups[SIBLINGS], *(pc.binary_join(side, "\n") for side in sides)]
        columns += groups.select(
            ["group_id", QUERY, "name", "notes", "span", "kept", "cover"]
        ).columns
        columns += [groups["photos"].is_valid(), groups["language"]]
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        digests: list[str | None] = []
        for _, members in itertools.groupby(rows, lambda row: row[0] or row):
            siblings = list(members)
            home = self.homes.get(owner_of(siblings[0][0]) or "")
            text = repr((self.captioner, home, [member[1:] for member in siblings]))
            digests += [hashlib.blake2b(text.encode(), digest_size=16).hexdigest()] * len(siblings)
        return digests


def as_before(rows: pa.Table) -> Plan:
    """Carry all over. With no digests, they are described again when their photos are back."""
    planned = [row | {"digest": None} for row in rows.select(_PLANNED.names[:-1]).to_pylist()]
    return Plan(pa.Table.from_pylist(planned, _PLANNED), rows, OpenShard.empty(), OpenShard.empty())


def _cover(decided: pa.Scalar, images: pa.Scalar) -> str | None:
    """The photo that a person chose, while the album has it. Its folder may have been renamed."""
    if not (chosen := cover_in(decided.as_py())):
        return None
    names, file = images.as_py() or [], chosen.rpartition("/")[2]
    namesakes = [name for name in names if name.rpartition("/")[2] == file]
    return chosen if chosen in names else namesakes[0] if len(namesakes) == 1 else None


def _contents(shard: OpenShard) -> pa.Array:
    hashes = shard.images["content"].to_pylist()
    return pa.array((each.hex()[:SHORT] if each else "" for each in hashes), pa.string())


def _hashes(shard: OpenShard) -> pa.Array:
    """Of each album's sampled photos, by which a decision finds it if it is renamed first."""
    if shard.groups["name"].null_count:
        return pa.nulls(len(shard.groups), pa.string())
    sample = shard.side("targets")
    hashes = pa.ListArray.from_arrays(sample.offsets, _contents(shard).take(sample.values))
    return pc.binary_join(hashes, " ")
