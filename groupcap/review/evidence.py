"""A click log's `_evidence/`, as the page shows it: a card for each refinement."""

import heapq
from dataclasses import dataclass
from typing import Any, Self

from groupcap.results.published import Published
from groupcap.review.album_photos import Image
from groupcap.searches.rulings import refinement_id

_SHOWN_UNREFINED = 200


@dataclass(frozen=True)
class Offer:
    """A refinement as the clicks gave it, whatever a reviewer has made of it."""

    query: str
    spellings: list[str]  # the others to which a ruling on it applies
    sessions: int  # the query's
    suggestion: str
    facets: dict[str, str]
    lift: float | None
    users: int
    clicked: list[Image]  # one with no picture has no address
    passed_over: list[Image]

    @classmethod
    def of(cls, query: dict[str, Any], refinement: dict[str, Any]) -> Self:
        own = {n: refinement[n] for n in ("suggestion", "lift", "users", "clicked", "passed_over")}
        return cls(query["key"], [], query["sessions"], facets=refinement.get("facets", {}), **own)

    @property
    def id(self) -> str:
        return refinement_id(self.query, self.suggestion)

    @property
    def pictures(self) -> dict[str, str]:
        """Their addresses, by name."""
        results = self.clicked + self.passed_over
        return {each["name"]: each["address"] for each in results if each.get("address")}

    def item(self) -> dict[str, Any]:
        """What the script needs to find, sort and count it before its card is drawn."""
        return {
            "id": self.id,
            "query": self.query,
            "name": self.suggestion,
            "words": " ".join([*self.spellings, *self.facets.values()]),
            "sessions": self.sessions,
            "lift": self.lift,
            "users": self.users,
        }


@dataclass(frozen=True)
class Evidence:
    offers: dict[str, Offer]  # by id; the busiest query's first, in order of rank
    unrefined: list[dict[str, Any]]  # the busiest queries that were served nothing

    @classmethod
    def read(cls, output: Published) -> Self:
        """0.2.0 gave no `keys`, `reason` or `facets`, and no photo's clicks."""
        refined, unrefined = [], list[dict[str, Any]]()
        for row in output.side_table("_evidence"):
            refined += [row] * bool(row["refinements"])
            unrefined += [row] * bool(row.get("reason"))
            if len(unrefined) > 10 * _SHOWN_UNREFINED:
                unrefined = heapq.nsmallest(_SHOWN_UNREFINED, unrefined, _busiest_first)
        offers: dict[str, Offer] = {}
        for row in sorted(refined, key=_busiest_first):
            for each in row["refinements"]:
                offer = Offer.of(row, each)
                first = offers.setdefault(offer.id, offer)  # a plural may have been weighed apart
                first.spellings.extend(k for k in row.get("keys", ()) if k != first.query)
        return cls(offers, heapq.nsmallest(_SHOWN_UNREFINED, unrefined, _busiest_first))


def _busiest_first(row: dict[str, Any]) -> tuple[int, str]:
    return -row["sessions"], row["key"]
