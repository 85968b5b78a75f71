"""Round the captioning job, for Immich: its library -> albums to title; their titles -> changes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

import pyarrow as pa

from groupcap.albums.events import events_of
from groupcap.albums.names import read_name
from groupcap.albums.notes import Note
from groupcap.albums.sampling import Album as Roll
from groupcap.albums.titles import Source
from groupcap.apps.immich.client import (
    COVER,
    DESCRIPTION,
    NAME,
    Album,
    Fields,
    Immich,
    Photo,
    photo_of,
    preview_of,
)
from groupcap.apps.immich.record import Entry, Record
from groupcap.groups import Status
from groupcap.photos.address import ImageRef
from groupcap.progress import log, tracked
from groupcap.results.published import Published
from groupcap.review import decisions
from groupcap.review.decisions import Decision

SOURCE = "immich"  # of a decision

_LONGEST_TRIP = timedelta(days=90)


@dataclass(frozen=True)
class Library:
    photos: dict[str, Photo]
    albums: dict[str, Album]
    contents: dict[str, set[str]]  # of each album, as far as they are among `photos`


@dataclass
class Wanted:
    """An album as it should be. A new one has no id in its `entry`."""

    entry: Entry
    photos: set[str]
    added: set[str] = field(default_factory=set)  # of those, the ones that it lacks
    fields: Fields = field(default_factory=dict)  # that differ
    is_sure: bool = True


def read_library(server: Immich) -> Library:
    photos = {each.id: each for each in tracked(server.photos(), "listing", "photos")}
    albums = server.albums()
    listed = tracked(albums, "listing", "albums")
    return Library(photos, albums, {a: server.photos_in(a) & photos.keys() for a in listed})


def catch_up(record: Record, library: Library, out: str) -> int:
    """Note what people have done in Immich since the last run. Give the number of decisions."""
    record.recover(library.albums, library.contents)
    known = {entry.album: entry for entry in record.entries.values()}
    changed, decided = list[Entry](), list[Decision]()
    for album in library.albums.values():
        name, before = album.fields[NAME], known.get(album.id)
        described = [DESCRIPTION] * bool(album.fields[DESCRIPTION])
        entry = deepcopy(before) or Entry(album.id, album.id, name, edited=described)
        edits = entry.see(album, library.contents[album.id])
        if before and NAME in edits:
            decision = Decision.new(entry.group_id, decisions.TITLE, name, SOURCE)
            was_ours = before.seen[NAME] != before.name
            decided.append(replace(decision, suggested=before.seen[NAME] * was_ours))
        if COVER in edits:
            cover = preview_of(edits[COVER])
            decided.append(Decision.new(entry.group_id, decisions.COVER, cover, SOURCE))
        changed += [entry] * (entry != before)
    decisions.append(out, decided)  # first, so that a kill cannot lose one
    for entry in changed:
        record.save(entry)
    return len(decided)


# ---- Which albums there should be.


def wanted_albums(record: Record, library: Library, least: int) -> tuple[list[Wanted], int]:
    """Those that there are, and one for each event that lacks one; and how many are too small."""
    wanted = {
        entry.group_id: Wanted(entry, set(photos))
        for entry in record.entries.values()
        if (photos := library.contents.get(entry.album)) and not _is_a_pile(entry, library)
    }
    albums_with = defaultdict(list)
    for each in wanted.values():
        for photo in each.photos:
            albums_with[photo].append(each.entry.group_id)
    made_into = {photo: e.group_id for e in record.entries.values() for photo in e.photos}
    small = 0
    for id, event in _events(library.photos):
        loose = {photo for photo in event if photo not in albums_with}
        shares = Counter(album for photo in event for album in albums_with.get(photo, ()))
        if made := Counter(made_into[photo] for photo in event if photo in made_into):
            own = wanted.get(made.most_common(1)[0][0])
            if own and not library.albums[own.entry.album].is_shared:
                own.added |= {photo for photo in loose if photo not in made_into}
                own.photos |= own.added
        elif 2 * len(loose) <= len(event) or any(
            2 * count > len(wanted[album].photos) for album, count in shares.items()
        ):
            continue
        elif len(event) < least:
            small += 1
        else:
            id += f".{event[0][:8]}" * (id in record.entries)
            # Named as a folder might be, its title gets a date whatever it shows.
            month = f"{library.photos[event[len(event) // 2]].taken:%Y-%m}"
            wanted[id] = Wanted(Entry(id, "", month), set(event), set(event))
    return list(wanted.values()), small


def as_table(wanted: Sequence[Wanted], library: Library) -> pa.Table:
    rows = [
        {
            "album": each.entry.group_id,
            "album_name": each.entry.name,
            "image": preview_of(photo.id),
            "version": photo.version,
            "taken": photo.taken,
            "latitude": photo.latitude,
            "longitude": photo.longitude,
        }
        for each in wanted
        for photo in map(library.photos.__getitem__, sorted(each.photos))
    ]
    return pa.Table.from_pylist(rows)


def _is_named(entry: Entry) -> bool:
    """By a person."""
    return bool(entry.name and (NAME in entry.edited or read_name(entry.name).words))


def _is_a_pile(entry: Entry, library: Library) -> bool:
    """Such as "Camera", which a phone keeps filling: no title would be true of it."""
    if entry.photos or not entry.name or _is_named(entry):
        return False
    dates = [library.photos[each].taken for each in library.contents[entry.album]]
    return max(dates) - min(dates) > _LONGEST_TRIP


def _events(photos: Mapping[str, Photo]) -> Iterator[tuple[str, list[str]]]:
    """Of all the photos, in albums or not, since it takes all to know where home is."""

    def note_of(image: ImageRef) -> Note:
        photo = photos[image.key]
        return Note(image.name, photo.taken, photo.latitude, photo.longitude)

    images = [ImageRef(preview_of(each), "", each) for each in photos]
    for event in events_of([Roll("", "", images, {}, "", note_of)]):
        if event.id.count("-") == 2:  # not a month's strays
            yield event.id, [image.key for image in event.photos if image]


# ---- What must change for them to be so.


def changes(wanted: Sequence[Wanted], out: str) -> list[Wanted]:
    """`out` has their titles. An album none of whose photos could be read waits."""
    rows = {row["group_id"]: row for table in Published(out).tables() for row in table.to_pylist()}
    said = decisions.read_files(decisions.decision_files(out))
    latest = {(d.given_for, d.kind): d.value for d in sorted(said, key=lambda d: d.decided_at)}
    found = []
    for each in wanted:
        entry, row = each.entry, rows[each.entry.group_id]
        if row["status"] != Status.NO_IMAGES:
            fields = _fields(entry, row, latest).items()
            differing = {name: value for name, value in fields if value != entry.seen.get(name)}
            found.append(replace(each, fields=differing, is_sure=row["title_status"] == Status.OK))
    return [each for each in found if each.fields or each.added]


def _fields(entry: Entry, row: Mapping[str, Any], said: Mapping[tuple[str, str], str]) -> Fields:
    """What a person set gives way only to what they decided later, for this very album."""
    title, is_named = row["suggested_title"], _is_named(entry)
    is_decided = row["title_source"] == Source.OWNER and said.get((entry.group_id, decisions.TITLE))
    fields = {NAME: entry.name if is_named and is_decided != title else title}
    if DESCRIPTION not in entry.edited and (entry.photos or not is_named):
        fields[DESCRIPTION] = row["suggested_summary"]
    is_ours = bool(entry.photos or not entry.album) and COVER not in entry.edited
    if is_ours or said.get((entry.group_id, decisions.COVER)) == row["cover"]:
        fields[COVER] = photo_of(row["cover"])
    return fields


def apply(server: Immich, record: Record, wanted: Sequence[Wanted]) -> list[Wanted]:
    """Give those that were applied. Titling takes time, in which a person may edit an album."""
    albums, done = server.albums(), []
    for each in tracked(wanted, "applying", "albums"):
        entry, photos = deepcopy(each.entry), sorted(each.added)
        if not entry.album:
            entry.photos, entry.seen = photos, {n: each.fields[n] for n in (NAME, DESCRIPTION)}
            record.save(entry)
            entry.album, entry.seen, _ = server.create(each.fields, photos)
        elif entry.album not in albums or albums[entry.album].fields != entry.seen:
            log.warning(f"{entry.seen[NAME]!r} has just changed in Immich, so it waits")
            continue
        elif photos:
            server.add(entry.album, photos)
            entry.photos += photos
        entry.sent = {name: new for name, new in each.fields.items() if new != entry.seen[name]}
        if entry.sent:
            record.save(entry)
            server.change(entry.album, entry.sent)
        entry.seen, entry.sent = entry.seen | entry.sent, {}
        record.save(entry)
        done.append(each)
    return done
