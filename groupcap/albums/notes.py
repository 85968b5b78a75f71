"""What the input says of a photo, apart from its file: in a table's columns, or in a sidecar."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from groupcap.albums.coordinates import has_coordinates, position_in, position_of, shows_a_position
from groupcap.albums.table_dates import date_of
from groupcap.inputs.cells import plain
from groupcap.inputs.columns import folded
from groupcap.inputs.rows import GroupRows
from groupcap.photos.address import ImageRef
from groupcap.photos.tags import Position

# Compared in any case, and without punctuation. A plain `date` may be that of the upload.
_COLUMNS = {
    "taken": "taken takenat takenon datetaken takendate takentime datetimeoriginal "
    "capturedat capturedate capturetime shotat",
    "latitude": "latitude lat",
    "longitude": "longitude lon lng long",
    "latitude_side": "latituderef latref",
    "longitude_side": "longituderef lonref lngref",
    "place": "place placename location locationname",
    "position": "coordinates coords gps gpsposition geo geolocation latlon latlng latlong "
    "latitudelongitude",
    "city": "city town",
    "country": "country",
}
_MEANING = {name: meaning for meaning, names in _COLUMNS.items() for name in names.split()}
_NAME = re.compile(
    r"(?:exif|gps|geo(?:data)?(?=l)|photo|(?:location|decimal)(?=l))*?"
    rf"({'|'.join(_MEANING)})(?:deg|degrees|decimal|dd|wgs84)*"
)
# Columns that may not be read, and still must not reach the output.
_FOR_POSITIONS = re.compile(
    r"latitud|longitud[eio]|breitengrad|längengrad|geo ?hash|plus ?code|what ?3 ?words"
    r"|\b(?:lat|lon|lng|geom|geometry|wkt|wkb|mgrs|easting|northing)\d*\b"
)
_BLANKS = {"", "-", "null", "none", "nan", "nat", "n/a", "<na>", "unknown", "\\n"}
_PLACE = re.compile(r"(?!\w+\.\w\w+\.\w+$)[^\W\d_][^\d/\\:_]{1,79}")


class Note(NamedTuple):
    name: str  # the photo's
    taken: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    place: str | None = None
    sidecar: str | None = None  # its address; it is read only when it is needed
    sidecar_key: str | None = None  # which changes when the sidecar does


NOTE = pa.struct(
    {
        "name": pa.string(),
        "taken": pa.timestamp("s"),
        **dict.fromkeys(["latitude", "longitude"], pa.float64()),
        **dict.fromkeys(["place", "sidecar", "sidecar_key"], pa.string()),
    }
)

NoteFinder = Callable[[ImageRef], Note | None]


class Cell(NamedTuple):
    column: str
    value: Any


def table_notes(rows: GroupRows, is_day_first: Mapping[str, bool]) -> NoteFinder | None:
    """None if the table has no column for dates or places. `is_day_first` is by column."""
    if not _meanings(tuple(rows.columns)):
        return None
    row_of = {image.key: row for row, image in enumerate(rows.images) if image}

    def note_of(photo: ImageRef) -> Note:
        cells = _filled(rows.columns, row_of[photo.key])
        found = {meaning: cell.value for meaning, cell in cells.items()}
        position = position_in_columns(cells)
        position = position or position_in(found.get("position")) or position_in(found.get("place"))
        latitude, longitude = (position and Position.checked(*position)) or (None, None)
        town = ", ".join(filter(None, (place_name(found.get(n)) for n in ("city", "country"))))
        cell = cells.get("taken")
        taken = date_of(cell.value, is_day_first.get(cell.column)) if cell else None
        place = place_name(found.get("place")) or town or None
        return Note(photo.name, taken, latitude, longitude, place)

    return note_of


def filled_cells(columns: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Cell]]:
    """Of each row, those that tell of its date or place, by meaning."""
    for name, _ in _meanings(tuple(columns))[:1]:
        yield from (_filled(columns, row) for row in range(len(columns[name])))


def position_in_columns(cells: Mapping[str, Cell]) -> Position | None:
    """A side may have a column of its own, and may then be said twice: 33.9 S South."""
    halves = (
        " ".join(str(cells[n].value) for n in (name, f"{name}_side") if n in cells)
        for name in ("latitude", "longitude")
    )
    return position_of(*(re.sub(r"(?i)\b([nsew]) (?=\1)", "", half) for half in halves))


def place_name(cell: Any) -> str | None:
    """Not a path or a street address, which a column called `location` may also hold."""
    text = plain(cell) if isinstance(cell, str) else ""
    return (text.title() if text.islower() else text) if _PLACE.fullmatch(text) else None


def without_coordinates(columns: Mapping[str, Any]) -> dict[str, Any]:
    """An album's own columns as the output gets them."""
    of_places = {name for name, meaning in _meanings(tuple(columns)) if meaning != "taken"}
    hidden = {
        name: None
        for name, cell in columns.items()
        if name not in ("album", "owner")
        and (
            _is_for_positions(name)
            or (has_coordinates if name in of_places else shows_a_position)(cell)
        )
    }
    return {**columns, **hidden}


def _filled(columns: Mapping[str, Sequence[Any]], row: int) -> dict[str, Cell]:
    return {
        meaning: Cell(name, value)
        for name, meaning in _meanings(tuple(columns))
        if str(value := columns[name][row]).strip().lower() not in _BLANKS
    }


@lru_cache(64)
def _meanings(columns: Sequence[str]) -> list[tuple[str, str]]:
    found = ((name, _NAME.fullmatch(folded(name))) for name in columns)
    return [(name, _MEANING[known[1]]) for name, known in found if known][::-1]


@lru_cache(1024)
def _is_for_positions(column: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", column).lower()
    is_half = any(meaning.startswith(("lat", "lon")) for _, meaning in _meanings((column,)))
    return is_half or bool(_FOR_POSITIONS.search(words))
