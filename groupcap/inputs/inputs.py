"""Work out what a location holds, and cut it into pieces that workers can read."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from groupcap.errors import InputError
from groupcap.inputs import cells, folders, frames
from groupcap.inputs.batches import Batch
from groupcap.inputs.columns import (
    ALBUMS,
    CLICKS,
    IMAGES,
    LONG_GROUPS,
    PHOTO_FILES,
    PRODUCT_EVENTS,
    ROLLS,
    WIDE_GROUPS,
    Shape,
)
from groupcap.inputs.inventory import inventory_pieces, is_inventory
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.photo_folder import PhotoFolder
from groupcap.inputs.tables import find_table
from groupcap.inputs.trackers import find_export, is_export
from groupcap.progress import silenced
from groupcap.storage import files
from groupcap.storage.files import Location

_GROUP_SHAPES = (WIDE_GROUPS, LONG_GROUPS, CLICKS, ALBUMS)  # in order of precedence


class Piece(Protocol):
    """A part of an input that one worker reads."""

    @property
    def size(self) -> int:
        """About how many images it names."""

    def batches(self) -> Iterator[Batch]: ...


@dataclass(frozen=True)
class Input:
    uri: str
    shape: Shape
    columns: Sequence[str]  # of its first header, under our names
    pieces: Sequence[Piece]
    image_root: str | None
    first_products: Sequence[str] = ()  # some that a log names

    @property
    def kind(self) -> str:
        return self.shape.kind

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)

    @property
    def is_local(self) -> bool:
        """Whether reading it needs this machine's disk, for a table or for its images' versions."""
        return self.uri.startswith("/") or (self.image_root or "").startswith("/")

    @property
    def usual_columns(self) -> pa.Schema:
        """Those that this kind of input always passes on to the output."""
        names = ["session_id", "query"] if self.kind == "clicks" else []
        return pa.schema(dict.fromkeys(names, pa.string()))


def open_groups(
    source: Location | frames.Frame,
    options: ReadOptions,
    kind: str | None = None,
    events: bool = False,
) -> Input:
    """Albums, a click log or a groups file. To be cut into `events`, photos need no albums."""
    shapes = _shapes_of(kind)
    may_be_photos = ALBUMS in shapes
    if events:
        shapes = [ROLLS if shape == ALBUMS else shape for shape in shapes]
    if not isinstance(source, str | os.PathLike):
        shape, columns, pieces, options = frames.read_frame(source, shapes, options)
        some = _first_products(shape, pieces)
        return Input(frames.NAME, shape, columns, pieces, options.images, some)
    return _open(files.absolute(source), shapes, options, may_be_photos)


def open_images(source: Location, options: ReadOptions) -> Input:
    """A folder of photos, or any table that names images."""
    return _open(files.absolute(source), [WIDE_GROUPS, IMAGES], options, may_be_photos=True)


def empty_input(uri: str, kind: str) -> Input:
    return Input(uri, _shapes_of(kind)[0], [], [], None)


def holds_nothing(uri: str, fixed_part: str) -> bool:
    """Whether `uri` is a night's input that is rightly empty, and not one that is missing.

    `fixed_part` is what comes before the date in it. A folder for a day need not exist, and in S3
    an empty folder does not. A file must.
    """
    if files.is_folder(uri):
        return folders.is_bare(uri)
    if (size := files.size(uri)) is not None:
        return folders.is_empty_text(uri, size)
    if folders.is_named_as_table(uri):
        return False
    return files.is_s3(uri) if fixed_part == uri else files.is_folder(files.parent(fixed_part))


def is_groups_file(source: Location, options: ReadOptions) -> bool:
    """As opposed to a corpus, whose reader names the fault in a file that is neither."""
    uri = files.absolute(source)
    return files.exists(uri) and _has_shape(uri, uri, [WIDE_GROUPS, LONG_GROUPS], options)


def _shapes_of(kind: str | None) -> list[Shape]:
    if not (shapes := [shape for shape in _GROUP_SHAPES if kind in (None, shape.kind)]):
        raise InputError(f"--kind is albums, groups or clicks, not {kind!r}")
    return shapes


def _open(uri: str, shapes: Sequence[Shape], options: ReadOptions, may_be_photos: bool) -> Input:
    if may_be_photos and is_inventory(uri):
        return Input(uri, PHOTO_FILES, [], inventory_pieces(uri, options), options.images)
    folder = PhotoFolder(uri, options.exclude, options.follow_links)
    if may_be_photos and _holds_photos(folder, options):
        return Input(uri, PHOTO_FILES, [], folder.pieces(), None)
    if options.exclude:
        raise InputError(f"--exclude is for a folder of photos, and {uri} is read as a table")
    uris = folders.list_tables(uri)
    if CLICKS in shapes and (export := find_export(uri, uris, options)):
        return Input(uri, PRODUCT_EVENTS, [], export.pieces, options.images, export.first_products)
    table = find_table(uri, uris, shapes, options)
    some = _first_products(table.shape, pieces := table.pieces(uris))
    return Input(uri, table.shape, table.columns, pieces, options.images, some)


def _first_products(shape: Shape, pieces: Sequence[Piece]) -> list[str]:
    batches = (batch for piece in pieces for batch in piece.batches())
    with silenced():  # it is read again
        for batch in itertools.islice(batches, 8 * ("product" in shape.required)):
            if found := sorted(filter(None, set(batch.read("product", cells.product_id)))):
                return found
    return []


def _holds_photos(folder: PhotoFolder, options: ReadOptions) -> bool:
    """Whether to take photos from it, and not tables. A click log may have both."""
    if not files.is_folder(folder.uri):
        return False
    has_photos, table = folders.glance(folder)
    return table is None or (has_photos and not _is_a_log(folder.uri, table, options))


def _is_a_log(root: str, uri: str, options: ReadOptions) -> bool:
    return _has_shape(root, uri, [CLICKS], options) or is_export(uri, options)


def _has_shape(root: str, uri: str, shapes: Sequence[Shape], options: ReadOptions) -> bool:
    with suppress(InputError):
        find_table(root, [uri], shapes, options)
        return True
    return False
