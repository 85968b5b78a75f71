"""`_immich/albums/`: how each album was last seen, and what was sent to it.

A value is noted before it is sent. So whenever a run is killed, a value that was neither seen nor
sent is a person's.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field

from groupcap.apps.immich.client import COVER, NAME, Album, Fields
from groupcap.errors import InputError
from groupcap.storage import files
from groupcap.storage.formats import read_manifest

FOLDER = "_immich"
FORMAT_VERSION = 1


@dataclass
class Entry:
    group_id: str  # Immich's id, or that of the event which it was made from
    album: str  # Immich's id; blank until the album is known to have been made
    name: str  # the last one that did not come from here
    seen: Fields = field(default_factory=dict)
    sent: Fields = field(default_factory=dict)
    edited: list[str] = field(default_factory=list)  # the fields that a person has set
    photos: list[str] = field(default_factory=list)  # all that it has had, if it was made here

    def see(self, album: Album, photos: Collection[str]) -> Fields:
        """Catch up with the album, and give what a person has changed."""
        edits = {
            name: value
            for name, value in album.fields.items()
            if value not in (self.seen.get(name, value), self.sent.get(name))
        }
        if self.seen.get(COVER) not in photos:  # Immich replaces a cover that has gone
            edits.pop(COVER, None)
        self.name = edits.get(NAME, self.name)
        self.edited = sorted({*self.edited, *edits})
        self.seen, self.sent = dict(album.fields), {}
        self.photos = self.photos and sorted({*self.photos, *photos})
        return edits


def names_in(out: str, ids: Collection[str]) -> dict[str, str]:
    """What Immich called these albums when it was last seen, but for those yet to be made."""
    uris = {f"{out}/{FOLDER}/albums/{id}.json" for id in ids}
    entries = (_read(uri)[1] for uri in uris if files.exists(uri))
    return {entry.group_id: entry.seen[NAME] for entry in entries if entry.album}


def _read(uri: str) -> tuple[str, Entry]:
    """With its user."""
    with files.damage_named(uri):
        found = read_manifest(files.read(uri), uri, FORMAT_VERSION)
        del found["format_version"]
        return found.pop("user"), Entry(**found)


class Record:
    def __init__(self, out: str, user: str) -> None:
        self._folder, self._user = f"{out}/{FOLDER}/albums", user
        names = (each.path for each in files.children(self._folder)[0])
        uris = [f"{self._folder}/{n}" for n in names if n.endswith(".json") and n[0] != "."]
        self.entries = {each.group_id: each for each in files.in_threads(self._read, sorted(uris))}

    def save(self, entry: Entry) -> None:
        content = {"format_version": FORMAT_VERSION, "user": self._user, **asdict(entry)}
        files.write(self._uri(entry), json.dumps(content).encode())
        self.entries[entry.group_id] = entry

    def recover(self, albums: Mapping[str, Album], contents: Mapping[str, set[str]]) -> None:
        """Find the albums that a killed run asked for, or forget that it did."""
        for entry in [each for each in self.entries.values() if not each.album]:
            known, photos = {each.album for each in self.entries.values()}, set(entry.photos)
            for album in (albums[each] for each in albums.keys() - known):
                is_namesake = album.fields[NAME] == entry.seen[NAME]
                if contents[album.id] == photos or (is_namesake and contents[album.id] & photos):
                    entry.album = album.id
                    self.save(entry)
                    break
            else:
                files.delete(self._uri(self.entries.pop(entry.group_id)))

    def _uri(self, entry: Entry) -> str:
        return f"{self._folder}/{entry.group_id}.json"

    def _read(self, uri: str) -> Entry:
        user, entry = _read(uri)
        if user != self._user:
            raise InputError(f"{self._folder} is of another Immich user; give another --out")
        return entry
