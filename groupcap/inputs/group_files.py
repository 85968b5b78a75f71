"""Groups files: a row a group, or in the long form a row an image. Also plain lists of images."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from groupcap import limits
from groupcap.errors import InputError
from groupcap.groups import REFINES, Group
from groupcap.inputs import cells
from groupcap.inputs.batches import Batch
from groupcap.inputs.cells import query_in
from groupcap.inputs.rows import IMAGE_COLUMNS, GroupRows, Reading, make_rows, own_columns
from groupcap.photos.address import ImageRef, locate
from groupcap.storage import files


def image_rows(batch: Batch, reading: Reading) -> pa.Table:
    images = batch.where(batch.read("image", cells.text)).images(reading.image_root)
    return make_rows([None] * len(images), images, {})


def wide_rows(batch: Batch, reading: Reading) -> pa.Table:
    """Each group gets a row for its own columns, then one for each image. They keep their order."""
    ids = batch.read("group_id", cells.required_identifier)
    batch.read(REFINES, query_in)
    sides = [batch.read(side, cells.addresses) for side in ("targets", "references")]
    own = own_columns(batch, but=("group_id", "targets", "references"))
    root, confined = batch.image_root(reading.image_root), files.is_s3(batch.uri)
    located: dict[str, ImageRef] = {}
    keys: list[str] = []
    images: list[ImageRef | None] = []
    is_target: list[bool] = []
    columns: dict[str, list[Any]] = {name: [] for name in own}
    for row, (group_id, targets, references) in enumerate(zip(ids, *sides, strict=True)):
        if len({*targets, *references}) > limits.GROUP_IMAGES:
            raise batch.error(row, _too_many(group_id))
        names = [*(targets := dict.fromkeys(targets)), *dict.fromkeys(references)]
        for name in names:
            located[name] = located.get(name) or locate(name, root, confined=confined)
        keys += [f"{reading.position + row:020} {group_id}"] * (1 + len(names))
        images += [None, *map(located.get, names)]
        is_target += [number <= len(targets) for number in range(1 + len(names))]
        for name, column in columns.items():
            column += [own[name][row], *[None] * len(names)]
    return make_rows(keys, images, columns, is_target)


def wide_groups(groups: Iterable[GroupRows]) -> Iterator[Group]:
    for rows in groups:
        columns = {name: values[0] for name, values in rows.columns.items()}
        yield _group(rows.sort_key.partition(" ")[2], rows, columns)


def long_rows(batch: Batch, reading: Reading) -> pa.Table:
    batch.read(REFINES, query_in)
    return make_rows(
        batch.read("group_id", cells.required_identifier),
        batch.images(reading.image_root),
        own_columns(batch, but=("group_id", "role", *IMAGE_COLUMNS)),
        batch.read("role", _is_target),
        [batch.place(row) for row in range(len(batch))],
    )


def long_groups(groups: Iterable[GroupRows]) -> Iterator[Group]:
    """A group's other columns take their first filled value."""
    for rows in groups:
        if len(set(rows.images)) > limits.GROUP_IMAGES:
            raise InputError(f"{rows.places[-1]}: {_too_many(rows.sort_key)}")
        columns = {
            name: next((value for value in values if value not in (None, "")), values[-1])
            for name, values in rows.columns.items()
        }
        for label, place in zip(rows.columns.get("label", []), rows.places, strict=False):
            if label not in (None, columns["label"]):
                raise InputError(
                    f"{place}: group {rows.sort_key!r} already has the caption {columns['label']!r}"
                )
        yield _group(rows.sort_key, rows, columns)


def _group(group_id: str, rows: GroupRows, columns: dict[str, Any]) -> Group:
    images = [image for image in dict.fromkeys(rows.images) if image]
    targets = {image for image, flag in zip(rows.images, rows.is_target, strict=True) if flag}
    return Group.of(
        group_id, filter(targets.__contains__, images), images, columns, columns.get(REFINES)
    )


def _is_target(cell: Any) -> bool:
    role = cells.required_text(cell)
    if role.lower().removesuffix("s") not in ("target", "reference"):
        raise cells.BadCell(f"should be target or reference, not {role!r}")
    return role.lower().startswith("target")


def _too_many(group_id: str) -> str:
    return f"group {group_id!r} has more than {limits.GROUP_IMAGES:,} images"
