"""`_decisions/`: what people have said. Output can be made again, and a decision cannot.

So a run only ever adds files to the folder, each under a name of its own, and needs no lock.
"""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple, Self

from groupcap.errors import InputError
from groupcap.inputs import cells
from groupcap.inputs.batches import Batch
from groupcap.inputs.columns import Shape
from groupcap.inputs.folders import list_tables
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.tables import find_table
from groupcap.searches.rulings import APPROVED, REJECTED, REWORDED, refinement_id
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.storage.formats import read_manifest
from groupcap.storage.scratch import batched

FOLDER = "_decisions"
FORMAT_VERSION = 1
FILES_AT_ONCE = 256
TITLE, COVER, REFINEMENT = "title", "cover", "refinement"
KEEP, SHEET, REVIEW, UPGRADE = "keep", "sheet", "review", "upgrade"  # where a decision came from


class PhotoMarks(NamedTuple):
    """Three ways to know a photo again, as hexadecimal. One that is not known is blank."""

    content: str  # from its bytes
    key: str = ""  # from its address and version
    look: str = ""  # from its pixels


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One thing that a person said, and the album that it was last seen to be about.

    When the album is renamed or its photos change, the decision is written again with the same
    `id`. A `kind` that this release does not know is followed and kept like any other.
    """

    id: str
    kind: str  # TITLE, COVER, REFINEMENT, or `column:NAME` for another cell of a sheet
    value: str  # blank takes back what was said before
    source: str
    decided_at: str
    given_for: str  # the album's id at that time
    group_id: str
    owner: str | None = None
    photos: Sequence[PhotoMarks] = ()  # the album's sample; empty until the album has been seen
    dates: Sequence[str] = ()  # the first and last of those
    written_at: str = ""
    suggested: str = ""  # the words that were on offer; blank if that is not known
    undoes: str = ""  # the `id` of a slip; `value` is then what held before it

    @classmethod
    def new(cls, group_id: str, kind: str, value: str, source: str) -> Self:
        return cls(
            id=uuid.uuid4().hex,
            kind=kind,
            value=value,
            source=source,
            decided_at=now(),
            given_for=group_id,
            group_id=group_id,
        )

    @classmethod
    def from_json(cls, line: str, where: str = "a decision") -> Self:
        found = read_manifest(line.encode(), where, FORMAT_VERSION)
        found["photos"] = [PhotoMarks(*photo[:3]) for photo in found.get("photos", ())]
        return cls(**{each.name: found[each.name] for each in fields(cls) if each.name in found})

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, ensure_ascii=False)


def title_in(decided: str | None) -> str | None:
    """`decided` has an album's decisions in force, as `_inputs/` does: each value by its kind."""
    return json.loads(decided).get(TITLE) if decided else None


def cover_in(decided: str | None) -> str | None:
    """The photo's name, as the output's `cover` column gives it."""
    return json.loads(decided).get(COVER) if decided else None


def on_refinement(query: str, suggestion: str, verdict: str, words: str, source: str) -> Decision:
    """`words` replace those of an approved one. A blank `verdict` takes back what was said."""
    if len(words := cells.words(words) or "") > LONGEST:
        raise InputError(f"a refinement is limited to {LONGEST} characters")
    is_reworded = verdict == APPROVED and words not in ("", suggestion)
    ruling = REWORDED + words if is_reworded else verdict
    decision = Decision.new(refinement_id(query, suggestion), REFINEMENT, ruling, source)
    return replace(decision, suggested=suggestion)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def append(root: str, decisions: Iterable[Decision]) -> None:
    """`root` is an output folder, or the prefix of the nights."""
    if lines := "".join(f"{each.to_json()}\n" for each in decisions):
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}.jsonl"
        files.write(f"{root}/{FOLDER}/{name}", lines.encode())


