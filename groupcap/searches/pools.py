"""A pool: all of a query's searches, with the clicks that each result's positions would explain."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.searches.sessions import LAST_POSITION
from groupcap.searches.spellings import key_of

_PRIOR_CLICKS = 5  # how far a position with few clicks leans to a smooth curve


class Search(NamedTuple):
    user: str | None  # a hash; blank if only others are named; None if the log names no users
    weight: float  # all of one user's searches for a query in a day add up to one
    clicked: Sequence[str]  # results
    caption: str | None  # its own, if that is `ok`


@dataclass
class Pool:
    """Results go by their product's id, or else by their image's key in the store.

    In `images`, a product with no picture has only its id.
    """

    key: str
    spellings: set[str] = field(default_factory=set)
    searches: list[Search] = field(default_factory=list)
    expected: dict[str, float] = field(default_factory=dict)  # clicks, by position alone
    showings: dict[str, int] = field(default_factory=dict)
    images: dict[str, Sequence[str]] = field(default_factory=dict)  # each one's name and address
    pictures: dict[str, str] = field(default_factory=dict)  # each product's key in the store

    def add(self, other: "Pool") -> None:
        """Another day's, or another spelling's."""
        self.spellings |= other.spellings
        self.searches += other.searches
        self.images = other.images | self.images
        self.pictures = other.pictures | self.pictures
        for image, clicks in other.expected.items():
            self.expected[image] = self.expected.get(image, 0) + clicks
        for image, count in other.showings.items():
            self.showings[image] = self.showings.get(image, 0) + count

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"spellings": sorted(self.spellings)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Pool":
        pool = cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})
        pool.key = key_of(pool.key)
        pool.spellings, pool.searches = {*pool.spellings}, [Search(*each) for each in pool.searches]
        return pool


def pooled(key: str, searches: Sequence[Mapping[str, Any]], names_users: bool) -> Pool:
    """Each search has `shown` images, the first `clicks` of them clicked, and their `pulls`."""
    pool, by_user = Pool(key), Counter(search["user"] for search in searches)
    expected: dict[str, float] = defaultdict(float)
    for search in searches:
        user, shown, clicks = search["user"], search["shown"], search["clicks"]
        weight = 1 / by_user[user] if user else 1
        if user:
            user = hashlib.blake2b(user.encode(), digest_size=8).hexdigest()
        pool.spellings.add(search["query"])
        pool.searches.append(
            Search(user or ("" if names_users else None), weight, shown[:clicks], search["caption"])
        )
        for image, chance in zip(shown, _chances(search["pulls"], clicks), strict=True):
            expected[image] += weight * chance
    pool.expected = {image: round(clicks, 4) for image, clicks in expected.items()}
    pool.showings = dict(Counter(chain.from_iterable(search["shown"] for search in searches)))
    return pool


def count_users(searches: Iterable[Search]) -> int:
    """Where a log names none, each session is one. Where it does, the nameless are one in all."""
    users = Counter(search.user for search in searches)
    return users.pop(None, 0) + len(users)


def count_people(searches: Iterable[Search]) -> int:
    """How many there are at least. Searches with no user may all be one of the others'."""
    return max(1, len({search.user for search in searches if search.user}))


def pull_of_positions(shown: NDArray[np.int64], clicked: NDArray[np.int64]) -> NDArray[np.float64]:
    """How often a result is clicked at each position, over the whole log. The last is for none."""
    overall = (clicked.sum() + 1) / (shown.sum() + 1)
    places = np.arange(LAST_POSITION + 1)
    if not (seen := shown[:-1] > 0).any():
        return np.full(len(shown), overall)
    depths = (places - places[seen][0] + 1).clip(1.0)
    curves = depths ** -np.linspace(0, 2, 41)[:, None]
    curves *= (clicked[:-1].sum() + 1) / (curves @ shown[:-1])[:, None]
    smooth = curves[(np.log(curves) @ clicked[:-1]).argmax()]
    rates = (clicked[:-1] + _PRIOR_CLICKS) / (shown[:-1] + _PRIOR_CLICKS / smooth)
    return np.append(rates, overall)


def _chances(pulls: list[float], clicks: int) -> list[float]:
    """Share a search's clicks among its results. None can get more than one."""
    scale = clicks / sum(pulls)
    if scale * max(pulls) <= 1:
        return [scale * pull for pull in pulls]
    top = pulls.index(max(pulls))
    rest = _chances(pulls[:top] + pulls[top + 1 :], clicks - 1) if clicks < 50 else None
    return [*rest[:top], 1.0, *rest[top:]] if rest else [clicks / len(pulls)] * len(pulls)
