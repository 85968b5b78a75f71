"""A pool: all of a query's searches, with the clicks that each result's positions would explain."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.searches.sessions import LAST_POSITION

_PRIOR_CLICKS = 5  # how far a position with few clicks leans to a smooth curve


class Search(NamedTuple):
    user: str | None  # a hash; blank if only others are named; None if the log names no users
    weight: float  # all of one user's searches for a query in a day add up to one
    clicked: Sequence[str]  # the images' keys
    caption: str | None  # its own, if that is `ok`


@dataclass
class Pool:
    """Images go by their keys in the store."""

    key: str
    spellings: set[str] = field(default_factory=set)
    searches: list[Search] = field(default_factory=list)
    expected: dict[str, float] = field(default_factory=dict)  # clicks, by position alone
    spread: float = 0  # the variance of the clicks on a share p of the results, over p(1 - p)
    images: dict[str, Sequence[str]] = field(default_factory=dict)  # each one's name and address

    def add(self, other: "Pool") -> None:
        """Another day's."""
        self.spellings |= other.spellings
        self.searches += other.searches
        self.spread += other.spread
        self.images = other.images | self.images
        for image, clicks in other.expected.items():
            self.expected[image] = self.expected.get(image, 0) + clicks

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"spellings": sorted(self.spellings)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Pool":
        pool = cls(**values)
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
        pool.spread += weight**2 * clicks * (len(shown) - clicks) / max(1, len(shown) - 1)
        for image, chance in zip(shown, _chances(search["pulls"], clicks), strict=True):
            expected[image] += weight * chance
    pool.expected = {image: round(clicks, 4) for image, clicks in expected.items()}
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


# ---- Which queries are the same, and which may be published at all.

MOST_WORDS, MOST_CHARACTERS = 6, 60

# Letters and digits, with at most a mark inside: "t-shirt", "women's", "2.5". Not "-cat" or "a*".
_WORD = re.compile(r"&|[^\W_]+(?:[-'&\N{RIGHT SINGLE QUOTATION MARK}][^\W_]+|(?<=\d)[.,]\d)*'?")
_PHONE = re.compile(r"\d(?:[- .]?\d){6}")
_SPAM = re.compile(
    r"\b(www|https?|dot com|near me)\b|\b(fuck|shit|porn|xxx|nazi|viagra|casino)|(\w)\2{3}"
)


def key_of(query: str) -> str:
    """The query with its case and spacing folded."""
    return " ".join(unicodedata.normalize("NFKC", query).lower().split())


def may_identify(query: str) -> bool:
    """Whether it has a phone number or an email address."""
    return bool("@" in (key := key_of(query)) or _PHONE.search(key))


def may_be_refined(key: str) -> bool:
    """Not spam, a wildcard, search syntax or a long text; nor a phone number or an address."""
    if len(key) > MOST_CHARACTERS or len(words := key.split()) > MOST_WORDS:
        return False
    letters = ("".join(c for c in word if unicodedata.category(c)[0] != "M") for word in words)
    return all(map(_WORD.fullmatch, letters)) and not (_PHONE.search(key) or _SPAM.search(key))
