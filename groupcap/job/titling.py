"""A shard's captions, features and facts -> its albums' titles, places and highlights."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from groupcap.albums.drafts import SeenAlbum, Style
from groupcap.albums.moments import Moment, moments_of
from groupcap.albums.names import read_name
from groupcap.albums.notes import Note
from groupcap.albums.places.home import Home, coarse
from groupcap.albums.sampling import MOST_SIBLINGS, SHORT, is_first_set, owner_of
from groupcap.albums.titling import draft_albums, title_columns
from groupcap.albums.writer import answers
from groupcap.albums.writer.consulting import Consulted, consult
from groupcap.albums.years import folders_of, years_named
from groupcap.groups import DESCRIBED_SCHEMA, SIBLINGS, TITLE_PARTS
from groupcap.job.describing import blocks_of_siblings
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.shards import GROUPS, OpenShard, Shard
from groupcap.photos.tags import Position, Tags
from groupcap.storage.sorted_tables import Range
from groupcap.store.table import Snapshot

_QUALITY = ["brightness", "contrast", "sharpness"]
_EARLIER = ["cover", TITLE_PARTS.name]

Album = dict[str, Any]  # a row of a shard's groups, with more


@dataclass(frozen=True)
class AlbumStep:
    style: Style
    homes: Mapping[str, Home]  # of the owners whose albums are not all siblings
    snapshot: Snapshot
    root: str  # of the output
    writer: str | None  # its model

    def title(
        self, shard: OpenShard, captions: pa.Table, before: pa.Table
    ) -> tuple[pa.Table, Consulted]:
        """The captions, with the albums' columns filled in; and what there was for the writer."""
        consulted = Consulted()
        if not len(captions):
            return captions, consulted
        rows = {row["group_id"]: row for row in captions.to_pylist()}
        earlier = {
            row["group_id"]: row for row in before.select(["group_id", *_EARLIER]).to_pylist()
        }
        for block in blocks_of_siblings(albums_of(shard)):
            for album in block:
                old = earlier.get(album["group_id"]) or dict.fromkeys(_EARLIER)
                album.update(row=rows[album["group_id"]], earlier=old)
            add_moments(block, self.snapshot)
            self._add_features(block)
            for _, some in itertools.groupby(block, lambda a: a[SIBLINGS] or a["position"]):
                self._title_siblings(list(some), consulted)
        return pa.Table.from_pylist(list(rows.values()), DESCRIBED_SCHEMA), consulted

    def _title_siblings(self, albums: list[Album], consulted: Consulted) -> None:
        owner = owner_of(albums[0][SIBLINGS])
        years = years_named([(each["group_id"], each["name"]) for each in albums], owner)
        seen = [
            SeenAlbum(
                row=album["row"],
                name=album["name"],
                folders=folders_of(album["group_id"], album["name"], owner),
                language=album["language"],
                years=own_years,
                count=album["photos"],
                span=album["span"] or (),
                moments=album["moments"],
                photos=[name for name, _ in _readable(album)],
                addresses=[address for address, _ in album["files"]],
                contents=[content for _, content in album["files"]],
                features=album["features"],
                quality=album["quality"],
                kept=album["kept"],
                cover=album["cover"],
                earlier=album["earlier"],
            )
            for album, own_years in zip(albums, years, strict=True)
        ]
        drafts = draft_albums(seen, self.style, None if owner is None else self.homes.get(owner))
        if self.writer:
            consult(drafts, answers_folder(self.root, albums[0]), self.writer, consulted)
        for album, columns in zip(seen, title_columns(drafts), strict=True):
            album.row.update(columns)

    def _add_features(self, albums: list[Album]) -> None:
        rows = [row for album in albums for _, row in _readable(album)]
        stored = self.snapshot.copies(rows, ["feature", *_QUALITY])
        features = stored["feature"].combine_chunks().flatten().to_numpy().astype(np.float32)
        features = features.reshape(len(rows), self.snapshot.store.encoder.width)
        features /= np.linalg.norm(features, axis=1, keepdims=True).clip(1e-9)
        quality, end = np.stack([stored[name].to_numpy() for name in _QUALITY]), 0
        for album in albums:
            own = slice(end, end := end + len(_readable(album)))
            album.update(features=features[own], quality=quality[:, own])


