"""The files beside photos that tell of them: Google Takeout's JSON, and XMP."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar
from unicodedata import normalize

from groupcap.apps import takeout
from groupcap.errors import GroupcapError, InputError
from groupcap.photos import xmp
from groupcap.photos.address import ImageRef
from groupcap.photos.tags import Tags
from groupcap.progress import log
from groupcap.storage import files, retries

T = TypeVar("T")

SUFFIXES = (".json", ".xmp")

_MOST_BYTES = 2**20
_OF_ONE_OBJECT = (retries.ARCHIVED, "AccessDenied")
_EMPTY = 416  # S3's status for any range of an empty object


def sidecars_of(
    photos: Sequence[ImageRef], sidecars: Sequence[ImageRef]
) -> dict[ImageRef, ImageRef]:
    """They are found by file name, since Takeout may put one in another part of the export."""
    by_name: dict[str, list[ImageRef]] = {}
    for sidecar in sorted(sidecars):
        name = file_name(sidecar).lower()
        for each in takeout.names_of_json(name) if name.endswith(".json") else [name]:
            by_name.setdefault(each, []).append(sidecar)
    found = {}
    for photo in photos if sidecars else ():
        name, folder = file_name(photo).lower(), folder_of(photo)
        names = [*takeout.names_of_photo(name), f"{name}.xmp", f"{name.rpartition('.')[0]}.xmp"]
        if likely := next(filter(None, map(by_name.get, names)), None):
            found[photo] = max(likely, key=lambda each: folder_of(each) == folder)
    return found


def read_sidecar(address: str) -> Tags:
    """A sidecar that cannot be read says nothing, and the photo's own tags stand."""
    if address.lower().endswith(".xmp"):
        return xmp.tags_in(if_readable(_content, address) or b"")
    return takeout.tags_in(read_record(address) or {})


def read_record(address: str) -> takeout.Record | None:
    return takeout.record_in(if_readable(_content, address, warns=False) or b"")


def if_readable(read: Callable[[str], T], address: str, warns: bool = True) -> T | None:
    """None if the fault is this file's own. If it is the source's, the job stops."""
    try:
        return read(address)
    except GroupcapError as error:
        status, code = retries.answer(error)
        if not (isinstance(error, InputError) or code in _OF_ONE_OBJECT or status == _EMPTY):
            raise
        if warns and status != _EMPTY:
            log.warning(f"{error}; going on without this file")
    return None


def file_name(file: ImageRef) -> str:
    return normalize("NFC", file.name.rpartition("/")[2])


def folder_of(file: ImageRef) -> str:
    return file.address.rpartition("/")[0]


_content = partial(files.read_range, start=0, end=_MOST_BYTES)
