"""WebDataset shards: tar files in which an image and its caption share a name."""

import hashlib
import io
import itertools
import json
import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from groupcap import limits
from groupcap.errors import InputError, RunError
from groupcap.inputs import cells
from groupcap.photos.address import IMAGE_SUFFIX, ImageRef, key_of
from groupcap.photos.fetch import Member
from groupcap.storage import files

_SHARD = re.compile(r"(.*/)?[^./][^/]*\.(tar|tar\.gz|tgz)", re.IGNORECASE)
_BRACES = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_PICTURE = re.compile(rf".*{IMAGE_SUFFIX}", re.IGNORECASE)
_TEXTS = (".txt", ".text", ".caption")
_JSON_FIELDS = ("caption", "captions", "text", "txt", "description")
_MOST_SHARDS = 1_000_000
_READ_BYTES = 2**20  # at a time; in S3 each is a request
_GLANCE = 100  # samples


@dataclass
class _Sample:
    images: list[ImageRef | bytes] = field(default_factory=list)
    in_text: list[str] = field(default_factory=list)
    in_json: list[str] = field(default_factory=list)

    @property
    def captions(self) -> list[str]:
        return self.in_text or self.in_json


def find_shards(uri: str) -> list[str]:
    """Those of one shard, a pattern such as `{00..09}.tar`, or a folder. None for other corpora."""
    if _SHARD.fullmatch(uri):
        return _expanded(uri)
    paths = (entry.path for entry in files.walk(uri)) if files.is_folder(uri) else ()
    shards = [f"{uri}/{path}" for path in paths if _SHARD.fullmatch(path) and path[0] not in "._"]
    # A folder may hold a table beside the archive that its photos came in.
    with suppress(InputError), closing(_unarchived(shards, None, Counter())) as samples:
        if any(each.images and each.captions for each in itertools.islice(samples, _GLANCE)):
            return shards
    return []


def read_shards(
    shards: list[str], encoding: str | None, skipped: Counter[str]
) -> Iterator[tuple[ImageRef | bytes, list[str]]]:
    """Each image with its captions. An image in a compressed shard comes as its bytes."""
    has_captions = False
    for sample in _unarchived(shards, encoding, skipped):
        if sample.images and sample.captions:
            has_captions = True
            yield sample.images[0], sample.captions
        else:
            skipped[f"samples have no {'caption' if sample.images else 'image'}"] += 1
    if not has_captions:
        raise InputError(
            f"{shards[0]}: no image has a caption next to it, as NAME.txt or in NAME.json. "
            "The files of one sample must follow each other, as `tar --sort=name` puts them"
        )


def _expanded(pattern: str) -> list[str]:
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    numbers = range(int(braces[1]), int(braces[2]) + 1)
    if not 0 < len(numbers) <= _MOST_SHARDS:
        raise InputError(f"{pattern} must name from 1 to {_MOST_SHARDS:,} shards")
    return [pattern.replace(braces[0], f"{n:0{len(braces[1])}}", 1) for n in numbers]


def _unarchived(
    shards: list[str], encoding: str | None, skipped: Counter[str]
) -> Generator[_Sample, None, None]:
    """The samples of the shards that are not archived. There must be such a shard."""
    reason = "shards are archived; restore them in S3"
    for shard in shards:
        try:
            yield from _samples(shard, encoding)
        except RunError as error:
            skipped[reason] += 1
            if not files.is_archived(error) or skipped[reason] == len(shards):
                raise


def _samples(shard: str, encoding: str | None) -> Generator[_Sample, None, None]:
    version = files.local_version(shard) or str(files.size(shard))
    try:
        with (
            files.open_seekable(shard) as file,
            tarfile.open(fileobj=file, mode="r|*", bufsize=_READ_BYTES) as archive,
        ):
            is_plain = (
                shard.lower().endswith(".tar") and files.read_range(shard, 0, 2) != b"\x1f\x8b"
            )
            members = (m for m in archive if m.isfile() and m.name.rpartition("/")[2][:1] != ".")
            for _, own in itertools.groupby(members, lambda m: re.sub(r"\.[^/]*$", "", m.name)):
                sample = _Sample()
                for member in own:
                    if _PICTURE.fullmatch(member.name) and is_plain:
                        sample.images.append(_in_place(shard, version, member))
                    else:
                        _read(archive, member, sample, encoding)
                yield sample
    except (tarfile.TarError, EOFError, zlib.error, ValueError, cells.BadCell) as error:
        raise InputError(f"{shard} cannot be read as a WebDataset shard: {error}") from None


def _in_place(shard: str, version: str, member: tarfile.TarInfo) -> ImageRef:
    name = member.name.encode(errors="replace").decode()
    address = Member(shard, member.offset_data, member.offset_data + member.size).address(name)
    return ImageRef(f"{shard.rpartition('/')[2]}/{name}", address, key_of(address, None, version))


def _read(
    archive: tarfile.TarFile, member: tarfile.TarInfo, sample: _Sample, encoding: str | None
) -> None:
    name, is_picture = member.name.lower(), _PICTURE.fullmatch(member.name)
    if not (is_picture or name.endswith((*_TEXTS, ".json"))):
        return
    if member.size > (most := limits.FILE_BYTES if is_picture else limits.LINE_CHARACTERS):
        raise ValueError(f"{member.name} has more than {most:,} bytes")
    content = file.read() if (file := archive.extractfile(member)) else b""
    try:
        if is_picture:
            sample.images.append(content)
        elif name.endswith(_TEXTS):
            sample.in_text += cells.sentences(content.decode(encoding or "utf-8-sig").splitlines())
        elif isinstance(about := json.loads(content), dict):
            sample.in_json += cells.sentences(
                next(filter(None, map(about.get, _JSON_FIELDS)), None)
            )
    except UnicodeDecodeError:
        raise ValueError(
            f"{member.name} is not in {encoding or 'UTF-8'}; give --encoding"
        ) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{member.name} is not JSON: {error}") from None


# ---- Give an address to images that have none, such as those in a Parquet file's cells.
#
# They are copied into tar files, from which any worker, and any later training, can read one.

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
