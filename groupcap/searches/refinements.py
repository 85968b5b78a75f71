"""The search step: from a query's pool to its rows of `_queries/`.

    pool -> candidates -> intents -> refinements, with their evidence

docs/clicks.md explains each step.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.barred import Barred
from groupcap.captioners.wording import stems
from groupcap.options import Refining
from groupcap.searches.candidates import Floats, Vocabulary
from groupcap.searches.catalogue import Texts, catalogue_candidates
from groupcap.searches.ordinary import Ordinary
from groupcap.searches.pools import Pool, Search, count_people, count_users, key_of

# ---- Find what a query's clicks favour beyond what positions explain, one intent after another.


_MOST = 5
_FALSE_ALARMS = 0.03  # the chance that a query whose shoppers only browse gets a refinement
_LEAST_LIFT = 1.1
_LEAST_AGREEMENT, _AGREEMENT_IF_PREFERRED = 3.0, 2.0
_LEAST_WITHOUT_THE_BEST = 2.0  # standard errors
_FEW_RESULTS = 8  # among which one product may stand for an intent
_BROADEST = 0.75  # the share of the results that may fit a refinement
_EXPLAINED = 0.25  # the chance of fitting an intent from which a result is left to it
_PREFERENCE = 1.15


def intents(
    clicks: Floats, expected: Floats, spread: float, fits: Floats, is_preferred: NDArray[np.bool_]
) -> list[int]:
    """The columns of `fits`, (results, candidates), that are wanted; the clearest first.

    `expected` adds up to the same as `clicks`.
    """
    found = list(_beyond_chance(clicks, expected, spread / expected.sum(), fits, is_preferred))
    while found and len(clicks) > _FEW_RESULTS:
        agreements = _agreements(clicks, expected, fits[:, found])
        agreements -= np.where(is_preferred[found], _AGREEMENT_IF_PREFERRED, _LEAST_AGREEMENT)
        if agreements.min() >= 0:
            break
        del found[agreements.argmin()]
    return found


def _beyond_chance(
    clicks: Floats, expected: Floats, noise: float, fits: Floats, is_preferred: NDArray[np.bool_]
) -> Iterator[int]:
    """Each is tested among the results that no earlier one has explained."""
    is_in, left = fits >= 0.5, np.ones(len(clicks), bool)
    is_few = len(clicks) <= _FEW_RESULTS
    is_open = expected @ fits <= _BROADEST * expected.sum()
    tests = len({column.tobytes() for column in is_in.T if 0 < column.sum() < len(column)})
    least = NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(1, tests))
    is_open &= clicks @ is_in >= _LEAST_LIFT * (expected @ is_in)
    for _ in range(_MOST):
        ours, theirs = clicks[left], expected[left]
        if not ours.sum() or not theirs.sum():
            return
        theirs = theirs * ours.sum() / theirs.sum()
        surprise = _surprise(ours, theirs, noise, fits[left])
        is_wanted = is_open & (surprise >= least) & (2 * is_in[left].sum(0) > is_in.sum(0))
        values = (surprise * np.where(is_preferred, _PREFERENCE, 1)).round(6)
        ranked = (n for n in np.argsort(-values, kind="stable").tolist() if is_wanted[n])
        shared = (n for n in ranked if is_few or _is_shared(ours, theirs, noise, fits[left, n]))
        if (best := next(shared, None)) is None:
            return
        yield best
        left &= fits[:, best] < _EXPLAINED


def _is_shared(clicks: Floats, expected: Floats, noise: float, fit: Floats) -> bool:
    """Whether a candidate is still favoured without its most popular result."""
    rest = np.arange(len(fit)) != ((clicks - expected) * fit).argmax()
    ours, theirs = clicks[rest], expected[rest]
    if not ours.sum() or fit[rest].max() < 0.5:
        return False
    theirs = theirs * ours.sum() / theirs.sum()
    return bool(_surprise(ours, theirs, noise, fit[rest, None])[0] >= _LEAST_WITHOUT_THE_BEST)


def _surprise(clicks: Floats, expected: Floats, noise: float, fits: Floats) -> Floats:
    """Each candidate's excess of clicks, in standard errors."""
    centred = fits - expected @ fits / expected.sum()
    size = (expected @ centred**2).clip(1e-9)
    plain = clicks @ centred / np.sqrt(max(noise, 1e-9) * size)
    # Rare clicks are skewed. Wilson and Hilferty's cube root keeps the tail honest.
    skew = (expected @ centred**3 / size**1.5 * np.sqrt(noise)).clip(1e-3)
    return 6 / skew * (np.cbrt(1 + plain * skew / 2) - 1) + skew / 6


def _agreements(clicks: Floats, expected: Floats, fits: Floats) -> Floats:
    """Each intent's t statistic when they explain the results' clicks together.

    Products differ in appeal for reasons that no word names, and a few hits prove no intent.
    """
    design = np.column_stack([fits, np.ones(len(fits))]) * np.sqrt(expected)[:, None]
    inverse, roots = np.linalg.pinv(design.T @ design), np.sqrt(clicks)
    effects = inverse @ design.T @ roots
    scatter = np.square(roots - design @ effects).sum() / max(1, len(clicks) - len(effects))
    return (effects / np.sqrt((scatter * inverse.diagonal()).clip(1e-12)))[:-1]


# ---- The search step: from a query's pool to its rows of `_queries/`.

