from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from support.recipes import PRESETS, TINY

from groupcap.encoders.encoder import SIGLIP
from groupcap.errors import InputError
from groupcap.groups import Group
from groupcap.photos.address import image_table, locate
from groupcap.training.data import Sampler, TrainingData
from groupcap.training.dataset.labelled import dataset_of
from groupcap.training.dataset.pools import Splitter
from groupcap.training.learner import Learner, Placement

PHOTOS = [locate(f"s3://photos/{number:03}", "/") for number in range(240)]
LABELS = ["A red ball!", "the cat in the snow", "dog"]


@pytest.fixture(scope="module")
def dataset():
    """Albums of 1 to 7 photos. Each shares a photo with another, and some have no references."""
    groups = [
        Group.of(
            str(n),
            PHOTOS[n % 3 :: 3][n // 3 * 3 :][: 1 + n % 7],
            PHOTOS[(n + 1) % 3 :: 3][n : n + 4 * (n % 4)],
            {"label": LABELS[n % 3]},
        )
        for n in range(75)
    ]
    return dataset_of(groups, image_table(PHOTOS), Splitter(held_out=0.2))


def test_labels_are_put_in_the_form_of_captions(dataset):
    assert {pool.phrase for pool in dataset.pools["train"]} == {"red ball", "cat in snow", "dog"}
    assert dataset.images["words"][1].as_py() == ["cat", "snow"]


def test_training_never_meets_a_held_out_target(dataset):
    seen = {image for pool in dataset.pools["train"] for image in pool.context}
    validation, test = (set(dataset.members(split)) for split in ("validation", "test"))
    assert validation and test
    assert not seen & (validation | test) and not validation & test


def test_a_network_learns_from_groups_of_any_size(dataset):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3, SIGLIP.width))[np.arange(240) % 3]
    features += rng.normal(size=features.shape)
    data = TrainingData(dataset, features.astype(np.float16), np.ones(240, bool))
    learner = Learner(data, replace(PRESETS[TINY], epochs=4), Placement())
    for _ in range(4):
        learner.run_epoch()
    assert learner.finish(SIGLIP)[0].config["training"]["test"]["word_acc"] > 90


def test_the_paper_preset_keeps_only_groups_of_5_and_15():
    def dataset(*sizes):
        count = sum(map(sum, sizes))
        images = iter(refs := [locate(f"s3://b/{number}", "/") for number in range(count)])
        groups = [
            Group.of(str(n), [*islice(images, t)], [*islice(images, r)], {"label": f"word{n}"})
            for n, (t, r) in enumerate(sizes)
        ]
        return dataset_of(groups, image_table(refs).drop_columns("image_id"), Splitter(held_out=0))

    paper = PRESETS["paper"]
    kept = paper.suited(dataset((5, 15), (4, 15), (5, 14), (9, 20)))
    assert [each.phrase for each in kept.examples["train"]] == ["word0", "word3"]
    drawn = Sampler(kept, paper).draw(0)
    assert {(len(each.targets), len(each.references)) for each in drawn} == {(5, 15)}
    with pytest.raises(InputError, match="none of the 1 for training has as many"):
        paper.suited(dataset((2, 2)))
