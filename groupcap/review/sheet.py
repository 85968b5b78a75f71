"""An output that is one file. People type into it, and what they type becomes decisions.

The file is a view of an ordinary output in a hidden folder beside it.
"""

import gzip
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import pyarrow as pa

from groupcap.errors import InputError
from groupcap.groups import RESULT_SCHEMA, added_columns
from groupcap.inputs import parquet
from groupcap.inputs.columns import Naming
from groupcap.inputs.formats import read_records
from groupcap.progress import counted, log, silenced
from groupcap.results import single_file
from groupcap.results.published import Published, read_captions, read_side_file
from groupcap.review.decisions import Decision
from groupcap.review.edits import COLUMN, MARK, Row, WrittenRow, edits_in, origins, text_of
from groupcap.storage import files
from groupcap.storage.temporary import temporary_folder
from groupcap.summaries import CaptionSummary

_RUNS_REMEMBERED = 30
_FOR_SPREADSHEETS = (".csv", ".tsv", ".xlsx")


class Sheet:
    def __init__(self, uri: str) -> None:
        single_file.check_format(uri)
        parent, _, name = uri.rpartition("/")
        self.uri, self.output = uri, Published(f"{parent}/.{name}.groupcap")
        self._suffix = single_file.suffix_of(uri)
        self._history = f"{self.output.folder}/_written.jsonl.gz"
        self._backup = f"{self.output.folder}/_edited{self._suffix}"

    def update(self, run: Callable[[str, list[Decision]], CaptionSummary]) -> CaptionSummary:
        """`run` publishes in a folder, given some decisions. Typing may go on while it works."""
        written, taken, results = self._written(), set[tuple[str, ...]](), list[CaptionSummary]()
        while True:
            rows = self._read(is_known=bool(written))
            found = self._edits(rows, written, has_run=bool(results))
            edits = [each for each in found if (each.group_id, each.kind, each.value) not in taken]
            if results and not edits:
                break
            if edits:
                log.info(f"keeping {counted(len(edits), 'edits')} from {self.uri}")
            if edits and not written:
                log.warning(
                    f"{self.uri} is from an earlier release, so each title in it is kept as typed. "
                    "Clear a title's cell to have a new one suggested"
                )
            taken.update((each.group_id, each.kind, each.value) for each in edits)
            results.append(run(self.output.folder, edits))
        if taken:
            files.write(self._backup, files.read(self.uri))
        self._write(rows, written)
        return replace(results[-1], embedded=results[0].embedded, cached=results[0].cached)

    def erase(self, is_erased: Callable[[str], bool]) -> None:
        """Take those ids' rows out of the file and its copies. Other edits stay as they are."""
        files.delete(self._backup)
        written = self._written()
        if rows := self._read(is_known=bool(written)):
            schema = pa.schema(dict.fromkeys(_columns(rows), pa.string()))
            pairs = zip(rows, origins(rows, written), strict=True)
            kept = [
                r for r, was in pairs if not is_erased(was.id if was else text_of(r["group_id"]))
            ]
            self._save(next(read_captions(self.uri)).schema if self._is_parquet else schema, kept)
        self._remember(each for each in written if not is_erased(each.id))

    def _edits(
        self, rows: list[Row], written: list[WrittenRow], has_run: bool
    ) -> Iterator[Decision]:
        """In a row that is not remembered, a title that is not today's is taken to be typed."""
        if not (rows and self.output.is_whole()):
            return
        schema, is_albums = self.output.schema(), self.output.summary().get("kind") == "albums"
        usual = {usual: name for name, usual in added_columns(schema).items()}
        title = usual["suggested_title"] if is_albums else ""
        todays = [WrittenRow.of(row, 0, {}) for row in self._rows()] if has_run else []
        pairs = zip(rows, origins(rows, written), origins(rows, todays), strict=True)
        for row, was, today in pairs:
            if was:  # a column of the person's own may have been deleted
                yield from edits_in(
                    row, was, row.keys() | (was.cells.keys() - {*schema.names}), title
                )
            elif has_run and (id := text_of(row.get("group_id"))):
                names = row.keys() - ({*schema.names} - {title or "caption"})
                yield from edits_in(
                    row, today or WrittenRow.of({"group_id": id}, 0, {}), names, title
                )

    def _write(self, old: list[Row], written: list[WrittenRow]) -> None:
        """The columns keep the order that they have, and rows that a person added come last."""
        inputs = {row["group_id"]: row for row in self.output.side_table("_inputs")}
        typed = {id: _typed_cells(row) for id, row in inputs.items()}
        as_saved = {text_of(row.get("group_id")): row for row in old}
        rows = []
        for row in self._rows():
            saved = as_saved.get(id := row["group_id"], {})
            for name, text in typed.get(id, {}).items():  # in its type, where the file has types
                row[name] = saved[name] if text_of(saved.get(name)) == text_of(text) else text
                if self._suffix == ".xlsx":
                    row[name] = _as_excel_reads(text)
            rows.append(row)
        run, ids = 1 + max((each.run for each in written), default=0), {r["group_id"] for r in rows}
        now = [WrittenRow.of(row, run, inputs.get(row["group_id"], {})) for row in rows]
        if self._suffix in _FOR_SPREADSHEETS:
            rows = [row | {MARK: each.mark} for row, each in zip(rows, now, strict=True)]
        for row, was in zip(old, origins(old, written), strict=True):
            if not was and text_of(row.get("group_id")) not in ids:
                rows.append({name: cell for name, cell in row.items() if name != MARK})
        ours, edited = self.output.schema(), _columns(typed.values())
        schema = pa.schema(
            ours.field(name) if name in ours.names and name not in edited else (name, pa.string())
            for name in dict.fromkeys([*_columns(old), *ours.names, *_columns(rows)])
        )
        recent = [each for each in written if each.run > run - _RUNS_REMEMBERED]
        self._remember({each.mark: each for each in recent + now}.values())
        self._save(schema, rows)

    def _save(self, schema: pa.Schema, rows: list[Row]) -> None:
        with temporary_folder() as folder:
            path = folder / f"sheet{self._suffix}"
            if self._suffix == ".xlsx" and files.size(self.uri):
                path.write_bytes(files.read(self.uri))
            single_file.write_file(
                path, schema, ({n: r.get(n) for n in schema.names} for r in rows)
            )
            files.write(self.uri, path)

    def _rows(self) -> Iterator[Row]:
        return (row for table in self.output.tables() for row in table.to_pylist())

    def _written(self) -> list[WrittenRow]:
        rows = read_side_file(self._history) if files.exists(self._history) else ()
        return [WrittenRow(**row) for row in rows]

    def _remember(self, written: Iterable[WrittenRow]) -> None:
        lines = "".join(json.dumps(each._asdict(), ensure_ascii=False) + "\n" for each in written)
        files.write(self._history, gzip.compress(lines.encode(), compresslevel=4))

    @property
    def _is_parquet(self) -> bool:
        return parquet.is_parquet(self.uri)

    def _read(self, is_known: bool) -> list[Row]:
        """Its rows. Unless it is known to be ours, it must look like a table of captions."""
        if not files.size(self.uri):
            return []
        if self._is_parquet:
            rows = [row for table in read_captions(self.uri) for row in table.to_pylist()]
            names = [*parquet.layout(self.uri)[0]]
        else:
            rows, names = _read_text(self.uri)
        expected = {"group_id"} if is_known else {"group_id", "confidence"}
        if names and not expected <= {*names}:
            raise InputError(
                f"{self.uri} exists, and this command did not write it; choose another"
            )
        return rows


