"""Stage: albums' captions, features and facts -> titles, places and highlights."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from groupcap.albums.moments import Moment, moments_of
from groupcap.albums.notes import Note
from groupcap.albums.places.home import Home
from groupcap.albums.sampling import owner_of
from groupcap.albums.titling import SeenAlbum, Titler
from groupcap.albums.years import years_named
from groupcap.groups import CONFIRMED, DESCRIBED_SCHEMA, SIBLINGS
from groupcap.job.describing import blocks_of_siblings
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.previous import Previous
from groupcap.job.shards import OpenShard, Shard, rows_for
from groupcap.photos.exif import Position, Tags
from groupcap.review.decisions import title_in
from groupcap.storage.sorted_tables import Range, Run, WorkFolder
from groupcap.store.lookup import MENTIONS
from groupcap.store.table import Snapshot

_TAGS = ["taken", "latitude", "longitude"]
_QUALITY = ["brightness", "contrast", "sharpness"]
_EARLIER = ["suggested_title", "suggested_summary", "place", "cover", "highlights", CONFIRMED.name]


class _Sampled(NamedTuple):
    name: str
    row: int  # in the store, with its facts; -1 if it could not be read
    is_seen: bool  # the captioner had its feature


def title_albums(
    job: Job,
    shards: Sequence[Shard],
    captions: Sequence[Run],
    images: Images,
    previous: Previous,
    titler: Titler,
    homes: Mapping[str, Home],
) -> list[Run]:
    """Each shard's captions, with the album step's columns filled in."""
    busy = [number for number, shard in enumerate(shards) if len(shard)]
    titled = job.workers.map(
        partial(_title_shard, job.work, titler, homes, images.snapshot),
        (shards[n] for n in busy),
        (shards[n].part_of(images.found) for n in busy),
        (captions[n] for n in busy),
        (previous.rows_of(shards[n]) for n in busy),
    )
    done = dict(zip(busy, titled, strict=True))
    return [done.get(number, run) for number, run in enumerate(captions)]


def with_samples(shard: Shard, opened: OpenShard) -> list[dict[str, Any]]:
    """The albums, each with its `sampled` photos, read or not."""
    mentions = shard.mentions.read(MENTIONS)
    name_of = dict(zip(*(mentions[c].to_pylist() for c in ("mention", "name")), strict=True))
    read = opened.images.select(["mention", "facts_row"]).drop_null()
    row_of = dict(zip(*read.to_pydict().values(), strict=True))
    groups = opened.groups.drop_columns(["references", "other_keys"]).to_pylist()
    for group in groups:
        spare = group["spare"] or []
        group["sampled"] = sorted(
            _Sampled(name_of[each], row_of.get(each, -1), each in row_of and each not in spare)
            for each in group["targets"] + spare
        )
    return list(groups)


def moments_of_albums(groups: list[dict[str, Any]], snapshot: Snapshot) -> list[list[Moment]]:
    sampled: list[_Sampled] = [photo for group in groups for photo in group["sampled"]]
    stored = snapshot.copies([photo.row for photo in sampled if photo.row >= 0], _TAGS)
    facts = zip(*stored.to_pydict().values(), strict=True)
    tags = (Tags(taken, Position.checked(*position)) for taken, *position in facts)
    notes = [{note["name"]: Note(**note) for note in group["notes"] or ()} for group in groups]
    moments = iter(
        moments_of(
            [photo.name for photo in sampled],
            [next(tags) if photo.row >= 0 else Tags() for photo in sampled],
            [own.get(p.name) for g, own in zip(groups, notes, strict=True) for p in g["sampled"]],
        )
    )
    return [list(itertools.islice(moments, len(group["sampled"]))) for group in groups]


def _title_shard(
    work: WorkFolder,
    titler: Titler,
    homes: Mapping[str, Home],
    snapshot: Snapshot,
    shard: Shard,
    found: Range,
    captions: Run,
    before: Range,
) -> Run:
    opened = OpenShard.read(shard, found)
    ids, groups = opened.groups["group_id"], with_samples(shard, opened)
    rows = rows_for(ids, captions.read(DESCRIBED_SCHEMA)).to_pylist()
    earlier = rows_for(ids, before.read()).select([*_EARLIER, "decided"]).to_pylist()
    for group, row, old in zip(groups, rows, earlier, strict=True):
        if title_in(old["decided"]):  # a person's title lasts only as long as the decision
            old["suggested_title"] = None
        group.update(row=row, earlier=old)
    for _, owned in itertools.groupby(groups, lambda group: group[SIBLINGS] or group["position"]):
        siblings = list(owned)
        owner = owner_of(siblings[0][SIBLINGS])
        years = years_named([(each["group_id"], each["name"]) for each in siblings], owner)
        for group, own_years in zip(siblings, years, strict=True):
            group["years"] = own_years
    for block in blocks_of_siblings(groups):
        pairs = zip(block, _seen(block, snapshot), strict=True)
        for _, both in itertools.groupby(pairs, lambda p: p[0][SIBLINGS] or p[0]["position"]):
            members, albums = zip(*both, strict=True)
            owner = owner_of(members[0][SIBLINGS])
            titled = titler.title(albums, None if owner is None else homes.get(owner))
            for group, columns in zip(members, titled, strict=True):
                group["row"].update(columns)
    return work.save(pa.Table.from_pylist(rows, DESCRIBED_SCHEMA))


def _seen(groups: list[dict[str, Any]], snapshot: Snapshot) -> Iterator[SeenAlbum]:
    rows = [photo.row for group in groups for photo in group["sampled"] if photo.is_seen]
    seen = snapshot.copies(rows, ["feature", *_QUALITY])
    features = seen["feature"].combine_chunks().flatten().to_numpy()
    features = features.reshape(len(seen), snapshot.store.encoder.width)
    quality = np.stack([seen[name].to_numpy() for name in _QUALITY])
    end = 0
    for group, moments in zip(groups, moments_of_albums(groups, snapshot), strict=True):
        photos = [photo.name for photo in group["sampled"] if photo.is_seen]
        own = slice(end, end := end + len(photos))
        vectors = features[own].astype(np.float32)
        yield SeenAlbum(
            group["row"],
            group["name"],
            group["years"],
            group["photos"],
            group["span"] or (),
            moments,
            [photo.name for photo in group["sampled"] if photo.row >= 0],
            photos,
            vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9),
            quality[:, own],
            group["kept"],
            group["earlier"],
        )
