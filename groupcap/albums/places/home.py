"""Where an owner lives: a place that their photos come back to, week after week."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from groupcap.albums.moments import Moment
from groupcap.albums.places.gazetteer import Area, gazetteer, kilometres
from groupcap.photos.exif import Position

AROUND_KM = 15  # visits within this are counted together

_CLOSE_KM = 4  # photos as close as this are of one place
_SPOTS_A_DEGREE = 50
_LEAST_VISITS = 3
_LEAST_WEEKS = 4  # from the first visit to the last; a stay that is shorter is a trip
_LEAST_WEEKS_ALONE = 13  # likewise, if only one album tells of the place
_MOST_SPOTS = 1000  # that are compared with each other


class Visit(NamedTuple):
    album: int
    week: int | None


@dataclass(frozen=True)
class Home:
    """There may be several: people move, and have second homes."""

    spots: Sequence[Position] = ()
    names: Sequence[str] = ()  # where a table names places

    @classmethod
    def of(cls, albums: Iterable[Sequence[Moment]]) -> Self:
        at_spot: dict[Position, set[Visit]] = defaultdict(set)
        at_name: dict[str, set[Visit]] = defaultdict(set)
        for number, moments in enumerate(albums):
            for taken, position, place, _ in moments:
                visit = Visit(number, taken.toordinal() // 7 if taken else None)
                if position:
                    at_spot[_spot(position)].add(visit)
                if place:
                    at_name[place.casefold()].add(visit)
        spots = sorted(at_spot, key=lambda spot: (-len(at_spot[spot]), spot))[:_MOST_SPOTS]
        names = compress(at_name, _lived_in(at_name.values()))
        return cls(_home_spots({spot: at_spot[spot] for spot in spots}), sorted({"home", *names}))

    def distance(self, position: Position) -> float:
        """In kilometres. It is infinite while the home is unknown."""
        if not self.spots:
            return np.inf
        return float(kilometres(*position, *np.transpose(self.spots)).min())

    def has(self, position: Position) -> bool:
        """Whether it is close to the home, or anywhere in the home's town."""
        if not self.spots:
            return False
        if self.distance(position) <= _CLOSE_KM:
            return True
        inside = gazetteer().whereabouts(position).inside
        return any(not own_towns(spot).isdisjoint(inside) for spot in self.spots)

    def has_most(self, moments: Sequence[Moment]) -> bool:
        """Of those whose place is known."""
        found = [
            (place or "").casefold() in self.names or bool(position and self.has(position))
            for _, position, place, _ in moments
            if position or place
        ]
        return 2 * sum(found) > len(found)


def coarse(moments: Iterable[Moment]) -> list[Moment]:
    """Just as much of an album as `Home.of` needs."""
    found = {
        (taken and taken.toordinal() // 7, position and _spot(position), place): moment
        for moment in moments
        for taken, position, place, *_ in [moment]
        if position or place
    }
    return list(found.values())


@lru_cache(4096)
def own_towns(spot: Position) -> frozenset[Area]:
    return frozenset(gazetteer().towns_of(spot))


def _spot(position: Position) -> Position:
    return Position(*(round(each * _SPOTS_A_DEGREE) / _SPOTS_A_DEGREE for each in position))


def _home_spots(at_spot: dict[Position, set[Visit]]) -> list[Position]:
    """Those whose surroundings are lived in, less the outings.

    An outing is a spot with under half as many visits as another in its surroundings.
    """
    spots, visits = list(at_spot), list(at_spot.values())
    columns = np.transpose(spots)
    distances = [kilometres(*spot, *columns) for spot in spots]

    def within(km: float) -> list[set[Visit]]:
        return [set().union(*compress(visits, row <= km)) for row in distances]

    counts = np.array([_times(each) for each in within(_CLOSE_KM)])
    return [
        spots[n]
        for n in np.flatnonzero(_lived_in(within(AROUND_KM)))
        if 2 * counts[n] >= counts[distances[n] <= AROUND_KM].max()
    ]


def _lived_in(places: Iterable[set[Visit]]) -> list[bool]:
    """Those with at least half as many visits as the most visited."""
    counts = []
    for visits in places:
        weeks = {visit.week for visit in visits if visit.week}
        is_one_album = len({visit.album for visit in visits}) == 1
        longest_trip = _LEAST_WEEKS_ALONE if is_one_album else _LEAST_WEEKS
        is_trip = bool(weeks) and max(weeks) - min(weeks) < longest_trip
        counts.append(0 if is_trip else _times(visits))
    least = max(_LEAST_VISITS, max(counts, default=0) / 2)
    return [count >= least for count in counts]


def _times(visits: set[Visit]) -> int:
    """Each week counts once, and so does each undated album."""
    return len({visit.week or visit for visit in visits})
