"""MLflow runs: a `JobRun` of a batch job, and a `ResumableRun` that a training can resume."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import mlflow
import pandas as pd
from mlflow.entities import Metric, Param, RunTag
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from groupcap import home
from groupcap.captioners.model import Model
from groupcap.errors import RunError
from groupcap.progress import log
from groupcap.redaction import redacted
from groupcap.registry.client import connect
from groupcap.registry.models import add_version
from groupcap.registry.pyfunc import save_pyfunc
from groupcap.storage.temporary import temporary_folder

EXPERIMENT = "groupcap"  # unless MLFLOW_EXPERIMENT_NAME names another

_RESUME_TAG = "groupcap.resume_key"


@contextmanager
def logged(name: str, params: Mapping[str, Any]) -> Iterator["JobRun"]:
    """Log a batch job as a run, which is finished, failed or killed as the block ends."""
    record = JobRun(name, params)
    status = "FINISHED"
    try:
        yield record
    except BaseException as error:
        status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
        record.tags["error"] = redacted(str(error) or type(error).__name__)[:2000]
        raise
    finally:
        try:
            record.end(status)
        except RunError as error:  # the job's own outcome stands
            log.warning(f"the run could not be logged: {error}")


class JobRun:
    """A batch job's run. Fill in `results`, `tags` and `tables`, which are logged at its end."""

    def __init__(self, name: str, params: Mapping[str, Any]) -> None:
        self.results: dict[str, Any] = {}
        self.tags: dict[str, str] = {}
        self.tables: dict[str, Sequence[Mapping[str, Any]]] = {}
        with connect() as client:
            self._experiment = _experiment(client)
            self.id: str = client.create_run(self._experiment, run_name=name).info.run_id
            client.log_batch(self.id, params=[Param(k, redacted(v)) for k, v in params.items()])

    def supersede(self, param: str, value: str) -> None:
        """Mark as killed the other runs with this param that never ended."""
        with connect() as client:
            for run in client.search_runs([self._experiment], "status = 'RUNNING'"):
                if run.data.params.get(param) == value and run.info.run_id != self.id:
                    client.set_terminated(run.info.run_id, "KILLED")

    def end(self, status: str) -> None:
        tags = [RunTag(name, value) for name, value in self.tags.items()]
        with connect() as client:
            client.log_batch(self.id, _metrics(self.results), tags=tags)
            try:
                for name, rows in self.tables.items():
                    _log_table(client, self.id, name, rows)
            finally:  # the artifact store may be out of reach when the server is not
                client.set_terminated(self.id, status)


class ResumableRun:
    """An MLflow run that is resumed if an unfinished one has the same `key`, and is new otherwise.

    As a context manager, it marks the run as finished or failed when the block ends.
    """

    def __init__(
        self, name: str, key: str, config: Mapping[str, Any], parent: str | None = None
    ) -> None:
        tags = {_RESUME_TAG: key} | ({MLFLOW_PARENT_RUN_ID: parent} if parent else {})
        with connect() as client:
            self._experiment = _experiment(client)
            earlier = self._find_run(tags, "status != 'FINISHED'")
            run = earlier or client.create_run(self._experiment, tags=tags, run_name=name)
            self.id: str = run.info.run_id
            self._logged_epochs = int(run.data.metrics.get("epoch", 0))
            client.update_run(self.id, status="RUNNING")
            params = [Param(k, str(v)) for k, v in _flatten(config) if k not in run.data.params]
            client.log_batch(self.id, params=params)
            client.log_dict(self.id, dict(config), "config.json")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: object) -> None:
        with connect() as client:
            client.set_terminated(self.id, "FINISHED" if error is None else "FAILED")

    def add_child(
        self,
        name: str,
        key: str,
        config: Mapping[str, Any],
        history: Sequence[Mapping[str, float]],
        results: Mapping[str, Any],
    ) -> None:
        """Log a finished training as a nested run, unless it has been logged already."""
        if not self._find_run(
            {_RESUME_TAG: key, MLFLOW_PARENT_RUN_ID: self.id}, "status = 'FINISHED'"
        ):
            with ResumableRun(name, key, config, parent=self.id) as child:
                child.log_epochs(history)
                child.log_metrics(results)

    def _find_run(self, tags: Mapping[str, str], condition: str) -> Any:
        conditions = [condition, *(f"tags.`{name}` = '{value}'" for name, value in tags.items())]
        with connect() as client:
            found = client.search_runs([self._experiment], " AND ".join(conditions), max_results=1)
        return found[0] if found else None

    def log_epochs(self, history: Sequence[Mapping[str, float]]) -> None:
        """Log the epochs of `history` that this run has not logged yet."""
        new = history[self._logged_epochs :]
        points = [point for entry in new for point in _metrics(entry, int(entry["epoch"]))]
        with connect() as client:
            client.log_batch(self.id, points)
        self._logged_epochs += len(new)

    def log_metrics(self, metrics: Mapping[str, Any], step: int = 0) -> None:
        with connect() as client:
            client.log_batch(self.id, _metrics(metrics, step))

    def log_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        with connect() as client:
            _log_table(client, self.id, name, rows)

    def log_files(self, contents: Mapping[str, bytes]) -> None:
        with connect() as client, temporary_folder() as folder:
            for name, content in contents.items():
                (folder / name).write_bytes(content)
            client.log_artifacts(self.id, str(folder))

    def register(self, model: Model, name: str) -> str:
        """Make `model` the next version of `name`, and return the model's URI."""
        with connect() as client, temporary_folder() as folder:
            save_pyfunc(model, folder)
            client.log_artifacts(self.id, f"{folder}/saved", "model")
            source = f"{client.get_run(self.id).info.artifact_uri}/model"
        return add_version(name, source, self.id)


def _log_table(
    client: mlflow.MlflowClient, run: str, name: str, rows: Sequence[Mapping[str, Any]]
) -> None:
    if rows:
        client.log_table(run, pd.DataFrame(rows), f"{name}.json")


def _experiment(client: mlflow.MlflowClient) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)
    if found := client.get_experiment_by_name(name):
        return found.experiment_id
    # With a database and no server, artifacts would go under the current folder.
    serverless = client.tracking_uri.startswith("sqlite:")
    return client.create_experiment(
        name, (home.data_dir() / "artifacts").as_uri() if serverless else None
    )


def _metrics(values: Mapping[str, Any], step: int = 0) -> list[Metric]:
    now = int(time.time() * 1000)
    return [Metric(name, value, now, step) for name, value in _flatten(values)]


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
