"""Groups files: a row a group, or in the long form a row an image."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

from groupcap.groups import Group, output_name
from groupcap.images.address import ImageRef, locate
from groupcap.sources.tables import Row
from groupcap.storage import files
from groupcap.storage.scratch import gather

_ROLES = ("target", "reference")
_IMAGE_COLUMNS = {"image", "image_id", "version"}


def image_of(row: Row, root: str | None) -> ImageRef:
    """The image of a table that has one a row. Paths start at `root`, or at the table's folder."""
    name, root = row.text("image"), root or files.parent(row.uri)
    return locate(name, root, row.optional("image_id"), row.optional("version"))


def shared_columns(rows: Sequence[Row], but: Set[str] = frozenset()) -> dict[str, Any]:
    """The user's own columns for a group of rows. One whose filled cells disagree is null."""
    filled: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in _own_columns(row, _IMAGE_COLUMNS | but).items():
            values = filled.setdefault(name, [])
            if value not in (None, "", *values[:2]):
                values.append(value)
    return {name: values[0] if len(values) == 1 else None for name, values in filled.items()}


def wide_groups(rows: Iterable[Row], root: str | None) -> Iterator[Group]:
    for row in rows:
        start = root or files.parent(row.uri)
        row.require("group_id", "targets")
        yield Group.of(
            row.text("group_id"),
            (locate(name, start) for name in row.texts("targets")),
            (locate(name, start) for name in row.texts("references")),
            _own_columns(row, but={"group_id", "targets", "references"}),
        )


def long_groups(rows: Iterable[Row], root: str | None) -> Iterator[Group]:
    """A group's rows may lie anywhere. Its other columns take their first filled value."""
    for group_id, members in gather((row.text("group_id"), row) for row in rows):
        sides: dict[str, list[ImageRef]] = {role: [] for role in _ROLES}
        columns: dict[str, Any] = {}
        for row in members:
            role = row.text("role").lower()
            if role not in _ROLES:
                raise row.error(f"role should be target or reference, not {role!r}")
            sides[role].append(image_of(row, root))
            own = _own_columns(row, but={"group_id", "role", *_IMAGE_COLUMNS})
            if len({own.get("label"), columns.get("label")} - {None}) > 1:
                raise row.error(f"group {group_id!r} already has the caption {columns['label']!r}")
            columns |= {
                name: value for name, value in own.items() if columns.get(name) in (None, "")
            }
        yield Group.of(group_id, sides["target"], sides["reference"], columns)


def _own_columns(row: Row, but: Set[str]) -> dict[str, Any]:
    return {
        output_name(name): row.optional(name) if name == "caption" else value
        for name, value in row.values.items()
        if name not in but
    }
