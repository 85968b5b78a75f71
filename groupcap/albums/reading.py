"""Albums from a folder or a table: their rows, and then each album with its owner."""

import itertools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import pyarrow as pa

from groupcap.albums import exports, owners, sidecars
from groupcap.albums.languages import codes
from groupcap.albums.notes import table_notes, without_coordinates
from groupcap.albums.remarks import add_remarks
from groupcap.albums.sampling import Album
from groupcap.apps import icloud
from groupcap.inputs import cells
from groupcap.inputs.batches import Batch
from groupcap.inputs.columns import folded
from groupcap.inputs.language_codes import language_code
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
from groupcap.progress import log

LOOSE = "."  # the album of the photos that lie in the root itself

_FIRST_NAME = re.compile(r'\["(?:[^"\\]|\\.)*"')  # of a sort key
_RAW_SUBFOLDER = re.compile(r"(?<=.)/(raws?|cr2|cr3|nef|arw|dng)$", re.IGNORECASE)
_NULLS = {"null", "none", "nan", "n/a", "<na>", "#n/a", "undefined", "\\n"}
_NAMES_LIKE_NULLS = {"Nan"}
# What a table may have beside `album`. They reach the output as the user's own columns.
_ID = ("album_id",)
_NAME = ("album_name", "album_title")
_LANGUAGE = ("language", "owner_language", "user_language", "lang", "locale")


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
    if ids := _texts(_ID, batch.columns):  # they stand in for the names that are blank
        keys = [name or each for name, each in zip(batch.read("album", _name), ids, strict=True)]
        batch = Batch(batch.uri, batch.columns | {"album": keys}, batch.places)
    for column, meaning in (("album", _name), ("image", cells.text)):
        before, batch = len(batch), batch.where(batch.read(column, meaning))
        reading.skipped.update([f"no_{column}"] * (before - len(batch)))
    columns = own_columns(batch, but=IMAGE_COLUMNS, blank=("owner", "album"))
    add_remarks(columns, reading.remarks)
    _count_unknown_languages(batch, reading.skipped)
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
    """An album with no language of its own takes the commonest among its owner's."""
    found = (
        _table_album(own, suffix, one_owner, is_day_first)
        for rows in albums
        for suffix, own in _namesakes(rows)
    )
    for owner, each in itertools.groupby(found, lambda album: album.owner):
        owned = list(each)
        usual = None if owner is None else _commonest(album.language for album in owned)
        yield from (album._replace(language=album.language or usual) for album in owned)


def _table_album(
    rows: GroupRows, suffix: str, one_owner: bool, is_day_first: Mapping[str, bool]
) -> Album:
    owner, key = json.loads(rows.sort_key)
    names = {"album": key} | ({"owner": owner} if "owner" in rows.columns else {})
    album_id = (key if owner is None else f"{owner.replace('/', '%2F')}/{key}") + suffix
    columns = without_coordinates(rows.agreed_columns()) | names
    if _column(_NAME, rows.columns):
        name = _commonest(_texts(_NAME, rows.columns)) or ""
    else:
        name = "" if key in _texts(_ID, rows.columns) else key
    language = _commonest(map(language_code, filter(None, _texts(_LANGUAGE, rows.columns))))
    owner, note_of = "" if one_owner else owner, table_notes(rows, is_day_first)
    return Album(album_id, owner, rows.images, columns, name, note_of, (), language)


def _namesakes(rows: GroupRows) -> Iterator[tuple[str, GroupRows]]:
    """Where `album_id` tells apart albums with one `album`, all but the lowest add it to theirs."""
    ids = _texts(_ID, rows.columns)
    in_order = sorted(set(filter(None, ids)), key=lambda each: (len(each), each))
    if len(in_order) < 2:
        yield "", rows
        return
    rows_of: dict[str, list[int]] = {each: [] for each in in_order}
    for row, each in enumerate(ids):
        rows_of[each or in_order[0]].append(row)
    for each, own in rows_of.items():
        yield "" if each == in_order[0] else f"/{each}", rows.only(own)


def _count_unknown_languages(batch: Batch, skipped: Counter[str]) -> None:
    texts = filter(None, _texts(_LANGUAGE, batch.columns))
    if unknown := [text for text in texts if language_code(text) not in codes()]:
        if not skipped["unknown_language"]:
            log.warning(
                f"column {_column(_LANGUAGE, batch.columns)}: {unknown[0][:40]!r} is none of "
                f"{', '.join(codes())}. Such albums are titled as --language says"
            )
        skipped["unknown_language"] += len(unknown)


def _column(names: tuple[str, ...], columns: Iterable[str]) -> str | None:
    """The user's column that goes by the earliest of these names."""
    return _first_named(names, tuple(columns))


@lru_cache(256)
def _first_named(names: tuple[str, ...], columns: tuple[str, ...]) -> str | None:
    exact = (name for name in names[:1] if name in columns)  # as --column leaves it
    alike = (column for name in names for column in columns if folded(column) == folded(name))
    return next(itertools.chain(exact, alike), None)


def _texts(names: tuple[str, ...], columns: Mapping[str, Sequence[Any]]) -> list[str | None]:
    """That column's cells, or none if it is absent. A list or an object is blank."""
    column = _column(names, columns)
    return list(map(_text, columns[column])) if column else []


def _text(cell: Any) -> str | None:
    with suppress(cells.BadCell):
        return _unless_null(cells.words(cell))
    return None


def _commonest(values: Iterable[str | None]) -> str | None:
    counts = Counter(filter(None, values))
    return max(sorted(counts), key=counts.__getitem__, default=None)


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
    return _unless_null(_name(cell))


def _unless_null(name: str | None) -> str | None:
    return None if name and name.lower() in _NULLS and name not in _NAMES_LIKE_NULLS else name
