"""One real Ray cluster, and a small corpus taken through `build` and `train` on real weights."""

import csv
from types import SimpleNamespace

import pytest
import ray
from support.recipes import TINY
from support.samples import COLOURS, ball

import groupcap
from cluster.local import servers
from groupcap import registry

MLFLOW_PORT = servers.free_port()
MLFLOW_SERVER = f"http://127.0.0.1:{MLFLOW_PORT}"


@pytest.fixture(scope="package")
def cluster():
    """Two nodes of one CPU each. Jobs that are submitted to it use the MLflow server."""
    with (
        servers.ray_head(1, MLFLOW_TRACKING_URI=MLFLOW_SERVER) as head,
        servers.ray_worker(head, 1) as node,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_ADDRESS", head.address)
        ray.init(head.address, log_to_driver=False)  # once, so that the tests share warm workers
        yield SimpleNamespace(head=head, jobs_api=head.jobs_api, pids=[head.pid, node.pid])
        ray.shutdown()


@pytest.fixture
def in_process(monkeypatch):
    """Embed as a small job does with no cluster, which saves seconds where Ray is not the point."""
    monkeypatch.setattr("groupcap.runtime.workers.is_cluster_given", lambda: False)


@pytest.fixture
def mlflow_server(s3_server, monkeypatch):
    """With its artifacts in S3. Other tests use the SQLite database in GROUPCAP_HOME."""
    with servers.mlflow_server(MLFLOW_PORT, "s3://tests/mlflow"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", MLFLOW_SERVER)
        yield MLFLOW_SERVER


@pytest.fixture(scope="package")
def corpus(tmp_path_factory):
    """40 balls of each colour, one image that is broken, and one that is not there."""
    folder = tmp_path_factory.mktemp("corpus")
    rows = [("broken.jpg", "A red ball."), ("absent.jpg", "A red ball.")]
    (folder / "broken.jpg").write_text("<html>")
    for colour in COLOURS:
        for number in range(40):
            (folder / f"{colour}-{number}.jpg").write_bytes(ball(colour, number))
            rows.append((f"{colour}-{number}.jpg", f"A {colour} ball."))
    with (folder / "captions.csv").open("w") as file:
        csv.writer(file).writerows([("image", "caption"), *rows])
    return folder


@pytest.fixture(scope="package")
def built(cluster, corpus, tmp_path_factory):
    return groupcap.build(
        corpus / "captions.csv", out=tmp_path_factory.mktemp("dataset"), held_out=0.2
    )


@pytest.fixture(scope="package")
def trained(built):
    return groupcap.train(built.out, register="balls", preset=TINY)


@pytest.fixture(scope="package")
def model_folder(trained, tmp_path_factory):
    registry.fetch_model(trained.model).write(str(folder := tmp_path_factory.mktemp("model")))
    return folder
