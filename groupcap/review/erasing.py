"""Erase owners from an output: their decisions, a writer's answers, their rows and the pages."""

import gzip
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from groupcap.albums.writer import answers
from groupcap.errors import InputError
from groupcap.results import nights
from groupcap.results.published import Published, read_side_file
from groupcap.results.single_file import is_file_name
from groupcap.review import decisions
from groupcap.review.sheet import Sheet
from groupcap.storage import files
from groupcap.storage.lock import locked


@dataclass
class Erasure:
    """Each file is replaced whole, so an erasure that is cut short is finished by another."""

    owners: Sequence[str]
    counts: Counter[str] = field(default_factory=Counter)  # of albums' rows, decisions and pages
    found: set[str] = field(default_factory=set)  # the owners of whom there was anything

    def erase_from(self, out: str) -> None:
        sheet = Sheet(out) if is_file_name(out) else None
        root = sheet.output.folder if sheet else out
        outputs = nights.all_dates(root) or [Published(root)]
        if not (outputs[0].caption_files() or decisions.decision_files(root) or files.exists(out)):
            raise InputError(f"{out} is not the output of caption or nightly")
        if out.rpartition("/")[2].startswith("date="):
            raise InputError(f"--out {out} is one night; give the prefix that has all of them")
        if all(each.summary().get("layout") == "one owner" for each in outputs):
            raise InputError(f"all of {out} is one owner's; to erase them, delete it")
        with ExitStack() as held:
            for output in outputs:  # a job that is running would publish the owner again
                held.enter_context(locked(output.folder))
            for uri in decisions.decision_files(root):
                self._from_decisions(uri)
            for owner in self.owners:
                self._from_answers(answers.folder_of(root, owner), owner)
            for output in outputs:
                self._from_output(output)
            if sheet:
                sheet.erase(self._is_theirs)

    def _is_theirs(self, group_id: str) -> bool:
        top = group_id.partition("/")[0]
        theirs = [owner for owner in self.owners if top == owner.replace("/", "%2F")]
        self.found.update(theirs)
        return bool(theirs)

    def _from_decisions(self, uri: str) -> None:
        lines = [line for line in files.read(uri).split(b"\n") if line.strip()]
        pairs = zip(lines, decisions.read_file(uri), strict=True)
        kept = [line + b"\n" for line, each in pairs if not self._is_theirs(each.group_id)]
        self.counts["decisions"] += len(lines) - len(kept)
        if not kept:
            files.delete(uri)
        elif len(kept) < len(lines):
            files.write(uri, b"".join(kept))

    def _from_answers(self, folder: str, owner: str) -> None:
        if uris := [f"{folder}/{entry.path}" for entry in files.walk(folder)]:
            self.counts["answers"] += sum(len(files.read(uri).splitlines()) for uri in uris)
            self.found.add(owner)
            files.delete_folder(folder)

    def _from_output(self, output: Published) -> None:
        summary, folder = output.summary(), output.folder
        if summary.get("kind", "albums") != "albums":
            raise InputError(f"{folder} has {summary['kind']}, and only albums have owners")
        files.delete_folder(f"{folder}/_staging")  # of a job that was killed
        self.counts["pages"] += files.exists(page := f"{folder}/_report.html")
        files.delete(page)
        # A table may name any image for any owner, so nothing says whose one that failed is.
        is_table = summary.get("layout") in ("owner column", "no owner")

        def may_be_theirs(failure: dict[str, Any]) -> bool:
            return is_table or any(f"/{owner}/" in failure["image"] for owner in self.owners)

        for uri in output.side_files("_failures"):
            _drop_rows(uri, may_be_theirs)
        for uri in (
            uri
            for n in ("_inputs", "_sample", "_photos", "_deleted")
            for uri in output.side_files(n)
        ):
            _drop_rows(uri, lambda row: self._is_theirs(row["group_id"]))
        self.counts["rows"] += sum(map(self._from_captions, output.caption_files()))
        if summary:
            summary = self._without_examples(summary)
            failures = summary.get("failure_examples", ())
            summary["failure_examples"] = [each for each in failures if not may_be_theirs(each)]
            summary["groups"] = sum(map(len, output.tables(["group_id"])))
            files.write(f"{folder}/_run.json", json.dumps(summary, indent=2).encode())

    def _from_captions(self, uri: str) -> int:
        with files.local_copy(uri) as path, files.damage_named(uri):
            table = pq.ParquetFile(path).read()
        is_kept = [not self._is_theirs(each) for each in table["group_id"].to_pylist()]
        if not all(is_kept):
            pq.write_table(
                table.filter(is_kept), sink := pa.BufferOutputStream(), compression="zstd"
            )
            files.write(uri, sink.getvalue().to_pybytes())
        return is_kept.count(False)

    def _without_examples(self, summary: dict[str, Any]) -> dict[str, Any]:
        for name in summary.keys() & {"examples", "example_titles"}:
            summary[name] = {id: v for id, v in summary[name].items() if not self._is_theirs(id)}
        for name in summary.keys() & {"doubtful_examples"}:
            summary[name] = [id for id in summary[name] if not self._is_theirs(id)]
        for name in summary.keys() & {"example_changes"}:
            summary[name] = [row for row in summary[name] if not self._is_theirs(row["group_id"])]
        return summary


def _drop_rows(uri: str, is_dropped: Callable[[dict[str, Any]], bool]) -> None:
    rows = list(read_side_file(uri))
    if len(kept := [row for row in rows if not is_dropped(row)]) < len(rows):
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in kept)
        files.write(uri, gzip.compress(lines.encode()))
