"""An album's place, at the smallest scale that covers its photos."""

from collections import Counter
from collections.abc import Sequence, Set
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from groupcap.albums.moments import COVERED, TABLE, Moment
from groupcap.albums.places.gazetteer import Area, gazetteer, with_article
from groupcap.albums.places.home import Home, own_towns
from groupcap.albums.places.names import Named, names_in
from groupcap.albums.places.outlines import DISPUTED, Kind, Outline
from groupcap.photos.exif import Position

_LEAST_LOCATED = 0.25  # of an album's photos
_SMALL_KM2 = 11_000  # an island that is no larger says more than "near" one of its towns
_HOME_STEPS = (-0.02, 0, 0.02)  # degrees, since a home's spots are rounded


class Place(NamedTuple):
    name: str  # as a title says it: "Kyoto", "the Netherlands"
    full_name: str | None  # as the column `place` does: "Kyoto, Japan"
    source: str | None
    link: str = "in"  # or "near", or "on" an island
    is_town: bool = True
    named: tuple[Named, ...] = ()  # what `name` names; nothing if the words are the owner's
    address: tuple[tuple[Named, ...], ...] = ()  # what `full_name` does, the smallest first

    @classmethod
    def of(cls, area: Area, source: str) -> "Place":
        name, country = area.town or area.region or area.country, Area(area.country)
        place = cls(name, name, source, is_town=bool(area.town))
        if area.country in (name, DISPUTED):
            named = (country if area.country else area,)
            return place._replace(name=with_article(name), named=named, address=(named,))
        return place._replace(
            full_name=f"{name}, {area.country}", named=(area,), address=((area,), (country,))
        )

    def said_in(self, language: str) -> "Place | None":
        """With no article, except in English. None if it would take another language's words."""
        if language.replace("-", "_").partition("_")[0] == "en":
            return self
        if not self.named:
            return self._replace(name=(self.full_name or self.name).partition(",")[0])
        names = names_in(language)
        if not (name := names.of(self.named)):
            return None
        address = [said for part in self.address if (said := names.of(part))]
        return self._replace(name=name, full_name=names.address(address) or name)


def places_of(moments: Sequence[Moment], home: Home, covered: float = COVERED) -> list[Place]:
    """All that are true, the most exact first. There are none for an album made at home."""
    if home.has_most(moments):
        return []
    named = [moment.place for moment in moments if moment.place]
    if named and len(named) >= _LEAST_LOCATED * len(moments):
        name, count = min(Counter(named).items(), key=lambda item: (-item[1], item[0]))
        if count >= covered * len(named):
            return [Place(with_article(name.partition(",")[0]), name, TABLE)]
    located = [moment for moment in moments if moment.position]
    is_one_day = len({moment.taken and moment.taken.date() for moment in moments}) == 1
    is_one_day = is_one_day and moments[0].taken is not None
    if not located or (len(located) < _LEAST_LOCATED * len(moments) and not is_one_day):
        return []
    positions = [moment.position for moment in located if moment.position]
    source = max(sorted({each.source for each in located}), key=[e.source for e in located].count)
    found = [gazetteer().whereabouts(position) for position in positions]
    inside = Counter(area for each in found for area in each.inside)
    near = Counter(area for each in found for area in each.near)
    landscapes = Counter(outline for each in found for outline in each.landscapes)
    countries = Counter(each.country for each in found)
    at_home = around_home(home)
    least = covered * len(found)
    areas = sorted((a for a in inside if inside[a] >= least and a not in at_home), reverse=True)
    in_town = [Place.of(area, source) for area in areas if area.town]
    in_region = [Place.of(area, source) for area in areas if area.region and not area.town]
    in_country = [Place.of(area, source) for area in areas if not (area.region or area.town)]
    country = next((name for name in countries if name and countries[name] >= least), "")
    small: list[Place] = []
    large: list[Place] = []
    for each in sorted(e for e in landscapes if landscapes[e] >= least and e not in at_home):
        is_small = each.kind == Kind.PARK or (each.kind == Kind.ISLAND and each.km2 <= _SMALL_KM2)
        (small if is_small else large).append(_landscape(each, country, source))
    towns = sorted(town for town in near if near[town] >= least and town not in at_home)
    towns = [town for town in towns if 2 * countries[town.country] > len(found)]
    nearby = []
    if towns and not in_town:
        town = max(towns, key=near.__getitem__)
        in_town = [Place.of(town, source)] * (2 * inside[town] >= len(found))
        around = [*in_region, Place.of(Area(town.country) if town.country else town, source)][0]
        nearby = [around._replace(name=town.town, link="near", is_town=True, named=(town,))]
    is_spread = not (in_town or nearby or in_region)
    two = _two_areas(inside, least, source, at_home) if is_spread else []
    return [*in_town, *small, *nearby, *in_region, *large, *two, *in_country]


def around_home(home: Home) -> frozenset[Area | Outline]:
    """The home's town with its districts, and all larger areas that may contain it."""
    return frozenset().union(*map(_around, home.spots))


@lru_cache(4096)
def _around(spot: Position) -> frozenset[Area | Outline]:
    found: set[Area | Outline] = {*own_towns(spot)}
    for north, east in product(_HOME_STEPS, repeat=2):
        each = gazetteer().whereabouts(Position(spot.latitude + north, spot.longitude + east))
        found.update((area for area in each.inside if not area.town), each.landscapes)
    return frozenset(found)


def _landscape(outline: Outline, country: str, source: str) -> Place:
    full_name = ", ".join(filter(None, [outline.name.removeprefix("the "), country]))
    link = "on" if outline.kind == Kind.ISLAND else "in"
    address = ((outline,), (Area(country),)) if country else ((outline,),)
    return Place(outline.name, full_name, source, link, False, (outline,), address)


def _two_areas(
    inside: Counter[Area], least: float, source: str, at_home: Set[Area | Outline]
) -> list[Place]:
    """Two regions of a country, or two countries, if it takes both to cover the album."""
    for are_regions in (True, False):
        areas = [area for area in inside if not area.town and bool(area.region) == are_regions]
        if len(most := sorted(areas, key=lambda area: (-inside[area], area))[:2]) < 2:
            continue
        first, second = most
        is_pair = inside[first] < least <= inside[first] + inside[second]
        is_pair = is_pair and at_home.isdisjoint(most)
        if is_pair and (first.country == second.country) == are_regions:
            both = tuple(sorted(most))
            names = [area.region or area.country for area in both]
            full_name = " and ".join(names) + f", {first.country}" * are_regions
            name = " and ".join(map(with_article, names))
            address = (both, *[(Area(first.country),)] * are_regions)
            return [Place(name, full_name, source, "in", False, both, address)]
    return []
