"""A dataset from groups that already have their labels, such as those accepted in a report."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from groupcap.captioners.english import PREPOSITIONS
from groupcap.groups import Group
from groupcap.photos.address import ImageRef
from groupcap.training.dataset.folder import Dataset
from groupcap.training.dataset.pools import SPLITS, Example, Images, Pool, Splitter
from groupcap.training.scores.metrics import words

_ARTICLES = {"a", "an", "the"}


def dataset_of(
    groups: Sequence[Group],
    images: pa.Table,
    splitter: Splitter,
    aliases: Mapping[tuple[str, str], int] | None = None,
) -> Dataset:
    """A dataset in which each labelled group is one pool for training to draw from.

    Groups with the same column `unit` are in one split.

    `images` lists the readable images. Where a group names one of them by another address,
    `aliases` maps that key and address to the image's number.
    """
    pairs = zip(images["key"].to_pylist(), images["address"].to_pylist(), strict=True)
    number_of = {pair: number for number, pair in enumerate(pairs)} | dict(aliases or {})

    def numbers(side: Iterable[ImageRef]) -> Images:
        found = (number_of.get((image.key, image.address)) for image in side)
        return np.array(sorted(number for number in found if number is not None), np.int32)

    examples: dict[str, list[Example]] = {split: [] for split in SPLITS}
    for group in sorted(groups, key=lambda group: group.id):
        if phrase := " ".join(w for w in words(group.columns["label"]) if w not in _ARTICLES):
            unit = group.columns.get("unit", group.id)
            split = splitter.split_of(phrase if splitter.by == "captions" else unit)
            examples[split].append(
                Example(phrase, numbers(group.targets), numbers(group.references))
            )
    if splitter.by == "images":
        examples = _without_overlap(examples, len(images))
    examples = {s: [each for each in found if len(each.targets)] for s, found in examples.items()}
    pools = {split: [_pool(*pair) for pair in enumerate(examples[split])] for split in SPLITS}
    return Dataset(
        images.append_column("words", _image_words(examples, len(images))), pools, examples
    )


def _without_overlap(examples: dict[str, list[Example]], count: int) -> dict[str, list[Example]]:
    """Remove images until none is a target in two splits and no held-out target is trained on.

    Held-out groups keep their references, which for albums are mostly other groups' targets.
    """
    owner = np.full(count, -1)
    for number, split in reversed(list(enumerate(SPLITS))):  # training is last, so it wins
        for example in examples[split]:
            owner[example.targets] = number
    return {
        split: [
            Example(
                phrase, targets[owner[targets] == number], references[owner[references] <= number]
            )
            for phrase, targets, references in examples[split]
        ]
        for number, split in enumerate(SPLITS)
    }


def _pool(number: int, example: Example) -> Pool:
    """One group as a pool. It shares images with no other pool, so its number is its subject."""
    phrase, targets, references = example
    context = np.union1d(targets, references)
    return Pool(phrase, "given", str(number), targets, np.ones_like(targets), context, targets)


def _image_words(examples: dict[str, list[Example]], count: int) -> pa.Array:
    """Each image's words: those in the labels of the groups that have it as a target."""
    words_of: dict[int, set[str]] = defaultdict(set)
    for phrase, targets, _ in (each for found in examples.values() for each in found):
        for target in targets.tolist():
            words_of[target] |= set(phrase.split()) - PREPOSITIONS - {"and"}
    return pa.array([sorted(words_of[number]) for number in range(count)], pa.list_(pa.string()))
