"""S3 as the file system that Ray Train keeps checkpoints in.

Arrow's and obstore's ready-made ones fail at a single stray 403. This one goes through `files`, so
each process has our retries and its own credentials. A file is held in memory while it is open.
"""

import io
from typing import IO, Any

from fsspec import AbstractFileSystem
from pyarrow.fs import FileSystem, FSSpecHandler, PyFileSystem

from groupcap.storage import files


def filesystem() -> FileSystem:
    """Its paths are `bucket/key`."""
    return PyFileSystem(FSSpecHandler(_S3()))


class _S3(AbstractFileSystem):
    def info(self, path: str, **_: Any) -> dict[str, Any]:
        if (size := files.size(_uri(path))) is None and not files.is_folder(_uri(path)):
            raise FileNotFoundError(path)
        return _described(path, size)

    def isfile(self, path: str) -> bool:
        return files.exists(_uri(path))  # fsspec's own takes an outage for a missing file

    def ls(self, path: str, **_: Any) -> list[dict[str, Any]]:
        entries, folders = files.children(_uri(path))
        found = [(name, None) for name in folders] + [(each.path, each.size) for each in entries]
        return [_described(f"{path}/{name}", size) for name, size in found]

    def rm(self, path: str, recursive: bool = False) -> None:
        (files.delete_folder if recursive else files.delete)(_uri(path))

    def open(self, path: str, mode: str) -> IO[bytes]:
        return io.BytesIO(files.read(_uri(path))) if mode == "rb" else _Upload(_uri(path))


class _Upload(io.BytesIO):
    def __init__(self, uri: str) -> None:
        self._uri = uri

    def close(self) -> None:
        if not self.closed:
            files.write(self._uri, self.getvalue())
        super().close()

    def __del__(self) -> None:
        """A file that was never closed is not written."""


def _described(path: str, size: int | None) -> dict[str, Any]:
    return {"name": path, "size": size, "type": "directory" if size is None else "file"}


def _uri(path: str) -> str:
    return f"s3://{path.rstrip('/')}"