_EXAMPLES = 5


class Refinement(NamedTuple):
    text_for: Callable[[str], str]  # a spelling of the query
    searches: Sequence[Search]  # that clicked a result which fits it
    lift: float | None
    clicked: Sequence[str]  # images that show it best, and others that were passed over
    passed_over: Sequence[str]


@dataclass(frozen=True)
class Refiner:
    options: Refining
    barred: Barred
    vocabulary: Vocabulary | None  # None for a trained network, which has words of its own
    ordinary: Ordinary

    def is_private(self, pool: Pool, products: Mapping[str, Texts]) -> bool:
        """Whether a query may be someone's own: not ordinary, nor known to be several people's."""
        if count_people(pool.searches) >= self.options.min_sessions:
            return False
        texts = (products.get(image, {}).values() for image in pool.images)
        return not self.ordinary.includes(pool.key, texts)

    def refine(
        self, pool: Pool, features: Mapping[str, Floats], products: Mapping[str, Texts]
    ) -> list[Refinement]:
        """Both mappings are by image. One with no feature was forgotten, and does not count."""
        if self.barred.count(pool.key):
            return []
        found = list(self._from_clicks(pool, features, products))
        if self.vocabulary is None and not found:
            found = list(_from_captions(pool))
        return [each for each in found if count_users(each.searches) >= self.options.min_sessions]

    def _from_clicks(
        self, pool: Pool, features: Mapping[str, Floats], products: Mapping[str, Texts]
    ) -> Iterator[Refinement]:
        images = sorted(pool.expected.keys() & features.keys())
        clicks, expected = _clicks(pool, images), np.array([pool.expected[i] for i in images])
        if not clicks.any():
            return
        photos = np.array([features[image] for image in images], float)
        photos /= np.linalg.norm(photos, axis=1, keepdims=True).clip(1e-9)
        known = self.vocabulary and self.vocabulary.candidates(pool.key, photos)
        texts = [products.get(image, {}) for image in images]
        offered = [*catalogue_candidates(pool.key, texts, known is not None), *(known or ())]
        if not (
            offered := [pair for pair in offered if self._allows(pool.key, pair[0].text(pool.key))]
        ):
            return
        candidates, fits = [pair[0] for pair in offered], np.array([pair[1] for pair in offered]).T
        expected *= clicks.sum() / expected.sum()
        excess, said = (clicks - expected) / np.sqrt(expected.clip(1e-9)), set()
        is_preferred = np.array([candidate.is_preferred for candidate in candidates])
        for column in intents(clicks, expected, pool.spread, fits, is_preferred):
            if (text := candidates[column].text(pool.key).replace("grey", "gray")) in said:
                continue
            said.add(text)
            is_in = fits[:, column] >= 0.5
            fitting = {image for image, flag in zip(images, is_in, strict=True) if flag}
            order = np.argsort(-excess.round(6), kind="stable")
            yield Refinement(
                candidates[column].text,
                [search for search in pool.searches if not fitting.isdisjoint(search.clicked)],
                round(float(clicks[is_in].sum() / expected[is_in].sum()), 2),
                [images[n] for n in order if is_in[n] and excess[n] > 0][:_EXAMPLES],
                [images[n] for n in order[::-1] if not is_in[n] and excess[n] < 0][:_EXAMPLES],
            )

    def _allows(self, query: str, text: str) -> bool:
        ours, theirs = stems(text), stems(query)
        if ours == theirs or (self.options.narrow and f" {query} " not in f" {text} "):
            return False
        return not self.barred.count(text)


def query_rows(pool: Pool, refinements: Sequence[Refinement]) -> Iterator[dict[str, Any]]:
    """Each spelling has all of its query's refinements."""
    users = [count_users(each.searches) for each in refinements]
    for spelling in sorted(pool.spellings):
        for rank, each in enumerate(refinements, 1):
            yield {
                "query": spelling,
                "suggestion": each.text_for(spelling),
                "sessions": len(each.searches),
                "share": round(len(each.searches) / len(pool.searches), 4),
                "key": pool.key,
                "rank": rank,
                "lift": each.lift,
                "users": users[rank - 1],
                "examples": [pool.images[image][0] for image in each.clicked],
            }


def evidence_row(pool: Pool, refinements: Sequence[Refinement]) -> dict[str, Any]:
    """For the review page."""

    def images(keys: Sequence[str]) -> list[dict[str, str]]:
        return [dict(zip(("name", "address"), pool.images[key], strict=True)) for key in keys]

    return {
        "key": pool.key,
        "sessions": len(pool.searches),
        "refinements": [
            {
                "suggestion": each.text_for(pool.key),
                "lift": each.lift,
                "users": count_users(each.searches),
                "clicked": images(each.clicked),
                "passed_over": images(each.passed_over),
            }
            for each in refinements
        ],
    }


def _clicks(pool: Pool, images: Sequence[str]) -> Floats:
    totals = dict.fromkeys(pool.expected, 0.0)
    for search in pool.searches:
        for image in search.clicked:
            totals[image] += search.weight
    return np.array([totals[image] for image in images])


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
        yield Refinement(partial(_respelled, text, pool.key), searches, None, clicked, others)


def _respelled(text: str, key: str, spelling: str) -> str:
    typed = dict(zip(key.split(), spelling.split(), strict=False))
    return " ".join(typed.get(word, word) for word in text.split())
