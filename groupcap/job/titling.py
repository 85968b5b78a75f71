"""Stage: albums' captions, features and facts -> titles, places and highlights."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from groupcap.albums.moments import moments_of
from groupcap.albums.notes import Note
from groupcap.albums.titling import SeenAlbum, Titler
from groupcap.groups import CONFIRMED, DESCRIBED_SCHEMA, SIBLINGS
from groupcap.job.describing import blocks_of_siblings
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.previous import Previous
from groupcap.job.shards import OpenShard, Shard, rows_for
from groupcap.photos.exif import Position, Tags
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
) -> list[Run]:
    """Each shard's captions, with the album step's columns filled in."""
    busy = [number for number, shard in enumerate(shards) if len(shard)]
    titled = job.workers.map(
        partial(_title_shard, job.work, titler, images.snapshot),
        (shards[n] for n in busy),
        (shards[n].part_of(images.found) for n in busy),
        (captions[n] for n in busy),
        (previous.rows_of(shards[n]) for n in busy),
    )
    done = dict(zip(busy, titled, strict=True))
    return [done.get(number, run) for number, run in enumerate(captions)]


def _title_shard(
    work: WorkFolder,
    titler: Titler,
    snapshot: Snapshot,
    shard: Shard,
    found: Range,
    captions: Run,
    before: Range,
) -> Run:
    opened = OpenShard.read(shard, found)
    ids, mentions = opened.groups["group_id"], shard.mentions.read(MENTIONS)
    name_of = dict(zip(*(mentions[c].to_pylist() for c in ("mention", "name")), strict=True))
    rows_read = (opened.images[name].to_pylist() for name in ("mention", "facts_row"))
    row_of = dict(zip(*rows_read, strict=True))
    groups = opened.groups.drop_columns("references").to_pylist()
    rows = rows_for(ids, captions.read(DESCRIBED_SCHEMA)).to_pylist()
    earlier = rows_for(ids, before.read()).select(_EARLIER).to_pylist()
    for group, row, old in zip(groups, rows, earlier, strict=True):
        spare = group["spare"] or []
        sampled = sorted(
            _Sampled(name_of[each], row_of.get(each, -1), each in row_of and each not in spare)
            for each in group["targets"] + spare
        )
        if group["kept"] == "":  # a person has handed it back
            old["suggested_title"] = None
        group.update(row=row, earlier=old, sampled=sampled)
    for block in blocks_of_siblings(groups):
        pairs = zip(block, _seen(block, snapshot), strict=True)
        for _, owned in itertools.groupby(pairs, lambda p: p[0][SIBLINGS] or p[0]["position"]):
            siblings, albums = zip(*owned, strict=True)
            for group, columns in zip(siblings, titler.title(albums), strict=True):
                group["row"].update(columns)
    return work.save(pa.Table.from_pylist(rows, DESCRIBED_SCHEMA))


def _seen(groups: list[dict[str, Any]], snapshot: Snapshot) -> Iterator[SeenAlbum]:
    sampled: list[_Sampled] = [photo for group in groups for photo in group["sampled"]]
    read = [photo for photo in sampled if photo.row >= 0]
    stored = snapshot.copies([photo.row for photo in read], ["feature", *_TAGS, *_QUALITY])
    seen = stored.filter(pa.array([photo.is_seen for photo in read], pa.bool_()))
    features = seen["feature"].combine_chunks().flatten().to_numpy()
    features = features.reshape(len(seen), snapshot.store.encoder.width)
    quality = np.stack([seen[name].to_numpy() for name in _QUALITY])
    facts = zip(*(stored[name].to_pylist() for name in _TAGS), strict=True)
    tags = (Tags(taken, Position.checked(*position)) for taken, *position in facts)
    notes = [{note["name"]: Note(**note) for note in group["notes"] or ()} for group in groups]
    moments = iter(
        moments_of(
            [photo.name for photo in sampled],
            [next(tags) if photo.row >= 0 else Tags() for photo in sampled],
            [own.get(p.name) for g, own in zip(groups, notes, strict=True) for p in g["sampled"]],
        )
    )
    end = 0
    for group in groups:
        photos = [photo.name for photo in group["sampled"] if photo.is_seen]
        own = slice(end, end := end + len(photos))
        vectors = features[own].astype(np.float32)
        yield SeenAlbum(
            group["row"],
            group["name"],
            group["photos"],
            group["span"] or (),
            list(itertools.islice(moments, len(group["sampled"]))),
            [photo.name for photo in group["sampled"] if photo.row >= 0],
            photos,
            vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9),
            quality[:, own],
            group["kept"],
            group["earlier"],
        )
