"""Tell what a query's shoppers want from what is merely popular or ranked first.

A candidate has two kinds of evidence, each the logarithm of a likelihood ratio. Its results get
more clicks than their positions and their appeal explain, by more than results differ anyway. And
the clicks of one search go together, which no popular product can bring about.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

FEW_RESULTS = 8  # among which one product may stand for an intent

_MOST = 5
_EVIDENCE = 3.75  # that an intent needs, among few candidates
_HITS = 2  # results that may be popular for no reason that a word names
_IF_UNSEEN = 1.0  # more, where no other query shows the products
_FEW_CANDIDATES = 30
_LEAST_SHARE = 0.04  # of the searches that must be owed to it
_BOTS = 0.12  # the share of the searches that may be theirs
_WITHOUT_BOTS = 0.12  # the part of the evidence that must be left
_A_LONG_SWEEP = 0.25  # or so much for each sweep of over two clicks
_SWEEP = 0.6  # the share of a search's fitting results that a person seldom clicks
_LEAST_LIFT_EVIDENCE = 0.5  # without which clicks that go together show nothing
_EXPLAINED = 0.25  # the chance of fitting an intent from which a result is left to it

_PRIOR_CLICKS = 2.0  # how far the appeal of a product with few clicks leans to the mean
_DRIFT = 0.15  # the variance of a product's appeal from one query to the next
_SCATTERS = 0.25 * 2.0 ** np.arange(6)  # how many times that much a query's results may differ
_MOST_SEARCHES = 4096  # that are looked at one by one

_lgamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True)
class Clicks:
    """A query's clicks. The first three fields have an entry for each, search by search."""

    search: Numbers
    result: Numbers
    weight: Floats
    expected: Floats  # for each result, by position alone
    shown: Floats  # for each result, the share of the searches that showed it
    elsewhere: Floats  # (results, 2): the sums of `appeal` over all other queries

    @cached_property
    def totals(self) -> Floats:
        return np.bincount(self.result, self.weight, len(self.expected)).astype(float)

    @cached_property
    def usual(self) -> Floats:
        """For each result, by its position and its appeal."""
        got, expected = (_PRIOR_CLICKS + self.elsewhere).T
        usual: Floats = self.expected * got / expected
        return usual * self.totals.sum() / usual.sum()

    @property
    def is_seen(self) -> NDArray[np.bool_]:
        """For each result, whether other queries tell its appeal."""
        return self.elsewhere[:, 1] >= _PRIOR_CLICKS

    def only(self, kept: NDArray[np.bool_]) -> Self:
        """Some of the clicks."""
        search, result, weight = self.search[kept], self.result[kept], self.weight[kept]
        return replace(self, search=search, result=result, weight=weight)

    def among(self, results: NDArray[np.bool_]) -> Self:
        some = self.only(results[self.result])
        return replace(
            some,
            result=(results.cumsum() - 1)[some.result],
            expected=self.expected[results],
            shown=self.shown[results],
            elsewhere=self.elsewhere[results],
        )

    def lift(self, is_in: NDArray[np.bool_]) -> float:
        """The clicks on some results, over those that their positions and appeal explain."""
        return float(self.totals[is_in].sum() / self.usual[is_in].sum())


class Offered(NamedTuple):
    fits: Floats  # (results, candidates): the chance that a result fits a candidate
    costs: Floats  # how much more evidence each needs


def intents(clicks: Clicks, offered: Offered) -> list[int]:
    """The candidates that are wanted, the clearest first. Each explains its results for good."""
    is_in = offered.fits >= 0.5
    tests = len({column.tobytes() for column in is_in.T[offered.costs == 0]})
    least = _EVIDENCE + math.log(max(1, tests / _FEW_CANDIDATES))
    least += _IF_UNSEEN * np.average(~clicks.is_seen, weights=clicks.expected)
    found, left = list[int](), np.ones(len(is_in), bool)
    while len(found) < _MOST and (rest := clicks.among(left)).weight.sum():
        is_favoured = (rest.totals - rest.usual) @ is_in[left] > 0
        columns = np.flatnonzero(is_favoured & (2 * is_in[left].sum(0) > is_in.sum(0)))
        searches = _Searches.of(rest, is_in[left][:, columns])
        weight = rest.weight.sum() / clicks.weight.sum()
        share = searches.share(rest)
        if not (is_shared := weight * share >= _LEAST_SHARE).any():
            break
        lift = _lift_evidence(rest, offered.fits[left][:, columns])
        evidence = lift + (lift > _LEAST_LIFT_EVIDENCE) * searches.togetherness()
        evidence = ((evidence - offered.costs[columns]) * is_shared).round(6)
        if evidence.max() < least:
            break
        best = int(columns[evidence.argmax()])
        if len(bots := _bots(rest, offered.fits[left, best], evidence.max())):
            clicks = clicks.only(~np.isin(clicks.search, bots))
            continue
        found.append(best)
        left &= offered.fits[:, best] < _EXPLAINED
    return found


