"""`_decisions/`: what people have said. Output can be made again, and a decision cannot.

So a run only ever adds files to the folder, each under a name of its own, and needs no lock.
"""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from typing import NamedTuple, Self

from groupcap.storage import files
from groupcap.storage.formats import read_manifest

FOLDER = "_decisions"
FORMAT_VERSION = 1
TITLE = "title"
KEEP, SHEET, UPGRADE = "keep", "sheet", "upgrade"  # where a decision came from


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
    kind: str  # TITLE, or `column:NAME` for another cell of a sheet
    value: str  # blank takes back what was said before
    source: str
    decided_at: str
    given_for: str  # the album's id at that time
    group_id: str
    owner: str | None = None
    photos: Sequence[PhotoMarks] = ()  # the album's sample; empty until the album has been seen
    dates: Sequence[str] = ()  # the first and last of those
    written_at: str = ""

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


def read_file(uri: str) -> Iterator[Decision]:
    with files.local_copy(uri) as path, files.damage_named(uri), path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield Decision.from_json(line.decode(), f"{uri}, line {number}")
