"""A catalogue as a corpus: each product's category, and its attributes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from groupcap.inputs import cells
from groupcap.inputs.batches import Batch

# Other columns may be internal, as a supplier or a margin is.
ATTRIBUTE = re.compile(
    r"colou?r|material|fabric|pattern|print|style|fit$|cut$|brand|shape|finish|sleeve|neck|length"
    r"|occasion|season|collection|theme|attribute|tag|feature"
)
NO_VALUES = {"yes", "no", "true", "false", "none", "null", "nan", "na", "other", "unknown", "multi"}

_PARTS = re.compile(r"sleeve|neck|fit$|cut$")  # "long" under `sleeve` is "long sleeve"
_MOST_WORDS = 3


class Product(NamedTuple):
    category: str
    attributes: list[str]


def products_in(batch: Batch) -> Iterator[Product]:
    """A label such as "black cap" gives an attribute too, if it ends in the category."""
    categories = map(_category, batch.read("category", cells.words))
    labels = batch.read("caption", cells.sentences)
    names = [name for name in batch.columns if ATTRIBUTE.search(name.lower())]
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
