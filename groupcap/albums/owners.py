"""Whether a folder's top-level folders are owners, or only how one person sorts their photos."""

import re
from collections.abc import Collection, Mapping
from datetime import date

from groupcap.albums.names import is_generic
from groupcap.apps import icloud, takeout
from groupcap.inputs.rows import TopFolder
from groupcap.photos.dates import best_date
from groupcap.photos.headers import read_headers

_MOST_FOLDERS = 50_000  # at the top level. More are owners, so a task need note no more of them

_DATED = re.compile(
    r"(19\d\d|20\d\d)(?:[-_. ]?(?:0[1-9]|1[0-2])(?:[-_. ]?[0-3]\d)?|-(?:19|20)?\d\d)?"
    r"(?:$|[年년]|[-_., ]+[^\w]*[^\W\d])"
)
_CHECKED = 32  # dated folders, of which one photo's date is read


def note(folders: dict[str, TopFolder], name: str, folder: TopFolder) -> None:
    if name in folders or len(folders) < _MOST_FOLDERS:
        folders[name] = folder.merged(folders.get(name, folder))


def are_one_export(folders: Collection[str], parts: Collection[str], root: str) -> bool:
    """Whether they are the one folder that an export's parts were joined into, or its own."""
    if any("/" not in part for part in parts) or {takeout.JOINED, icloud.JOINED} & {*folders}:
        return len(folders) == 1
    return takeout.are_its_folders(root, folders) or icloud.are_its_folders(folders)


def are_albums(folders: Mapping[str, TopFolder]) -> bool:
    """Whether most have no subfolders. One album with a folder `best` makes no owners of them."""
    nested = sum(folder.is_nested for folder in folders.values())
    return 2 * nested < len(folders.keys() - {""}) < _MOST_FOLDERS


def _year_of(name: str) -> int | None:
    """Of a folder such as `2024`, `2024-07`, `2019 Rome` or `Photos 2019`."""
    first, _, rest = name.replace("_", " ").partition(" ")
    found = _DATED.match(rest if rest and is_generic(first) else name)
    return int(found[1]) if found and int(found[1]) <= date.today().year + 1 else None


def are_sorted_by_date(folders: Mapping[str, TopFolder]) -> bool:
    """Dates must outweigh the names that could be people's, and the photos must bear them out.

    An id may look like a year, but then other ids do not, or its photos are of other years.
    """
    years = {name: year for name in sorted(folders) if (year := _year_of(name))}
    others = [name for name in folders.keys() - years.keys() if name and not is_generic(name)]
    weight = sum(1 + folders[name].is_nested for name in others)
    if not years or weight > len(years) or len(folders) >= _MOST_FOLDERS:
        return False
    if any(not re.search(r"[^\W\d]", name) for name in others):
        return False
    like_ids = [name for name in years if " " not in name]
    checked = like_ids[:: 1 + len(like_ids) // _CHECKED]
    photos = [folders[name].photo for name in checked]
    dates = map(best_date, (each.tags.taken for each in read_headers(photos)), photos)
    agree = [taken.year == years[name] for name, taken in zip(checked, dates, strict=True) if taken]
    return 2 * sum(agree) >= len(agree)
