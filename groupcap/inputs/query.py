"""A query, wherever it comes from. Some work on one grows with the square of its length."""

from typing import Any

from groupcap import limits
from groupcap.inputs import cells


class LongQuery(cells.BadCell):
    pass


def query_in(cell: Any) -> str | None:
    """It is measured before its accents are composed, which is such work."""
    query = " ".join((cells.text(cell) or "").split())
    if len(query) > limits.QUERY_CHARACTERS:
        raise LongQuery(f"has {len(query):,} characters; the limit is {limits.QUERY_CHARACTERS}")
    return cells.words(query)
