"""An output that is one file. People type into it, and what they type becomes decisions.

The file is a view of an ordinary output in a hidden folder beside it. That folder also has the file
as it was written, which shows what has been typed since.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import pyarrow as pa
from dateutil.parser import parse as parse_date

from groupcap.errors import InputError
from groupcap.groups import added_columns
from groupcap.inputs import cells, parquet
from groupcap.inputs.columns import Naming
from groupcap.inputs.formats import read_records
from groupcap.progress import counted, log, silenced
from groupcap.results import single_file
from groupcap.results.published import Published, read_captions
from groupcap.review.decisions import SHEET, TITLE, Decision
from groupcap.storage import files
from groupcap.storage.temporary import temporary_folder
from groupcap.summaries import CaptionSummary

Row = dict[str, Any]

_COLUMN = "column:"  # before a column's name, it is the kind of a decision on a cell


class Sheet:
    def __init__(self, uri: str) -> None:
        single_file.check_format(uri)
        parent, _, name = uri.rpartition("/")
        self.uri, self.output = uri, Published(f"{parent}/.{name}.groupcap")
        # `_next` is there only while the file is replaced, when it may be either.
        self._written, self._next, self._edited = (
            f"{self.output.folder}/_{each}{single_file.suffix_of(uri)}"
            for each in ("written", "next", "edited")
        )

    def update(self, run: Callable[[str, list[Decision]], CaptionSummary]) -> CaptionSummary:
        """`run` publishes in a folder, given some decisions. Typing may go on while it works."""
        taken, results = set[tuple[str, str, str]](), list[CaptionSummary]()
        while True:
            rows = self._read_own()
            edits = [each for each in self._edits(rows, bool(results)) if each not in taken]
            if results and not edits:
                break
            if edits:
                log.info(f"keeping {counted(len(edits), 'edits')} from {self.uri}")
            taken.update(edits)
            results.append(run(self.output.folder, [Decision.new(*e, SHEET) for e in edits]))
        if taken:
            files.write(self._edited, files.read(self.uri))
        self._write(rows)
        return replace(results[-1], embedded=results[0].embedded, cached=results[0].cached)

    def erase(self, is_erased: Callable[[str], bool]) -> None:
        """Take those ids' rows out of the file and its copies. Other edits stay as they are."""
        files.delete(self._edited)
        for uri in (self.uri, self._written, self._next):
            if rows := _read(uri):
                schema = parquet.is_parquet(uri) and next(read_captions(uri)).schema
                schema = schema or pa.schema(dict.fromkeys(_columns(rows), pa.string()))
                ids = _Written(_read(self._written)).ids_of(rows)
                kept = (row for id, row in zip(ids, rows, strict=True) if not is_erased(id))
                self._save([uri], schema, kept)

    def _read_own(self) -> list[Row]:
        rows = _read(self.uri)
        expected = {"group_id"} if files.exists(self._written) else {"group_id", "confidence"}
        if (rows or self._is_strange_and_bare()) and not expected <= {*_columns(rows)}:
            raise InputError(
                f"{self.uri} exists, and this command did not write it; choose another"
            )
        return rows

    def _is_strange_and_bare(self) -> bool:
        """Such as a file of one line, which has no rows as a table."""
        is_new = files.size(self.uri) and not files.exists(self._written)
        return bool(is_new and not files.read_range(self.uri, 0, 9).startswith(b"group_id,"))

    def _edits(self, rows: list[Row], has_run: bool) -> Iterator[tuple[str, str, str]]:
        """The id, kind and value of each cell that is not as it was written.

        Where nothing says what was written, a title that is not today's is taken to be typed.
        """
        if not (rows and self.output.is_whole()):
            return
        schema, is_albums = self.output.schema(), self.output.summary().get("kind") == "albums"
        usual = {usual: name for name, usual in added_columns(schema).items()}
        title = usual["suggested_title"] if is_albums else "caption"
        written, following = _Written(_read(self._written)), _Written(_read(self._next))
        fresh = _Written([row for table in self.output.tables() for row in table.to_pylist()])
        ids = zip(written.ids_of(rows), fresh.ids_of(rows), strict=True)
        for (id, fresh_id), row in zip(ids, rows, strict=True):
            versions = [each.rows[id] for each in (written, following) if id in each.rows]
            names = {
                *row,
                *(name for each in versions for name in each if name not in schema.names),
            }
            if not versions:
                id, versions = fresh_id, [fresh.rows.get(fresh_id, {})]
                names = (names - {*schema.names}) | ({title} & names) if has_run else set()
            for name in sorted(names - {"group_id"}) if id else ():
                now = _text(row.get(name))
                if not any(_is_respelt(_text(each.get(name)), now) for each in versions):
                    if name == title and is_albums:
                        yield id, TITLE, cells.words(now) or ""
                    else:
                        yield id, _COLUMN + name, now

    def _write(self, old: list[Row]) -> None:
        """The columns keep the order that they have, and rows that a person added come last."""
        typed = {
            row["group_id"]: {
                kind.removeprefix(_COLUMN): value
                for kind, value in json.loads(row["decided"]).items()
                if kind.startswith(_COLUMN)
            }
            for row in self.output.side_table("_inputs")
            if "decided" in row
        }
        ours, texts = self.output.schema(), _columns(list(typed.values()))
        schema = pa.schema(
            ours.field(name) if name in ours.names and name not in texts else (name, pa.string())
            for name in dict.fromkeys([*_columns(old), *ours.names, *texts])
        )
        added = {_text(r.get("group_id")) or n: r for n, r in enumerate(old) if not r.get("model")}

        def rows() -> Iterator[Row]:
            for row in (row for table in self.output.tables() for row in table.to_pylist()):
                added.pop(row["group_id"], None)
                row |= {name: single_file.as_text(row.get(name)) or None for name in texts}
                yield row | typed.get(row["group_id"], {})
            yield from added.values()

        self._save([self._next, self.uri], schema, rows(), like=self.uri)
        files.move(self._next, self._written)

    def _save(
        self, uris: list[str], schema: pa.Schema, rows: Iterator[Row], like: str | None = None
    ) -> None:
        with temporary_folder() as folder:
            path, like = folder / f"sheet{single_file.suffix_of(self.uri)}", like or uris[0]
            if path.suffix == ".xlsx" and files.size(like):
                path.write_bytes(files.read(like))
            whole = ({name: row.get(name) for name in schema.names} for row in rows)
            single_file.write_file(path, schema, whole)
            for uri in uris:
                files.write(uri, path)


