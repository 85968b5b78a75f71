"""Give an address to images that have none, such as those in a Parquet file's cells.

They are copied into tar files, from which any worker, and any later training, can read one.
"""

import hashlib
import io
import tarfile
from collections.abc import Iterable, Iterator
from typing import TypeVar

from groupcap.photos.address import ImageRef, key_of
from groupcap.photos.members import Member
from groupcap.storage import files

T = TypeVar("T")

_PACK_BYTES = 64 * 2**20


def packed(rows: Iterable[tuple[ImageRef | bytes, T]], folder: str) -> Iterator[tuple[ImageRef, T]]:
    """Packs and images are named by their content, so a second run gives the same addresses."""
    held, size = list[tuple[bytes, T]](), 0
    for image, about in rows:
        if isinstance(image, ImageRef):
            yield image, about
            continue
        held.append((image, about))
        if (size := size + len(image)) >= _PACK_BYTES:
            yield from _pack(held, folder)
            held, size = [], 0
    if held:
        yield from _pack(held, folder)


def _pack(held: list[tuple[bytes, T]], folder: str) -> Iterator[tuple[ImageRef, T]]:
    places: dict[bytes, tuple[str, int]] = {}
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for image in dict.fromkeys(image for image, _ in held):
            header = tarfile.TarInfo(_hash(image))
            header.size, places[image] = (
                len(image),
                (header.name, content.tell() + tarfile.BLOCKSIZE),
            )
            archive.addfile(header, io.BytesIO(image))
    files.write(uri := f"{folder}/{_hash(content.getvalue())}.tar", content.getvalue())
    for image, about in held:
        name, start = places[image]
        address = Member(uri, start, start + len(image)).address(name)
        yield ImageRef(name, address, key_of(address, None, None)), about


def _hash(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()
