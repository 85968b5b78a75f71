"""Click logs: in one session's results for one query, what was clicked against what was not."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pyarrow as pa

from groupcap import limits
from groupcap.groups import Group, SearchFacts
from groupcap.inputs import cells
from groupcap.inputs.batches import Batch
from groupcap.inputs.cells import LongQuery, query_in
from groupcap.inputs.columns import folded
from groupcap.inputs.rows import IMAGE_COLUMNS, GroupRows, Reading, make_rows, own_columns, sort_key
from groupcap.photos.address import ImageRef

LAST_POSITION = 200  # later ones count as this

# The likeliest first. They are compared without case or punctuation, and stay the user's own.
_POSITIONS = ("position", "rank", "ordinal", "pos", "resultposition", "resultrank", "slot")
_WHOSE_IDS = """user customer shopper member buyer person visitor client userpseudo anonymous anon
    anonymoususer distinct guest domainuser fullvisitor device browser cookie install installation
    account profile"""  # people before their devices; an account may be a whole firm's
_IDS = ("id", "uuid", "guid", "hash", "idhash")
_USERS = (
    *("user", "userid", "username", "userkey", "usertoken", "customerkey", "customernumber"),
    *(whose + kind for whose in _WHOSE_IDS.split() for kind in _IDS),
    *("uid", "customer", "visitor", "email", "useremail", "customeremail", "emailhash"),
)


def click_rows(batch: Batch, reading: Reading) -> pa.Table:
    """For a log with a column `clicked`."""
    return _rows(batch, "clicked", reading)


def event_rows(batch: Batch, reading: Reading) -> pa.Table:
    """For a log whose impressions and clicks are separate rows."""
    clicks = batch.read("event", event_is_click)
    reading.skipped.update(["other_event"] * clicks.count(None))
    batch = Batch(batch.uri, batch.columns | {"event": clicks}, batch.places)
    return _rows(batch.where([each is not None for each in clicks]), "event", reading)


def click_groups(searches: Iterable[GroupRows], skipped: Counter[str]) -> Iterator[Group]:
    """Rows may repeat. An image that was ever clicked is a target."""
    for rows in searches:
        query, session = json.loads(rows.sort_key)
        shown = sorted(filter(None, set(rows.images)))
        clicked = {image for image, flag in zip(rows.images, rows.is_target, strict=True) if flag}
        if len(shown) > limits.GROUP_IMAGES:  # one crawler must not stop the job
            skipped["too_many_images"] += 1
        elif query == TOO_LONG:
            skipped["long_query"] += 1
        elif not query or not clicked:
            skipped["no_click" if query else "no_query"] += 1
        else:
            columns = rows.agreed_columns() | {"session_id": session, "query": query}
            group_id = f"{session.replace('%', '%25').replace('/', '%2F')}/{query}"
            group = Group.of(group_id, filter(clicked.__contains__, shown), shown, columns, query)
            positions = _positions(rows, [*group.targets, *group.references])
            yield group._replace(search=SearchFacts(_user(rows), positions))


def _rows(batch: Batch, clicked: str, reading: Reading) -> pa.Table:
    """Sorted by query first, since a query's sessions share images, which are then read once.

    A row with no image is kept, bare, so that a search with nothing else is counted too.
    """
    before, batch = len(batch), batch.where(batch.read("session_id", id_or_none))
    reading.skipped.update(["no_session"] * (before - len(batch)))
    names = batch.read("image", cells.text)
    shown, blank = batch.where(names), batch.where([not name for name in names])
    reading.skipped.update(["no_image"] * len(blank))
    rows = make_rows(
        _searches(shown),
        shown.images(reading.image_root),
        own_columns(shown, but=(clicked, *IMAGE_COLUMNS), blank=("session_id", "query")),
        shown.read(clicked, was_clicked),
    )
    bare = make_rows(_searches(blank), [None] * len(blank), {})
    return pa.concat_tables([rows, bare], promote_options="default")


def _searches(batch: Batch) -> list[str]:
    sessions = batch.read("session_id", cells.required_identifier)
    queries = batch.read("query", query_or_none)
    key_of = lru_cache(None)(sort_key)
    return [key_of(query or "", session) for query, session in zip(queries, sessions, strict=True)]


def user_columns(columns: Iterable[str]) -> list[str]:
    """A search's user is in the first of these that it fills."""
    return _named(tuple(columns), _USERS)


def _user(rows: GroupRows) -> str | None:
    for name in user_columns(rows.columns):
        users = {str(cell).strip().removesuffix(".0") for cell in rows.columns[name] if cell != ""}
        if named := sorted(user for user in users if not is_null(user)):
            return named[0]
    return None


def _positions(rows: GroupRows, images: Sequence[ImageRef]) -> list[int | None] | None:
    """Each image's highest place in the results, if the log has positions."""
    for name in _named(tuple(rows.columns), _POSITIONS)[:1]:
        places: dict[str, int] = {}
        for image, cell in zip(rows.images, rows.columns[name], strict=True):
            if image and (place := cell if type(cell) is int else _whole(cell)) is not None:
                places[image.key] = max(0, min(place, places.get(image.key, LAST_POSITION)))
        return [places.get(image.key) for image in images]
    return None


def _whole(cell: Any) -> int | None:
    found = re.fullmatch(r"\s*(\d{1,9})(\.0*)?\s*", str(cell))
    return int(found[1]) if found else None


@lru_cache(64)
def _named(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    """A nested field goes by its whole path or by its last parts: `context.device.id`."""
    plain = {
        column: {
            folded("".join(column.split(".")[start:])).removeprefix("hashed")
            for start in (0, -2, -1)
        }
        for column in columns
    }
    return list(dict.fromkeys(c for name in names for c in columns if name in plain[c]))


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


def query_or_none(cell: Any) -> str | None:
    try:
        text = query_in(cell)
    except LongQuery:
        return TOO_LONG
    return None if text in ("NULL", "\\N", "(not set)") else text


def is_null(text: str) -> bool:
    return text.lower() in _NULLS
