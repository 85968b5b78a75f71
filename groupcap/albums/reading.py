"""Albums from a folder or a table: their rows, and then each album with its owner."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import pyarrow as pa

from groupcap.albums import exports, owners, sidecars
from groupcap.albums.notes import table_notes, without_coordinates
from groupcap.albums.remarks import add_remarks
from groupcap.albums.sampling import Album
from groupcap.apps import icloud
from groupcap.inputs import cells
from groupcap.inputs.batches import Batch
from groupcap.inputs.photo_folder import RAW, UNREADABLE, count_skipped, files_in
from groupcap.inputs.rows import (
    IMAGE_COLUMNS,
    GroupRows,
    Reading,
    TopFolder,
    make_rows,
    own_columns,
    sort_key,
)
from groupcap.photos.address import ImageRef

LOOSE = "."  # the album of the photos that lie in the root itself

_FIRST_NAME = re.compile(r'\["(?:[^"\\]|\\.)*"')  # of a sort key
_RAW_SUBFOLDER = re.compile(r"(?<=.)/(raws?|cr2|cr3|nef|arw|dng)$", re.IGNORECASE)
_NULLS = {"null", "none", "nan", "n/a", "<na>", "#n/a", "undefined", "\\n"}
_NAMES_LIKE_NULLS = {"Nan"}


def folder_rows(batch: Batch, reading: Reading) -> pa.Table:
    """Each folder that holds photos is an album, at any depth.

    `is_target` is null for a photo, true for a raw one, and false for a file that tells of photos.
    """

    @cache
    def names_of(folder: str) -> list[str]:
        return [n for n in exports.joined(folder, reading.apart).split("/") if n not in ("", ".")]

    count_skipped(batch, reading.skipped)
    folders, roles, kept = [], list[bool | None](), []
    for path, kind in zip(batch.columns["path"], batch.columns["kind"], strict=True):
        folder, role = path.rpartition("/")[0], None
        if kind == RAW:
            folder, role = _RAW_SUBFOLDER.sub("", folder), True
        elif kind == "other" and (described := icloud.folder_of(path)) is not None:
            folder, role = described, False
        elif kind == "sidecar" and path.lower().endswith(sidecars.SUFFIXES):
            role = False
        elif kind == UNREADABLE:
            reading.unlisted += exports.albums_under(folder, reading.apart)
        kept.append(kind is None or role is not None)
        if kept[-1]:
            folders.append(folder)
            roles.append(role)
    reading.parts |= exports.parts_in(batch.columns["path"])
    found, firsts = files_in(batch.where(kept)), dict[str, str]()
    for folder, role, file in zip(folders, roles, found, strict=True):
        if role is not False:
            firsts[folder] = min(firsts.get(folder, file.address), file.address)
    for folder, photo in firsts.items():
        names = names_of(folder)
        reading.has_photos = True
        reading.is_nested |= len(names) > 1
        owners.note(reading.top_folders, "".join(names[:1]), TopFolder(len(names) > 1, photo))
    keys = {folder: sort_key(*names_of(folder)) for folder in set(folders)}
    return make_rows([keys[folder] for folder in folders], found, {}, roles)


def folder_albums(
    folders: Iterable[GroupRows], one_owner: bool, skipped: Counter[str]
) -> Iterator[Album]:
    """Unless there is `one_owner`, the first level of folders is the owners."""
    for rows in folders:
        names = json.loads(rows.sort_key)
        owner = "" if one_owner else next(iter(names), None)
        album = Album("/".join(names) or LOOSE, owner, rows.images, {}, "/".join(names[-1:]))
        photos, raws, others = (
            [f for f, has in zip(rows.images, rows.is_target, strict=True) if f and has is role]
            for role in (None, True, False)
        )
        photos += _without_twins(raws, photos, skipped)
        yield from exports.albums_in(album, photos, others, skipped)


def table_rows(batch: Batch, reading: Reading) -> pa.Table:
    if reading.one_owner:
        for row, owner in enumerate(batch.read("owner", _owner)):
            if owner is not None:
                raise batch.error(row, "the table names owners, so --one-owner cannot be right")
    for column, meaning in (("album", _name), ("image", cells.text)):
        before, batch = len(batch), batch.where(batch.read(column, meaning))
        reading.skipped.update([f"no_{column}"] * (before - len(batch)))
    columns = own_columns(batch, but=IMAGE_COLUMNS, blank=("owner", "album"))
    add_remarks(columns, reading.remarks)
    return make_rows(
        list(map(cache(sort_key), batch.read("owner", _owner), batch.read("album", _name))),
        batch.images(reading.image_root),
        columns,
    )


def roll_rows(batch: Batch, reading: Reading) -> pa.Table:
    """For `--events`, a photo needs no album, unless its owner is blank."""
    names = batch.read("album", _name)
    for row, owner in enumerate(batch.read("owner", _owner)):
        if owner is not None or "owner" not in batch.columns:
            names[row] = names[row] or LOOSE
    return table_rows(Batch(batch.uri, batch.columns | {"album": names}, batch.places), reading)


def table_albums(
    albums: Iterable[GroupRows], one_owner: bool, is_day_first: Mapping[str, bool]
) -> Iterator[Album]:
    for rows in albums:
        owner, name = json.loads(rows.sort_key)
        names = {"album": name} | ({"owner": owner} if "owner" in rows.columns else {})
        album_id = name if owner is None else f"{owner.replace('/', '%2F')}/{name}"
        columns = without_coordinates(rows.agreed_columns()) | names
        note_of = table_notes(rows, is_day_first)
        yield Album(album_id, "" if one_owner else owner, rows.images, columns, name, note_of)


def owner_prefix(key: str, one_owner: bool) -> str | None:
    """What the sort keys of all this owner's albums start with. None if the album has no owner."""
    if one_owner:
        return "["
    return found[0] if (found := _FIRST_NAME.match(key)) else None


def _without_twins(
    raws: list[ImageRef], photos: list[ImageRef], skipped: Counter[str]
) -> list[ImageRef]:
    """A camera may save each shot twice. The JPEG stands for both."""

    def stem(photo: ImageRef) -> str:
        return photo.name.rpartition("/")[2].rpartition(".")[0].lower()

    stems = set(map(stem, photos)) if raws else set()
    alone = {stem(raw): raw for raw in sorted(raws) if stem(raw) not in stems}
    skipped.update([RAW] * (len(raws) - len(alone)))
    return list(alone.values())


def _name(cell: Any) -> str | None:
    """Both forms of an accent look the same, and would split an album unseen."""
    name = cells.identifier(cell)
    return name and unicodedata.normalize("NFC", name)


def _owner(cell: Any) -> str | None:
    """A program's spelling of null is no owner. As a name, it would join strangers."""
    name = _name(cell)
    return None if name and name.lower() in _NULLS and name not in _NAMES_LIKE_NULLS else name
