"""Apple's export of iCloud: photos in `Photos/` with a table of them, and lists in `Albums/`."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from unicodedata import normalize

from groupcap.errors import InputError
from groupcap.inputs.columns import Naming, folded
from groupcap.inputs.formats import read_records
from groupcap.photos.dates import plausible
from groupcap.progress import silenced
from groupcap.storage import files

JOINED = "iCloud Photos"
_ENGLISH = re.compile(r"(?:iCloud\sPhotos\s)?Part\s\d+\sof\s\d+")
_OF = re.compile(r"(?<!\d)\d{1,3}((?:[^\d/]{0,6}[^\W\d][^\d/]{0,6}|\s?[\uff0f:]\s?)\d{1,3})(?!\d)")
PART = re.compile(
    rf"(?<![^/])(?:{JOINED}/)?(?P<name>(?=[^/]*iCloud)[^/]*?{_OF.pattern}[^/]*(?=/)"
    r"|Part \d+ of \d+(?=/(?:Photos/|Albums/|iCloud)))"
)
_OWN_FOLDER = re.compile(r"|Photos|iCloud Drive|iCloud Shared Albums(-\d+)?")
_NAMING = Naming({"image": "imgName"})  # by which the heading is found
_LIST = re.compile(r"(?:^|/)(?:Albums/[^/]+|(?P<details>Photo Details[^/]*))\.csv$")


class Details(NamedTuple):
    taken: datetime | None  # in UTC
    is_withheld: bool


def exports_among(parts: Collection[str]) -> dict[str, str]:
    """For each of the parts in one folder, the name of its export: that of its first part."""
    names = {part: _OF.sub(r"1\1", normalize("NFC", part), count=1) for part in parts}
    english = set(filter(_ENGLISH.fullmatch, names.values()))
    return {part: JOINED if {name} == english else name for part, name in names.items()}


def are_its_folders(folders: Collection[str]) -> bool:
    return "Photos" in folders and all(map(_OWN_FOLDER.fullmatch, folders))


def is_details(path: str) -> bool:
    return bool((found := _LIST.search(path)) and found["details"])


def folder_of(path: str) -> str | None:
    """The folder of the photos that this file tells of, if it is a list or a table of details."""
    if not _LIST.search(path):
        return None
    folder = path.rpartition("/")[0]
    return folder if is_details(path) else f"{folder.removesuffix('Albums')}Photos"


def rows_in(address: str) -> list[list[str]]:
    """With the heading. Apple writes an empty file for an empty list."""
    if files.size(address) == 0:
        return []
    with silenced():
        rows = (row.values or row.header for row in read_records(address, _NAMING))
        return [[normalize("NFC", str(cell).strip()) for cell in row] for row in rows]


def details_in(address: str) -> list[tuple[str, Details]]:
    """With each photo's file name."""
    heading, found = list[str](), []
    for row in (rows := rows_in(address)):
        if heading:
            cells = dict(zip(heading, row, strict=False))
            flags = {cells.get(name, "").lower() for name in ("hidden", "deleted")}
            taken = _date(cells.get("originalcreationdate", ""))
            found.append((cells.get("imgname", ""), Details(taken, bool(flags & {"yes", "true"}))))
        elif "imgname" in (plain := list(map(folded, row))):
            heading = plain
    if rows and not heading:
        raise InputError(f"{address} has no column imgName")
    return found


def albums_in(lists: Mapping[str, Sequence[Sequence[str]]]) -> dict[str, set[str]]:
    """The file names in each album, given the rows of each list by its name.

    A long album goes on in `Zoo-1`, `Zoo-2` and so on, none longer than the one before it. A
    heading is taken as one more name, since it varies and names no photo.
    """

    def album(name: str) -> str:
        if found := re.fullmatch(r"(.+)-([1-9]\d{0,2})", name):
            before = found[1] if found[2] == "1" else f"{found[1]}-{int(found[2]) - 1}"
            if len(lists.get(before, ())) >= max(len(lists[name]), 1) and album(before) == found[1]:
                return found[1]
        return name

    albums: dict[str, set[str]] = {}
    for name, rows in sorted(lists.items()):
        albums.setdefault(album(name), set()).update(cell for row in rows for cell in row)
    return albums


def _date(text: str) -> datetime | None:
    """As "Thursday July 11,2019 1:05 PM GMT"."""
    with suppress(ValueError):
        words = " ".join(text.replace(",", " ").split())
        return plausible(datetime.strptime(words, "%A %B %d %Y %I:%M %p GMT"))
    return None