class _Written:
    """Rows as groupcap gave them, by id."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = {id: row for row in rows if (id := _text(row.get("group_id")))}
        counts = Counter(row.get("cover") for row in rows)
        self._by_cover = {r.get("cover"): id for id, r in self.rows.items()}
        self._by_cover = {c: id for c, id in self._by_cover.items() if c and counts[c] == 1}

    def ids_of(self, rows: list[Row]) -> Iterator[str]:
        """A spreadsheet rewrites ids such as 2025-07-14 and 007, but leaves the cover alone."""
        for row in rows:
            id, covered = _text(row.get("group_id")), self._by_cover.get(row.get("cover"))
            yield covered if covered and (id not in self.rows or _is_respelt(covered, id)) else id


def _read(uri: str) -> list[Row]:
    if not files.size(uri):
        return []
    if parquet.is_parquet(uri):
        return [row for table in read_captions(uri) for row in table.to_pylist()]
    with silenced():
        records = [each for each in read_records(uri, Naming()) if each.values is not None]
    return [
        {
            _unescaped(name): _unescaped(cell)
            for name, cell in zip(header, values or (), strict=True)
        }
        for header, values, _ in records
    ]


def _columns(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _unescaped(cell: Any) -> Any:
    is_escaped = isinstance(cell, str) and cell[:1] == "'" and single_file.FORMULA.match(cell, 1)
    return cell[1:] if is_escaped else cell


def _text(cell: Any) -> str:
    return single_file.as_text(cell).strip()


def _is_respelt(was: str, now: str) -> bool:
    """Whether a spreadsheet may have made the one of the other, by itself."""
    garbled = (
        was.encode("cp1252", "replace").decode("cp1252"),
        was.encode().decode("cp1252", "replace"),
    )
    if now in (was, *garbled) or (was, now) in (("True", "TRUE"), ("False", "FALSE")):
        return True
    with suppress(ValueError):
        return math.isclose(float(was), float(now.replace(",", ".")), rel_tol=1e-5, abs_tol=1e-9)
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-\d\d", was):
            day = datetime.fromisoformat(was[:10]).date()
            return any(parse_date(now, dayfirst=each).date() == day for each in (False, True))
    return False
