"""From a position to the town, region and country, with no network.

Countries and regions have borders. Towns have only centres, so one is named only where its
neighbours leave no doubt.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from groupcap.albums.places.outlines import DISPUTED, Kind, Outline, country_at, outlines
from groupcap.photos.exif import Position

SHIPPED = Path(__file__).with_name("towns.parquet")
TOWNS = pa.schema(
    {
        "latitude": pa.int32(),  # in hundredths of a degree
        "longitude": pa.int32(),
        "population": pa.int32(),
        "town": pa.string(),
        "region": pa.string(),  # blank where people do not use its name
        "country": pa.string(),  # blank where it is disputed
    }
)

_KM_A_DEGREE = 111.2
_PEOPLE_A_KM2 = 4000  # from which a town's radius follows
_RADIUS_KM = (1.5, 22)  # the least and the most
_NEAR_KM = 12  # beyond a town's edge
_WELL_KNOWN = 20_000  # people; nothing is said to be near a smaller town
_METROPOLIS = 1_500_000  # people; the towns within it are taken for its districts
_CENTRE = 0.65  # of a smaller city's radius, likewise
_OUTSKIRTS = 1.3  # of its radius; a far smaller town within that goes unnamed
_REACH, _MOST_BEYOND_KM = 1.5, 4  # of its radius, and beyond it; its districts may lie so far out
_PLURAL_COUNTRY = re.compile(
    r"United \w+.*|.*(Republic|Islands|Territories).*|Bahamas|Comoros|Gambia|Maldives|Netherlands"
    r"|Philippines|Seychelles|Isle of Man|Azores|Peloponnese|Western Cape|USA?|UK|UAE"
)
_SEARCH_KM = 35
_REGION_KM = 8  # beside a region's border, towns as near as this tell the side


class Area(NamedTuple):
    """A town, or with no `town` a region, or with neither a country.

    A town in disputed territory has a blank `country`.
    """

    country: str
    region: str = ""
    town: str = ""


class Whereabouts(NamedTuple):
    """What is sure of one position."""

    country: str | None  # as `country_at` gives it
    inside: tuple[Area, ...] = ()  # the town, the region and the country, as far as they are known
    near: tuple[Area, ...] = ()  # the well-known town that it would be said to be near, if any
    landscapes: tuple[Outline, ...] = ()  # the parks, islands and mountain ranges that it is in


class Gazetteer:
    def __init__(self) -> None:
        table = pq.ParquetFile(SHIPPED).read(use_threads=False).sort_by("latitude")
        self._latitudes = table["latitude"].to_numpy() / 100
        self._longitudes = table["longitude"].to_numpy() / 100
        self._people = table["population"].to_numpy()
        self._radii = np.sqrt(self._people / (np.pi * _PEOPLE_A_KM2)).clip(*_RADIUS_KM)
        self._names = [table[name].combine_chunks() for name in Area._fields]
        countries, regions = (each.dictionary_encode() for each in self._names[:2])
        self._countries, self._regions = countries.indices.to_numpy(), regions.indices.to_numpy()
        self._numbers = {name: n for n, name in enumerate(countries.dictionary.to_pylist())}
        self._look_up = lru_cache(65_536)(self._whereabouts)

    def whereabouts(self, position: Position) -> Whereabouts:
        latitude, longitude = position
        return self._look_up(round(latitude, 2), round(longitude, 2), country_at(*position))

    def towns_of(self, position: Position) -> list[Area]:
        """All that may be its town: the nearest, any that reach it, and their districts."""
        rows, km = self._within(_SEARCH_KM, *position)
        found = set(rows[km.argsort()[:1]])
        reaches = np.minimum(self._radii[rows] * _REACH, self._radii[rows] + _MOST_BEYOND_KM)
        for row, reach in zip(rows[km <= reaches], reaches[km <= reaches], strict=True):
            found.update(self._within(reach, self._latitudes[row], self._longitudes[row])[0])
        return [self._area(row) for row in found]

    def countries(self) -> list[str]:
        return sorted(self._numbers.keys() - {DISPUTED})

    def names(self, least_people: int) -> set[str]:
        """Of the countries, the regions, and the towns of that size."""
        country, region, town = self._names
        known = [country.unique(), region.unique(), town.filter(self._people >= least_people)]
        return set(pa.concat_arrays(known).to_pylist()) - {""}

    def positions_in(self, name: str) -> list[Position]:
        """Of the towns that have that name, or lie in a region or a country that has."""
        found = (pc.equal(each, name).to_numpy(zero_copy_only=False) for each in self._names)
        (rows,) = (np.any([*found], 0) & bool(name)).nonzero()
        return [*map(Position, self._latitudes[rows], self._longitudes[rows])]

    def distance(self, name: str, positions: Sequence[Position]) -> float:
        """In kilometres, from the nearest of them to any place of that name."""
        towns = np.transpose(self.positions_in(name))
        return min(float(kilometres(*each, *towns).min()) for each in positions)

    def _whereabouts(self, latitude: float, longitude: float, country: str | None) -> Whereabouts:
        rows, km = self._within(_SEARCH_KM, latitude, longitude)
        in_country = self._countries[rows] == self._numbers.get(country, -1)
        near = self._near(rows[in_country], km[in_country]) or self._near(rows, km)
        if country is None:
            return Whereabouts(None, near=near)
        rows, km = rows[in_country], km[in_country]
        rivals = rows[km <= 2 * km.min(initial=_SEARCH_KM) + 0.5]
        town, region = [], ""
        if len({*self._regions[rivals]}) == 1:
            in_region = self._regions[rows] == self._regions[rivals[0]]
            town = self._town(rows[in_region], km[in_region])
            region = self._area(rivals[0]).region if km.min() <= _REGION_KM else ""
        if country == DISPUTED:
            return Whereabouts(country, tuple(town), near)
        if len(regions := outlines(Kind.REGION).around(latitude, longitude, country)) == 1:
            region = regions[0].name
        inside = (*town, *[Area(country, region)] * bool(region), Area(country))
        landscapes = outlines(Kind.PARK, Kind.ISLAND, Kind.RANGE)
        return Whereabouts(
            country, inside, near, (*landscapes.around(latitude, longitude, country),)
        )

    def _near(self, rows: NDArray[np.intp], km: NDArray[np.float64]) -> tuple[Area, ...]:
        is_near = (km - self._radii[rows] <= _NEAR_KM) & (self._people[rows] >= _WELL_KNOWN)
        pull = (self._people[rows] / (km + 5) ** 2)[is_near]
        return tuple(map(self._area, rows[is_near][(-pull).argsort(kind="stable")[:1]]))

    def _town(self, rows: NDArray[np.intp], km: NDArray[np.float64]) -> list[Area]:
        """The largest around the position, since the list has a city's districts too.

        There is none if another well-known town may be a neighbour and not a district.
        """
        depths = km / self._radii[rows]
        suburbs_of = self._people[rows][depths <= _OUTSKIRTS].max(initial=0)
        around, depths = rows[depths <= 1], depths[depths <= 1]
        if 10 * self._people[around].max(initial=0) <= suburbs_of:
            return []
        largest = (people := self._people[around]).argmax()
        has_rival = ((people >= _WELL_KNOWN) & (depths < depths[largest])).any()
        if has_rival and people[largest] < _METROPOLIS and depths[largest] > _CENTRE:
            return []
        return [self._area(around[largest])]

    def _within(
        self, km: float, latitude: float, longitude: float
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        band = latitude + np.array([-km, km]) / _KM_A_DEGREE
        start, end = self._latitudes.searchsorted(band)
        distances = kilometres(
            latitude, longitude, self._latitudes[start:end], self._longitudes[start:end]
        )
        (found,) = (distances <= km).nonzero()
        return start + found, distances[found]

    def _area(self, row: int) -> Area:
        return Area(*(names[row].as_py() for names in self._names))


@cache
def gazetteer() -> Gazetteer:
    return Gazetteer()


def with_article(name: str) -> str:
    return f"the {name}" if _PLURAL_COUNTRY.fullmatch(name) else name


def kilometres(
    latitude: ArrayLike, longitude: ArrayLike, other_latitude: ArrayLike, other_longitude: ArrayLike
) -> NDArray[np.float64]:
    """As on a flat map, which is right enough for what is near."""
    north = np.subtract(other_latitude, latitude)
    east = abs(np.subtract(other_longitude, longitude))
    east = np.minimum(east, 360 - east) * np.cos(np.radians(latitude))
    return _KM_A_DEGREE * np.sqrt(north * north + east * east)
