"""Scores with 95% intervals, which allow for the choice of test groups and for the seed."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from groupcap.training.scores import metrics
from groupcap.training.scores.intervals import draws, interval
from groupcap.training.study.plan import Claim, Setting, Trial
from groupcap.training.study.trial import Outcome


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: np.ndarray) -> "Estimate":
        """The first draw is the measured value, and the resampled rest give the interval."""
        return cls(float(draws[0]), *interval(draws))

    @property
    def verdict(self) -> str:
        """What the interval shows about a claim that this difference is above zero."""
        return "holds" if self.low > 0 else "reversed" if self.high < 0 else "within noise"


class Estimates:
    """A bootstrap over the test phrases, since groups of one phrase tend to fare alike.

    Settings with the same test groups get the same resamplings, so their differences are paired.
    Each also gets the spread between seeds, as measured on those settings that have several.
    """

    def __init__(self, outcomes: Mapping[Trial, Outcome]) -> None:
        self.runs: dict[Setting, list[Outcome]] = defaultdict(list)
        for trial, outcome in outcomes.items():
            self.runs[trial.setting].append(outcome)
        repeated = [
            [metrics.score(run.captions[0], run.labels) for run in runs]
            for runs in self.runs.values()
            if len(runs) > 1
        ]
        self._draws = cache(self._draw)  # every table and plot asks again
        # Zero if no setting has several seeds; the spread between seeds is then unknown.
        self.degrees_of_freedom = sum(len(seeds) - 1 for seeds in repeated)
        self.seed_spread = {name: _pooled_deviation(repeated, name) for name in metrics.BETTER}

    def of(self, setting: Setting, noise: int = 0) -> dict[str, Estimate]:
        return {name: Estimate.of(own) for name, own in self._draws(setting, noise).items()}

    def lead(self, claim: Claim) -> dict[str, Estimate]:
        """By how much the claim's better setting beats its worse one, in each metric."""
        better, worse = (self._draws(s, claim.test_noise) for s in (claim.better, claim.worse))
        return {name: Estimate.of(better[name] - worse[name]) for name in better}

    def _draw(self, setting: Setting, noise: int) -> dict[str, np.ndarray]:
        runs = self.runs[setting]
        by_seed = [draws(run.captions[noise], run.labels) for run in runs]
        rng = np.random.default_rng(zlib.crc32(setting.name.encode()))
        seed_noise = rng.standard_t(max(1, self.degrees_of_freedom), len(by_seed[0]["cider"]))
        seed_noise[0] = 0
        return {
            name: np.mean([figures[name] for figures in by_seed], axis=0)
            + seed_noise * spread / np.sqrt(len(runs))
            for name, spread in self.seed_spread.items()
        }


def _pooled_deviation(repeated: list[list[dict[str, float]]], metric: str) -> float:
    variances = [np.var([scores[metric] for scores in seeds], ddof=1) for seeds in repeated]
    return float(np.sqrt(np.mean(variances))) if variances else 0.0
