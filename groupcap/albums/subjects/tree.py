"""The subjects that a title may have. `branches/README.md` gives the format of their files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

RITE, SOLEMN, YEARLY, UNDATED, DOCUMENT, PLAIN = MARKS = (
    "rite",
    "solemn",
    "yearly",
    "undated",
    "document",
    "plain",
)

_BRANCHES = Path(__file__).with_name("branches")
_LINE = re.compile(r"((?:  )*)(\w[^[=]*?)(?: \[(.+)\])? = (.+)")


@dataclass(frozen=True, eq=False)
class Subject:
    """Whatever is true of an album, so is its parent."""

    name: str  # in English, as inside a sentence
    parent: "Subject | None" = field(repr=False)
    shows: tuple[str, ...]  # what its photos look like
    marks: frozenset[str]
    months: tuple[int, ...]  # in which it can be; empty for any
    makes: str  # the subject under which its products are

    def lineage(self) -> Iterator["Subject"]:
        """Itself, and then each more general one."""
        yield self
        yield from self.parent.lineage() if self.parent else ()


@cache
def subjects() -> dict[str, Subject]:
    """By name, each after its parent."""
    found: dict[str, Subject] = {}
    for path in sorted(_BRANCHES.glob("*.txt")):
        above: list[Subject] = []
        for line in path.read_text("utf-8").splitlines():
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            if not (parts := _LINE.fullmatch(line)) or parts[2] in found:
                raise ValueError(f"{path.name}: not a new subject: {line}")
            indent, name, marks, shows = parts.groups("")
            del above[len(indent) // 2 :]
            found[name] = _subject(name, above[-1] if above else None, marks, shows)
            above.append(found[name])
    return found


def _subject(name: str, parent: Subject | None, marks: str, shows: str) -> Subject:
    own = dict(mark.partition(" ")[::2] for mark in filter(None, marks.split(", ")))
    months, makes = tuple(map(int, own.pop("months", "").split())), own.pop("makes", "")
    if unknown := own.keys() - MARKS:
        raise ValueError(f"{name} has the unknown mark {unknown.pop()}")
    if parent:
        months, makes = months or parent.months, makes or parent.makes
    inherited = parent.marks - {PLAIN} if parent else frozenset()
    return Subject(name, parent, tuple(shows.split("; ")), inherited.union(own), months, makes)
