"""The list of occasions. `occasions.toml` has it, and says what its fields mean.

`python -m groupcap.albums.occasions.embed` updates the shipped embeddings to match.
"""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from groupcap.captioners.lexicon.embeddings import Embeddings

EMBEDDINGS = Path(__file__).with_name("embeddings.safetensors")
EVENT, TRAVEL, HOLIDAY, COLLECTION, SOLEMN = "event", "travel", "holiday", "collection", "solemn"


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    kind: str
    general: str
    expected: Sequence[str]  # the names of other families


@dataclass(frozen=True, eq=False)
class Occasion:
    title: str
    family: Family
    shows: Sequence[str] = ()
    telling: Sequence[str] = ()
    named: Sequence[str] = ()
    months: Sequence[int] = ()


@cache
def occasions() -> list[Occasion]:
    found = []
    listed = tomllib.loads(Path(__file__).with_name("occasions.toml").read_text("utf-8"))
    for name, part in listed.items():
        family = Family(
            name, part.get("kind", EVENT), part.get("general", ""), part.get("with", [])
        )
        for title in part["shows"]:
            shows, telling, named = (
                _entries(part.get(key, {}).get(title, "")) for key in ("shows", "telling", "named")
            )
            months = part.get("months", {}).get(title, [])
            found.append(Occasion(title, family, shows, telling, named, months))
    return found


def _entries(text: str) -> list[str]:
    return text.split("; ") if text else []


@cache
def embeddings() -> Embeddings:
    """Of all that the album step looks for in a photo."""
    return Embeddings.read(EMBEDDINGS)
