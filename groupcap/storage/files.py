"""The same few operations on a local path and on an `s3://` address."""

import itertools
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from groupcap.errors import InputError, RunError
from groupcap.storage import s3

Location = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Entry:
    """A file found under a folder."""

    path: str  # relative to the folder, with forward slashes
    version: str  # changes when the content does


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
    if not is_s3(uri):
        return Path(uri).is_file()
    bucket, key = s3.split(uri)
    with _explained(uri), suppress(FileNotFoundError):
        return bool(key and s3.bucket(bucket).head(key))
    return False


def is_folder(uri: str) -> bool:
    """In S3, a folder is a prefix with something under it."""
    return next(walk(uri), None) is not None if is_s3(uri) else Path(uri).is_dir()


def read(uri: str) -> bytes:
    with _explained(uri):
        if not is_s3(uri):
            return Path(uri).read_bytes()
        bucket, key = s3.split(uri)
        return bytes(s3.bucket(bucket).get(key).bytes())


@contextmanager
def local_copy(uri: str) -> Iterator[Path]:
    """The file itself if it is local, and otherwise a temporary download."""
    if not is_s3(uri):
        with _explained(uri), Path(uri).open("rb"):
            pass
        yield Path(uri)
        return
    bucket, key = s3.split(uri)
    with tempfile.NamedTemporaryFile(prefix="groupcap-") as copy:
        with _explained(uri):
            copy.writelines(s3.bucket(bucket).get(key).stream())
            copy.flush()
        yield Path(copy.name)


def write(uri: str, content: bytes | Path) -> None:
    """Store bytes or a local file's content. Readers see all of it or none."""
    with _explained(uri):
        if is_s3(uri):
            bucket, key = s3.split(uri)
            s3.bucket(bucket).put(key, content)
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


def move(source: str, destination: str) -> None:
    """Rename a file within one disk or one bucket."""
    with _explained(destination):
        if is_s3(source):
            bucket, key = s3.split(source)
            s3.bucket(bucket).rename(key, s3.split(destination)[1])
        else:
            Path(destination).parent.mkdir(parents=True, exist_ok=True)
            Path(source).replace(destination)


def delete(uri: str) -> None:
    """Delete a file, if it is there."""
    with _explained(uri), suppress(FileNotFoundError):
        if is_s3(uri):
            bucket, key = s3.split(uri)
            s3.bucket(bucket).delete(key)
        else:
            Path(uri).unlink()


def delete_folder(uri: str) -> None:
    if is_s3(uri):
        for entry in list(walk(uri)):
            delete(f"{uri}/{entry.path}")
    elif Path(uri).exists():
        with _explained(uri):
            shutil.rmtree(uri)


def walk(uri: str) -> Iterator[Entry]:
    """Every file under a folder or prefix, at any depth; none if there is no such folder."""
    with _explained(uri):
        if is_s3(uri):
            yield from _walk_s3(uri)
        elif Path(uri).is_dir():
            yield from _walk_disk(uri)


def _walk_s3(uri: str) -> Iterator[Entry]:
    bucket, prefix = s3.split(uri)
    pages = s3.bucket(bucket).list(prefix or None, chunk_size=1000)
    items = (item for page in pages for item in page)
    for item, following in itertools.pairwise(itertools.chain(items, [None])):
        assert item is not None
        key = item["path"]
        # The AWS console and Arrow mark a folder with an empty `name/`, which is listed as `name`.
        has_children = following is not None and following["path"].startswith(f"{key}/")
        if item["size"] == 0 and (has_children or not exists(f"s3://{bucket}/{key}")):
            continue
        if path := key.removeprefix(prefix).lstrip("/"):
            yield Entry(path, f"{item['size']}-{item['e_tag']}")


def _walk_disk(root: str) -> Iterator[Entry]:
    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(root, onerror=fail):
        subfolders.sort()
        for name in sorted(names):
            path = f"{folder}/{name}"
            yield Entry(path[len(root) :].lstrip("/"), local_version(path))


@contextmanager
def _explained(uri: str) -> Iterator[None]:
    """Turn a client's error into one that names the location and the cause."""
    from obstore.exceptions import BaseError

    try:
        yield
    except FileNotFoundError as error:
        cause = "no such bucket" if "NoSuchBucket" in str(error) else "no such file"
        raise InputError(f"{uri}: {cause}") from error
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{error.filename or uri}: {error.strerror}") from error
    except OSError as error:
        raise RunError(f"{uri}: {error.strerror or error}") from error
    except BaseError as error:
        if "NoSuchBucket" in str(error):
            raise InputError(f"{uri}: no such bucket") from error
        raise RunError(f"{uri}: {s3.explain(error)}") from error
