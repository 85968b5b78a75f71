"""An album as a group: a sample of its photos, against a sample of its owner's other albums."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from groupcap.albums.notes import NoteFinder
from groupcap.groups import AlbumFacts, Group
from groupcap.options import AlbumOptions
from groupcap.photos.address import ImageRef
from groupcap.storage.scratch import batched

MOST_SIBLINGS = 2048  # albums that are told apart at a time; one worker holds their features
SHORT = 12  # hexadecimal digits of a hash, which tell apart the photos of one owner


class Album(NamedTuple):
    id: str
    owner: str | None  # None: it is compared with no other album
    photos: Sequence[ImageRef | None]  # they may repeat
    columns: dict[str, Any]
    name: str = ""
    note_of: NoteFinder | None = None
    span: Sequence[datetime] = ()  # of an event
    language: str | None = None


def album_groups(albums: Iterable[Album], sampling: AlbumOptions) -> Iterator[Group]:
    """`albums` has each owner's albums together."""
    for owner, owned in itertools.groupby(albums, lambda album: album.owner):
        for number, some in enumerate(batched(owned, 1 if owner is None else MOST_SIBLINGS)):
            siblings = None if owner is None else f"{number} {owner}"
            yield from _contrasted(some, siblings, sampling)


def owner_of(siblings: str | None) -> str | None:
    return siblings and siblings.partition(" ")[2]


def is_first_set(siblings: str) -> bool:
    return siblings.startswith("0 ")


def _contrasted(
    albums: list[Album], siblings: str | None, sampling: AlbumOptions
) -> Iterator[Group]:
    photos = [{photo.key: photo for photo in album.photos if photo} for album in albums]
    samples = [sorted(map(_with_lot, each.values()))[: sampling.max_targets] for each in photos]
    pool = {photo.key: photo for photo in _in_turns(samples)}
    for album, own, sample in zip(albums, photos, samples, strict=True):
        others = itertools.filterfalse(own.__contains__, pool)
        references = tuple(map(pool.__getitem__, itertools.islice(others, sampling.max_references)))
        targets = tuple([photo for _, photo in sample])
        notes = list(filter(None, map(album.note_of, targets))) if album.note_of else None
        count = len(own) if len(own) > len(targets) else None
        rest = " ".join(key[:SHORT] for key in own.keys() - {photo.key for photo in targets})
        facts = AlbumFacts(
            album.name,
            count,
            notes or None,
            album.span or None,
            rest or None,
            album.language,
            [photo.name for photo in own.values()],
            [photo.address for photo in own.values()],
        )
        yield Group(album.id, targets, references, album.columns, None, siblings, facts)


def _in_turns(samples: Sequence[Sequence[tuple[bytes, ImageRef]]]) -> Iterator[ImageRef]:
    """Every album's first photo, then every album's second: references span the albums."""
    turns = (sorted(filter(None, each)) for each in itertools.zip_longest(*samples))
    return (photo for each in turns for _, photo in each)


def _with_lot(photo: ImageRef) -> tuple[bytes, ImageRef]:
    return _lot(photo.name), photo


def _lot(name: str) -> bytes:
    """The photos whose file names hash lowest are sampled.

    So one more photo in an album of n changes the sample with a chance of about 12 in n, and then
    by one photo. Moving or renaming the album changes nothing.
    """
    return hashlib.blake2b(name.rpartition("/")[2].encode(), digest_size=8).digest()
