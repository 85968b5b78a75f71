from dataclasses import replace

import pytest
from support.samples import toy_data

from groupcap.captioners.network.network import Architecture
from groupcap.training.dataset.folder import Dataset
from groupcap.training.learner import Placement
from groupcap.training.recipe import Recipe
from groupcap.training.scores.metrics import score
from groupcap.training.study.plan import FULL, Setting, Trial, sized
from groupcap.training.study.trial import run_trial

DATA = toy_data()
RECIPE = Recipe(
    Architecture(16, 32, 32), epochs=1, epoch_groups=1600, batch_size=16, learning_rate=8e-3
)


def run(setting):
    return run_trial(Trial(setting, 0), RECIPE, DATA, Placement())


def test_unrelated_targets_cost_accuracy_and_the_full_model_is_illustrated():
    outcome = run(FULL)
    clean, *_, noisiest = (score(c, outcome.labels)["word_acc"] for c in outcome.captions)
    assert noisiest < 90 < clean
    shown = outcome.illustrations[0]
    assert (shown["label"], shown["caption"]) == ("dog in snow", "dog in snow")
    assert [sum(row) for row in shown["attention"]] == pytest.approx([1] * 5)


def test_with_no_targets_the_references_still_give_the_subject():
    outcome = run(sized(0, 15))
    subjects = [
        [text.split()[0] for text in texts] for texts in (outcome.labels, *outcome.captions)
    ]
    assert subjects[0] == subjects[1]


def test_the_per_image_baseline_learns_from_single_photos():
    outcome = run(Setting("per-image"))
    assert score(outcome.captions[0], outcome.labels)["word_acc"] > 90


def test_the_papers_split_is_made_from_the_training_part_alone():
    base = DATA.dataset.pools["train"][0]
    pools = [replace(base, phrase=f"dog {n}") for n in range(50)]
    dataset = Dataset(DATA.dataset.images, DATA.dataset.pools | {"train": pools}, {})
    divided = dataset.split_by_captions()
    phrases = [{pool.phrase for pool in part} for part in divided.pools.values()]
    assert all(phrases)
    assert sorted(p for part in phrases for p in part) == sorted(pool.phrase for pool in pools)
    assert (dataset.is_split_by_captions, divided.is_split_by_captions) == (False, True)
