"""A dataset with its features in memory, and the fresh groups that each step draws from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.base import Candidate, Captioner, GroupBatch
from groupcap.photos.policy import ReadPolicy
from groupcap.storage.scratch import batched
from groupcap.store.lookup import Lookup, as_mentions
from groupcap.store.table import FeatureStore
from groupcap.training.dataset.folder import Dataset
from groupcap.training.dataset.pools import REFERENCES, TARGETS, Example, Images, Pool, Shape
from groupcap.training.recipe import Recipe

_ROWS_A_READ = 16_384
_DRAWS_A_GROUP, _LEAST_DRAWS = 8, 12_800  # for a small dataset: in an epoch, and in all of them


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    features: NDArray[np.float16]  # (images, width), by the dataset's numbers
    present: NDArray[np.bool_]  # False for an image that could no longer be read, or has opted out

    @classmethod
    def load(cls, dataset: Dataset, store: FeatureStore, only: Images | None = None) -> Self:
        """All images, or `only` some. None whose server opted out of training is present."""
        features = np.zeros((len(dataset.images), store.encoder.width), np.float16)
        present = np.zeros(len(features), bool)
        mentions, snapshot = as_mentions(dataset.images), store.snapshot()
        mentions = mentions if only is None else mentions.take(only)
        lookup = Lookup(ReadPolicy(for_training=True), opt_outs=store.opt_outs())
        found = lookup.answer(mentions, snapshot.outcomes_of(mentions["key"].unique())).found
        for batch in (
            found.select(["mention", "row"]).drop_null().sort_by("row").to_batches(_ROWS_A_READ)
        ):
            numbers = batch["mention"].to_numpy()
            features[numbers] = snapshot.vectors(batch["row"].to_pylist())
            present[numbers] = True
        return cls(dataset, features, present)

    def readable(self, examples: Iterable[Example]) -> list[Example]:
        """The examples less their images that have no feature."""
        return [
            Example(phrase, targets[self.present[targets]], references[self.present[references]])
            for phrase, targets, references in examples
        ]

    def usable(self, examples: Iterable[Example]) -> list[Example]:
        """The `readable` examples that still have a target."""
        return [example for example in self.readable(examples) if len(example.targets)]

    def fixed(self, split: str, shape: Shape, most: int) -> list[Example]:
        """A split's groups for scoring. They are the same ones in any shape."""
        groups = self.usable(spread(self.dataset.examples[split], most))
        members, rng = self.dataset.members(split), np.random.default_rng(0)
        unrelated = members[self.present[members]]
        return [shape.cut(group, unrelated, rng) for group in groups]

    def batch(self, examples: Iterable[Example]) -> GroupBatch:
        _, targets, references = zip(*examples, strict=True)
        return GroupBatch.gather(self.features, targets, references)

    def described(self, captioner: Captioner, examples: Iterable[Example]) -> list[Candidate]:
        """The caption of each."""
        batches = map(self.batch, batched(examples, 256))
        return [found[0] for batch in batches for found in captioner.describe(batch)]

    def training_sample(self, most: int = 20_000) -> NDArray[np.float16]:
        """Features of training images only, evenly spread."""
        numbers = self.dataset.members("train")
        numbers = numbers[self.present[numbers]]
        return self.features[numbers[:: math.ceil(len(numbers) / most)]]


class Sampler:
    """A step's groups follow from the seed and the step's number alone. So a run that resumes, or
    has another number of workers, sees the same ones.
    """

    def __init__(self, dataset: Dataset, recipe: Recipe) -> None:
        self._pools, self._recipe = dataset.pools["train"], recipe
        self._unrelated = dataset.members("train")
        sizes = np.array([len(pool.targets) for pool in self._pools])
        self._chances = sizes / sizes.sum()
        groups = int((sizes // TARGETS).clip(min=1).sum())
        if recipe.epoch_groups:
            enough = max(_DRAWS_A_GROUP * groups, _LEAST_DRAWS // recipe.epochs)
            groups = min(recipe.epoch_groups, enough)
        self.steps_an_epoch = math.ceil(groups / recipe.batch_size)

    def draw(self, step: int) -> list[Example]:
        rng = np.random.default_rng([self._recipe.seed, step])
        chosen = rng.choice(len(self._pools), self._recipe.batch_size, p=self._chances)
        return [self._example(self._pools[number], rng) for number in chosen]

    def _example(self, pool: Pool, rng: np.random.Generator) -> Example:
        recipe = self._recipe
        shape = irregular_shape(rng) if rng.random() < recipe.irregular else recipe.shape
        if recipe.architecture.parts.per_image:
            shape = Shape(1, 0)
        targets = pool.draw_targets(shape.targets, rng, recipe.agreement)
        example = Example(pool.phrase, targets, pool.draw_references(shape.references, rng))
        return shape.cut(example, self._unrelated, rng)


def irregular_shape(rng: np.random.Generator) -> Shape:
    """As users' groups are: small, and often with no references."""
    references = int(rng.integers(1, REFERENCES + 1)) if rng.random() < 0.5 else 0
    return Shape(int(rng.integers(1, TARGETS + 1)), references)


def spread(items: list, most: int) -> list:
    """At most `most` of the items, from all over the list."""
    return [items[n * len(items) // most] for n in range(most)] if len(items) > most else items
