"""Groups files: a row a group, or in the long form a row an image."""

from collections.abc import Iterable, Iterator
from typing import Any

from groupcap.groups import Group, output_name
from groupcap.images.address import ImageRef, locate
from groupcap.sources.tables import Row
from groupcap.storage.scratch import gather

_ROLES = ("target", "reference")


def image_of(row: Row, root: str) -> ImageRef:
    """The image of a table that has one a row."""
    return locate(row.text("image"), root, row.optional("image_id"), row.optional("version"))


def wide_groups(rows: Iterable[Row], root: str) -> Iterator[Group]:
    for row in rows:
        row.require("group_id", "targets")
        yield Group.of(
            row.text("group_id"),
            (locate(name, root) for name in row.texts("targets")),
            (locate(name, root) for name in row.texts("references")),
            _own_columns(row, but={"group_id", "targets", "references"}),
        )


def long_groups(rows: Iterable[Row], root: str) -> Iterator[Group]:
    """A group's rows may lie anywhere. Its other columns take their first filled value."""
    for group_id, members in gather((row.text("group_id"), row) for row in rows):
        sides: dict[str, list[ImageRef]] = {role: [] for role in _ROLES}
        columns: dict[str, Any] = {}
        for row in members:
            role = row.text("role").lower()
            if role not in _ROLES:
                raise row.error(f"role should be target or reference, not {role!r}")
            sides[role].append(image_of(row, root))
            own = _own_columns(row, but={"group_id", "role", "image", "image_id", "version"})
            if len({own.get("label"), columns.get("label")} - {None}) > 1:
                raise row.error(f"group {group_id!r} already has the caption {columns['label']!r}")
            columns |= {
                name: value for name, value in own.items() if columns.get(name) in (None, "")
            }
        yield Group.of(group_id, sides["target"], sides["reference"], columns)


def _own_columns(row: Row, but: set[str]) -> dict[str, Any]:
    return {
        output_name(name): row.optional(name) if name == "caption" else value
        for name, value in row.values.items()
        if name not in but
    }
