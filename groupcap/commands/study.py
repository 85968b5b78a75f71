"""Dataset and features -> a Ray task for each training -> nested MLflow runs, tables and plots."""

import json
import re
from dataclasses import asdict

import pyarrow as pa
import pyarrow.csv

from groupcap import registry
from groupcap.commands import takes
from groupcap.encoders.encoder import find_encoder
from groupcap.errors import InputError
from groupcap.job.images import embed_mentions
from groupcap.job.job import open_small_job
from groupcap.options import Resources, StudyOptions
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch, log
from groupcap.runtime.trials import run_trials
from groupcap.storage import files
from groupcap.storage.staging import Staging, open_staging
from groupcap.store.lookup import as_mentions
from groupcap.store.speeds import store_for
from groupcap.summaries import StudySummary
from groupcap.training.dataset.folder import Dataset
from groupcap.training.recipe import Recipe, run_config, run_key
from groupcap.training.scores.metrics import score
from groupcap.training.study import plan, tables
from groupcap.training.study.estimates import Estimates
from groupcap.training.study.plan import Trial
from groupcap.training.study.trial import Outcome

_STUDY_FILES = re.compile(r"study\.md|scores\.csv|figure[57]\.png|_run\.json")


@takes(StudyOptions)
def study(options: StudyOptions) -> StudySummary:
    """Train and score every model in the paper. Trainings that `out` has already are not redone."""
    clock = Stopwatch()
    base = Recipe.of(options)
    policy = ReadPolicy.of(options, for_training=True)
    feature_store = store_for(find_encoder(options.encoder), options.speed, options.store)
    resources = Resources.of(options)
    data = base.suited(Dataset.read(folder := files.absolute(options.dataset)))
    if not data.examples["test"]:
        raise InputError(f"{folder} has no test groups; build it with a larger --held-out")
    trials = plan.trials(options.seeds, with_unseen=_can_hide_phrases(data))
    configs = {t: run_config(t.recipe(base), data, feature_store.encoder) for t in trials}
    config = {"dataset": folder, **configs[Trial(plan.FULL, 0)]}

    with (
        open_staging(files.destination(options.out), _STUDY_FILES) as staging,
        registry.ResumableRun("study", run_key(config, staging.folder), config) as run,
        open_small_job(resources) as job,
    ):
        keys = {trial: run_key(configs[trial], trial.name) for trial in trials}
        paths = {trial: f"{staging.folder}/_trials/{key}.json" for trial, key in keys.items()}
        outcomes = {trial: kept for trial in trials if (kept := _kept(paths[trial]))}
        to_train = [trial for trial in trials if trial not in outcomes]

        def record(trial: Trial) -> None:
            outcome = outcomes[trial]
            results = {"test": score(outcome.captions[0], outcome.labels)}
            run.add_child(trial.name, keys[trial], configs[trial], outcome.history, results)

        for trial in outcomes:
            record(trial)
        counts = embed_mentions(job, [as_mentions(data.images)], feature_store, policy).counts()
        for trial, outcomes[trial] in run_trials(to_train, base, data, feature_store, resources):
            files.write(paths[trial], json.dumps(asdict(outcomes[trial])).encode())
            record(trial)

        estimates = Estimates({trial: outcomes[trial] for trial in trials})
        results = _results(estimates, policy)
        summary = StudySummary(
            **asdict(counts),
            out=staging.folder,
            run_id=run.id,
            trainings=len(trials),
            reused=len(trials) - len(to_train),
            word_acc={s.name: estimates.of(s)["word_acc"].value for s in estimates.runs},
            verdicts={
                claim.text: estimates.lead(claim)["word_acc"].verdict
                for claim in tables.tested_claims(estimates)
            },
            seconds=clock.seconds(),
        )
        _publish(results, summary, staging, run)
    return summary


def _can_hide_phrases(dataset: Dataset) -> bool:
    if dataset.is_split_by_captions:  # then every training has the paper's split
        return False
    if not (enough := all(dataset.split_by_captions().examples.values())):
        log.warning("there are too few phrases to hold some out, so the paper's split is left out")
    return enough


def _kept(path: str) -> Outcome | None:
    try:
        return Outcome(**json.loads(files.read(path))) if files.exists(path) else None
    except (ValueError, TypeError):
        log.warning(f"{path} is damaged, so that training is done again")
        return None


def _results(estimates: Estimates, policy: ReadPolicy) -> dict[str, bytes]:
    scores = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.Table.from_pylist(list(tables.rows(estimates))), scores)
    return {
        "study.md": tables.markdown(estimates).encode(),
        "scores.csv": scores.getvalue().to_pybytes(),
        "figure5.png": tables.attention_figure(estimates.runs[plan.FULL][0].illustrations, policy),
        "figure7.png": tables.noise_figure(estimates),
    }


def _publish(
    results: dict[str, bytes], summary: StudySummary, staging: Staging, run: registry.ResumableRun
) -> None:
    for name, content in results.items():
        staging.add(name, content)
    staging.add_json("_run.json", asdict(summary))
    staging.publish()
    run.log_files(results)
