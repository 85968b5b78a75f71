"""Positions as people and programs write them in a table's cells, read whole or not at all."""

import re
from typing import Any

from groupcap.inputs.cells import plain
from groupcap.photos.tags import Position

LATITUDE, LONGITUDE = "ns", "ew"  # by their sides

_NUMBER = r"\d+(?:[.,]\d+)?"
_SIDE = r"north|south|east|west|[nsew]"
# 48.8584, -2,2945, 1.7226-, 4.88584E+01, N 48.8584, 48°51'30.1"N, 48 51 30.1 N, 48,51.5N
_DEGREES = re.compile(
    rf"(?P<before>{_SIDE})? ?(?P<sign>[-+])? ?"
    rf"(?:(?P<degrees>(?:{_NUMBER}|\.\d+)(?:e[-+]?\d\d?)?) ?(?:°|deg(?:rees)?)?"
    rf"|(?P<whole>\d+)(?: ?(?:°|deg|d) ?|[ :]|,(?=\d+\.\d+[nsew]))(?P<minutes>{_NUMBER}) ?'?"
    rf"(?:(?:(?<=['m])|[ :]|m ?)(?P<seconds>{_NUMBER}) ?(?:\"|'')?)?)"
    rf" ?(?P<after>-|{_SIDE})?"
)
_SIGNED = r"[-+]?\d+(?:\.\d+)?(?:e-?\d+)?"
_LABEL = (
    r"['\"]? ?[:=]? ?['\"]?([-+]?\d+(?:[.,]\d+)?(?:e-?\d+)?°? ?[nsew]?)(?=$|[,;&'\")} ])(?! \d)"
)
_LAT, _LON = rf"\b_?lat(?:itude)?{_LABEL}", rf"\b_?(?:lng|lon|long|longitude){_LABEL}"
# Notations that say where their latitude and longitude stand.
_NOTATIONS = [
    re.compile(pattern.replace("LAT", f"(?P<lat>{_SIGNED})").replace("LON", f"(?P<lon>{_SIGNED})"))
    for pattern in (
        r"(?:srid=4326;)?point ?z? ?\( ?LON LAT(?: \S+)? ?\)",  # WKT
        r"(?=.*\bpoint\b)\{.*coordinates\W{1,3}\[ ?LON, ?LAT[ ,\]].*",  # GeoJSON
        r"geo:LAT,LON(?:[,;?].*)?",
        r"https?://\S*(?:/@|[?&](?:q|ll|query)=)LAT(?:,|%2c)LON(?:[,&]\S*)?",  # a map
        r"(?=[-+]\d\d\.)LAT(?=[-+]\d{3}\.)LON(?:[-+][\d.]+)?/?",  # ISO 6709
    )
]
_EXACT = re.compile(r"(?<![\d:.,])\d{1,3}[.,]\d{4,}|(?<=\d{4},)\d{1,3}[.,]\d{4,}")


def degrees_of(cell: Any, sides: str) -> float | None:
    text = re.sub(r"^\(([\d.,]+)\)$", r"-\1", _text(cell))  # as accountants write a minus
    if not (found := _DEGREES.fullmatch(text)):
        return None
    whole, minutes, seconds = (
        float((part or "0").replace(",", "."))
        for part in (found["degrees"] or found["whole"], found["minutes"], found["seconds"])
    )
    marks = {mark[0] for mark in found.group("before", "sign", "after") if mark}
    size = whole + minutes / 60 + seconds / 3600
    if max(minutes, seconds) > 60 or size > (90 if sides == LATITUDE else 180):
        return None
    ahead, behind = ("n", "s") if sides == LATITUDE else ("e", "w")
    return size if marks <= {"+", ahead} else -size if marks <= {"-", behind} else None


def position_of(latitude: Any, longitude: Any) -> Position | None:
    """From two cells. Two zeros are read as such, though they are no place."""
    north, east = degrees_of(latitude, LATITUDE), degrees_of(longitude, LONGITUDE)
    return None if north is None or east is None else Position(north, east)


def position_in(cell: Any) -> Position | None:
    """From one cell. The latitude is first, unless the notation or the sides say otherwise."""
    if not re.search(r"\d", text := _text(cell)):
        return None
    for notation in _NOTATIONS:
        if found := notation.fullmatch(text):
            return position_of(found["lat"], found["lon"])
    if len(labelled := re.findall(_LAT, text)) == len(others := re.findall(_LON, text)) == 1:
        return position_of(labelled[0], others[0])
    text = re.sub(r"^(?!point)[^\d(\[]*[(\[](.*)[)\]]$", r"\1", text)  # Somewhere (48.8, 2.3)
    if re.fullmatch(r"[-\d]+[, ]\d+", text):  # which may be one number
        return None
    gaps = list(re.finditer(r" ?[,;/|] ?| |(?<=[nsew])(?=\d)", text))
    halves = [(text[: gap.start()], text[gap.end() :]) for gap in gaps]
    if re.match(r"[^ns]*[ew][^ns]*\d.*[ns]", text):
        halves = [each[::-1] for each in halves]
    positions = {position_of(*each) for each in halves} - {None}
    return positions.pop() if len(positions) == 1 else None


def has_coordinates(cell: Any) -> bool:
    """Whether a cell that tells of a place may, even in a form that cannot be read."""
    text = _text(cell)
    is_code = re.search(r"\d", text) and not re.search(r"\b[^\W\d]{3,}\b", text)
    return bool(
        isinstance(cell, list | dict)
        or is_code
        or re.search(r"\d[.,]\d\d|\d ?(°|deg|north|south)|\w{4}\+\w\w|://|\w\w\.\w\w+\.\w\w", text)
    )


def shows_a_position(cell: Any) -> bool:
    """Whether a cell that could hold anything does."""
    if not isinstance(cell, str | list | dict):
        return False
    text = str(cell)
    exact = [float(each.replace(",", ".")) for each in _EXACT.findall(text)]
    return (len(exact) == 2 and 1 < max(exact) <= 180) or bool(
        re.search(
            r"(?i)(?:latitude|\blat)\W{1,4}\d+\.\d|\d ?(?:°|deg) ?[\d.]+ ?['\u2032\u2019]", text
        )
    )


def _text(cell: Any) -> str:
    marks = "\N{MASCULINE ORDINAL INDICATOR}\N{RING ABOVE}\u2032\u2019\u2033\u201d"
    return plain(str(cell).translate(str.maketrans(marks, "°°''\"\""))).lower()
