"""Run a study's trainings as Ray tasks."""

from collections.abc import Iterator

import ray
import torch

from groupcap.options import Resources
from groupcap.progress import Progress
from groupcap.runtime import waiting
from groupcap.runtime.placement import gpus_for_training
from groupcap.runtime.sharing import SharedFile
from groupcap.runtime.tasks import as_finished
from groupcap.runtime.workers import Workers
from groupcap.store.table import FeatureStore
from groupcap.training.data import TrainingData
from groupcap.training.dataset.folder import Dataset
from groupcap.training.learner import Placement
from groupcap.training.recipe import Recipe
from groupcap.training.study.plan import Trial
from groupcap.training.study.trial import Outcome, run_trial


def run_trials(
    trials: list[Trial], base: Recipe, dataset: Dataset, store: FeatureStore, resources: Resources
) -> Iterator[tuple[Trial, Outcome]]:
    """A training takes a core, or a GPU if there are any. Those on one node share the features."""
    if not trials:
        return
    with (
        Workers(resources, on_ray=True, shared={"the feature store": store.root}) as workers,
        Progress("training", len(trials), "models") as progress,
    ):
        (shared,) = workers.connect()
        on_gpus = gpus_for_training(resources.gpus) > 0
        needs = waiting.A_GPU if on_gpus else waiting.A_CPU
        at_once = min(resources.workers or len(trials), (on_gpus and resources.gpus) or len(trials))
        waiting.announce(needs)
        data = ray.remote(_load).remote(dataset, store, shared)
        waiting.first_done([data], waiting.A_CPU)
        train = ray.remote(num_cpus=int(not on_gpus), num_gpus=int(on_gpus))(_train)
        for number, outcome in as_finished(
            (train.remote(trial, base, data, on_gpus) for trial in trials),
            at_once=lambda: at_once,
            wait=lambda running: [waiting.first_done(running, needs)],
        ):
            yield trials[number], outcome
            progress.advance(1)


def _load(dataset: Dataset, store: FeatureStore, shared: SharedFile) -> TrainingData:
    shared.check()
    return TrainingData.load(dataset, store)


def _train(trial: Trial, base: Recipe, data: TrainingData, on_gpu: bool) -> Outcome:
    torch.set_num_threads(1)
    device = torch.device("cuda" if on_gpu else "cpu")
    return run_trial(trial, base, data, Placement(device=device))
