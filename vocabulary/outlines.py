"""Make `outlines.parquet` and `zones.json` in `groupcap/albums/places/`.

python -m vocabulary.outlines FOLDER

FOLDER holds Natural Earth's shapefiles at 1:10m. `outlines.toml` says what is taken from them, and
draws what they lack. Distances are in degrees.
"""

import json
import math
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapefile
import shapely
from shapely import Geometry

from groupcap.albums.places.outlines import DISPUTED, OUTLINES, SHIPPED, ZONES, Kind
from vocabulary import towns

LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
ERROR = 0.04  # allowed for in Natural Earth's lines
OFFSHORE = 0.15  # how far a region reaches into the sea
LARGEST_ISLAND_KM2 = 160_000

Row = dict[str, Any]
Layer = list[tuple[Row, Geometry]]


def main(folder: Path) -> None:
    names = towns.countries() | LISTED["countries"]
    table = files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8").splitlines()
    zones = {row[2]: names[row[0]] for line in table if (row := line.split("\t"))[0].isalpha()}
    zones |= dict.fromkeys(LISTED["disputed"]["zones"], DISPUTED)
    ZONES.write_text(json.dumps(zones, indent=0, sort_keys=True, ensure_ascii=False), "utf-8")

    provinces = read(folder, "admin_1_states_provinces_lakes")
    nature, land = read(folder, "geography_regions_polys"), read(folder, "land")
    rows = [*territories(provinces), *regions(provinces)]
    taken = {*names.values(), *(row["name"] for row in rows)}
    rows += [row for row in islands(nature, land) if row["name"] not in taken]
    rows += ranges(nature)
    for country, parks in LISTED["parks"].items():
        rows += [outline(Kind.PARK, name, drawn(text), [country]) for name, text in parks.items()]
    pq.write_table(
        pa.Table.from_pylist(rows, OUTLINES),
        SHIPPED,
        compression="zstd",
        compression_level=19,
        use_dictionary=False,
        column_encoding={f"{n}.list.element": "DELTA_BINARY_PACKED" for n in OUTLINES.names[-2:]},
    )


def territories(provinces: Layer) -> Iterator[Row]:
    """The first that holds a position counts."""

    def union(*names: str) -> Geometry:
        found = [
            shape
            for name in names
            for row, shape in provinces
            if name in (row["admin"], f"{row['admin']}/{row['name']}")
        ]
        assert len(found) >= len(names), names
        return shapely.union_all(found)

    kosovo, serbia = union("Kosovo"), union("Republic of Serbia")  # they share a time zone
    yield outline(Kind.TERRITORY, "Kosovo", within(kosovo, serbia), ["Serbia"])
    yield outline(Kind.TERRITORY, DISPUTED, kosovo.buffer(2 * ERROR), ["Serbia"])
    for name, each in LISTED["territories"].items():
        yield outline(Kind.TERRITORY, name, drawn(each["drawn"]), each.get("within", []))
    for each in LISTED["disputed"]["areas"].values():
        shape = drawn(each["drawn"]) if "drawn" in each else union(*each["of"]).buffer(ERROR)
        yield outline(Kind.TERRITORY, DISPUTED, shape, each.get("within", []))


def regions(provinces: Layer) -> Iterator[Row]:
    """A province belongs to the region that nine in ten of its towns are in."""
    listed = towns.towns()
    points = shapely.STRtree([shapely.Point(t["longitude"], t["latitude"]) for t in listed])
    parts: dict[str, dict[str, list[Geometry]]] = defaultdict(lambda: defaultdict(list))
    names = towns.countries()
    for row, shape in provinces:
        found = [listed[n] for n in points.query(shape, "contains")]
        votes = Counter(t["region"] for t in found if t["country"] == names.get(row["iso_a2"]))
        region = next((name for name in votes if votes[name] >= 0.9 * votes.total()), "")
        parts[names.get(row["iso_a2"], "")][region].append(shape.simplify(ERROR / 8))
    for country, of_country in parts.items():
        shapes = {name: shapely.union_all(each) for name, each in of_country.items()}
        for name in filter(None, shapes):
            others = shapely.GeometryCollection([s for n, s in shapes.items() if n != name])
            yield outline(Kind.REGION, name, within(shapes[name], others), [country])


