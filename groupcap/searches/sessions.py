"""Click logs: in one session's results for one query, what was clicked against what was not."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from groupcap import limits
from groupcap.groups import Group
from groupcap.inputs import cells
from groupcap.inputs.batches import Batch
from groupcap.inputs.cells import LongQuery, query_in
from groupcap.inputs.columns import Shape, folded
from groupcap.inputs.rows import (
    IMAGE_COLUMNS,
    ROWS,
    GroupRows,
    Reading,
    own_columns,
    with_own_columns,
)

_TEXT, _NUMBER = pa.string(), pa.int32()
# A product's image is filled in from the catalogue. A user starts with the rank of its column.
LOG_ROWS = pa.schema(
    [*ROWS, ("product", _TEXT), ("user", _TEXT), ("position", _NUMBER), ("page", _NUMBER)]
)
RANK_DIGITS = 3
LAST_POSITION = 200  # later ones count as this

# The likeliest first. They are compared without case or punctuation, and stay the user's own.
_POSITIONS = ("position", "rank", "ordinal", "pos", "resultposition", "resultrank", "slot")
_PAGES = ("page", "pagenumber", "pagenum", "pageno", "pageindex", "resultpage", "resultspage")
_WHOSE_IDS = """user customer shopper member buyer person visitor client userpseudo anonymous anon
    anonymoususer distinct guest domainuser fullvisitor device browser cookie install installation
    account profile"""  # people before their devices; an account may be a whole firm's
_IDS = ("id", "uuid", "guid", "hash", "idhash")
_USERS = (
    *("user", "userid", "username", "userkey", "usertoken", "customerkey", "customernumber"),
    *(whose + kind for whose in _WHOSE_IDS.split() for kind in _IDS),
    *("uid", "customer", "visitor", "email", "useremail", "customeremail", "emailhash"),
)


def log_rows(shape: Shape, batch: Batch, reading: Reading) -> pa.Table:
    """Sorted by query first, since a query's sessions share images, which are then read once.

    A row with no result is kept, bare, so that a search with nothing else is counted too.
    """
    *_, result, clicked = shape.required
    if clicked == "event":  # impressions and clicks are separate rows
        is_known = batch.array("event", event_is_click, pa.bool_()).is_valid()
        batch = _only(batch, is_known, reading, "other_event")
    if result == "product" and not reading.by_product:
        columns, result = dict(batch.columns), "image"
        columns["image"] = columns.pop("product", [None] * len(batch))
        batch = replace(batch, columns=columns)
    has_session = batch.array("session_id", id_or_none, _TEXT).is_valid()
    batch = _only(batch, has_session, reading, "no_session")
    names = batch.array(result, cells.text if result == "image" else _product_or_none, _TEXT)
    shown = _only(batch, names.is_valid(), reading, f"no_{result}")
    reading.names_an_image |= bool(len(shown))
    if result == "image":
        rows = shown.image_columns(reading.image_root)
    else:
        rows = pa.table({"product": names.drop_null()})
    meaning = event_is_click if clicked == "event" else was_clicked
    rows = rows.append_column("is_target", shown.array(clicked, meaning, pa.bool_()))
    rows = rows.append_column("sort_key", _searches(shown))
    rows = rows.append_column("user", _users(shown, reading))
    for name, usual in (("position", _POSITIONS), ("page", _PAGES)):
        found = (shown.array(each, _whole, _NUMBER) for each in _named(tuple(shown.columns), usual))
        rows = rows.append_column(name, pc.coalesce(*found, pa.nulls(len(shown), _NUMBER)))
    if reading.keeps_columns:
        but = (clicked, result, *IMAGE_COLUMNS)
        rows = with_own_columns(rows, own_columns(shown, but, blank=("session_id", "query")))
    parts = [LOG_ROWS.empty_table(), rows]
    if names.null_count:
        parts.append(pa.table({"sort_key": _searches(batch.where(names.is_null()))}))
    return pa.concat_tables(parts, promote_options="default")


def click_groups(searches: Iterable[GroupRows], skipped: Counter[str]) -> Iterator[Group]:
    """Rows may repeat. An image that was ever clicked is a target."""
    for rows in searches:
        query, session = json.loads(rows.sort_key)
        shown = sorted(filter(None, set(rows.images)))
        clicked = {image for image, flag in zip(rows.images, rows.is_target, strict=True) if flag}
        if reason := why_skipped(query, len(shown), len(clicked)):
            skipped[reason] += 1
        else:
            columns = rows.agreed_columns() | {"session_id": session, "query": query}
            targets = filter(clicked.__contains__, shown)
            yield Group.of(search_id(query, session), targets, shown, columns, query)


def why_skipped(query: str, shown: int, clicks: int) -> str | None:
    if shown > limits.GROUP_IMAGES:  # one crawler must not stop the job
        return "too_many_images"
    if query == TOO_LONG:
        return "long_query"
    return "no_query" if not query else None if clicks else "no_click"


def search_id(query: str, session: str) -> str:
    return f"{session.replace('%', '%25').replace('/', '%2F')}/{query}"


def user_columns(columns: Iterable[str]) -> list[str]:
    """A search's user is in the first of these that it fills."""
    return list(_named(tuple(columns), _USERS))


def _only(batch: Batch, kept: pa.BooleanArray, reading: Reading, reason: str) -> Batch:
    if kept.false_count:
        reading.skipped[reason] += kept.false_count
    return batch.where(kept)


def _searches(batch: Batch) -> pa.Array:
    """Each row's `sort_key`, of its query and its session."""
    queries = batch.array("query", lambda cell: json.dumps(query_or_none(cell) or ""), _TEXT)
    sessions = batch.array("session_id", lambda cell: json.dumps(cells.text(cell)), _TEXT)
    return pc.binary_join_element_wise("[", queries, ", ", sessions, "]", "")


def _users(batch: Batch, reading: Reading) -> pa.Array:
    ranks = _named(tuple(batch.columns), _USERS)
    reading.user_columns.update(ranks)
    found = (batch.array(name, partial(_user, rank), _TEXT) for name, rank in ranks.items())
    return pc.coalesce(*found, pa.nulls(len(batch), _TEXT))


def _user(rank: int, cell: Any) -> str | None:
    user = str(cell).strip().removesuffix(".0")
    return f"{rank:0{RANK_DIGITS}}{user}" if user and not is_null(user) else None


def _whole(cell: Any) -> int | None:
    found = re.fullmatch(r"\s*(\d{1,9})(\.0*)?\s*", str(cell))
    return int(found[1]) if found else None


@lru_cache(64)
def _named(columns: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The columns that have such a name, the likeliest first, each with the rank of its name.

    A nested field goes by its whole path or by its last parts: `context.device.id`.
    """
    plain = {
        column: {
            folded("".join(column.split(".")[start:])).removeprefix("hashed")
            for start in (0, -2, -1)
        }
        for column in columns
    }
    ranks: dict[str, int] = {}
    for rank, name in enumerate(names):
        ranks |= {c: rank for c in columns if name in plain[c] and c not in ranks}
    return ranks


# ---- What a cell of a click log says of a row: shown, clicked, or neither.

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


def _product_or_none(cell: Any) -> str | None:
    return cells.as_product_id(id_or_none(cell))


def query_or_none(cell: Any) -> str | None:
    try:
        text = query_in(cell)
    except LongQuery:
        return TOO_LONG
    return None if text in ("NULL", "\\N", "(not set)") else text


def is_null(text: str) -> bool:
    return text.lower() in _NULLS
