"""The same few operations on a local path and on an `s3://` address."""

import io
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow as pa

from groupcap.errors import InputError, RunError
from groupcap.storage import aws, retries, s3
from groupcap.storage.retries import repeated
from groupcap.storage.temporary import temporary_folder

Location = str | os.PathLike[str]

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS = 32
_PART_BYTES = 64 * 2**20  # few parts, since an upload starts again if one fails
_JOB_FOLDER = "/runtime_resources/working_dir_files/"  # where `ray job submit` unpacks the code
_DAMAGE = (
    *(pa.ArrowException, OSError, EOFError, zlib.error),
    *(UnicodeError, OverflowError, json.JSONDecodeError),
)


@dataclass(frozen=True, slots=True)
class Entry:
    """A file found under a folder."""

    path: str  # relative to the folder, with forward slashes
    version: str  # changes when the content does
    size: int


def is_s3(uri: str) -> bool:
    return uri.startswith("s3://")


def absolute(location: Location) -> str:
    """The form in which every other function here takes a location."""
    uri = os.fspath(location)
    if is_s3(uri):
        return uri.rstrip("/")
    if "://" in uri:
        raise InputError(f"{uri.partition('?')[0]}: expected a local path or an s3:// address")
    return os.path.abspath(Path(uri).expanduser())  # noqa: PTH100 (resolve() would follow links)


def destination(location: Location) -> str:
    """The absolute form of a place to write in. One that would not outlive the job is refused."""
    if _JOB_FOLDER in (uri := absolute(location)):
        raise InputError(
            f"{location} is in the Ray job's temporary folder, and would be lost with it; "
            "give an absolute path or s3://"
        )
    if is_s3(uri):
        s3.split_for_writing(uri)
    return uri


def parent(uri: str) -> str:
    return uri.rpartition("/")[0] or "/"


def local_version(path: str) -> str:
    """Size and modification time, or nothing if the file cannot be seen."""
    try:
        status = os.stat(path)  # noqa: PTH116 (called for every image; Path doubles the cost)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size}-{status.st_mtime_ns}"


def exists(uri: str) -> bool:
    """Whether `uri` is a file."""
    return size(uri) is not None


def size(uri: str) -> int | None:
    """In bytes, or None unless `uri` is a file."""
    if not is_s3(uri):
        return Path(uri).stat().st_size if Path(uri).is_file() else None
    bucket, key = s3.split(uri)
    with explained(uri), suppress(FileNotFoundError):
        return repeated(lambda: s3.size(bucket, key)) if key else None
    return None


def is_in_the_way(uri: str) -> bool:
    """Whether a file has the name that a folder needs. In S3 both can, so none is looked for."""
    return not is_s3(uri) and exists(uri)


def is_folder(uri: str) -> bool:
    """In S3, a folder is a prefix with something under it."""
    return next(walk(uri), None) is not None if is_s3(uri) else Path(uri).is_dir()


def read(uri: str) -> bytes:
    with explained(uri):
        if not is_s3(uri):
            return Path(uri).read_bytes()
        return repeated(lambda: b"".join(s3.download(*s3.split(uri))[1]))


def read_range(uri: str, start: int, end: int) -> bytes:
    """As much of the range as the file has."""
    with explained(uri):
        if is_s3(uri):
            return repeated(lambda: s3.download_range(*s3.split(uri), start, end))
        with Path(uri).open("rb") as file:
            file.seek(start)
            return file.read(end - start)


def open_seekable(uri: str) -> IO[bytes]:
    """For a reader that needs only parts of a file. In S3, each read is a request."""
    with explained(uri):
        if not is_s3(uri):
            return Path(uri).open("rb")
        length = repeated(lambda: s3.size(*s3.split(uri)))
    return io.BufferedReader(_RemoteFile(uri, length))


class _RemoteFile(io.RawIOBase):
    def __init__(self, uri: str, length: int) -> None:
        self._uri, self._length, self._position = uri, length, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._length)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._length, self._position + len(buffer))
        if end <= start:
            return 0
        buffer[: end - start], self._position = read_range(self._uri, start, end), end
        return end - start


