"""Run the training loop on Ray Train's workers, with a checkpoint after every epoch."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

import ray.train
import ray.train.torch
import torch
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from groupcap.captioners.model import Model
from groupcap.errors import InputError, RunError
from groupcap.progress import counted, log
from groupcap.runtime import cluster, internals, waiting
from groupcap.runtime.placement import gpus_for_training
from groupcap.runtime.sharing import require_shared_folder, shared_folder
from groupcap.storage import files
from groupcap.storage.checkpoints import filesystem
from groupcap.storage.temporary import temporary_folder
from groupcap.store.table import FeatureStore
from groupcap.training.data import TrainingData
from groupcap.training.dataset.folder import Dataset
from groupcap.training.learner import Learner, Placement
from groupcap.training.recipe import Recipe

_RESTARTS = 3  # after a worker dies
_MOST_THREADS = 8  # a worker; the network is too small to use more

History = list[dict[str, float]]


@dataclass(frozen=True)
class Training:
    dataset: Dataset
    store: FeatureStore
    recipe: Recipe
    workers: int
    gpus: int | None  # None: those that are there already
    threads: int | None  # for each, at most
    checkpoints: str
    name: str  # Ray Train resumes from the checkpoints of the same name

    def check_cluster(self) -> None:
        """Refuse what would otherwise wait for ever, or fail at the first checkpoint."""
        cpus = waiting.present("CPU")
        if self.workers > 2 * cpus and not cluster.may_grow():
            raise InputError(
                f"--workers {self.workers} needs half a CPU each; this machine has {cpus}"
            )
        require_shared_folder(self.store.root, "the feature store")
        require_shared_folder(self.checkpoints, "the checkpoint folder")


@dataclass(frozen=True)
class Outcome:
    model: Model
    history: History
    samples: list[dict[str, Any]]
    resumed_from_epoch: int


def fit(training: Training, on_epoch: Callable[[History], None]) -> Outcome:
    """Train to the end. `on_epoch` is called in this process, with the history so far."""
    needs, threads = _await_workers(training)
    # On the driver's node, since any other may be a spot instance, and be taken away.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    news = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    with (
        shared_folder(training.store.root, "the feature store") as store,
        shared_folder(training.checkpoints, "the checkpoint folder") as checkpoints,
    ):
        config = {"training": ray.put(training), "news": news, "threads": threads}
        trainer = _trainer(training, needs, config | {"shared": [store, checkpoints]})
        if not cluster.may_grow():
            internals.without_cleaner(trainer)
        watch = waiting.Watch({name: count * training.workers for name, count in needs.items()})
        return _follow(trainer, news, watch, on_epoch)


def _await_workers(training: Training) -> tuple[waiting.Needs, int]:
    """What each worker reserves and how many threads it runs, once the cluster has room for all."""
    gpus = gpus_for_training(training.gpus)
    if 0 < gpus < training.workers:
        log.warning(
            f"{training.workers} workers cannot share {counted(gpus, 'GPUs')}, "
            f"so they train on CPUs; --workers {gpus} would use GPUs"
        )
    on_gpus = gpus >= training.workers
    waiting.until_free(waiting.A_GPU if on_gpus else {"CPU": 0.5}, training.workers)
    largest = max(int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"])
    share = waiting.present("CPU") // training.workers
    threads = max(1, min(share, largest, training.threads or _MOST_THREADS))
    return waiting.A_GPU if on_gpus else {"CPU": threads / 2}, threads


def _follow(
    trainer: ray.train.torch.TorchTrainer,
    news: Queue,
    watch: waiting.Watch,
    on_epoch: Callable[[History], None],
) -> Outcome:
    cluster.quieten()
    finished: Future[object] = Future()
    Thread(target=_run_into, args=(finished, trainer.fit), daemon=True).start()
    outcome = None
    while not (finished.done() and news.empty()):
        watch.check()
        with suppress(Empty):
            if isinstance(message := news.get(timeout=0.2), Outcome):
                outcome = message
            else:
                on_epoch(message)
    news.shutdown()
    if error := finished.exception():
        raise RunError(f"training failed; run it again to resume. {error}") from error
    assert outcome is not None
    return outcome


def _run_into(future: Future[object], work: Callable[[], object]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def _trainer(
    training: Training, needs: waiting.Needs, config: dict[str, Any]
) -> ray.train.torch.TorchTrainer:
    on_s3 = files.is_s3(training.checkpoints)
    return ray.train.torch.TorchTrainer(
        _work,
        train_loop_config=config,
        scaling_config=ray.train.ScalingConfig(
            num_workers=training.workers, use_gpu="GPU" in needs, resources_per_worker=needs
        ),
        run_config=ray.train.RunConfig(
            name=training.name,
            storage_path=training.checkpoints.removeprefix("s3://"),
            storage_filesystem=filesystem() if on_s3 else None,
            failure_config=ray.train.FailureConfig(  # type: ignore[call-arg]  # typed as in Train v1
                max_failures=_RESTARTS, controller_failure_limit=_RESTARTS
            ),
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),  # each holds the best too
        ),
    )


def _work(config: dict[str, Any]) -> None:
    training: Training = ray.get(config["training"])
    for shared in config["shared"]:
        shared.check()
    torch.set_num_threads(config["threads"])
    rank = ray.train.get_context().get_world_rank()
    # The buffers are constants, so they are sent at the start and not with every step.
    options = {"forward_sync_buffers": False, "gradient_as_bucket_view": True}
    replicate = partial(ray.train.torch.prepare_model, parallel_strategy_kwargs=options)
    place = Placement(rank, training.workers, ray.train.torch.get_device(), replicate)
    learner = Learner(TrainingData.load(training.dataset, training.store), training.recipe, place)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            learner.restore(Path(folder))
    resumed_from_epoch = len(learner.history)

    for _ in range(resumed_from_epoch, training.recipe.epochs):
        learner.run_epoch()
        if rank > 0:
            ray.train.report({})
            continue
        with temporary_folder() as saved:
            learner.save(saved)
            ray.train.report(learner.history[-1], ray.train.Checkpoint.from_directory(saved))
        config["news"].put(learner.history)

    if rank == 0:
        model, samples = learner.finish(training.store.encoder)
        config["news"].put(Outcome(model, learner.history, samples, resumed_from_epoch))
