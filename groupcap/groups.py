"""The group record, and the table that captions are written in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import pyarrow as pa

from groupcap.images.address import ImageRef


@dataclass(frozen=True, slots=True)
class Group:
    """Target images to describe, in contrast to reference images."""

    id: str
    targets: tuple[ImageRef, ...]
    references: tuple[ImageRef, ...] = ()
    columns: Mapping[str, Any] = field(default_factory=dict)  # for the output; `label` among them

    @classmethod
    def of(
        cls,
        id: str,
        targets: Iterable[ImageRef],
        references: Iterable[ImageRef] = (),
        columns: Mapping[str, Any] | None = None,
    ) -> Self:
        """An image listed twice counts once, and one listed on both sides is a target."""
        chosen = {image.key: image for image in targets}
        others = {image.key: image for image in references if image.key not in chosen}
        return cls(id, tuple(chosen.values()), tuple(others.values()), columns or {})


class Status(StrEnum):
    OK = "ok"
    LOW_CONFIDENCE = "low_confidence"
    NO_IMAGES = "no_images"


CAPTION_SCHEMA = pa.schema(
    [
        ("group_id", pa.string()),
        ("caption", pa.string()),
        ("confidence", pa.float64()),
        ("alternatives", pa.list_(pa.string())),
        ("status", pa.string()),
        ("cover", pa.string()),
        ("n_targets", pa.int32()),
        ("n_references", pa.int32()),
        ("model", pa.string()),
    ]
)

_RESERVED = {*CAPTION_SCHEMA.names, "label", "taken_from", "taken_to", "change"}


def output_name(column: str) -> str:
    """What a user's own column is called in the output."""
    if column == "caption":
        return "label"
    return f"input_{column}" if column.lower() in _RESERVED else column
