"""Dataset and features -> Ray Train -> MLflow registry."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from statistics import fmean

import numpy as np

from groupcap import registry
from groupcap.captioners.model import Model
from groupcap.commands import takes
from groupcap.commands.models import resolve_model
from groupcap.encoders.encoder import SIGLIP, find_encoder
from groupcap.errors import InputError
from groupcap.job.images import embed_mentions
from groupcap.job.job import open_small_job
from groupcap.options import LEXICON, Resources, TrainOptions
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Progress, Stopwatch, log
from groupcap.runtime.fit import History, Training, fit
from groupcap.storage import files
from groupcap.store.lookup import as_mentions
from groupcap.store.speeds import store_for
from groupcap.store.table import FeatureStore
from groupcap.summaries import TrainSummary
from groupcap.training.data import TrainingData, spread
from groupcap.training.dataset.folder import Dataset, lacking
from groupcap.training.dataset.pools import FULL
from groupcap.training.recipe import Recipe, run_config, run_key

_COMPARED = 500  # test groups, at most


@takes(TrainOptions)
def train(options: TrainOptions) -> TrainSummary:
    """Train a captioner, and register the best epoch as the next version of the model `register`.

    If a run with the same name, dataset and recipe was cut short, this one carries on from its
    last epoch.
    """
    clock, recipe = Stopwatch(), Recipe.of(options)
    register, gpus, workers = options.register, options.gpus, options.workers or options.gpus or 1
    if workers > recipe.batch_size:
        raise InputError(f"--workers must be from 1 to the batch size, {recipe.batch_size}")
    registry.check_name(register)
    policy = ReadPolicy.of(options, for_training=True)
    feature_store = store_for(find_encoder(options.encoder), options.speed, options.store)
    folder = files.absolute(options.dataset)
    data = recipe.suited(Dataset.read(folder))
    for problem in (shortfalls := lacking(data)):
        log.warning(problem)
    config = run_config(recipe, data, feature_store.encoder)
    key = f"{register}-{run_key(config)}"
    root = files.destination(options.checkpoints or f"{feature_store.root}/_checkpoints")
    training = Training(data, feature_store, recipe, workers, gpus, options.threads, root, key)

    with ExitStack() as held:
        job = held.enter_context(open_small_job(Resources(gpus=gpus)))
        job.workers.connect()
        training.check_cluster()
        about = {"dataset": folder, "workers": workers, **config}
        run = held.enter_context(registry.ResumableRun(register, key, about))
        counts = embed_mentions(job, [as_mentions(data.images)], feature_store, policy).counts()
        with Progress("training for", recipe.epochs, "epochs") as progress:
            outcome = fit(training, _Follower(run, progress, recipe.epochs))
        results = outcome.model.config["training"]
        run.log_epochs(outcome.history)
        run.log_metrics({name: results[name] for name in ("best_epoch", "validation", "test")})
        exact = _exact(outcome.model, data, feature_store)
        run.log_metrics({"exact": exact})
        run.log_table("sample_captions", outcome.samples)
        uri = run.register(outcome.model, register)
    files.delete_folder(f"{root}/{key}")  # so that the same command trains afresh
    return TrainSummary(
        **asdict(counts),
        model=uri,
        run_id=run.id,
        best_epoch=results["best_epoch"],
        resumed_from_epoch=outcome.resumed_from_epoch,
        validation=results["validation"],
        test=results["test"],
        intervals=results["intervals"],
        lacking=shortfalls,
        exact=exact,
        examples=[
            {"caption": row["caption"], "label": row["label"]} for row in spread(outcome.samples, 5)
        ],
        seconds=clock.seconds(),
    )


def _exact(model: Model, dataset: Dataset, store: FeatureStore) -> dict[str, float]:
    """The percent of test groups that get their label. The lexicon reads only SigLIP's features."""
    if not (tested := spread(dataset.examples["test"], _COMPARED)):
        return {}
    shown = np.concatenate([side for each in tested for side in (each.targets, each.references)])
    data = TrainingData.load(dataset, store, only=np.unique(shown))
    if not (groups := data.fixed("test", FULL, _COMPARED)):
        return {}
    rivals = {LEXICON: resolve_model(LEXICON)} if store.encoder.name == SIGLIP.name else {}
    shares = {}
    for name, each in {"model": model, **rivals}.items():
        said = zip(data.described(each.captioner(), groups), groups, strict=True)
        shares[name] = round(100 * fmean(found.text == own.phrase for found, own in said), 1)
    return shares


@dataclass
class _Follower:
    """Passes each epoch on to MLflow and the user. After a restart, epochs may repeat or jump."""

    run: registry.ResumableRun
    progress: Progress
    epochs: int
    _reached: int = 0

    def __call__(self, history: History) -> None:
        self.run.log_epochs(history)
        last = history[-1]
        news = f"epoch {last['epoch']} of {self.epochs}: loss {last['train_loss']:.3f}"
        if "val_word_acc" in last:
            news += f", validation word_acc {last['val_word_acc']:.1f}"
        self.progress.advance(len(history) - self._reached, news)
        self._reached = len(history)
