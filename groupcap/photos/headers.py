"""The tags of many photos, from a small part of each file. Nothing is decoded."""

import mmap
from collections.abc import Sequence
from typing import NamedTuple

from groupcap.errors import InputError, RunError
from groupcap.photos.address import is_local
from groupcap.photos.exif import HEADER_BYTES, TIFF_START, tags_in, tags_in_tiff
from groupcap.photos.facts import content_hash
from groupcap.photos.formats import JPEG_START
from groupcap.photos.tags import Tags
from groupcap.storage import files, retries

_OF_ONE_OBJECT = (retries.ARCHIVED, "AccessDenied", "InvalidRange")


class Header(NamedTuple):
    tags: Tags = Tags()
    mark: tuple[int, bytes] | None = None  # copies share it: the size, and a hash of what was read


def read_headers(addresses: Sequence[str]) -> list[Header]:
    """A photo on the web has none here, since a server need not give a part of a file."""
    if any(map(files.is_s3, addresses)):
        return files.in_threads(_header, addresses)
    return list(map(_header, addresses))


def _header(address: str) -> Header:
    """A file that cannot be read has none, and is reported if it is sampled. An outage raises."""
    try:
        return _read(address) if is_local(address) or files.is_s3(address) else Header()
    except (InputError, ValueError, OSError):
        return Header()
    except RunError as error:
        status, code = retries.answer(error)
        if is_local(address) or (status in (403, 416) and code in ("", *_OF_ONE_OBJECT)):
            return Header()
        raise


def _read(address: str) -> Header:
    if not (size := files.size(address)):
        return Header()
    head, tail = files.read_range(address, 0, min(size, HEADER_BYTES)), b""
    tags = tags_in(head)
    if not (tags.taken or head.startswith(JPEG_START) or size <= HEADER_BYTES):
        # Other formats may have their tags after the picture.
        tail = files.read_range(address, max(HEADER_BYTES, size - HEADER_BYTES), size)
        if TIFF_START.match(head):  # whose tags are found by their offsets
            with mmap.mmap(-1, size) as whole:
                whole[: len(head)], whole[size - len(tail) :] = head, tail
                tags = tags_in_tiff(whole)
        else:
            tags = tags_in(head + tail)
    return Header(tags, (size, content_hash(head + tail)))
