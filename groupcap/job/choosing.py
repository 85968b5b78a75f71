"""Stage: albums -> the photos that their titles need, and those of them that are yet to be read.

It is repeated until no album wants more: once to learn the photos' facts, and once for each look.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from groupcap.albums import choosing, covers
from groupcap.albums.choosing import Photo, Verdict
from groupcap.albums.names import read_name
from groupcap.albums.sampling import references_among
from groupcap.captioners.describe import describe_groups
from groupcap.captioners.model import Model
from groupcap.groups import SIBLINGS
from groupcap.job.describing import blocks_of_siblings, loaded
from groupcap.job.images import WANTED, Images
from groupcap.job.job import Job
from groupcap.job.shards import GROUPS, OpenShard, Shard
from groupcap.photos.dates import best_date
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.store.table import Snapshot

_QUALITY = ["brightness", "contrast", "sharpness"]

Image = dict[str, Any]  # a row of `OpenShard.images`


@dataclass(frozen=True)
class Choice:
    shards: list[Shard]  # with only the chosen photos as targets. Final once nothing is wanted.
    to_survey: SortedTable  # images whose facts are wanted
    to_encode: SortedTable
    may_need: SortedTable  # all unencoded images of the albums that want any


class _Wants(NamedTuple):
    to_survey: Run
    to_encode: Run
    may_need: Run


@dataclass
class _Album:
    group: dict[str, Any]
    sampled: list[Image]  # those that have not failed
    looks: list[list[Image]] = field(default_factory=list)  # the present one, and any later ones
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def chosen(self) -> list[Image]:
        return self.looks[0] if self.looks else []

    @property
    def can_be_judged(self) -> bool:
        return len(self.looks) > 1 and not any(_without("row", self.chosen))


def choose_photos(job: Job, shards: Sequence[Shard], images: Images, model: Model) -> Choice:
    busy = [shard for shard in shards if len(shard)]
    task = partial(_choose, job.work, model, images.snapshot)
    results = list(job.workers.map(task, busy, (shard.part_of(images.found) for shard in busy)))
    done = {shard.number: shard for shard, _ in results}
    wanted = (SortedTable(WANTED, (wants[n] for _, wants in results)) for n in range(3))
    return Choice([done.get(shard.number, shard) for shard in shards], *wanted)


def _choose(
    work: WorkFolder, model: Model, snapshot: Snapshot, shard: Shard, found: Range
) -> tuple[Shard, _Wants]:
    opened, counts = OpenShard.read(shard, found), choosing.LOOKS[snapshot.store.encoder.variant]
    images = opened.images.select(["mention", "key", "name", "row", "facts_row"]).to_pylist()
    places = iter(opened.side("targets").to_pylist())
    to_survey, to_encode, may_need = list[str](), list[str](), list[str]()
    groups = opened.groups.to_pylist()
    for block in blocks_of_siblings(groups):
        albums = [_Album(group, [images[place] for place in next(places)]) for group in block]
        _plan_looks(albums, counts, snapshot)
        while in_doubt := [album for album in albums if album.can_be_judged]:
            _look(in_doubt, model, snapshot)
        for album in albums:
            unencoded = list(_without("row", album.chosen))
            to_survey += () if album.looks else _without("facts_row", album.sampled)
            to_encode += unencoded
            may_need += _without("row", album.sampled) if unencoded or not album.looks else ()
        for _, siblings in itertools.groupby(albums, lambda album: album.group[SIBLINGS]):
            _narrow(list(siblings))
    keys = (sorted(set(each)) for each in (to_survey, to_encode, may_need))
    wants = _Wants(*(work.save(pa.table([each], schema=WANTED)) for each in keys))
    return replace(shard, groups=work.save(pa.Table.from_pylist(groups, GROUPS))), wants


def _without(column: str, images: list[Image]) -> Iterator[str]:
    return (image["key"] for image in images if image[column] is None)


def _plan_looks(albums: list[_Album], counts: Sequence[int], snapshot: Snapshot) -> None:
    """A small album needs no choice. A larger one has no looks until all its facts are known."""
    known = []
    for album in albums:
        if len(album.sampled) <= counts[0]:
            album.looks = [album.sampled]
        elif not any(_without("facts_row", album.sampled)):
            known.append(album)
    photos = _photos([image for album in known for image in album.sampled], snapshot)
    for album in known:
        for look in choosing.looks(list(itertools.islice(photos, len(album.sampled))), counts):
            mentions = {photo.mention for photo in look}
            album.looks.append([image for image in album.sampled if image["mention"] in mentions])


def _photos(images: list[Image], snapshot: Snapshot) -> Iterator[Photo]:
    columns = ["taken", "glimpse", "content_hash", *_QUALITY]
    facts = snapshot.copies([image["facts_row"] for image in images], columns)
    flaws = covers.faults(*(facts[name].to_numpy() for name in _QUALITY)).tolist()
    for image, known, flaw in zip(images, facts.to_pylist(), flaws, strict=True):
        taken = best_date(known["taken"], image["name"])
        glimpse = np.frombuffer(known["glimpse"], np.uint8).astype(np.float32)
        yield Photo(image["mention"], image["name"], taken, glimpse, flaw, known["content_hash"])


def _look(albums: list[_Album], model: Model, snapshot: Snapshot) -> None:
    """Judge each by its chosen photos, and either stop there or go on to its next look."""
    groups = [
        {"targets": [i | {"key": str(i["row"])} for i in album.chosen], "references": []}
        for album in albums
    ]
    rows = [image["row"] for album in albums for image in album.chosen]
    features = snapshot.take(pa.array(rows, pa.uint64()))
    for album, said in zip(albums, describe_groups(groups, features, loaded(model)), strict=True):
        own = [features.row_of[str(image["row"])] for image in album.chosen]
        vectors = features.vectors[own].astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        album.verdicts.append(choosing.verdict(said, vectors, read_name(album.group["name"])))
        album.looks = album.looks[:1] if choosing.is_settled(album.verdicts) else album.looks[1:]


def _narrow(siblings: list[_Album]) -> None:
    """Put the choice into their groups. References can only be photos that are encoded."""
    if all(len(album.chosen) == len(album.sampled) for album in siblings):
        return
    samples = [[(image["name"], image["mention"]) for image in album.chosen] for album in siblings]
    pool = references_among(samples)
    for album, sample in zip(siblings, samples, strict=True):
        group, chosen = album.group, {mention for _, mention in sample}
        others = (mention for mention in pool if mention not in group["targets"])
        group["references"] = list(itertools.islice(others, len(group["references"])))
        group["spare"] = [i["mention"] for i in album.sampled if i["mention"] not in chosen]
        group["targets"] = [each for each in group["targets"] if each not in group["spare"]]
