"""What a folder or prefix holds: photos, tables or nothing."""

import itertools
import re
from collections import Counter
from pathlib import PurePosixPath

from groupcap.errors import InputError
from groupcap.inputs.photo_folder import LINKED, UNREADABLE, PhotoFolder, file_kind, is_photo_kind
from groupcap.photos.address import IMAGE_SUFFIX
from groupcap.progress import log
from groupcap.storage import files
from groupcap.storage.files import Entry

_TABLE = re.compile(r".*\.((csv|tsv|jsonl|ndjson|json|parquet)(\.gz)?|xlsx)", re.IGNORECASE)
_PHOTO = re.compile(IMAGE_SUFFIX)
_OF_PHOTOS = re.compile(r"(?i:\.json)$|(^|/)(Albums/|Memories/|Photo Details)[^/]*\.csv$")
_GLANCE = 5000  # files


def list_tables(root: str) -> list[str]:
    """The file `root`, or the tables under it, less the hidden and empty ones as in Spark."""
    if not files.is_folder(root):
        return [root]
    tables, unread = [], Counter[str]()
    for entry in files.walk(root):
        if _has_rows(entry):
            tables.append(f"{root}/{entry.path}")
        elif entry.size and not _is_hidden(entry.path) and file_kind(entry.path) != "system":
            unread[PurePosixPath(entry.path).suffix.lower() or "no suffix"] += 1
    if others := [
        f"{n:,} {suffix}" for suffix, n in unread.items() if not _PHOTO.fullmatch(suffix)
    ]:
        log.warning(f"{root}: these are not named as tables, and are not read: {', '.join(others)}")
    if not tables:
        raise InputError(
            f"{root} holds no .csv, .tsv, .jsonl, .parquet or .xlsx file that is not empty"
        )
    return tables


def glance(folder: PhotoFolder) -> tuple[bool, str | None]:
    """Judging by the first files: whether there are photos, and one table if there is any.

    Among photos, the JSON files and lists that photo services write beside them are no tables.
    """
    entries = list(itertools.islice(folder.walk(), _GLANCE))
    tables = (entry.path for entry in entries if _has_rows(entry))
    has_photos = any(map(is_photo_kind, folder.kinds(entries)))
    table = next((t for t in tables if not (has_photos and _OF_PHOTOS.search(t))), None)
    return has_photos, table and f"{folder.uri}/{table}"


def is_bare(root: str) -> bool:
    """Whether `root` has no photo, no table, and no folder that may hide some."""
    folder = PhotoFolder(root)
    return not any(
        is_photo_kind(kind) or kind in (LINKED, UNREADABLE) or _has_rows(entry)
        for entry in folder.walk()
        for kind in folder.kinds([entry])
    )


def is_named_as_table(path: str) -> bool:
    return bool(_TABLE.fullmatch(path))


def is_empty_text(path: str, size: int) -> bool:
    """No bytes are no rows, except in a format that always has some: that file is damaged."""
    return size == 0 and not path.lower().endswith((".parquet", ".gz", ".xlsx"))


def _has_rows(entry: Entry) -> bool:
    path = entry.path
    return not _is_hidden(path) and is_named_as_table(path) and not is_empty_text(path, entry.size)


def _is_hidden(path: str) -> bool:
    return any(part.startswith((".", "_", "~$")) for part in path.split("/"))