def _read_text(uri: str) -> tuple[list[Row], list[str]]:
    with silenced():
        try:
            records = list(read_records(uri, Naming()))
        except InputError as error:
            records = []
            with suppress(InputError):  # Excel opens UTF-8 as this, and saves what is typed in it
                records = list(read_records(uri, Naming(), "cp1252"))
            if not records:
                raise error from None
    rows, names = [], list[str]()
    for header, values, place in records:
        names = [n.lower() if n.lower() in RESULT_SCHEMA.names else _unescaped(n) for n in header]
        if len({*names}) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            raise InputError(f"{uri}, {place}: two columns are called {repeated!r}; rename one")
        if values is not None:
            rows.append(dict(zip(names, map(_unescaped, values), strict=True)))
    return rows, _columns(rows) or names


def _typed_cells(inputs: Row) -> dict[str, str]:
    decided = json.loads(inputs.get("decided", "{}")).items()
    return {kind.removeprefix(COLUMN): text for kind, text in decided if kind.startswith(COLUMN)}


def _as_excel_reads(text: str) -> Any:
    if re.fullmatch(r"-?(0|[1-9]\d{,14})(\.\d{1,14})?", text):
        return json.loads(text)
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d( [\d:]{8})?", text):
            return datetime.fromisoformat(text)
    return {"TRUE": True, "FALSE": False}.get(text, text)


def _columns(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _unescaped(cell: Any) -> Any:
    is_escaped = isinstance(cell, str) and cell[:1] == "'" and single_file.FORMULA.match(cell, 1)
    return cell[1:] if is_escaped else cell
