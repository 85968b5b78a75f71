"""Replace a folder of results so that a folder with `_SUCCESS` in it is always whole."""

import gzip
import io
import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from groupcap.errors import GroupcapError, InputError
from groupcap.storage import files
from groupcap.storage.lock import Confirm, locked
from groupcap.storage.scratch import batched

SUCCESS = "_SUCCESS"
_STAGING = "_staging"
_SWAPPING = f"{_STAGING}/swapping"  # says whose the files are while there is no _SUCCESS
_FILES_A_CONFIRMATION = 128
_STAGED = re.compile(rf"{_STAGING}/[0-9a-f]{{32}}/.+|{_SWAPPING}")


@contextmanager
def open_staging(folder: str, own: re.Pattern[str]) -> Iterator["Staging"]:
    """Reserve `folder` for this run. Enter this before the work, since it may be refused.

    `own` matches the paths that this kind of result consists of; nothing else is ever deleted.
    """
    check_folder(folder, own)
    with locked(folder) as confirm:
        staging = Staging(folder, own, confirm)
        try:
            yield staging
        except BaseException:
            with suppress(GroupcapError):  # then the next run does it
                staging.discard()
            raise


def check_folder(folder: str, own: re.Pattern[str]) -> None:
    """Refuse a folder that holds other files than an earlier result."""
    ours, stranger, lookalike = False, None, None
    for entry in files.walk(folder):
        if entry.path == SUCCESS or _STAGED.fullmatch(entry.path):
            ours = True
        elif own.fullmatch(entry.path):
            lookalike = entry.path
        elif not entry.path.startswith((".", "_")):  # table readers skip those
            stranger = entry.path
            break
    if path := stranger or (None if ours else lookalike):
        raise InputError(
            f"{folder} holds {path}, which this command did not write; choose a new or empty folder"
        )
    if files.is_in_the_way(folder):
        raise InputError(f"{folder} is a file; the output needs a folder")


class StagingArea:
    """Where the files of a result wait to be published. Any worker may add to it."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.names: list[str] = []  # of the files that were added through this object

    def add(self, name: str, content: bytes | Path) -> None:
        files.write(self._staged(name), content)
        self.names.append(name)

    def add_json(self, name: str, values: dict[str, Any]) -> None:
        self.add(name, json.dumps(values, indent=2).encode())

    def add_table(self, name: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd")
        self.add(name, sink.getvalue().to_pybytes())

    def add_side_table(self, name: str, rows: Iterable[dict[str, Any]], part: int = 0) -> None:
        self.add_json_lines(name, map(json.JSONEncoder(ensure_ascii=False).encode, rows), part)

    def add_json_lines(self, name: str, lines: Iterable[str], part: int) -> None:
        """Gzipped, in the folder `name`, which a `**/*.parquet` glob does not meet."""
        with gzip.open(content := io.BytesIO(), "wb", compresslevel=3) as file:
            file.writelines("\n".join([*some, ""]).encode() for some in batched(lines, 1024))
        self.add(f"{name}/part-{part:05}.jsonl.gz", content.getvalue())

    def _staged(self, name: str) -> str:
        return f"{self.uri}/{name}.staged"  # the suffix keeps it from a `**/*.parquet` glob


class Staging(StagingArea):
    """Collects files under `folder/_staging/`, then swaps them in.

    A worker adds files through a StagingArea with the same `uri`, and reports their `names`.
    """

    def __init__(self, folder: str, own: re.Pattern[str], confirm_lock: Confirm) -> None:
        super().__init__(f"{folder}/{_STAGING}/{uuid.uuid4().hex}")
        self.folder = folder
        self._own, self._confirm_lock = own, confirm_lock

    def publish(self) -> None:
        present = [entry.path for entry in files.walk(self.folder)]
        self._confirm_lock()
        files.write(f"{self.folder}/{_SWAPPING}", b"")
        self._delete(SUCCESS)
        self._while_locked(self._delete, [*filter(self._own.fullmatch, present)])
        self._while_locked(self._move_in, self.names)
        self._confirm_lock()
        files.write(f"{self.folder}/{SUCCESS}", b"")
        moved = {self._staged(name).removeprefix(f"{self.folder}/") for name in self.names}
        with suppress(GroupcapError):  # it is published, even if killed runs' files remain
            files.in_threads(self._delete, {_SWAPPING, *filter(_STAGED.fullmatch, present)} - moved)
        files.prune(f"{self.folder}/{_STAGING}")

    def discard(self) -> None:
        files.delete_folder(self.uri)
        files.prune(f"{self.folder}/{_STAGING}")

    def _delete(self, path: str) -> None:
        files.delete(f"{self.folder}/{path}")

    def _move_in(self, name: str) -> None:
        files.move(self._staged(name), f"{self.folder}/{name}")

    def _while_locked(self, operation: Callable[[str], None], paths: list[str]) -> None:
        for start in range(0, len(paths), _FILES_A_CONFIRMATION):
            self._confirm_lock()
            files.in_threads(operation, paths[start : start + _FILES_A_CONFIRMATION])
