"""`--events`: cut all of an owner's photos into albums, by time and place."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from groupcap.albums.moments import moments_of
from groupcap.albums.notes import Note
from groupcap.albums.places.gazetteer import kilometres
from groupcap.albums.places.home import AROUND_KM, Home
from groupcap.albums.sampling import Album
from groupcap.photos.address import ImageRef
from groupcap.photos.headers import read_headers
from groupcap.photos.tags import Position

_LEAST_PHOTOS = 3  # fewer are strays, which are gathered by month
_PAUSE = timedelta(hours=6)  # ends an event, unless it is a trip
_PAUSE_ON_A_TRIP = timedelta(hours=40)
_PAUSE_FAR_AWAY = timedelta(days=4)  # less than lies between two weekends
_MOVES = ((timedelta(hours=2), 5), (timedelta(minutes=30), 30))  # a pause with so many kilometres
_SAME_STAY_KM = 30
_FAR_KM = 100  # from home


class EarlierEvent(NamedTuple):
    """As the previous night published it."""

    id: str
    first: datetime
    last: datetime


class _Shot(NamedTuple):
    taken: datetime
    photo: ImageRef
    position: Position | None


def events_of(albums: Iterable[Album], earlier: Sequence[EarlierEvent] = ()) -> Iterator[Album]:
    """`albums` has each owner's together. One with no owner is cut up by itself."""
    by_prefix: dict[str, list[EarlierEvent]] = {}
    for event in earlier:
        if (name := event.id.rpartition("/")[2]).count("-") == 2:  # not a month's strays
            by_prefix.setdefault(event.id.removesuffix(name), []).append(event)
    for prefix, roll in itertools.groupby(albums, id_prefix):
        yield from _events(list(roll), prefix, by_prefix.get(prefix, []))


def id_prefix(album: Album) -> str:
    """What the ids of the events that its photos fall in start with."""
    if album.owner is None:
        return "" if album.id == "." else f"{album.id}/"
    return album.owner and f"{album.owner.replace('/', '%2F')}/"


def _events(roll: list[Album], prefix: str, earlier: list[EarlierEvent]) -> Iterator[Album]:
    notes: dict[ImageRef, Note | None] = {
        photo: album.note_of(photo) if album.note_of else None
        for album in roll
        for photo in filter(None, album.photos)
    }
    photos = sorted(notes)
    headers = read_headers([photo.address for photo in photos])
    names, tags = [photo.name for photo in photos], [header.tags for header in headers]
    moments = moments_of(names, tags, [notes[each] for each in photos])
    seen, shots, undated = set[object](), [], []
    for photo, header, moment in zip(photos, headers, moments, strict=True):
        same = moment.taken, photo.name.rpartition("/")[2], header.mark or photo.key
        if same not in seen:  # a photo that lies in two folders counts once
            seen.add(same)
            if moment.taken:
                shots.append(_Shot(moment.taken, photo, moment.position))
            else:
                undated.append(photo)
    shots.sort(key=lambda shot: shot.taken)
    runs = _cut(shots, Home.of([each] for each in moments if each.taken))
    events = [run for run in runs if len(run) >= _LEAST_PHOTOS]
    strays = (shot for run in runs if len(run) < _LEAST_PHOTOS for shot in run)
    named = dict(zip(_names(events, earlier), events, strict=True))
    for month, some in itertools.groupby(strays, lambda shot: f"{shot.taken:%Y-%m}"):
        named[month] = list(some)
    columns = {
        name: value if all(album.columns[name] == value for album in roll) else None
        for name, value in roll[0].columns.items()
    }

    def album(name: str, members: list[ImageRef], *span: datetime) -> Album:
        own = columns | {"album": name} if "album" in columns else columns
        owner, language = roll[0].owner or prefix, roll[0].language
        return Album(prefix + name, owner, members, own, "", notes.get, span, language)

    for name, run in sorted(named.items()):
        yield album(name, [shot.photo for shot in run], run[0].taken, run[-1].taken)
    if undated:
        yield album("undated", undated)


def _cut(shots: list[_Shot], home: Home) -> list[list[_Shot]]:
    """A photo with no position belongs to the outing or the trip that goes on around it."""
    outings: list[list[_Shot]] = []
    located = None
    for shot in shots:
        if not outings or shot.taken - outings[-1][-1].taken > _PAUSE or _has_moved(located, shot):
            outings.append([])
            located = None
        outings[-1].append(shot)
        located = shot if shot.position else located
    events: list[list[_Shot]] = []
    last = None  # the number of the latest event with a position
    for outing in outings:
        events.append(outing)
        if any(shot.position for shot in outing):
            if last is not None and _is_one_trip(events[last], outing, home):
                events[last:] = [list(itertools.chain(*events[last:]))]
            last = len(events) - 1
    return events


def _has_moved(before: _Shot | None, shot: _Shot) -> bool:
    if not (before and before.position and shot.position):
        return False
    pauses = [km for pause, km in _MOVES if shot.taken - before.taken >= pause]
    return bool(pauses and kilometres(*before.position, *shot.position) > min(pauses))


def _is_one_trip(event: list[_Shot], outing: list[_Shot], home: Home) -> bool:
    """Whether the owner stayed away in between: in one place, or far from a home that is known.

    Far away, days may pass without a photo, unless home was on the way.
    """
    left = next(shot.position for shot in reversed(event) if shot.position)
    reached = next(shot.position for shot in outing if shot.position)
    away = min(home.distance(left), home.distance(reached))
    if away <= AROUND_KM:  # near enough to have slept at home
        return False
    pause, moved = outing[0].taken - event[-1].taken, float(kilometres(*left, *reached))
    if home.spots and away > _FAR_KM:
        return pause <= (_PAUSE_FAR_AWAY if moved < away else _PAUSE_ON_A_TRIP)
    return pause <= _PAUSE_ON_A_TRIP and moved <= _SAME_STAY_KM


def _names(events: list[list[_Shot]], earlier: list[EarlierEvent]) -> list[str]:
    """The name of an earlier event that began during it, or else its first day: 2025-07-14.

    Further events of that day are 2025-07-14.2 and so on.
    """
    waiting = sorted(earlier, key=lambda each: each.first, reverse=True)
    inherited = []
    for event in events:
        while waiting and waiting[-1].last < event[0].taken:
            waiting.pop()
        is_same = bool(waiting) and waiting[-1].first <= event[-1].taken
        inherited.append(waiting.pop().id.rpartition("/")[2] if is_same else "")
    taken, counts, names = set(inherited), Counter[str](), []
    for event, name in zip(events, inherited, strict=True):
        day = f"{event[0].taken:%Y-%m-%d}"
        while not name:
            counts[day] += 1
            free = day if counts[day] == 1 else f"{day}.{counts[day]}"
            name = "" if free in taken else free
        names.append(name)
    return names