def decision_files(root: str) -> list[str]:
    names = sorted(entry.path for entry in files.children(f"{root}/{FOLDER}")[0])
    return [f"{root}/{FOLDER}/{n}" for n in names if n.endswith(".jsonl") and n[0] != "."]


def read_files(uris: Iterable[str]) -> Iterator[Decision]:
    """The page writes a file for each decision, so there may be thousands."""
    for some in batched(uris, FILES_AT_ONCE):
        if files.is_s3(some[0]):
            yield from chain.from_iterable(files.in_threads(lambda uri: [*read_file(uri)], some))
        else:
            yield from chain.from_iterable(map(read_file, some))


def read_file(uri: str) -> Iterator[Decision]:
    with files.local_copy(uri) as path, files.damage_named(uri), path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield Decision.from_json(line.decode(), f"{uri}, line {number}")


# ---- `--keep FILE`: the titles that a person accepted or typed, or their verdicts, as decisions.

MOST_KEPT = 1_000_000
LONGEST = 500  # characters

_TITLES = ("title", "suggested_title", "caption")  # the first that a file has is read
_SHAPES = [Shape("kept", ("group_id", name), ("suggested",), (name,)) for name in _TITLES]
_VERDICTS = Shape("kept", ("query", "suggestion", "verdict"), ("wording",), ("verdict",))


def check_kept(given: Iterable[Decision], kind: str, uri: str) -> None:
    """`kind` is that of the input at `uri`."""
    for kept in {each.kind for each in given if each.source == KEEP}:
        if kept == REFINEMENT and kind != "clicks":
            raise InputError(f"--keep has verdicts, which are for click logs, and {uri} has {kind}")
        if kept != REFINEMENT and kind != "albums":
            raise InputError(f"--keep has titles, which are for albums, and {uri} has {kind}")


def read_kept(location: Location | None, encoding: str | None = None) -> list[Decision]:
    """A blank title hands its album back, and of two rows the later one counts."""
    if location is None:
        return []
    uri = files.absolute(location)
    try:
        shapes = [*_SHAPES, _VERDICTS]
        table = find_table(uri, uris := list_tables(uri), shapes, ReadOptions(encoding=encoding))
    except InputError as error:
        if "--column" not in str(error):  # which is for the input, and would not help
            raise
        needed = f"the columns {_VERDICTS}, or group_id and title"
        raise InputError(f"--keep {uri} needs {needed}") from None
    if table.shape == _VERDICTS:
        said_last = {d.group_id: d for batch in table.batches(uris) for d in _verdicts_in(batch)}
        return list(said_last.values())
    kept, column = dict[str, tuple[str, str | None]](), table.shape.required[1]
    for batch in table.batches(uris):
        titles = [title or "" for title in batch.read(column, cells.words)]
        for row, title in enumerate(titles):
            if len(title) > LONGEST:
                raise batch.error(row, f"a title is limited to {LONGEST} characters")
        said = zip(titles, batch.read("suggested", cells.words), strict=True)
        kept.update(zip(batch.read("group_id", cells.required_identifier), said, strict=True))
        if len(kept) > MOST_KEPT:
            raise InputError(f"--keep {uri} is limited to {MOST_KEPT:,} titles")
    return [
        replace(Decision.new(album, TITLE, title, KEEP), suggested=suggested or "")
        for album, (title, suggested) in kept.items()
    ]


def _verdicts_in(batch: Batch) -> Iterator[Decision]:
    about = (batch.read(name, cells.required_text) for name in ("query", "suggestion"))
    said = (batch.read(name, cells.words) for name in ("verdict", "wording"))
    for row, (query, suggestion, verdict, words) in enumerate(zip(*about, *said, strict=True)):
        if (verdict := (verdict or "").lower()) not in (APPROVED, REJECTED, ""):
            raise batch.error(row, f"a verdict is {APPROVED}, {REJECTED} or blank")
        try:
            yield on_refinement(query, suggestion, verdict, words or "", KEEP)
        except InputError as error:
            raise batch.error(row, str(error)) from None
