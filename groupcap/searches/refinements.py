"""From the pools of a query's spellings to its refinements, or to the reason why it has none.

    pool -> candidates and their pairs -> intents -> refinements, with their evidence

docs/clicks.md explains each step.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from groupcap.captioners.barred import Barred
from groupcap.captioners.wording import content, stems
from groupcap.options import Refining
from groupcap.searches.additions import Addition, Query, kinds_in, refined
from groupcap.searches.candidates import Vocabulary
from groupcap.searches.intents import FEW_RESULTS, Clicks, Floats, Offered, appeal, intents
from groupcap.searches.ordinary import Ordinary
from groupcap.searches.pools import Pool, Search, count_people, count_users
from groupcap.searches.shop_words import Texts, has_words, shop_candidates
from groupcap.searches.spellings import key_of, may_be_refined

_MOST_RESULTS = 1000  # of a query; those that were seen most
_MOST_PAIRED = 40  # candidates; those with the most clicks to spare
_BROADEST = 2 / 3  # the share of the results that may fit a refinement
_DIFFERENT = 2.5  # standard errors between two spellings' clicks on an intent
_HELD_OUT = 5  # one search in so many
_EXAMPLES = 5


class Reason(StrEnum):
    """Why a query has no refinement."""

    NOT_A_QUERY = "not_a_query"
    TOO_FEW_USERS = "too_few_users"
    PRIVATE = "private"
    BARRED = "barred"
    HALF_TYPED = "half_typed"
    UNKNOWN_WORDS = "unknown_words"
    NO_PREFERENCE = "no_preference"
    REJECTED = "rejected"


class Refinement(NamedTuple):
    text_for: Callable[[str], str]  # a spelling of the query
    facets: dict[str, str]
    searches: Sequence[Search]  # that clicked a result which fits it
    lift: float | None
    clicked: Sequence[str]  # results that show it best, and others that were passed over
    passed_over: Sequence[str]


class Verdict(NamedTuple):
    pool: Pool  # of one or more keys
    refinements: Sequence[Refinement] = ()
    reason: Reason | None = None
    # For each refinement that most searches give, the others' clicks on it, and the usual number.
    held_out: Sequence[tuple[float, float]] = ()
    offered: Sequence[Refinement] = ()  # what `refinements` were before a reviewer's decisions


class Shelf(NamedTuple):
    """What is known of results."""

    features: Mapping[str, Floats]  # of those that have a picture
    texts: Mapping[str, Texts]
    appeal: Mapping[str, Floats]  # summed over all queries; empty until that is known


@dataclass(frozen=True)
class _Case:
    """A pool, ready to be weighed."""

    pool: Pool
    results: list[str]
    clicks: Clicks
    candidates: list[Sequence[Addition]]
    offered: Offered

    def wanted(self, clicks: Clicks | None = None) -> list[int]:
        return intents(clicks or self.clicks, self.offered) if self.candidates else []

    def appeal(self) -> Floats:
        """By this query's clicks alone. With no candidates, any of them may be an intent's."""
        if not self.candidates:
            return 0 * self.clicks.elsewhere
        alone = replace(self.clicks, elsewhere=0 * self.clicks.elsewhere)
        return appeal(alone, [self.offered.fits[:, column] for column in self.wanted(alone)])


@dataclass(frozen=True)
class Refiner:
    options: Refining
    barred: Barred
    vocabulary: Vocabulary | None  # None for a trained network, which has words of its own
    ordinary: Ordinary

    def appeal(self, family: Sequence[Pool], shelf: Shelf) -> Iterator[tuple[str, Floats]]:
        """The first pass: what these queries say of each result, apart from their own intents."""
        for case in (self._case(pool, shelf) for pool in family):
            yield from zip(case.results, case.appeal(), strict=True)

    def refine(self, family: Sequence[Pool], shelf: Shelf) -> Iterator[Verdict]:
        """The second pass. `family` has a pool for each key, such as "cap" and "caps"."""
        cases = [self._case(pool, shelf) for pool in sorted(family, key=_busiest_first)]
        others = {r: shelf.appeal[r] for p in family for r in p.expected if r in shelf.appeal}
        for case in cases:
            for result, own in zip(case.results, case.appeal(), strict=True):
                others[result] = (others.get(result, own) - own).clip(0)
        cases = [_with_appeal(case, others) for case in cases]
        while cases:
            first, *rest = cases
            alike = [each for each in rest if _are_alike(first, each)]
            cases = [each for each in rest if not any(each is one for one in alike)]
            if alike:
                pool = Pool(first.pool.key)
                for each in (first, *alike):
                    pool.add(each.pool)
                first = _with_appeal(self._case(pool, shelf), others)
            yield self._verdict(first, shelf)

    def _verdict(self, case: _Case, shelf: Shelf) -> Verdict:
        pool = case.pool
        if reason := self._objection(pool, [shelf.texts.get(each, {}) for each in case.results]):
            return Verdict(pool, reason=reason)
        found = [_refinement(case, column) for column in case.wanted()]
        if self.vocabulary is None and not found:
            found = list(_from_captions(pool))
        unique: dict[str, Refinement] = {}
        for each in found:
            unique.setdefault(each.text_for(pool.key).replace("grey", "gray"), each)
        least = self.options.min_sessions
        found = [each for each in unique.values() if count_users(each.searches) >= least]
        reason = Reason.NO_PREFERENCE if case.candidates else Reason.UNKNOWN_WORDS
        return Verdict(pool, found, None if found else reason, list(_held_out(case)))

    def _objection(self, pool: Pool, texts: Sequence[Texts]) -> Reason | None:
        """A query may be someone's own unless it is ordinary, or known to be several people's."""
        if not may_be_refined(pool.key):
            return Reason.NOT_A_QUERY
        if count_users(pool.searches) < self.options.min_sessions:
            return Reason.TOO_FEW_USERS
        words = (map(str.lower, each.values()) for each in texts)
        is_shared = count_people(pool.searches) >= self.options.min_sessions
        if not (is_shared or self.ordinary.includes(pool.key, words)):
            return Reason.PRIVATE
        if self.barred.count(pool.key):
            return Reason.BARRED
        last = pool.key.rpartition(" ")[2]
        if self.ordinary.is_half_typed(pool.key) and not has_words(last, texts):
            return Reason.HALF_TYPED
        return None

    def _case(self, pool: Pool, shelf: Shelf) -> _Case:
        """A result of which nothing is known any more was forgotten, and does not count."""
        known = (r for r in pool.expected if r in shelf.features or r in shelf.texts)
        results = sorted(sorted(known, key=lambda r: (-pool.expected[r], r))[:_MOST_RESULTS])
        numbers = {result: number for number, result in enumerate(results)}
        rows = [
            (number, numbers[result], search.weight)
            for number, search in enumerate(pool.searches)
            for result in search.clicked
            if result in numbers
        ]
        search, result, weight = np.array(rows, float).reshape(-1, 3).T
        expected = np.array([pool.expected[each] for each in results]).clip(1e-4)
        nothing = np.zeros((len(results), 2))
        shown = np.array([pool.showings.get(each, 0) for each in results]) / len(pool.searches)
        clicks = Clicks(search.astype(int), result.astype(int), weight, expected, shown, nothing)
        is_worth_it = len(rows) >= self.options.min_sessions and may_be_refined(pool.key)
        singles = self._candidates(pool.key, results, shelf) if is_worth_it else []
        singles = [s for s in singles if expected @ (s[1] >= 0.5) <= _BROADEST * expected.sum()]
        offered = [*(((each,), fit) for each, fit in singles), *_pairs(singles, clicks)]
        least = 1 if len(results) <= FEW_RESULTS else 2
        offered = [(some, fit) for some, fit in offered if (fit >= 0.5).sum() >= least]
        costs = [max(a.cost for a in some) for some, _ in offered]
        fits = np.array([fit for _, fit in offered]).reshape(len(offered), len(results)).T
        return _Case(
            pool, results, clicks, [some for some, _ in offered], Offered(fits, np.array(costs))
        )

    def _candidates(
        self, key: str, results: Sequence[str], shelf: Shelf
    ) -> list[tuple[Addition, Floats]]:
        """Where the catalogue says a result's colour, its photo is not asked."""
        pictured = np.array([each in shelf.features for each in results])
        photos = np.array([shelf.features[r] for r in results if r in shelf.features], float)
        photos /= np.linalg.norm(photos, axis=-1, keepdims=True).clip(1e-9)
        seen = self.vocabulary and self.vocabulary.candidates(key, photos)
        texts = [shelf.texts.get(each, {}) for each in results]
        found = shop_candidates(key, texts, seen is not None)
        said = Counter[str]()
        for each, fit in found:
            said[each.kind] += 0 if each.cost else int(fit.sum())
        for each, chances in seen or ():
            if each.kind != "colour" or 2 * said[each.kind] < len(results):
                (fit := np.full(len(results), min(chances.mean(), 0.4)))[pictured] = chances
                found.append((each, fit))
        settled = kinds_in(key)
        return [(a, fit) for a, fit in found if a.kind not in settled and self._allows(key, a)]

    def _allows(self, query: str, addition: Addition) -> bool:
        text, thing = refined(query, [addition]), " ".join(Query.of(query).thing)
        if stems(text) == stems(query) or (self.options.narrow and f" {query} " not in f" {text} "):
            return False
        is_said = addition.before and content(addition.before) <= content(thing)
        return not is_said and not self.barred.count(text)