def albums_of(shard: OpenShard) -> list[Album]:
    """Each has its `sample`: every photo's name, and its row in the store or None."""
    name_of = dict(
        zip(*shard.mentions.select(["mention", "name"]).to_pydict().values(), strict=True)
    )
    row_of = dict(zip(*shard.images.select(["mention", "row"]).to_pydict().values(), strict=True))
    file_of = {
        row["mention"]: (row["address"], (row["content"] or b"").hex()[:SHORT] or row["key"])
        for row in shard.images.select(["mention", "address", "content", "key"]).to_pylist()
    }
    albums: list[Album] = shard.groups.drop_columns(["references", "other_keys"]).to_pylist()
    for album in albums:
        targets = sorted(album["targets"], key=name_of.__getitem__)
        album["sample"] = [(name_of[each], row_of.get(each)) for each in targets]
        album["files"] = [file_of[each] for each in targets if each in file_of]
    return albums


def answers_folder(root: str, album: Album) -> str:
    """Each set of siblings has one, within its owner's, so that one task at a time reads it."""
    number, _, owner = (album[SIBLINGS] or f"0 {album['group_id']}").partition(" ")
    return f"{answers.folder_of(root, owner)}/{number}"


def may_be_sent(shard: OpenShard, root: str) -> int:
    """To a writer, as far as can be told before the photos are seen."""
    albums = [a for a in albums_of(shard) if not (a["kept"] or read_name(a["name"]).words)]
    count = 0
    for folder, some in itertools.groupby(albums, partial(answers_folder, root)):
        stored = answers.Answers(folder)
        count += sum(not stored.find(None, [hash for _, hash in each["files"]]) for each in some)
    return count


def add_moments(albums: list[Album], snapshot: Snapshot) -> None:
    """One for each sampled photo, read or not."""
    rows = [row for album in albums for _, row in _readable(album)]
    facts = snapshot.copies(rows, ["taken", "latitude", "longitude"]).to_pydict().values()
    tags = {
        row: Tags(taken, Position.checked(*position))
        for row, taken, *position in zip(rows, *facts, strict=True)
    }
    names, own_tags, notes = [], [], []
    for album in albums:
        noted = {note["name"]: Note(**note) for note in album["notes"] or ()}
        for name, row in album["sample"]:
            names.append(name)
            own_tags.append(tags.get(row, Tags()))
            notes.append(noted.get(name))
    moments: Iterator[Moment] = iter(moments_of(names, own_tags, notes))
    for album in albums:
        album["moments"] = list(itertools.islice(moments, len(album["sample"])))


def _readable(album: Album) -> list[tuple[str, int]]:
    return [(name, row) for name, row in album["sample"] if row is not None]


# ---- Stage: the homes of owners with too many albums for one set of siblings.
#
# Any other owner's home is found while its albums are titled, since one task has them all.


def homes_of_large_owners(job: Job, shards: Sequence[Shard], images: Images) -> dict[str, Home]:
    if sum(map(len, shards)) <= MOST_SIBLINGS:
        return {}
    if not (large := set[str | None]().union(*job.workers.map(_large_owners, shards))):
        return {}
    albums: dict[str, list[list[Moment]]] = defaultdict(list)
    found = (shard.part_of(images.found) for shard in shards)
    for some in job.workers.map(partial(_visits, images.snapshot, large), shards, found):
        for owner, moments in some:
            albums[owner].append(moments)
    return {owner: Home.of(each) for owner, each in albums.items()}


def _large_owners(shard: Shard) -> set[str | None]:
    sets = shard.groups.read(GROUPS)[SIBLINGS].drop_null().unique().to_pylist()
    return {owner_of(each) for each in sets if not is_first_set(each)}


def _visits(
    snapshot: Snapshot, owners: set[str | None], shard: Shard, found: Range
) -> list[tuple[str, list[Moment]]]:
    opened = OpenShard.read(shard, found)
    opened = opened.where(
        [owner_of(each) in owners for each in opened.groups[SIBLINGS].to_pylist()]
    )
    add_moments(albums := albums_of(opened), snapshot)
    return [(owner_of(album[SIBLINGS]) or "", coarse(album["moments"])) for album in albums]
