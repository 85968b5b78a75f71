"""One training of a study, and its captions for the test groups."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from groupcap.captioners.network.captioner import TrainedCaptioner, explained
from groupcap.training.data import TrainingData, spread
from groupcap.training.dataset.pools import Example
from groupcap.training.learner import Learner, Placement
from groupcap.training.recipe import Recipe
from groupcap.training.study.plan import FULL, Trial

_TEST_GROUPS = 10_000  # at most
_ILLUSTRATIONS = 8


@dataclass(frozen=True)
class Outcome:
    """A trial's results, which are stored as JSON."""

    history: list[dict[str, float]]
    labels: list[str]
    captions: list[list[str]]  # for each of the setting's test noises
    illustrations: list[dict[str, Any]]  # `explained` groups with their `label`, of the full model


def run_trial(trial: Trial, base: Recipe, data: TrainingData, placement: Placement) -> Outcome:
    if trial.setting.unseen_phrases:
        data = replace(data, dataset=data.dataset.split_by_captions())
    learner = Learner(data, recipe := trial.recipe(base), placement)
    for _ in range(recipe.epochs):
        learner.run_epoch()
    captioner = learner.captioner()
    tests = [
        data.fixed("test", replace(recipe.shape, noise=noise), _TEST_GROUPS)
        for noise in trial.setting.test_noises
    ]
    shown = spread(tests[0], _ILLUSTRATIONS) if trial == Trial(FULL, 0) else []
    return Outcome(
        history=learner.history,
        labels=[example.phrase for example in tests[0]],
        captions=[[best.text for best in data.described(captioner, test)] for test in tests],
        illustrations=[_illustration(captioner, data, example) for example in shown],
    )


def _illustration(captioner: TrainedCaptioner, data: TrainingData, example: Example) -> dict:
    addresses = data.dataset.images["address"].take(example.targets).to_pylist()
    explanation = explained(captioner, data.batch([example]), addresses)
    return {"label": example.phrase, **asdict(explanation)}
