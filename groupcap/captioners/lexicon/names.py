"""The lexicon's names for particular things, each under a more general one."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

WORDS = Path(__file__).with_name("words")
NAMES = WORDS / "names.tsv"
PASTIMES = ("sport", "activity")  # the kinds of name for what people do


class Name(NamedTuple):
    kind: str
    text: str
    parent: str  # a name of the same kind, or "" for one at the top
    tier: str  # "everyday", "uncommon" or "obscure"
    example: str  # what is embedded for it, if that is not its text
    plural: str  # what several photos of it are called, if that is not its text


@dataclass(frozen=True)
class Kind:
    general: str = ""  # the subject to fall back on when no name is certain
    plural: str = ""  # of `general`
    like: Sequence[str] = ()  # nouns whose modifiers its names take
    never_of_people: bool = False  # its names would be insults


@dataclass(frozen=True)
class Names:
    kinds: dict[str, Kind]
    names: Sequence[Name]
    blanks: Sequence[str]  # descriptions of photos that show nothing

    @classmethod
    def shipped(cls) -> Self:
        _, *lines = NAMES.read_text("utf-8").splitlines()
        listed = tomllib.loads((WORDS / "kinds.toml").read_text("utf-8"))
        return cls.from_json(listed | {"names": lines})

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        kinds = {kind: Kind(**fields) for kind, fields in values["kinds"].items()}
        return cls(kinds, [Name(*line.split("\t")) for line in values["names"]], values["blanks"])

    def to_json(self) -> dict[str, Any]:
        return {
            "kinds": {kind: vars(fields) for kind, fields in self.kinds.items()},
            "names": ["\t".join(name) for name in self.names],
            "blanks": self.blanks,
        }

    def texts(self) -> list[str]:
        """Every text that needs an embedding."""
        return sorted(
            {*self.blanks, *(name.example or name.text for name in self.names)}
            | {kind.general for kind in self.kinds.values() if kind.general}
        )


def activities() -> dict[str, str]:
    """For the name of each pastime, what a person at it is doing: "playing chess"."""
    file = tomllib.loads((WORDS / "activities.toml").read_text("utf-8"))
    lines = NAMES.read_text("utf-8").splitlines()
    names = (Name(*line.split("\t")) for line in lines if line.startswith(PASTIMES))
    plain = (name.text for name in names if name.tier == "everyday" and not name.example)
    said = {name: name for name in plain if name.endswith("ing") and name not in file["unsaid"]}
    for verb, listed in file["verbs"].items():
        said |= {name: f"{verb} {name}".lstrip() for name in map(str.strip, listed.split(","))}
    return said
