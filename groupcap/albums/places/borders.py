"""A position's country is that of its time zone, since the zones' edges follow real borders."""

import json
import math
from functools import cache
from pathlib import Path

import tzfpy

from groupcap.albums.places.outlines import Kind, outlines

ZONES = Path(__file__).with_name("zones.json")
DISPUTED = ""

_MARGIN = 150 / 111_200  # degrees of latitude; tzfpy's borders are off by up to 111 metres
_AROUND = [(math.sin(n * math.pi / 4), math.cos(n * math.pi / 4)) for n in range(8)]


def country_at(latitude: float, longitude: float) -> str | None:
    """None at sea, and too close to a border to tell. What two countries hold is disputed."""
    east = _MARGIN / math.cos(math.radians(latitude))
    here = _countries(latitude, longitude)
    around = (_countries(latitude + y * _MARGIN, longitude + x * east) for y, x in _AROUND)
    if not here or any(each and each != here for each in around):
        return None
    country = here.pop() if len(here) == 1 else DISPUTED
    territories = outlines(Kind.TERRITORY).around(latitude, longitude, country)
    return territories[0].name if territories else country


def _countries(latitude: float, longitude: float) -> set[str]:
    return {_zones()[zone] for zone in tzfpy.get_tzs(longitude, latitude) if zone in _zones()}


@cache
def _zones() -> dict[str, str]:
    return json.loads(ZONES.read_text("utf-8"))
