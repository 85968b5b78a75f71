"""The group record, and the table that captions are written in."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import pyarrow as pa

from groupcap.photos.address import ImageRef


class AlbumFacts(NamedTuple):
    """What a title may draw on, besides the sampled photos."""

    name: str  # the album's own; it may say nothing
    photos: int | None  # how many it has, if that is more than were sampled
    notes: Sequence[tuple[Any, ...]] | None  # what the input says of the targets; see notes.py
    span: Sequence[datetime] | None  # of an event: its first and last moment
    other_keys: str | None  # the starts of the keys of the photos outside the sample
    language: str | None = None  # its bare code, where the input says it
    images: Sequence[str] | None = None  # the names of all its photos
    addresses: Sequence[str] | None = None  # of those


class Group(NamedTuple):
    """Target images to describe, in contrast to reference images."""

    id: str
    targets: tuple[ImageRef, ...]
    references: tuple[ImageRef, ...] = ()
    columns: Mapping[str, Any] = MappingProxyType({})  # for the output; `label` among them
    query: str | None = None  # its caption must keep these words, and add to them
    siblings: str | None = None  # neighbouring groups with the same value get different captions
    album: AlbumFacts | None = None

    @classmethod
    def of(
        cls,
        id: str,
        targets: Iterable[ImageRef],
        references: Iterable[ImageRef] = (),
        columns: Mapping[str, Any] | None = None,
        query: str | None = None,
    ) -> Self:
        """An image listed twice counts once, and one listed on both sides is a target."""
        chosen = {image.key: image for image in targets}
        others = {image.key: image for image in references if image.key not in chosen}
        return cls(id, tuple(chosen.values()), tuple(others.values()), columns or {}, query)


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
        ("taken_from", pa.timestamp("ms")),
        ("taken_to", pa.timestamp("ms")),
    ]
)

THEME = pa.struct({"phrase": pa.string(), "share": pa.float64(), "cover": pa.string()})

# Columns that came after the first release. They follow the user's own, and give way to one of the
# same name, so each carries its usual name as metadata.
_USUAL_NAME = b"groupcap"
ADDED_SCHEMA = pa.schema(
    pa.field(name, type, metadata={_USUAL_NAME: name})
    for name, type in {
        "themes": pa.list_(THEME),
        "suggested_title": pa.string(),
        "suggested_summary": pa.string(),
        "place": pa.string(),
        "place_source": pa.string(),
        "highlights": pa.list_(pa.string()),
        "title_source": pa.string(),
        "title_confidence": pa.float64(),
        "title_status": pa.string(),
        "title_alternatives": pa.list_(pa.string()),
    }.items()
)
RESULT_SCHEMA = pa.schema([*CAPTION_SCHEMA, *ADDED_SCHEMA])

REFINES = "refines"  # the column of a groups file that holds a group's query
CHANGE = pa.field("change", pa.string())  # which `nightly` adds

# Each target's share of the evidence for the caption, by name. Only the sample publishes it.
WEIGHTS = pa.field("weights", pa.map_(pa.string(), pa.float64()))
# An album's title and summary as a record, in JSON. The next run reads this, and never their text.
TITLE_PARTS = pa.field("title_parts", pa.string())
DESCRIBED_SCHEMA = pa.schema([*RESULT_SCHEMA, WEIGHTS, TITLE_PARTS])

QUERY, SIBLINGS = "_query", "_siblings"  # these fields of a group, as columns on the way to workers
_RESERVED = {*CAPTION_SCHEMA.names, CHANGE.name, "label", "targets", "references", QUERY, SIBLINGS}


def with_added_columns(schema: pa.Schema) -> pa.Schema:
    """Engines such as Athena ignore case, so names that differ only in it are the same."""
    for field in ADDED_SCHEMA:
        while field.name in map(str.lower, schema.names):
            field = field.with_name(f"groupcap_{field.name}")
        schema = schema.append(field)
    return schema


def added_columns(schema: pa.Schema) -> dict[str, str]:
    """The usual name of each added column that an output has, by its name there."""
    marked = (field for field in schema if _USUAL_NAME in (field.metadata or {}))
    return {field.name: field.metadata[_USUAL_NAME].decode() for field in marked}


def output_name(column: str) -> str:
    """What a user's own column is called in the output."""
    if column == "caption":
        return "label"
    return f"input_{column}" if column.lower() in _RESERVED else column
