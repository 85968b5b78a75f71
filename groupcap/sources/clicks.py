"""Click logs: in one session's results for one query, what was clicked against what was not."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from groupcap.groups import Group
from groupcap.sources.group_files import image_of, shared_columns
from groupcap.sources.tables import Row
from groupcap.storage.scratch import gather

_ANSWERS = dict.fromkeys(["true", "t", "yes", "y"], True) | dict.fromkeys(
    ["false", "f", "no", "n", ""], False
)


def click_groups(rows: Iterable[Row], root: str | None, skipped: Counter[str]) -> Iterator[Group]:
    """Rows may come in any order, and repeat. An image that was ever clicked is a target."""
    for key, members in gather((_search(row), row) for row in rows):
        query, session = json.loads(key)
        shown = sorted((image_of(row, root), _was_clicked(row)) for row in members)
        targets = [image for image, clicked in shown if clicked]
        if not query or not targets:
            skipped["no_click" if query else "no_query"] += 1
            continue
        columns = shared_columns(members, but={"clicked"}) | {"session_id": session, "query": query}
        group_id = f"{session.replace('%', '%25').replace('/', '%2F')}/{query}"
        yield Group.of(group_id, targets, (image for image, _ in shown), columns, query)


def _search(row: Row) -> str:
    """Query first, since one query's sessions share images, whose features are then read once."""
    row.require("session_id", "query", "image", "clicked")
    return json.dumps([" ".join((row.optional("query") or "").split()), row.text("session_id")])


def _was_clicked(row: Row) -> bool:
    answer = (row.optional("clicked") or "").lower()
    if answer.removesuffix(".0").isdecimal():  # a count of clicks
        return float(answer) > 0
    if answer not in _ANSWERS:
        raise row.error(f"clicked should be 1 or 0, true or false, or yes or no, not {answer!r}")
    return _ANSWERS[answer]