def islands(nature: Layer, land: Layer) -> Iterator[Row]:
    """Natural Earth's named islands and the listed ones, each with its coastal waters."""
    pieces = shapely.get_parts([shape for _, shape in land])
    tree = shapely.STRtree(pieces)
    named = {}
    for row, shape in nature:
        if row["featurecla"].startswith("Island") and row["name_en"] not in LISTED["no_islands"]:
            for n in tree.query(shape, "intersects"):
                is_whole = row["featurecla"] == "Island" and km2(pieces[n]) < LARGEST_ISLAND_KM2
                if is_whole and pieces[n].intersection(shape).area > 0.6 * max(
                    shape.area, pieces[n].area
                ):
                    named[n] = LISTED["usual_names"].get(row["name_en"], row["name_en"])
    for name, text in LISTED["islands"].items():
        found = tree.query_nearest(drawn(text), ERROR / 2)
        if len(found) != 1 or km2(pieces[found[0]]) > LARGEST_ISLAND_KM2:
            raise SystemExit(f"Natural Earth has no island at {text}, where {name} should be.")
        named[found[0]] = name
    for n, name in named.items():
        waters = pieces[n].buffer(ERROR * 0.75)
        others = [pieces[m] for m in tree.query(waters.buffer(ERROR), "intersects") if m != n]
        for other in others:
            waters -= other.intersection(waters.envelope.buffer(ERROR)).buffer(ERROR / 3)
        if not waters.is_empty:
            yield outline(Kind.ISLAND, name, waters) | {"km2": km2(pieces[n])}


def ranges(nature: Layer) -> Iterator[Row]:
    """Natural Earth draws them loosely, so only their inner part is taken."""
    for name, usual in LISTED["ranges"].items():
        shapes = [shape for row, shape in nature if row["name_en"] == name]
        assert shapes, name
        loose = shapely.union_all(shapes)
        inner = loose.buffer(-min(0.3 * shapely.maximum_inscribed_circle(loose).length, 0.45))
        yield outline(Kind.RANGE, usual or f"the {name}", inner)
    for name, text in LISTED["drawn_ranges"].items():
        yield outline(Kind.RANGE, name, drawn(text))


def within(shape: Geometry, others: Geometry) -> Geometry:
    """Short of the others, but beyond its own coast and its country's border."""
    wider = shape.buffer(OFFSHORE, quad_segs=2)
    nearby = shapely.clip_by_rect(others, *wider.envelope.buffer(ERROR).bounds)
    return wider - nearby.buffer(ERROR, quad_segs=2)


def drawn(text: str) -> Geometry:
    """One position is a point, two are the corners of a box, and more are a polygon's."""
    points = [[float(n) for n in reversed(each.split(","))] for each in text.split()]
    if len(points) < 3:
        return shapely.MultiPoint(points).envelope
    polygon = shapely.Polygon(points)
    assert polygon.is_valid, text
    return polygon


def outline(kind: Kind, name: str, shape: Geometry, countries: Sequence[str] = ()) -> Row:
    """The line goes back to its start after each ring, so that the ways between rings cancel."""
    parts = shapely.get_parts(shape.simplify(ERROR / 8))
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(parts)]
    line = np.concatenate([points for ring in rings for points in (ring, rings[0][:1])])
    east, north = (1000 * line).round().astype(int).T
    values = (str(kind), name, km2(shape), countries, north, east)
    return dict(zip(OUTLINES.names, values, strict=True))


def km2(shape: Geometry) -> int:
    return round(shape.area * 111.2**2 * math.cos(math.radians(shape.centroid.y)))


def read(folder: Path, layer: str) -> Layer:
    with shapefile.Reader(next(folder.rglob(f"ne_10m_{layer}.shp"))) as file:
        return [
            (
                {name.lower(): value for name, value in each.record.as_dict().items()},
                shapely.make_valid(shapely.geometry.shape(each.shape), method="structure"),
            )
            for each in file
            if each.shape.points
        ]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
