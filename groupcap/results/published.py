"""The output folder of a captioning job: its files, what a summary says of it, and reading it."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from groupcap import limits
from groupcap.errors import InputError
from groupcap.groups import ADDED_SCHEMA, CAPTION_SCHEMA, RESULT_SCHEMA, Status, added_columns
from groupcap.storage import files
from groupcap.storage.staging import SUCCESS


@dataclass(frozen=True)
class Published:
    folder: str

    def is_whole(self) -> bool:
        return files.exists(f"{self.folder}/{SUCCESS}")

    def summary(self) -> dict[str, Any]:
        """Empty if it is missing or damaged: the captions stand without it."""
        try:
            return dict(json.loads(files.read(f"{self.folder}/_run.json")))
        except (InputError, ValueError, TypeError):
            return {}

    def columns(self, wanted: Collection[str]) -> Iterator[pa.Table]:
        """Those of them that it has, by their usual names."""
        schema = self.schema()
        usual = added_columns(schema)
        if missing := [name for name in CAPTION_SCHEMA.names if name not in schema.names]:
            raise InputError(f"{self.folder} is not a table of captions: it has no {missing[0]}")
        found = {n: n for n in schema.names if n not in ADDED_SCHEMA.names} | usual
        names = [name for name in found if found[name] in wanted]
        return (
            rows.rename_columns([found[n] for n in rows.column_names])
            for rows in self.tables(names)
        )

    def schema(self) -> pa.Schema:
        for uri in self.caption_files()[:1]:
            with files.open_seekable(uri) as file, files.damage_named(uri):
                return pq.read_schema(file)
        return CAPTION_SCHEMA

    def tables(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        return (rows for uri in self.caption_files() for rows in read_captions(uri, columns))

    def side_table(self, name: str) -> Iterator[dict[str, Any]]:
        return (row for uri in self.side_files(name) for row in read_side_file(uri))

    def caption_files(self) -> list[str]:
        return _files(self.folder, ".parquet")

    def side_files(self, name: str) -> list[str]:
        return _files(f"{self.folder}/{name}", ".jsonl.gz")


def read_captions(uri: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with files.local_copy(uri) as path, files.damage_named(uri):
        for rows in pq.ParquetFile(path).iter_batches(65_536, columns=columns):
            yield pa.Table.from_batches([rows])


def read_results(uri: str) -> Iterator[pa.Table]:
    """Our columns under their usual names. One that an earlier release lacked is null."""
    with files.local_copy(uri) as path, files.damage_named(uri):
        file = pq.ParquetFile(path)
        usual = {name: name for name in CAPTION_SCHEMA.names} | added_columns(file.schema_arrow)
        for rows in file.iter_batches(65_536, columns=list(usual)):
            found = {usual[name]: rows[name] for name in usual}
            columns = [found.get(f.name, pa.nulls(len(rows), f.type)) for f in RESULT_SCHEMA]
            yield pa.table(columns, RESULT_SCHEMA.names).cast(RESULT_SCHEMA)


def read_side_file(uri: str) -> Iterator[dict[str, Any]]:
    with files.local_copy(uri) as path, files.damage_named(uri), gzip.open(path) as lines:
        yield from map(json.loads, lines)


def _files(folder: str, suffix: str) -> list[str]:
    names = sorted(entry.path for entry in files.children(folder)[0])
    return [f"{folder}/{n}" for n in names if n.endswith(suffix) and not n.startswith((".", "_"))]


# ---- The output folder of a captioning job.

CAPTION_FILES = re.compile(
    r"captions-\d{5}\.parquet|_run\.json|_report\.html"
    r"|_(failures|queries|evidence|clicks|deleted|inputs|sample|photos)/part-\d{5}\.jsonl\.gz"
)

SAMPLED_GROUPS = limits.REPORT_GROUPS  # in `_sample/`

_EXAMPLES = 10


@dataclass
class Tally:
    """What a summary says of the captions."""

    statuses: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    doubtful: list[str] = field(default_factory=list)  # among the examples
    titles: dict[str, str] = field(default_factory=dict)  # of the examples that are albums

    def add(self, statuses: Counter[str], examples: pa.Table) -> None:
        self.statuses += statuses
        for row in examples.slice(0, _EXAMPLES - len(self.examples)).to_pylist():
            self.examples[row["group_id"]] = row["caption"]
            if row["suggested_title"]:
                self.titles[row["group_id"]] = row["suggested_title"]
            if (row["title_status"] or row["status"]) != Status.OK:
                self.doubtful.append(row["group_id"])

    def summary(self) -> dict[str, Any]:
        return {
            "statuses": dict(self.statuses.most_common()),
            "examples": self.examples,
            "doubtful_examples": self.doubtful,
            "example_titles": self.titles,
        }


def examples_of(captions: pa.Table) -> pa.Table:
    captioned = captions.select(
        ["group_id", "caption", "status", "suggested_title", "title_status"]
    )
    captioned = captioned.filter(captioned["caption"].is_valid())
    return captioned.take(pa.arange(0, min(_EXAMPLES, len(captioned))))


def file_name(number: int) -> str:
    return f"captions-{number:05}.parquet"
