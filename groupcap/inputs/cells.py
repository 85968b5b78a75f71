"""What one cell of a table means. Each function raises BadCell for a cell that is wrong."""

import ast
import json
import math
import re
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

from groupcap import limits

_ROUNDED = re.compile(r"-?\d([.,]\d+)?[Ee]\+\d\d")
_QUOTED_ITEM = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_LIST = re.compile(rf"\[\s*(?:{_QUOTED_ITEM}(?:\s*,\s*{_QUOTED_ITEM})*+)?\s*\]")
_EXACT_FLOATS = 2**53
_LONGEST_VALUE = 300
_MARKS = str.maketrans("\u2212\u2010\u2013\u2014", "----", "\u200b\u200e\u200f\u202a\u202c\ufeff")


class BadCell(Exception):
    """Its message follows the column's name, as in "is empty"."""


def text(cell: Any) -> str | None:
    """None for a blank cell."""
    if type(cell) is str:
        return cell.strip() or None
    if isinstance(cell, float):  # pandas makes floats of whole numbers that have gaps
        cell = None if math.isnan(cell) else int(cell) if cell.is_integer() else cell
    elif isinstance(cell, bytes):  # older Parquet writers do not mark text as text
        try:
            cell = cell.decode()
        except UnicodeDecodeError:
            raise BadCell("should be text, not bytes") from None
    elif isinstance(cell, dict) and cell.get("bytes"):
        raise BadCell("holds the image itself; save the images, and name them")
    elif isinstance(cell, list | dict):
        raise BadCell(f"should be text, not {json.dumps(cell, default=str)[:60]}")
    return None if cell is None else str(cell).strip() or None


def required_text(cell: Any) -> str:
    if (value := text(cell)) is None:
        raise BadCell("is empty")
    return value


def identifier(cell: Any) -> str | None:
    """An id as text. One that has lost digits is refused: it would merge with its neighbours."""
    value = text(cell)
    if value and (_ROUNDED.fullmatch(value) or (type(cell) is float and abs(cell) > _EXACT_FLOATS)):
        raise BadCell(f"{value} has lost digits as a number; export it as text")
    return value


def as_product_id(value: str | None) -> str | None:
    """pandas writes 1042 as "1042.0" in a column that has gaps, so in one file and not another."""
    return value[:-2] if value and value.endswith(".0") and value[:-2].isdecimal() else value


def product_id(cell: Any) -> str | None:
    return as_product_id(identifier(cell))


def required_identifier(cell: Any) -> str:
    return identifier(cell) or required_text(cell)


def words(cell: Any) -> str | None:
    """What a person wrote, with one form for each accent and for white space."""
    value = text(cell)
    return value and " ".join(unicodedata.normalize("NFC", value).split())


def plain(cell: Any) -> str:
    """A short value as text, less what keyboards and spreadsheets add. Empty if too long."""
    if len(value := str(cell)) > _LONGEST_VALUE:
        return ""
    value = " ".join(unicodedata.normalize("NFKC", value).translate(_MARKS).split())
    return value[2:-1] if value[:2] == '="' else value.removeprefix("'")


def sentences(cell: Any) -> list[str]:
    """The `words` of a cell that may hold a list."""
    cell = _unfolded(cell)
    return list(filter(None, map(words, cell if type(cell) is list else [cell])))


def addresses(cell: Any) -> list[str]:
    value = _unfolded(cell)
    if value is None or value == "":
        return []
    if not isinstance(value, list) or not all(isinstance(v, str) and v.strip() for v in value):
        hint = '; write ["a", "b"], or use the long form' if isinstance(value, str) else ""
        raise BadCell(f"should be a list of addresses, not {value!r:.60}{hint}")
    return [item.strip() for item in value]


def _unfolded(cell: Any) -> Any:
    """A list of texts, if the cell spells one as JSON or as pandas does."""
    if isinstance(cell, str) and _LIST.fullmatch(spelling := cell.strip()):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                return parse(spelling)
    return cell


# ---- A query, wherever it comes from. Some work on one grows with the square of its length.


class LongQuery(BadCell):
    pass


def query_in(cell: Any) -> str | None:
    """It is measured before its accents are composed, which is such work."""
    query = " ".join((text(cell) or "").split())
    if len(query) > limits.QUERY_CHARACTERS:
        raise LongQuery(f"has {len(query):,} characters; the limit is {limits.QUERY_CHARACTERS}")
    return words(query)
