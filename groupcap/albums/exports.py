"""A folder as the files in it describe it: its albums and their names, less what is withheld."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from re import Match

from groupcap.albums.notes import Note
from groupcap.albums.sampling import Album
from groupcap.albums.sidecars import file_name, folder_of, if_readable, read_record, sidecars_of
from groupcap.apps import icloud, takeout
from groupcap.photos.address import ImageRef
from groupcap.progress import counted, log
from groupcap.storage import files

BIN, UNCHECKED = "bin", "unchecked"

_Records = dict[ImageRef, takeout.Record | None]  # None: the file cannot be read

_UNSEEN = "iCloud or Google"  # stands for what a part holds
_GLANCE = 3  # JSON files. If all are another program's, the folder's others are not read


def parts_in(paths: Iterable[str]) -> set[str]:
    """The folders on these paths that are parts of an export, whether they are read or skipped."""
    folders = {path + _UNSEEN if path.endswith("/") else path.rpartition("/")[0] for path in paths}
    return {found.string[: found.end("name")] for found in map(_part, folders) if found}


def told_apart(parts: Iterable[str]) -> dict[str, str]:
    """The export of each part that lies beside another export, where that changes its name."""
    beside: dict[tuple[str, bool], dict[str, Match[str]]] = {}
    for part in parts:
        if found := _part(f"{part}/{_UNSEEN}"):
            beside.setdefault((part[: found.start()], found.re is takeout.PART), {})[part] = found
    apart: dict[str, str] = {}
    for (_, is_takeout), some in beside.items():
        names = (takeout if is_takeout else icloud).exports_among(
            [m["name"] for m in some.values()]
        )
        if len(set(names.values())) > 1:
            apart |= {p: names[m["name"]] for p, m in some.items() if names[m["name"]] != _alone(m)}
    return apart


def joined(folder: str, apart: Mapping[str, str]) -> str:
    """The folder as it would be if its export had come in one part."""
    if not (found := _part(folder)):
        return folder
    export = apart.get(folder[: found.end("name")]) or _alone(found)
    return folder[: found.start()] + export + folder[found.end() :]


def albums_under(folder: str, apart: Mapping[str, str]) -> list[str]:
    """What the ids start with of the albums that may depend on a folder that was not listed."""
    own = joined(f"{folder}/{_UNSEEN}", apart).rpartition("/")[0]
    parent, slash, name = own.rpartition("/")
    both = ("Photos", "Albums")  # of iCloud
    return [parent + slash + each for each in both] if name in both else [own]


def _part(folder: str) -> Match[str] | None:
    return takeout.PART.search(folder) or icloud.PART.search(f"{folder}/")


def _alone(part: Match[str]) -> str:
    if part.re is takeout.PART:
        return takeout.JOINED
    return icloud.exports_among([part["name"]])[part["name"]]


def albums_in(
    folder: Album, photos: list[ImageRef], others: Sequence[ImageRef], skipped: Counter[str]
) -> Iterator[Album]:
    """`others` are the sidecars, lists and tables that tell of the folder's photos."""
    if not photos:
        return
    tables = [each for each in others if icloud.folder_of(each.name) is not None]
    sidecars = sorted(set(others) - set(tables))
    sidecar_of = sidecars_of(photos, sidecars)
    name, is_googles = folder.name, takeout.is_in_google_photos(folder_of(photos[0]))
    records = _takeout_records(sidecars, set(sidecar_of.values()), is_googles)
    if records or is_googles:
        name, photos = _takeout_album(name, photos, sidecar_of, records, skipped)
    notes = {
        photo: Note(photo.name, sidecar=sidecar.address, sidecar_key=sidecar.key)
        for photo, sidecar in sidecar_of.items()
    }
    folder = folder._replace(photos=photos, name=name, note_of=notes.get if others else None)
    if tables:
        yield from _icloud_albums(folder, photos, tables, notes, skipped)
    elif photos:
        yield folder


