"""A catalogue as a corpus: each product's category, and its attributes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from groupcap.inputs import cells
from groupcap.inputs.batches import Batch
from groupcap.inputs.columns import folded

# A column is used only if every word of its name is one of these. Any other may make it internal:
# `margin_class`, `price_type`, `custom_label_0`, `supplier_brand`.
_WHOSE = "product|prod|item|article|display|variant|main|primary|secondary|base|master|sub|google"
_WHICH = r"names?|types?|group|family|level|\d"
_PART = "frame|lens|upper|sole|heel|toe|strap|collar|lining|outer|closure|leg"
_QUALITY = (
    "colou?r|material|fabric|pattern|print|style|fit|cut|brand|shape|finish|sleeve|neck(line)?"
    "|length|occasion|season|collection|theme|attribute|feature"
)
_ROLES = {
    "title": rf"({_WHOSE})*(title|name|label|caption)",
    "category": rf"({_WHOSE})*(category|categories|type|kind|class|department)({_WHICH})*",
    "attribute": rf"({_WHOSE}|{_PART})*(({_QUALITY})s?)+({_WHICH})*",
    "audience": rf"({_WHOSE}|target)*(gender|sex|audience|agegroup)({_WHICH})*",
    "tags": rf"({_WHOSE})*tags?\d*",
}
_LANGUAGE = r"[\W_]+(en|de|fr|es|it|nl|pt|pl|sv|da|fi|tr|ja|ko|zh)([-_][a-z]{2})?\W?$"
NO_VALUES = {"yes", "no", "true", "false", "none", "null", "nan", "na", "other", "unknown", "multi"}

_PARTS = re.compile(r"sleeve|neck|fit$|cut$")  # "long" under `sleeve` is "long sleeve"
_MOST_WORDS = 3


class Product(NamedTuple):
    category: str
    attributes: list[str]


@lru_cache(4096)
def role_of(column: str) -> str | None:
    """What a catalogue's column holds: a key of `_ROLES`, or None if it may be internal."""
    name = folded(re.sub(_LANGUAGE, "", column.lower()[:200]))
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), None)


def is_attribute(column: str) -> bool:
    return role_of(column) in ("attribute", "tags")


def products_in(batch: Batch) -> Iterator[Product]:
    """A label such as "black cap" gives an attribute too, if it ends in the category."""
    categories = map(_category, batch.read("category", cells.words))
    labels = batch.read("caption", cells.sentences)
    names = list(filter(is_attribute, batch.columns))
    for row, (category, own) in enumerate(zip(categories, labels, strict=True)):
        values = [value for name in names for value in _values(name, batch.columns[name][row])]
        values += [
            label.removesuffix(category).strip()
            for label in map(_plain, own)
            if label.endswith(f" {category}")
        ]
        kept = (each for each in values if _is_worth_saying(each, category))
        yield Product(category, list(dict.fromkeys(kept)) if category else [])


def _category(text: str | None) -> str:
    """Of "Apparel > Shirts", the last part."""
    return _plain(re.split(r"[>/|]", (text or "").rstrip(">/| "))[-1])


def _values(name: str, cell: Any) -> Iterator[str]:
    """A cell may hold one value, a list, or names with values: as such, as JSON or as text."""
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, tuple):  # an item of Parquet's map
        cell = dict([cell])
    if isinstance(cell, dict):
        yield from (value for key, own in cell.items() for value in _values(str(key), own))
    elif isinstance(cell, list):
        yield from (value for own in cell for value in _values(name, own))
    elif isinstance(cell, str):
        for item in re.split(r"[,;|]", cell):
            *key, value = map(_plain, re.split(r"[:=]", item))
            part = _PARTS.search(key[0] if key else name.lower())
            is_said = not part or part[0] in value or value in ("", *NO_VALUES)
            yield value if is_said or not part else f"{value} {part[0]}"


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+(?:['-][^\W_]+)*", text.lower()))


def _is_worth_saying(value: str, category: str) -> bool:
    is_short = 1 <= len(value.split()) <= _MOST_WORDS and not re.search(r"\d", value)
    return is_short and value not in (*NO_VALUES, "n a", category)
