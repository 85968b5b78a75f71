"""95% intervals for scores, by a bootstrap over labels, since groups of one label fare alike."""

from collections.abc import Sequence

import numpy as np

from groupcap.training.scores import metrics

_RESAMPLINGS = 2000
_FEWEST_LABELS = 5  # with fewer, resampling them would claim a precision that is not there
_MOST_CELLS = 20_000_000  # of the weights

Interval = list[float]  # its low and its high end


def intervals(captions: Sequence[str | None], labels: Sequence[str]) -> dict[str, Interval]:
    """For each of `metrics.score`'s figures. There are none if the labels are too few."""
    if len(set(labels)) < _FEWEST_LABELS:
        return {}
    return {name: interval(own) for name, own in draws(captions, labels).items()}


def lead_interval(
    ours: Sequence[str | None], theirs: Sequence[str | None], labels: Sequence[str], metric: str
) -> Interval | None:
    """Of how much better our captions score than theirs, on the same resamplings."""
    if len(set(labels)) < _FEWEST_LABELS:
        return None
    lead = draws(ours, labels)[metric] - draws(theirs, labels)[metric]
    return interval(metrics.BETTER[metric] * lead)


def draws(captions: Sequence[str | None], labels: Sequence[str]) -> dict[str, np.ndarray]:
    """Each metric as it was measured, and then on each resampling."""
    phrases, phrase_of = np.unique(labels, return_inverse=True)
    even = np.full(len(phrases), 1 / len(phrases))
    count = min(_RESAMPLINGS, max(200, _MOST_CELLS // len(phrases)))
    weights = np.vstack([even, np.random.default_rng(0).multinomial(len(phrases), even, count)])
    sizes = weights @ np.bincount(phrase_of)
    statistics = metrics.statistics(captions, labels).items()
    return metrics.figures({n: weights @ np.bincount(phrase_of, v) / sizes for n, v in statistics})


def interval(draws: np.ndarray) -> Interval:
    return np.quantile(draws[1:], [0.025, 0.975]).tolist()
