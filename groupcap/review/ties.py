"""Which album a decision is about: the one with its photos, whatever that is now called.

It stays under its id while the album there has any of them, unless most have gone to another album
of the same owner. An id that now holds only other photos gets nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from groupcap.review.decisions import KEEP, TITLE, UPGRADE, Decision, PhotoMarks, now

_NEARLY_ALL = 0.8
_SAME_LOOK, _PLAIN_LOOK = 8, 16  # differences of colour, out of 255


@dataclass(frozen=True)
class SampledAlbum:
    """As it is tonight."""

    id: str
    owner: str | None  # None: it has none, and so takes over no other album's decisions
    photos: Sequence[PhotoMarks]  # the readable ones of its sample
    other_keys: Collection[str]  # of the rest
    dates: Sequence[str]
    is_sampled: bool  # it has more photos than its sample
    is_new: bool  # the previous output lacks its id

    @cached_property
    def contents(self) -> set[str]:
        return {photo.content for photo in self.photos}

    def count_among(self, photos: Iterable[PhotoMarks]) -> int:
        """Such photos as it has, be they retagged, resized, or outside its sample."""
        return sum(
            photo.content in self.contents
            or photo.key in self.other_keys
            or any(_look_alike(photo.look, each.look) for each in self.photos)
            for photo in photos
        )


@dataclass(frozen=True)
class Settled:
    in_force: dict[str, dict[str, str]]  # by album and kind, with no blanks
    to_append: list[Decision]
    homeless: list[Decision]  # given tonight, for no album that is here
    reviews: Counter[str]  # how many titles in force were `reviewed`, and `accepted` as offered


def look_of(glimpse: bytes | None) -> str:
    """The colours of nine spots. Blank for a picture so plain that others may share them."""
    if not glimpse:
        return ""
    spots = np.frombuffer(glimpse, np.uint8).reshape(7, 7, 3)[1::2, 1::2]
    return spots.tobytes().hex() if np.ptp(spots, axis=(0, 1)).max() > _PLAIN_LOOK else ""


def settle(
    stored: Iterable[Decision], given: Iterable[Decision], albums: list[SampledAlbum]
) -> Settled:
    """Of an album's decisions of one kind, the latest counts."""
    latest = {(d.id, d.group_id): d for d in sorted(stored, key=lambda each: each.written_at)}
    library, homeless = _Library(albums), []
    to_append = {(each.id, each.group_id): each for each in news(given, latest.values())}
    winners: dict[str, dict[str, Decision]] = defaultdict(dict)
    last_seen = {d.id: d.group_id for d in sorted(latest.values(), key=lambda d: d.written_at)}
    for place, decision in (latest | to_append).items():
        if last_seen.get(decision.id, decision.group_id) == decision.group_id:
            album = library.album_of(
                decision, is_new=place in to_append and decision.source != UPGRADE
            )
        else:  # it has moved on, but its first album may only have been away
            album = library.unchanged_album_of(decision)
        if not album:
            homeless += [decision] * (place in to_append)
            continue
        rival = winners[album.id].setdefault(decision.kind, decision)
        winners[album.id][decision.kind] = max(decision, rival, key=precedence)
        if _is_out_of_date(latest.get((decision.id, album.id)), album):
            to_append.pop(place, None)
            to_append[decision.id, album.id] = replace(
                decision,
                group_id=album.id,
                owner=album.owner,
                photos=album.photos or decision.photos,
                dates=album.dates,
            )
    in_force = {
        album: {kind: each.value for kind, each in sorted(kinds.items()) if each.value}
        for album, kinds in winners.items()
    }
    titles = (kinds[TITLE] for kinds in winners.values() if TITLE in kinds)
    accepted = [each.value == each.suggested for each in titles if each.value and each.suggested]
    reviews = Counter(reviewed=len(accepted), accepted=sum(accepted))
    written = [replace(each, written_at=now()) for each in to_append.values()]
    return Settled(in_force, written, homeless, reviews)


def news(given: Iterable[Decision], stored: Iterable[Decision]) -> Iterator[Decision]:
    """A file that is given every night says each thing once, or it would undo later decisions."""
    said, kept = set(), {}
    for each in sorted(stored, key=precedence):
        said.add(about := (each.given_for, each.kind))
        if each.source == KEEP:
            kept[about] = each.value
    for each in given:
        about = each.given_for, each.kind
        is_repeated = {KEEP: kept.get(about) == each.value, UPGRADE: about in said}
        if not is_repeated.get(each.source):
            yield each


def precedence(decision: Decision) -> tuple[bool, str]:
    return decision.source != UPGRADE, decision.decided_at


def _is_out_of_date(written: Decision | None, album: SampledAlbum) -> bool:
    """Whether the decision must be written again, to keep up with its album."""
    if written is None or not written.written_at or written.owner != album.owner:
        return True  # with no `written_at` no run has seen it, so it lacks its photos' looks
    shared = len(album.contents.intersection(photo.content for photo in written.photos))
    return bool(album.photos) and shared < _NEARLY_ALL * len(album.contents)


class _Library:
    def __init__(self, albums: list[SampledAlbum]) -> None:
        self._by_id: Mapping[str, SampledAlbum] = {album.id: album for album in albums}
        self._holding: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for album in albums:
            looks = {photo.look for photo in album.photos if photo.look and album.is_new}
            for mark in album.contents | looks if album.owner is not None else ():
                self._holding[album.owner, mark].append(album.id)

    def album_of(self, decision: Decision, is_new: bool) -> SampledAlbum | None:
        if found := self.unchanged_album_of(decision) or self._heir(decision):
            return found
        if (own := self._by_id.get(decision.group_id)) is None:
            return None
        cannot_tell = not (decision.photos and own.photos) or (
            own.is_sampled and _overlap(decision.dates, own.dates)
        )
        return own if is_new or cannot_tell or own.count_among(decision.photos) else None

    def unchanged_album_of(self, decision: Decision) -> SampledAlbum | None:
        """The one with its id, if half of the photos of either are the other's."""
        own, photos = self._by_id.get(decision.group_id), decision.photos
        shared = own.count_among(photos) if own else 0
        return own if own and shared and 2 * shared >= min(len(photos), len(own.photos)) else None

    def _heir(self, decision: Decision) -> SampledAlbum | None:
        """A new album with half of its photos, or an old one that is all but the same."""
        contents, held = {photo.content: photo.look for photo in decision.photos}, Counter[str]()
        for marks in contents.items():  # with new tags, a photo has other bytes and the same look
            held.update({id for mark in marks for id in self._holding[decision.owner, mark]})
        heirs = []
        for id, shared in held.items():
            album = self._by_id[id]
            likeness = shared / max(len(contents), len(album.contents))
            if likeness >= _NEARLY_ALL or (album.is_new and 2 * shared >= len(contents)):
                heirs.append((-likeness, not album.is_new, id))
        return self._by_id[min(heirs)[-1]] if heirs else None


def _look_alike(first: str, second: str) -> bool:
    if not (first and second):
        return False
    pairs = zip(bytes.fromhex(first), bytes.fromhex(second), strict=True)
    return all(abs(a - b) <= _SAME_LOOK for a, b in pairs)


def _overlap(first: Sequence[str], second: Sequence[str]) -> bool:
    return bool(first and second) and first[0] <= second[-1] and second[0] <= first[-1]
