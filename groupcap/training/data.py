"""A dataset with its features in memory, and the fresh groups that each step draws from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.base import GroupBatch
from groupcap.dataset.folder import Dataset
from groupcap.dataset.pools import REFERENCES, TARGETS, Example, Pool
from groupcap.features.store import FeatureStore
from groupcap.storage.scratch import batched
from groupcap.training.recipe import Recipe


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    features: NDArray[np.float16]  # (images, width), by the dataset's numbers
    present: NDArray[np.bool_]  # False for an image that could no longer be read

    @classmethod
    def load(cls, dataset: Dataset, store: FeatureStore) -> Self:
        features = np.zeros((len(dataset.images), store.encoder.width), np.float16)
        present = np.zeros(len(features), bool)
        for batch in batched(enumerate(dataset.images["key"].to_pylist())):
            found = store.read([key for _, key in batch])
            rows = {number: found.row_of[key] for number, key in batch if key in found.row_of}
            features[list(rows)] = found.vectors[list(rows.values())]
            present[list(rows)] = True
        return cls(dataset, features, present)

    def readable(self, examples: Sequence[Example]) -> list[Example]:
        """The examples less their images that have no feature."""
        return [
            Example(phrase, targets[self.present[targets]], references[self.present[references]])
            for phrase, targets, references in examples
        ]

    def batch(self, examples: Sequence[Example]) -> GroupBatch:
        _, targets, references = zip(*self.readable(examples), strict=True)
        return GroupBatch.gather(self.features, targets, references)

    def training_sample(self, most: int = 20_000) -> NDArray[np.float16]:
        """Features of training images only, evenly spread."""
        numbers = np.unique(np.concatenate([pool.targets for pool in self.dataset.pools["train"]]))
        numbers = numbers[self.present[numbers]]
        return self.features[numbers[:: math.ceil(len(numbers) / most)]]


class Sampler:
    """A step's groups follow from the seed and the step's number alone. So a run that resumes, or
    has another number of workers, sees the same ones.
    """

    def __init__(self, pools: Sequence[Pool], recipe: Recipe) -> None:
        self._pools, self._recipe = pools, recipe
        sizes = np.array([len(pool.targets) for pool in pools])
        self._chances = sizes / sizes.sum()
        groups = recipe.epoch_groups or int((sizes // TARGETS).sum())
        self.steps_an_epoch = math.ceil(groups / recipe.batch_size)

    def draw(self, step: int) -> list[Example]:
        rng = np.random.default_rng([self._recipe.seed, step])
        chosen = rng.choice(len(self._pools), self._recipe.batch_size, p=self._chances)
        return [self._example(self._pools[number], rng) for number in chosen]

    def _example(self, pool: Pool, rng: np.random.Generator) -> Example:
        n_targets, n_references = TARGETS, REFERENCES
        if rng.random() < self._recipe.irregular:  # as users' groups are: often with no references
            n_targets = int(rng.integers(1, TARGETS + 1))
            n_references = int(rng.integers(1, REFERENCES + 1)) if rng.random() < 0.5 else 0
        targets = pool.draw_targets(n_targets, rng, self._recipe.agreement)
        return Example(pool.phrase, targets, pool.draw_references(n_references, rng))
