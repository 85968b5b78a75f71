"""When and where one photo was taken, from all that tells of it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from groupcap.albums.notes import Note
from groupcap.albums.sidecars import read_sidecar
from groupcap.photos.dates import date_in_name, plausible
from groupcap.photos.tags import Position, Tags
from groupcap.storage import files

GPS, TABLE = "gps", "table"  # as `place_source` says them
COVERED = 0.8  # the share of photos that a place or a time must have; the rest are strays

_TIME_ZONES = timedelta(hours=14)


class Moment(NamedTuple):
    taken: datetime | None = None
    position: Position | None = None
    place: str | None = None  # as a table names it
    source: str = GPS  # of the position


def moments_of(
    names: Sequence[str], tags: Sequence[Tags], notes: Sequence[Note | None]
) -> list[Moment]:
    """For each photo, given its name, its own tags and the input's note on it."""
    addresses = list({note.sidecar: None for note in notes if note and note.sidecar})
    is_remote = any(map(files.is_s3, addresses))
    found = files.in_threads(read_sidecar, addresses) if is_remote else map(read_sidecar, addresses)
    sidecars: dict[str | None, Tags] = dict(zip(addresses, found, strict=True))
    return [
        _moment(name, own, note, sidecars.get(note.sidecar) if note else None)
        for name, own, note in zip(names, tags, notes, strict=True)
    ]


def _moment(name: str, own: Tags, note: Note | None, sidecar: Tags | None) -> Moment:
    """A note outranks the camera, since it holds what the owner corrected.

    Where the two agree, the camera's clock is the local one. A sidecar's mere date of creation
    comes last.
    """
    taken = plausible(own.taken)
    if note is None:
        return Moment(taken or date_in_name(name), own.position)
    noted = sidecar or Tags(note.taken, Position.checked(note.latitude, note.longitude))
    noted = noted._replace(taken=noted.taken or note.taken)
    if noted.taken and not (taken and _agrees(noted.taken, taken)):
        taken = noted.taken
    source = TABLE if noted.position and not sidecar else GPS
    taken = taken or date_in_name(name) or noted.created
    return Moment(taken, noted.position or own.position, note.place, source)


def _agrees(noted: datetime, own: datetime) -> bool:
    """Whether they differ only by a time zone, or in that the note gives no time of day."""
    return abs(own - noted) <= _TIME_ZONES or noted == datetime(own.year, own.month, own.day)
