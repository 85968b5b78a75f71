"""A query's verdict, as rows of `_queries/` and `_evidence/`, and as figures of the summary."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from groupcap.searches.pools import count_users
from groupcap.searches.refinements import Reason, Verdict
from groupcap.searches.spellings import as_typed, key_of

_EXAMPLES = 10
# Such a query may be one person's, so it is counted and not named.
_UNNAMED = (Reason.NOT_A_QUERY, Reason.TOO_FEW_USERS, Reason.PRIVATE)


def query_rows(verdict: Verdict) -> Iterator[dict[str, Any]]:
    """Each spelling has all of its query's refinements."""
    pool, users = verdict.pool, [count_users(each.searches) for each in verdict.refinements]
    for spelling in sorted(pool.spellings):
        for rank, each in enumerate(verdict.refinements, 1):
            yield {
                "query": spelling,
                "suggestion": each.text_for(as_typed(spelling)),
                "sessions": len(each.searches),
                "share": round(len(each.searches) / len(pool.searches), 4),
                "key": key_of(spelling),
                "rank": rank,
                "lift": each.lift,
                "users": users[rank - 1],
                "examples": [pool.images[result][0] for result in each.clicked],
                "facets": each.facets,
            }


def evidence_rows(verdict: Verdict) -> Iterator[dict[str, Any]]:
    """For the review page, which has every refinement as it was offered, be it rejected."""
    if verdict.reason in _UNNAMED:
        return
    pool = verdict.pool
    clicks = Counter(result for search in pool.searches for result in search.clicked)

    def shown(results: Sequence[str]) -> list[dict[str, Any]]:
        return [
            dict(zip(("name", "address"), pool.images[each], strict=False))
            | {"clicks": clicks[each], "showings": max(clicks[each], pool.showings.get(each, 0))}
            for each in results
        ]

    yield {
        "key": pool.key,
        "keys": sorted(set(map(key_of, pool.spellings))),
        "sessions": len(pool.searches),
        "reason": verdict.reason,
        "refinements": [
            {
                "suggestion": each.text_for(pool.key),
                "facets": each.facets,
                "lift": each.lift,
                "users": count_users(each.searches),
                "clicked": shown(each.clicked),
                "passed_over": shown(each.passed_over),
            }
            for each in verdict.offered or verdict.refinements
        ],
    }


@dataclass
class Refined:
    """What became of some queries."""

    queries: int = 0  # that have refinements
    without: Counter[str] = field(default_factory=Counter)  # the others, by reason
    held_out: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)  # of the first few, by key

    def count(self, verdict: Verdict) -> None:
        if verdict.reason:
            self.without[verdict.reason.value] += 1
        else:
            self.queries += 1
            if len(self.examples) < _EXAMPLES:
                key = verdict.pool.key
                self.examples[key] = [each.text_for(key) for each in verdict.refinements]
        for clicks, usual in verdict.held_out:  # in thousandths, so that any order adds up alike
            self.held_out.update(clicks=round(1000 * clicks), usual=round(1000 * usual))
            self.held_out.update(refinements=1, confirmed=int(clicks > usual))

    def __iadd__(self, other: Self) -> Self:
        self.queries += other.queries
        self.without += other.without
        self.held_out += other.held_out
        self.examples = dict(itertools.islice((self.examples | other.examples).items(), _EXAMPLES))
        return self

    def figures(self) -> dict[str, Any]:
        """As fields of the summary."""
        tried = {name: self.held_out[name] for name in ("refinements", "confirmed")}
        lift = round(self.held_out["clicks"] / max(1, self.held_out["usual"]), 2)
        return {
            "refined": self.queries,
            "not_refined": dict(sorted(self.without.items(), key=lambda it: (-it[1], it[0]))),
            "held_out": tried | {"lift": lift} if tried["refinements"] else {},
            "example_refinements": self.examples,
        }
