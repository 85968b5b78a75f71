"""Places that are told by the look of the photos: a trip's country, and landmarks."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groupcap.albums.occasions.catalogue import embeddings
from groupcap.albums.places.gazetteer import Area, gazetteer, with_article
from groupcap.albums.wording import title_case
from groupcap.captioners.lexicon.names import NAMES
from groupcap.groups import Status

_PROMPT = "a place in "
_LEAST_PHOTOS = 5
_LEAD = 1.8  # of the best country over the next, as a cosine times 100
_LEAST_AGREEING = 0.5  # the share of photos that by themselves look most like that country


def country_by_sight(shots: NDArray[np.float32], leniently: bool = False) -> Area | None:
    """`leniently` is for a country that a title already has."""
    if len(shots) < _LEAST_PHOTOS:
        return None
    countries, vectors = _countries()
    evidence = shots @ vectors.T
    second, first = (means := evidence.mean(0)).argsort()[-2:]
    agreeing = (evidence.argmax(1) == first).mean()
    is_sure = means[first] - means[second] >= _LEAD and agreeing >= _LEAST_AGREEING
    return Area(countries[first]) if is_sure or leniently else None


def texts() -> list[str]:
    return [_PROMPT + with_article(country) for country in gazetteer().countries()]


@cache
def _countries() -> tuple[list[str], NDArray[np.float32]]:
    """From the embeddings, which are quicker to load than the gazetteer."""
    found = [text for text in embeddings().rows if text.startswith(_PROMPT)]
    names = [text.removeprefix(_PROMPT).removeprefix("the ") for text in found]
    return names, 100 * embeddings().unit(found).astype(np.float32)


# ---- The lexicon can name a landmark. That is a place told by sight, and a proper name.

_SURE = 0.4  # the share of an album's photos that must show it


def without_doubtful_landmarks(row: Mapping[str, Any], with_places: bool) -> Mapping[str, Any]:
    """The captioner's row, as a title may use it. With no places, it names no landmark at all."""
    themes = [
        theme
        for theme in row["themes"] or ()
        if not _named_in(theme["phrase"]) or (with_places and theme["share"] >= _SURE)
    ]
    sure = {name for theme in themes for name in _named_in(theme["phrase"])}
    texts = [t for t in (row["caption"], *row["alternatives"]) if t and sure >= {*_named_in(t)}]
    if row["caption"] in texts:
        return {**row, "themes": themes, "alternatives": texts[1:]}
    doubtful = {"caption": "", "status": Status.LOW_CONFIDENCE, "alternatives": texts}
    return {**row, "themes": themes, **doubtful}


def with_capitals(phrase: str) -> str:
    for name in _named_in(phrase):
        phrase = phrase.replace(name, title_case(name))
    return phrase


def _named_in(text: str) -> list[str]:
    words = text.split()
    runs = (" ".join(words[a:b]) for b in range(len(words) + 1) for a in range(b))
    return [run for run in runs if run in _landmarks()]


@cache
def _landmarks() -> frozenset[str]:
    return frozenset(re.findall(r"(?m)^landmark\t([^\t]+)", NAMES.read_text("utf-8")))
