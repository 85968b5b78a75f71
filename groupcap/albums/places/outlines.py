"""Countries, regions, islands, ranges and parks: which of them hold a position."""

import json
import math
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tzfpy

SHIPPED = Path(__file__).with_name("outlines.parquet")
OUTLINES = pa.schema(
    {
        "kind": pa.string(),
        "name": pa.string(),  # with its article: "the Alps"
        "km2": pa.int32(),
        "countries": pa.list_(pa.string()),  # if any, the outline holds only within these
        "latitudes": pa.list_(pa.int32()),  # in thousandths of a degree
        "longitudes": pa.list_(pa.int32()),  # of one line, which goes round each part and hole
    }
)


class Kind(StrEnum):
    TERRITORY = "territory"  # its name replaces the country's, and is blank if it is disputed
    REGION = "region"
    ISLAND = "island"
    RANGE = "range"
    PARK = "park"


class Outline(NamedTuple):
    km2: int
    name: str
    kind: str


class Outlines:
    def __init__(self, kinds: tuple[Kind, ...]) -> None:
        table = pq.ParquetFile(SHIPPED).read(use_threads=False)
        table = table.filter(np.isin(table["kind"].to_pylist(), kinds))
        self._outlines = [Outline(**row) for row in table.select(Outline._fields).to_pylist()]
        self._countries = table["countries"].to_pylist()
        self._lines = [
            np.stack([north.values, east.values]) / 1000
            for north, east in zip(table["latitudes"], table["longitudes"], strict=True)
        ]
        self._boxes = np.transpose([[*line.min(1), *line.max(1)] for line in self._lines])

    def around(self, latitude: float, longitude: float, country: str) -> list[Outline]:
        """Those whose line passes an odd number of times to the east of the position."""
        south, west, north, east = self._boxes
        in_box = (south < latitude) & (latitude < north) & (west < longitude) & (longitude < east)
        found = []
        for row in np.flatnonzero(in_box):
            y, x = self._lines[row] - [[latitude], [longitude]]
            n = np.flatnonzero((y[:-1] > 0) != (y[1:] > 0))
            passes = x[n] - y[n] * (x[n + 1] - x[n]) / (y[n + 1] - y[n])
            if (passes > 0).sum() % 2 and country in (self._countries[row] or [country]):
                found.append(self._outlines[row])
        return found


@cache
def outlines(*kinds: Kind) -> Outlines:
    return Outlines(kinds)


# ---- A position's country is that of its time zone, since the zones' edges follow real borders.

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
