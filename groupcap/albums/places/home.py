"""Where an owner lives: a place that their photos come back to, week after week."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from groupcap.albums.moments import Moment
from groupcap.albums.places.gazetteer import kilometres
from groupcap.photos.exif import Position

AROUND_KM = 15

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
        columns = np.transpose(spots)
        around = [
            set().union(*(at_spot[spots[n]] for n in np.flatnonzero(km <= AROUND_KM)))
            for km in (kilometres(*spot, *columns) for spot in spots)
        ]
        names = compress(at_name, _lived_in(at_name.values()))
        return cls([*compress(spots, _lived_in(around))], sorted({"home", *names}))

    def distance(self, position: Position) -> float:
        """In kilometres. It is infinite while the home is unknown."""
        if not self.spots:
            return np.inf
        return float(kilometres(*position, *np.transpose(self.spots)).min())

    def has(self, position: Position) -> bool:
        return self.distance(position) <= AROUND_KM / 2 + 1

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


def _spot(position: Position) -> Position:
    return Position(round(position.latitude, 1), round(position.longitude, 1))


def _lived_in(places: Iterable[set[Visit]]) -> list[bool]:
    """Those with at least half as many visits as the most visited. An undated album is one."""
    counts = []
    for visits in places:
        weeks = {visit.week for visit in visits if visit.week}
        is_one_album = len({visit.album for visit in visits}) == 1
        longest_trip = _LEAST_WEEKS_ALONE if is_one_album else _LEAST_WEEKS
        is_trip = bool(weeks) and max(weeks) - min(weeks) < longest_trip
        counts.append(0 if is_trip else len(weeks) + sum(not visit.week for visit in visits))
    least = max(_LEAST_VISITS, max(counts, default=0) / 2)
    return [count >= least for count in counts]
