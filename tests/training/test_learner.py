import json
from dataclasses import replace

import numpy as np
import pytest
from support.samples import toy_data

from groupcap import InputError, RunError
from groupcap.captioners.base import GroupBatch
from groupcap.captioners.model import Model
from groupcap.captioners.network.network import Architecture
from groupcap.encoders.encoder import RESNET50
from groupcap.storage import files
from groupcap.training.data import Sampler
from groupcap.training.dataset.pools import fixed_examples
from groupcap.training.learner import Learner, Placement
from groupcap.training.recipe import Recipe, resolve_recipe

DATA = toy_data(RESNET50.width)
RECIPE = Recipe(
    Architecture(16, 32, 32), epochs=4, epoch_groups=640, batch_size=16, learning_rate=5e-3
)


def trained(epochs=RECIPE.epochs, recipe=RECIPE, data=DATA):
    learner = Learner(data, recipe, Placement())
    for _ in range(epochs):
        learner.run_epoch()
    return learner


@pytest.fixture(scope="module")
def learner():
    return trained()


@pytest.fixture(scope="module")
def model(learner):
    return learner.finish(RESNET50)[0]


@pytest.mark.parametrize(
    ("n_targets", "n_references"), [(5, 15), (1, 15), (5, 0), (1, 0), (10, 20)]
)
def test_it_learns_to_caption_groups_of_any_size(model, n_targets, n_references):
    rng, pools = np.random.default_rng(0), DATA.dataset.pools["test"]
    targets = [pool.draw_targets(n_targets, rng) for pool in pools]
    references = [pool.draw_references(n_references, rng) for pool in pools]
    described = model.captioner().describe(GroupBatch.gather(DATA.features, targets, references))
    assert [found[0].text for found in described] == [pool.phrase for pool in pools]


def test_a_model_never_says_the_words_that_it_bars(model):
    batch = GroupBatch.gather(DATA.features, [[40, 41, 42]], [[]])
    assert model.captioner().describe(batch)[0][0].text == "man on beach"
    (found,) = model.barring(["beach"]).captioner().describe(batch)
    assert len(found) == 3
    assert not any("beach" in candidate.text for candidate in found)


def test_the_cover_is_the_target_that_shows_the_caption(model):
    man_on_beach, dog_in_snow = [40, 41, 42], 0
    for position in range(4):
        targets = np.insert(man_on_beach, position, dog_in_snow)
        (found,) = model.captioner().describe(GroupBatch.gather(DATA.features, [targets], [[]]))
        assert found[0].text == "man on beach"
        assert found[0].cover != position


def statuses(model, targets, references, features=DATA.features):
    captioner = model.captioner()
    described = captioner.describe(GroupBatch.gather(features, targets, references))
    return np.array([found[0].confidence < captioner.low_confidence for found in described])


def test_ordinary_groups_are_trusted_and_targets_that_share_nothing_are_not(model):
    rng, pools = np.random.default_rng(0), DATA.dataset.pools["test"] * 10
    references = [pool.draw_references(15, rng) for pool in pools]
    ordinary = [pool.draw_targets(5, rng) for pool in pools]
    mixed = [rng.choice(DATA.dataset.members("test"), 5, replace=False) for _ in pools]
    assert statuses(model, ordinary, references).mean() <= 0.2
    assert statuses(model, mixed, references).mean() >= 0.8


def test_a_subject_that_training_never_saw_is_marked():
    pools = {s: [p for p in found if p.subject == "man"] for s, found in DATA.dataset.pools.items()}
    examples = {split: list(fixed_examples(found, 0)) for split, found in pools.items()}
    data = replace(DATA, dataset=replace(DATA.dataset, pools=pools, examples=examples))
    model = trained(epochs=2, data=data).finish(RESNET50)[0]
    labels, targets, references = zip(*DATA.dataset.examples["test"], strict=True)
    marked, is_dog = statuses(model, targets, references), np.char.startswith(labels, "dog")
    assert marked[is_dog].all()
    assert marked[~is_dog].mean() <= 0.2


def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(learner, model, tmp_path):
    trained(epochs=2).save(tmp_path)
    resumed = trained(epochs=0)
    resumed.restore(tmp_path)
    resumed.run_epoch()
    resumed.run_epoch()
    assert resumed.history == learner.history
    assert resumed.finish(RESNET50)[0] == model


def test_the_best_epoch_is_kept_and_not_the_last():
    learner = trained(epochs=3)
    good = learner.finish(RESNET50)[0]
    learner.network.decode.output.weight.data *= -100
    learner.run_epoch()
    assert learner.history[-1]["val_loss"] > learner.history[-2]["val_loss"]
    assert learner.finish(RESNET50)[0] == good


def test_images_that_have_gone_are_masked():
    present = np.arange(len(DATA.features)) % 10 > 2
    features = np.where(present[:, None], DATA.features, np.nan).astype(np.float16)
    (entry,) = trained(epochs=1, data=replace(DATA, features=features, present=present)).history
    assert np.isfinite(list(entry.values())).all()


def test_divergence_is_reported():
    with pytest.raises(RunError, match="diverged"):
        trained(epochs=1, recipe=replace(RECIPE, learning_rate=1e30))


def test_each_step_draws_fresh_groups_mostly_of_5_and_15():
    sampler = Sampler(DATA.dataset, RECIPE)
    examples = [example for step in range(30) for example in sampler.draw(step)]
    sizes = [(len(example.targets), len(example.references)) for example in examples]
    assert sizes.count((5, 15)) > len(sizes) / 2
    assert (1, 0) in sizes
    assert len({(*example.targets, *example.references) for example in examples}) > 450


def test_the_papers_preset_has_the_papers_numbers():
    recipe = resolve_recipe("paper", learning_rate=None)
    assert (recipe.batch_size, recipe.epochs, recipe.weight_decay) == (512, 100, 0)
    assert recipe.rate_at(0) == recipe.rate_at(0.9) == 5e-5
    assert resolve_recipe("paper", block="norm", learning_rate=1e-4).rate_at(0) == 1e-4


def test_a_model_is_json_and_safetensors(model, folder):
    model.write(folder)
    assert sorted(entry.path for entry in files.walk(folder)) == [
        "config.json",
        "weights.safetensors",
    ]
    assert Model.read(folder, model.name) == model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "format version 4"),
        ({"encoder": {"name": "resnet50", "fingerprint": "0"}}, "other resnet50 weights"),
        ({"weights_sha256": "0"}, "is damaged"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(model, tmp_path, change, message):
    model.write(str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps(model.config | change))
    with pytest.raises(InputError, match=message):
        Model.read(str(tmp_path), "it")