def in_threads(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Make many requests at once. After a failure, those that have not begun are dropped."""
    threads = ThreadPoolExecutor(_THREADS)
    try:
        return list(threads.map(request, items))
    finally:
        threads.shutdown(cancel_futures=True)


@contextmanager
def local_copy(uri: str) -> Iterator[Path]:
    """The file itself if it is local, and otherwise a temporary download."""
    if not is_s3(uri):
        with explained(uri), Path(uri).open("rb"):
            pass
        yield Path(uri)
        return
    with temporary_folder() as folder:
        with explained(uri), (folder / "copy").open("wb") as copy:
            repeated(lambda: _download(uri, copy))
        yield folder / "copy"


def _download(uri: str, file: IO[bytes]) -> None:
    file.seek(0)
    file.truncate()
    file.writelines(s3.download(*s3.split(uri))[1])
    file.flush()


def write(uri: str, content: bytes | Path) -> None:
    """Store bytes or a local file's content. Readers see all of it or none."""
    with explained(uri):
        if is_s3(uri):
            bucket, key = s3.split_for_writing(uri)
            repeated(lambda: s3.bucket(bucket).put(key, content, chunk_size=_PART_BYTES))
            return
        path = Path(uri)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            if isinstance(content, Path):
                shutil.copyfile(content, partial)
            else:
                partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def make_private(folder: str, even_if_old: bool = False) -> None:
    """Make a local folder that only its owner can enter."""
    if not is_s3(folder):
        with explained(folder):
            Path(folder).mkdir(0o700, parents=True, exist_ok=True)
        if even_if_old:
            with suppress(OSError):  # it is someone else's, who has shared it
                Path(folder).chmod(0o700)


def move(source: str, target: str) -> None:
    """Rename a file within one disk or one bucket."""
    with explained(target):
        if is_s3(source):
            bucket, key = s3.split_for_writing(source)
            repeated(lambda: s3.bucket(bucket).copy(key, s3.split_for_writing(target)[1]))
            delete(source)
        else:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            Path(source).replace(target)


def delete(uri: str) -> None:
    """Delete a file, if it is there."""
    with explained(uri), suppress(FileNotFoundError):
        if is_s3(uri):
            bucket, key = s3.split_for_writing(uri)
            repeated(lambda: s3.bucket(bucket).delete(key))
        else:
            Path(uri).unlink()


def delete_folder(uri: str) -> None:
    if is_s3(uri):
        in_threads(delete, [f"{uri}/{entry.path}" for entry in walk(uri)])
    elif Path(uri).exists():
        with explained(uri):
            shutil.rmtree(uri)


def prune(uri: str) -> None:
    """Remove a local folder and those under it, as far as they are empty."""
    for folder, _, _ in [] if is_s3(uri) else os.walk(uri, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()


def walk(uri: str) -> Iterator[Entry]:
    """Every file under a folder or prefix, at any depth; none if there is no such folder."""
    with explained(uri):
        if is_s3(uri):
            for entries, _ in _list_s3(uri, by_folder=False):
                yield from entries
        elif Path(uri).is_dir():
            yield from _walk_disk(uri)


def children(uri: str) -> tuple[list[Entry], list[str]]:
    """The files directly in a folder or prefix, and the names of its subfolders."""
    with explained(uri):
        if not is_s3(uri):
            return list_disk(uri) if os.path.isdir(uri) else ([], [])  # noqa: PTH112 (never raises)
        pages = list(_list_s3(uri, by_folder=True))
        return [e for page in pages for e in page[0]], [name for page in pages for name in page[1]]


def _list_s3(uri: str, by_folder: bool) -> Iterator[tuple[list[Entry], list[str]]]:
    bucket, prefix = s3.split(f"{uri}/")
    start = len(prefix)
    try:
        for page in s3.pages(bucket, prefix, by_folder):
            entries = [
                Entry(key[start:], f"{size}-{e_tag}", size)
                for key, size, e_tag in page.objects
                if not key.endswith("/")  # as the AWS console marks a folder
            ]
            yield entries, [each[start:-1] for each in page.prefixes]
    except s3.errors() as error:
        if retries.answer(error) == (403, "AccessDenied"):
            raise RunError(f"{uri}: {s3.explain(error)}: listing needs s3:ListBucket") from error
        raise


def _walk_disk(root: str, prefix: str = "") -> Iterator[Entry]:
    entries, subfolders = list_disk(root, prefix)
    yield from entries
    for folder in subfolders:
        if not Path(root, folder).is_symlink():
            yield from _walk_disk(root, f"{folder}/")


def list_disk(root: str, prefix: str = "") -> tuple[list[Entry], list[str]]:
    """The files and the subfolders in `root/prefix`, each sorted, by their paths from `root`."""
    entries, subfolders = [], []
    with os.scandir(f"{root}/{prefix}") as listing:
        for each in sorted(listing, key=lambda each: each.name):
            if os.path.isdir(each) if each.is_symlink() else each.is_dir():  # noqa: PTH112
                subfolders.append(prefix + each.name)
            else:
                version = local_version(each.path)
                size = int(version.partition("-")[0] or 0)
                entries.append(Entry(prefix + each.name, version, size))
    return entries, subfolders


@contextmanager
def damage_named(uri: str) -> Iterator[None]:
    """Around the decoding of a file that is already open."""
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{uri} is damaged: {error}") from error


def is_archived(error: Exception) -> bool:
    """Whether a read failed because the object must first be restored in S3."""
    return retries.answer(error).code == retries.ARCHIVED


@contextmanager
def explained(uri: str) -> Iterator[None]:
    """Turn a client's error into one that names the location and the cause."""
    try:
        yield
    except FileNotFoundError as error:
        cause = "no such bucket" if "NoSuchBucket" in str(error) else "no such file"
        raise InputError(f"{uri}: {cause}") from error
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{error.filename or uri}: {error.strerror}") from error
    except s3.errors() as error:
        if "NoSuchBucket" in str(error):
            raise InputError(f"{uri}: no such bucket") from error
        if not retries.answer(error).status:
            aws.keys()  # which says so more plainly, if they could not be renewed
        raise RunError(f"{uri}: {s3.explain(error)}") from error
    except OSError as error:
        raise RunError(f"{uri}: {error.strerror or error}") from error