def _busiest_first(pool: Pool) -> tuple[int, str]:
    return -len(pool.searches), pool.key


def _with_appeal(case: _Case, others: Mapping[str, Floats]) -> _Case:
    elsewhere = np.array([others.get(each, (0, 0)) for each in case.results], float)
    return replace(case, clicks=replace(case.clicks, elsewhere=elsewhere.reshape(-1, 2).round(6)))


def _pairs(
    singles: Sequence[tuple[Addition, Floats]], clicks: Clicks
) -> Iterator[tuple[Sequence[Addition], Floats]]:
    """Two of different kinds, where each narrows the other."""
    spare = clicks.totals - clicks.usual if singles else clicks.totals
    best = sorted(singles, key=lambda pair: -round(float(spare @ pair[1]), 6))[:_MOST_PAIRED]
    sized = [(each, fit, (fit >= 0.5).sum()) for each, fit in best]
    for (a, ours, size), (b, theirs, other) in combinations(sized, 2):
        if a.kind != b.kind and 1 < ((both := ours * theirs) >= 0.5).sum() < min(size, other):
            words = (content(f"{each.before} {each.noun} {each.after}") for each in (a, b))
            if not frozenset.intersection(*words):
                yield (a, b), both


def _are_alike(first: _Case, second: _Case) -> bool:
    """Not so "glass" and "glasses", whose results differ, nor two with different intents."""
    shared = np.isin(second.results, first.results)
    if 2 * second.clicks.expected[shared].sum() < second.clicks.expected.sum():
        return False
    for case in (first, second):
        for column in case.wanted():
            fitting = np.array(case.results)[case.offered.fits[:, column] >= 0.5]
            sizes = np.array([each.clicks.totals.sum() for each in (first, second)]).clip(1e-9)
            hits = [e.clicks.totals[np.isin(e.results, fitting)].sum() for e in (first, second)]
            share = sum(hits) / sizes.sum()
            error = np.sqrt(share * (1 - share) * (1 / sizes).sum())
            if abs(np.subtract(*(hits / sizes))) > _DIFFERENT * error + 1e-9:
                return False
    return True


