"""Work out what kind of input a location holds, and read it as what the job needs."""

import itertools
from collections import Counter
from collections.abc import Iterator

from groupcap.errors import InputError
from groupcap.groups import Group
from groupcap.images.address import ImageRef, is_web
from groupcap.sources.folders import list_photos
from groupcap.sources.group_files import image_of, long_groups, wide_groups
from groupcap.sources.tables import Row, read_rows
from groupcap.storage import files
from groupcap.storage.files import Location


def read_groups(source: Location, images: Location | None) -> Iterator[Group]:
    first, rows, root = _open_table(source, images)
    if first is None or "targets" in first:
        return wide_groups(rows, root)
    if "role" in first:
        return long_groups(rows, root)
    raise first.error(
        "a groups file has the columns group_id and targets, or group_id, image and role; "
        f"found {', '.join(first.values)[:200]}"
    )


def read_corpus(source: Location, images: Location | None) -> Iterator[tuple[ImageRef, str]]:
    """Images with their captions. An image may come several times, and a caption may be blank."""
    _, rows, root = _open_table(source, images)
    for row in rows:
        row.require("image", "caption")
        yield image_of(row, root), row.optional("caption") or ""


def read_images(source: Location, images: Location | None) -> Iterator[ImageRef]:
    """Every image under a folder or in any kind of table, repeats included."""
    uri = files.absolute(source)
    if files.is_folder(uri):
        return (photo for _, photo in list_photos(uri, Counter()))
    first, rows, root = _open_table(uri, images)
    if first and "targets" in first:
        groups = wide_groups(rows, root)
        return (image for group in groups for image in group.targets + group.references)
    return (image_of(row, root) for row in rows)


def _open_table(source: Location, images: Location | None) -> tuple[Row | None, Iterator[Row], str]:
    """The first row, all the rows, and the root of relative image paths."""
    uri = files.absolute(source)
    root = files.parent(uri) if images is None else _image_root(images)
    rows = read_rows(uri)
    first = next(rows, None)
    return first, itertools.chain([first] if first else [], rows), root


def _image_root(images: Location) -> str:
    if isinstance(images, str) and is_web(images):
        return images.rstrip("/")
    root = files.absolute(images)
    if not files.is_s3(root) and not files.is_folder(root):
        raise InputError(f"--images {root}: no such folder")
    return root
