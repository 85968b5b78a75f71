"""A photo's date and position, from its EXIF tags. Bad tags never lose a photo."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from groupcap.photos.dates import date_in_tag

HEADER_BYTES = 128 * 1024

_TIFF_START = re.compile(rb"II\*\x00|MM\x00\*")  # EXIF is a TIFF structure, in every format
_RAW_STARTS = (b"IIRO", b"IIRS", b"IIU\x00")  # Olympus and Panasonic change only these bytes
_MOST_TRIES = 4


class Position(NamedTuple):
    latitude: float
    longitude: float

    @classmethod
    def checked(cls, latitude: float | None, longitude: float | None) -> "Position | None":
        """A receiver with no fix writes zeros."""
        if latitude is None or longitude is None or latitude == longitude == 0:
            return None
        return cls(latitude, longitude) if abs(latitude) <= 90 and abs(longitude) <= 180 else None

    def __repr__(self) -> str:
        return "Position(...)"  # so that no log or traceback shows it


class Tags(NamedTuple):
    taken: datetime | None = None  # by the camera's clock
    position: Position | None = None
    created: datetime | None = None  # of the file; it counts where nothing else gives a date


def tags_of(exif: Image.Exif) -> Tags:
    taken = position = None
    with suppress(Exception):  # a damaged tag can make Pillow raise anything
        taken = _taken(exif)
    with suppress(Exception):
        position = _position(exif.get_ifd(ExifTags.IFD.GPSInfo))
    return Tags(taken, position)


def tags_in(header: bytes) -> Tags:
    """From a part of a file in any format, with no image decoder."""
    if header.startswith(_RAW_STARTS):
        header = b"II*\x00" + header[4:]
    for _, start in zip(range(_MOST_TRIES), _TIFF_START.finditer(header), strict=False):
        with suppress(Exception):
            (exif := Image.Exif()).load(header[start.start() :])
            if any(tags := tags_of(exif)):
                return tags
    return Tags()


def _taken(exif: Image.Exif) -> datetime | None:
    """The plain DateTime is when a file was last saved, so it counts only if a camera saved it."""
    details, tag = exif.get_ifd(ExifTags.IFD.Exif), ExifTags.Base
    texts = [
        part.get(name)
        for name in (tag.DateTimeOriginal, tag.DateTimeDigitized)
        for part in (details, exif)
    ]
    if tag.Make in exif or tag.Software not in exif:
        texts.append(exif.get(tag.DateTime))
    return next(filter(None, map(date_in_tag, texts)), None)


def _position(gps: dict[int, Any]) -> Position | None:
    tag = ExifTags.GPS
    if gps.get(tag.GPSStatus) == "V":  # void: the position is an old one
        return None
    return Position.checked(
        _degrees(gps[tag.GPSLatitude]) * {"N": 1, "S": -1}[gps[tag.GPSLatitudeRef][0].upper()],
        _degrees(gps[tag.GPSLongitude]) * {"E": 1, "W": -1}[gps[tag.GPSLongitudeRef][0].upper()],
    )


def _degrees(parts: Any) -> float:
    return abs(sum(float(part) / 60**power for power, part in enumerate(parts)))
