"""What a cell of a click log says of a row: shown, clicked, or neither."""

import math
import re
from contextlib import suppress
from typing import Any

from groupcap.inputs import cells
from groupcap.inputs.query import LongQuery, query_in

TOO_LONG = "\t"  # stands for a query that is past the limit; no other has a tab

_NULLS = {"null", "\\n", "none", "nan", "nat", "<na>", "undefined", "(not set)"}
_ANSWERS = dict.fromkeys(["1", "true", "t", "yes", "y"], True) | dict.fromkeys(
    ["0", "false", "f", "no", "n", "", *_NULLS], False
)
_CLICK = re.compile(r"click|\btap|select|cart|purchase|^\d{4}-\d\d|^\d{10}")  # or a click's time
_IMPRESSION = re.compile(r"impression|^(view|viewed|shown|show|display|seen)$|view item list|^$")


def was_clicked(cell: Any) -> bool:
    answer = (cells.text(cell) or "").lower()
    if answer in _ANSWERS:
        return _ANSWERS[answer]
    with suppress(ValueError):
        if 0 <= (count := float(answer)) < math.inf and count.is_integer():
            return count > 0
    raise cells.BadCell(f"should be 1 or 0, true or false, or yes or no, not {answer!r}")


def event_is_click(cell: Any) -> bool | None:
    """None for an event that is neither a click nor an impression, such as a hover."""
    name = (cells.text(cell) or "").lower()
    if name in _NULLS or _IMPRESSION.search(name := name.replace("_", " ")):
        return False
    return True if _CLICK.search(name) and "remove" not in name else None


def id_or_none(cell: Any) -> str | None:
    """A program's spelling of null is no session or user. As one, it would join strangers."""
    text = cells.identifier(cell)
    return None if text is None or is_null(text) else text


def query_or_none(cell: Any) -> str | None:
    try:
        text = query_in(cell)
    except LongQuery:
        return TOO_LONG
    return None if text in ("NULL", "\\N", "(not set)") else text


def is_null(text: str) -> bool:
    return text.lower() in _NULLS
