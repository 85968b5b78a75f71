"""The shopping vocabulary: colours, patterns, materials, cuts and styles. See `attributes.toml`.

`python -m groupcap.searches.attributes` updates the shipped embeddings to match.
"""

import logging
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from groupcap.captioners.english import AUDIENCES, COLOURS, SHADES
from groupcap.captioners.lexicon.embeddings import Embeddings
from groupcap.captioners.wording import stems
from groupcap.storage import files

EMBEDDINGS = Path(__file__).with_name("embeddings.safetensors")


class Facet(NamedTuple):
    name: str
    values: Sequence[str]
    texts: Sequence[str]  # one for each value, and then perhaps one for none of them


@cache
def facets_by_noun() -> dict[str, list[Facet]]:
    """Only colours are told apart for each noun. For the rest, its kind's first noun will do."""
    listed, found = _listed(), dict[str, list[Facet]]()
    for facet in listed["facets"]:
        values = facet["values"].split(", ")
        options = [*values, *filter(None, [facet.get("none")])]
        for nouns in (listed["kinds"][kind].split(", ") for kind in facet["for"].split(", ")):
            for noun in nouns:
                shown = noun if facet["name"] == "colour" else nouns[0]
                texts = [f"{option} {shown}" for option in options]
                found.setdefault(noun, []).append(Facet(facet["name"], values, texts))
    return found


def noun_for(word: str) -> str | None:
    """The listed noun that a word means."""
    return _nouns().get(tuple(stems(word)))


def narrower_than(noun: str) -> list[str]:
    return [each for each in _listed()["narrower"].get(noun, "").split(", ") if each]


def kind_of(text: str) -> str | None:
    """The facet that has this value: "colour" for "navy"."""
    return _kinds().get(text.lower().replace("'", ""))


@cache
def _kinds() -> dict[str, str]:
    kinds = {v: each["name"] for each in _listed()["facets"] for v in each["values"].split(", ")}
    return kinds | dict.fromkeys(COLOURS | SHADES, "colour") | dict.fromkeys(AUDIENCES, "audience")


def all_nouns() -> set[str]:
    return set(_spellings())


@cache
def _nouns() -> dict[tuple[str, ...], str]:
    return {tuple(stems(word)): noun for word, noun in _spellings().items()}


def _spellings() -> dict[str, str]:
    others = _listed()["also_called"]
    return {
        word: noun
        for noun in facets_by_noun()
        for word in f"{noun}, {others.get(noun, noun)}".split(", ")
    }


@cache
def _listed() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("attributes.toml").read_text("utf-8"))


@cache
def embeddings() -> Embeddings:
    return Embeddings.read(EMBEDDINGS)


def texts() -> list[str]:
    facets = (facet for each in facets_by_noun().values() for facet in each)
    narrower = (each for noun in facets_by_noun() for each in narrower_than(noun))
    return sorted(
        {*facets_by_noun(), *narrower, *(text for facet in facets for text in facet.texts)}
    )


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    files.write(str(EMBEDDINGS), embeddings().including(texts()).only(texts()).to_bytes())