def _bots(clicks: Clicks, fit: Floats, evidence: float) -> Numbers:
    """The few searches that sweep up a candidate's results, if the others hardly favour it.

    People often click two alike, and seldom more. So longer sweeps leave more to be proved.
    """
    is_in = fit >= 0.5
    sizes, hits = np.bincount(clicks.search), np.bincount(clicks.search, is_in[clicks.result])
    sweeps = np.flatnonzero(
        (hits == sizes) & (hits >= np.maximum(2, _SWEEP * clicks.shown @ is_in))
    )
    if not len(sweeps := sweeps[: int(_BOTS * np.count_nonzero(sizes))]):
        return sweeps
    others = clicks.only(~np.isin(clicks.search, sweeps))
    needed = max(_WITHOUT_BOTS * evidence, _A_LONG_SWEEP * int(np.sum(hits[sweeps] > 2)))
    is_left = _lift_evidence(others, fit[:, None])[0] >= min(_EVIDENCE, needed)
    return sweeps[:0] if is_left else sweeps


def appeal(clicks: Clicks, fits: Sequence[Floats]) -> Floats:
    """Each result's clicks, and those that its position and the query's intents explain.

    Both are scaled down for a busy query, which says no more of a product than its drift allows.
    """
    intent = np.zeros(len(clicks.expected), int)
    for number, fit in enumerate(reversed(fits), 1):
        intent[fit >= 0.5] = number
    got, expected = (np.bincount(intent, each)[intent] for each in (clicks.totals, clicks.expected))
    explained = clicks.expected * got / expected
    return np.column_stack([clicks.totals, explained]) / (1 + _DRIFT * explained)[:, None]


def _lift_evidence(clicks: Clicks, fits: Floats) -> Floats:
    """Negative binomial counts with one rate for all results, against one more for a candidate's.

    The scatter is fitted under each, so a few hits among a candidate's results prove nothing.
    """
    got, usual = _without_hits(clicks)[:, None], clicks.usual[:, None]
    variance = _DRIFT / 2 + 1 / (_PRIOR_CLICKS + clicks.elsewhere[:, :1])
    inside = np.column_stack([np.zeros(len(fits)), fits])  # the first is no candidate
    sides, rates = np.stack([inside, 1 - inside]), np.ones((2, 1, inside.shape[1]))
    for _ in range(6):
        rate = (sides * rates).sum(0)
        weights = sides / (1 + usual * rate * variance)
        more, less = ((weights * each).sum(1, keepdims=True) + 1e-3 for each in (got / rate, usual))
        rates *= more / less
    means = usual * (sides * rates).sum(0)
    likelihoods = np.max(
        [
            (_lgamma(got + size) - _lgamma(size) + size * np.log(size)).sum()
            + (got * np.log(means) - (got + size) * np.log(means + size)).sum(0)
            for size in (1 / (variance * scatter) for scatter in _SCATTERS)
        ],
        axis=0,
    )
    evidence: Floats = (likelihoods - likelihoods[0]) * (rates[0, 0] > rates[1, 0])
    return evidence[1:]


def _without_hits(clicks: Clicks) -> Floats:
    """Unless other queries show its appeal, a top result counts only as much as the next ones."""
    if len(clicks.usual) <= FEW_RESULTS:
        return clicks.totals
    most = np.sort(clicks.totals / clicks.usual)[-1 - _HITS] * clicks.usual
    return np.where(clicks.is_seen, clicks.totals, np.minimum(clicks.totals, most))


class _Searches(NamedTuple):
    is_in: NDArray[np.bool_]  # (results, candidates)
    weights: Floats  # (searches, 1)
    sizes: Floats  # (searches, 1): its clicks
    hits: Floats  # (searches, candidates): those of them that fit

    @classmethod
    def of(cls, clicks: Clicks, is_in: NDArray[np.bool_]) -> Self:
        step = 1 + len(np.unique(clicks.search)) // _MOST_SEARCHES
        some = clicks.only(np.unique(clicks.search, return_inverse=True)[1] % step == 0)
        _, starts, sizes = np.unique(some.search, return_index=True, return_counts=True)
        hits = np.add.reduceat(is_in[some.result].astype(float), starts)
        return cls(is_in, some.weight[starts, None], sizes[:, None].astype(float), hits)

    def share(self, clicks: Clicks) -> Floats:
        """Of the searches, beyond those expected. Each has one vote."""
        expected = clicks.expected @ self.is_in / clicks.expected.sum()
        votes = (self.weights * self.hits / self.sizes).sum(0) / self.weights.sum()
        share: Floats = (votes - expected) / (1 - expected).clip(1e-9)
        return share

    def togetherness(self) -> Floats:
        """Two clicks of one search both fit more often than two of different searches would."""
        hits, misses, sizes = self.hits, self.sizes - self.hits, self.sizes
        weights = self.weights * 2 * np.minimum(sizes - 1, 2) / (sizes * (sizes - 1)).clip(1)
        pairs = [hits * (hits - 1) / 2, hits * misses, misses * (misses - 1) / 2]
        both, one, _ = seen = (weights * np.array(pairs)).sum(1) + 1e-9
        fit = (both + one / 2) / seen.sum(0)
        by_chance = seen.sum(0) * np.array([fit**2, 2 * fit * (1 - fit), (1 - fit) ** 2]) + 1e-9
        evidence: Floats = (seen * np.log(seen / by_chance)).sum(0) * (both > by_chance[0])
        return evidence