def _takeout_records(sidecars: list[ImageRef], of_photos: set[ImageRef], is_sure: bool) -> _Records:
    """Nothing, unless the folder is from a Takeout."""

    def read(some: list[ImageRef]) -> _Records:
        addresses = [each.address for each in some]
        is_remote = any(map(files.is_s3, addresses))
        found = (
            files.in_threads(read_record, addresses) if is_remote else map(read_record, addresses)
        )
        return dict(zip(some, found, strict=True))

    found = [each for each in sidecars if each.name.lower().endswith(".json")]
    found = [each for each in found if each in of_photos] + sorted(set(found) - of_photos)
    records = read(found[:_GLANCE])
    if is_sure or any(each is None or takeout.is_of_a_photo(each) for each in records.values()):
        records |= read(found[_GLANCE:])
    if lost := sorted(file.address for file in of_photos if records.get(file, {}) is None):
        log.warning(
            f"{counted(len(lost), 'sidecars')} in one folder cannot be read, such as {lost[0]}; "
            "it is empty, damaged, archived or forbidden"
        )
    is_sure |= any(map(takeout.is_of_a_photo, filter(None, records.values())))
    return records if is_sure else {}


def _takeout_album(
    folder: str,
    photos: list[ImageRef],
    sidecar_of: Mapping[ImageRef, ImageRef],
    records: _Records,
    skipped: Counter[str],
) -> tuple[str, list[ImageRef]]:
    """Its name and photos. A photo of which no file tells goes the way of most in its folder."""
    claimed = set(sidecar_of.values())
    title = takeout.title_in(r for f, r in records.items() if f not in claimed and r is not None)
    said = {f: takeout.is_withheld(r) for f, r in records.items() if r and takeout.is_of_a_photo(r)}
    is_a_bin = bool(said) and 2 * sum(said.values()) >= len(said)
    kept = [photo for photo in photos if not said.get(sidecar_of.get(photo, photo), is_a_bin)]
    if not (title and said) and takeout.is_named_as_a_bin(folder):
        kept = []
    skipped.update([BIN] * (len(photos) - len(kept)))
    return takeout.album_name(folder, title), kept


def _icloud_albums(
    folder: Album,
    photos: list[ImageRef],
    tables: list[ImageRef],
    notes: dict[ImageRef, Note],
    skipped: Counter[str],
) -> Iterator[Album]:
    """Each list's album, and then the photos that are in none.

    File names repeat from part to part, so a photo's details are first sought in its own.
    """
    lists: dict[str, list[list[str]]] = {}
    details: dict[tuple[str, str], list[icloud.Details]] = {}
    unchecked = set()
    for table in sorted(tables):
        if not icloud.is_details(table.name):
            listed = if_readable(icloud.rows_in, table.address) or []
            lists.setdefault(file_name(table).removesuffix(".csv"), []).extend(listed)
        elif (rows := if_readable(icloud.details_in, table.address)) is None:
            unchecked.add(folder_of(table))
        else:
            for name, row in rows:
                for where in (folder_of(table), ""):
                    details.setdefault((where, name), []).append(row)
    by_name: dict[str, list[ImageRef]] = {}
    for photo in photos:
        own = details.get((folder_of(photo), name := file_name(photo)))
        told = own or details.get(("", name), [])
        if any(row.is_withheld for row in told):
            skipped[BIN] += 1
        elif not own and folder_of(photo) in unchecked:
            skipped[UNCHECKED] += 1
        else:
            by_name.setdefault(name, []).append(photo)
            if len(dates := {row.taken for row in told} - {None}) == 1:
                notes[photo] = notes.get(photo, Note(photo.name))._replace(taken=dates.pop())
    albums = icloud.albums_in(lists)
    for name, members in albums.items():
        if found := [photo for each in sorted(members) for photo in by_name.get(each, [])]:
            own_id = f"{folder.id.removesuffix('Photos')}Albums/{name}"
            yield folder._replace(id=own_id, photos=found, name=name)
    if rest := sorted(by_name.keys() - set().union(*albums.values())):
        name = "" if folder.name == "Photos" else folder.name
        yield folder._replace(photos=[p for each in rest for p in by_name[each]], name=name)