def _refinement(case: _Case, column: int) -> Refinement:
    clicks, results, additions = case.clicks, case.results, case.candidates[column]
    is_in = case.offered.fits[:, column] >= 0.5
    excess = (clicks.totals - clicks.usual) / np.sqrt(clicks.usual.clip(1e-9))
    order = np.argsort(-excess.round(6), kind="stable")
    return Refinement(
        partial(refined, additions=additions),
        dict(sorted(each.facet for each in additions)),
        [case.pool.searches[n] for n in np.unique(clicks.search[is_in[clicks.result]])],
        round(clicks.lift(is_in), 2),
        [results[n] for n in order if is_in[n] and excess[n] > 0][:_EXAMPLES],
        [results[n] for n in order[::-1] if not is_in[n] and excess[n] < 0][:_EXAMPLES],
    )


def _held_out(case: _Case) -> Iterator[tuple[float, float]]:
    """Refine again without some of the searches, and count their clicks on what that finds."""
    is_held = (case.clicks.search + zlib.crc32(case.pool.key.encode())) % _HELD_OUT == 0
    if (held := case.clicks.only(is_held)).weight.sum():
        for column in case.wanted(case.clicks.only(~is_held)):
            is_in = case.offered.fits[:, column] >= 0.5
            yield float(held.totals[is_in].sum()), float(held.usual[is_in].sum())


def _from_captions(pool: Pool) -> Iterator[Refinement]:
    """The captions that many sessions got. No result's fit is known, and so no lift."""
    agreeing: dict[str, list[Search]] = {}
    for search in pool.searches:
        if search.caption:
            agreeing.setdefault(key_of(search.caption), []).append(search)
    for text, searches in sorted(agreeing.items(), key=lambda item: (-len(item[1]), item[0])):
        counts = Counter(image for search in searches for image in search.clicked)
        clicked = sorted(counts, key=lambda image: (-counts[image], image))[:_EXAMPLES]
        others = sorted(pool.expected.keys() - counts.keys())[:_EXAMPLES]
        yield Refinement(partial(_respelled, text, pool.key), {}, searches, None, clicked, others)


def _respelled(text: str, key: str, spelling: str) -> str:
    typed = dict(zip(key.split(), spelling.split(), strict=False))
    return " ".join(typed.get(word, word) for word in text.split())
