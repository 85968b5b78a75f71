"""A photo's date and position, from the EXIF and XMP in its file. Bad tags never lose a photo."""

import re
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image

from groupcap.photos import xmp
from groupcap.photos.dates import dates_in
from groupcap.photos.tags import Position, Tags

HEADER_BYTES = 128 * 1024
TIFF_START = re.compile(rb"II\*\x00|MM\x00\*")  # EXIF is a TIFF structure, in every format

_RAW_STARTS = (b"IIRO", b"IIRS", b"IIU\x00")  # Olympus and Panasonic change only these bytes
_MOST_TRIES = 4
_TAG = ExifTags.Base
_TEXTS = (
    *(_TAG.DateTimeOriginal, _TAG.DateTimeDigitized, _TAG.DateTime),
    *(_TAG.Make, _TAG.Model, _TAG.Software),
)

_Part = dict[int, Any]


def tags_of(image: Image.Image) -> Tags:
    """A picture that was taken out of another file has that file's bytes as `original`."""
    outer = tags_in(image.info.get("original", b""))
    packet = image.info.get("xmp") or image.info.get("XML:com.adobe.xmp") or b""
    own = Tags()
    with suppress(Exception):  # a damaged tag can make Pillow raise anything
        own = _tags(*_parts(image.getexif()), packet.encode() if type(packet) is str else packet)
    return Tags(outer.taken or own.taken, outer.position or own.position)


def tags_in(header: bytes) -> Tags:
    """From a part of a file in any format, with no image decoder."""
    if header[4:12] == b"ftypcrx ":  # Canon's CR3 has each part in a box of its own
        main, details, gps = (
            _first_parts(header[:HEADER_BYTES].partition(box)[2], tries=1)[0]
            for box in (b"CMT1", b"CMT2", b"CMT4")
        )
        return _tags(main | details, gps, header)
    if header.startswith(_RAW_STARTS):
        header = b"II*\x00" + header[4:]
    return _tags(*_first_parts(header, _MOST_TRIES), header)


def tags_in_tiff(file: Any) -> Tags:
    with suppress(Exception):
        (exif := Image.Exif()).load_from_fp(file)
        return _tags(*_parts(exif), bytes(exif.get(ExifTags.Base.XMLPacket, b"")))
    return Tags()


def _first_parts(header: bytes, tries: int) -> tuple[_Part, _Part]:
    """Other bytes may look like the start of EXIF by chance."""
    for _, start in zip(range(tries), TIFF_START.finditer(header), strict=False):
        with suppress(Exception):
            (exif := Image.Exif()).load(header[start.start() :])
            main, gps = _parts(exif)
            if tries == 1 or gps or main.keys() & _TEXTS:
                return main, gps
    return {}, {}


def _parts(exif: Image.Exif) -> tuple[_Part, _Part]:
    """The picture's tags and the receiver's. Damage to one of them leaves the other."""
    main, gps = dict[int, Any](), dict[int, Any]()
    with suppress(Exception):
        main |= {tag: exif[tag] for tag in exif}
    with suppress(Exception):
        main |= exif.get_ifd(ExifTags.IFD.Exif)
    with suppress(Exception):
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    return main, gps


def _tags(main: _Part, gps: _Part, packet: bytes) -> Tags:
    texts = {tag.name: main[tag] for tag in _TEXTS if isinstance(main.get(tag), str)}
    if main.get(_TAG.FileSource) in (b"\x01", b"\x02") and _TAG.ExposureTime not in main:
        texts["FileSource"] = "1"
    values = xmp.values_in(packet) if b":RDF" in packet else {}
    taken, created = dates_in(texts, values)
    position = None
    with suppress(Exception):
        position = _position(gps)
    is_void = gps.get(ExifTags.GPS.GPSStatus) == "V"  # the position is an old one
    return Tags(taken or created, None if is_void else position or xmp.position_in(values))


def _position(gps: _Part) -> Position | None:
    tag = ExifTags.GPS
    return Position.checked(
        _degrees(gps[tag.GPSLatitude]) * {"N": 1, "S": -1}[gps[tag.GPSLatitudeRef][0].upper()],
        _degrees(gps[tag.GPSLongitude]) * {"E": 1, "W": -1}[gps[tag.GPSLongitudeRef][0].upper()],
    )


def _degrees(parts: Any) -> float:
    return abs(sum(float(part) / 60**power for power, part in enumerate(parts)))
