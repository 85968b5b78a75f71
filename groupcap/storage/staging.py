"""Replace a folder of results so that a folder with `_SUCCESS` in it is always whole."""

import gzip
import json
import re
import tempfile
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from groupcap.errors import InputError
from groupcap.storage import files

SUCCESS = "_SUCCESS"
_STAGING = "_staging"


class Staging:
    """Collects files under `folder/_staging/`, then swaps them in.

    `own` matches the paths that this kind of result consists of; nothing else is ever deleted.
    A folder that holds other files is refused on construction, so construct this before the work.
    """

    def __init__(self, folder: str, own: re.Pattern[str]) -> None:
        self.folder = folder
        self._own = own
        self._area = f"{folder}/{_STAGING}/{uuid.uuid4().hex}"
        self._names: list[str] = []
        self._refuse_strangers()

    def add(self, name: str, content: bytes | Path) -> None:
        files.write(self._staged(name), content)
        self._names.append(name)

    def add_json(self, name: str, values: dict[str, Any]) -> None:
        self.add(name, json.dumps(values, indent=2).encode())

    def add_table(self, name: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd")
        self.add(name, sink.getvalue().to_pybytes())

    def add_side_table(self, name: str, rows: Iterable[dict[str, Any]]) -> None:
        """Gzipped JSON Lines in the folder `name`, which a `**/*.parquet` glob does not meet."""
        with tempfile.NamedTemporaryFile(prefix="groupcap-") as file:
            with gzip.open(file.name, "wt", encoding="utf-8") as lines:
                lines.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
            self.add(f"{name}/part-00000.jsonl.gz", Path(file.name))

    def publish(self) -> None:
        files.delete(f"{self.folder}/{SUCCESS}")
        for entry in list(files.walk(self.folder)):
            if self._own.fullmatch(entry.path):
                files.delete(f"{self.folder}/{entry.path}")
        for name in self._names:
            files.move(self._staged(name), f"{self.folder}/{name}")
        files.write(f"{self.folder}/{SUCCESS}", b"")
        files.delete_folder(f"{self.folder}/{_STAGING}")  # with what killed runs left there

    def _staged(self, name: str) -> str:
        return f"{self._area}/{name}.staged"  # the suffix keeps it from a `**/*.parquet` glob

    def _refuse_strangers(self) -> None:
        if files.exists(self.folder):
            raise InputError(f"{self.folder} is a file; the output needs a folder")
        ours, lookalike = False, None
        for entry in files.walk(self.folder):
            if entry.path == SUCCESS or entry.path.startswith(f"{_STAGING}/"):
                ours = True
            elif self._own.fullmatch(entry.path):
                lookalike = entry.path
            elif not entry.path.startswith((".", "_")):  # table readers skip those
                raise self._refusal(entry.path)
        if lookalike and not ours:
            raise self._refusal(lookalike)

    def _refusal(self, path: str) -> InputError:
        return InputError(
            f"{self.folder} holds {path}, which this command did not write; "
            "choose a new or empty folder"
        )
