import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import mlflow
import psutil
import pytest
import torch
from support.recipes import TINY

import groupcap
from cluster.local.servers import ROOT, process, ray_head, ray_worker, wait_until
from groupcap import registry
from groupcap.runtime import waiting
from groupcap.storage import files

TRACKING_URI = f"sqlite:///{os.environ['GROUPCAP_HOME']}/mlflow.db"


def curve(run_id, metric):
    history = mlflow.MlflowClient(TRACKING_URI).get_metric_history(run_id, metric)
    return [point.value for point in sorted(history, key=lambda point: point.step)]


def test_mlflow_has_the_config_the_curves_the_scores_and_samples(built, trained):
    client = mlflow.MlflowClient(TRACKING_URI)
    run = client.get_run(trained.run_id)
    assert (trained.model, run.info.status) == ("models:/balls/1", "FINISHED")
    assert run.data.params["dataset_fingerprint"] == built.fingerprint
    assert (run.data.params["workers"], run.data.params["architecture.block"]) == ("1", "norm")
    assert curve(trained.run_id, "epoch") == list(range(1, 11))
    assert run.data.metrics["test.word_acc"] == trained.test["word_acc"] > 90
    samples = mlflow.artifacts.load_dict(f"{run.info.artifact_uri}/sample_captions.json")
    assert ["blue ball", "blue ball"] in [row[:2] for row in samples["data"]]


def test_a_new_process_captions_through_pyfunc(trained, corpus):
    script = """
import mlflow, pandas
model = mlflow.pyfunc.load_model("models:/balls/1")
table = pandas.DataFrame({
    "targets": [["red-1.jpg", "red-2.jpg", "absent.jpg"], ["broken.jpg"]],
    "references": [["blue-1.jpg"], []],
})
for groups in (table, table[["targets"]]):
    captions = model.predict(groups)
    print(captions[["caption", "n_targets", "n_references"]].to_json(orient="values"))"""
    env = os.environ | {"MLFLOW_TRACKING_URI": TRACKING_URI, "GROUPCAP_ALLOW_PATHS": "."}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=corpus, env=env)
    assert [json.loads(line) for line in output.splitlines()] == [
        [["red ball", 2, 1], [None, 0, 0]],
        [["red ball", 2, 0], [None, 0, 0]],
    ]


def actors_on(nodes, title="RayTrainWorker"):
    found = []
    for child in (c for pid in nodes for c in psutil.Process(pid).children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            if title in str(child.cmdline()):
                found.append(child)
    return found


@pytest.mark.slow
def test_a_killed_worker_and_then_a_killed_driver_change_no_loss(
    cluster, built, trained, prefix, tmp_path
):
    """It also trains on two workers against one, and keeps its checkpoints in S3."""
    options = {"register": "resumed", "preset": "tiny", "workers": 2, "checkpoints": prefix}
    script = f"""
import logging, groupcap, support.recipes
logging.basicConfig(level=logging.INFO)
groupcap.train({built.out!r}, **{options!r})"""
    with process(
        [sys.executable, "-c", script], log := tmp_path / "log", cwd=ROOT / "tests"
    ) as driver:
        wait_until(lambda: "epoch 2 of" in log.read_text(), "the second epoch")
        first = actors_on(cluster.pids)
        first[-1].kill()
        wait_until(lambda: not any(worker.is_running() for worker in first), "the workers to end")
        lines = log.read_text().count("epoch")
        wait_until(lambda: log.read_text().count("epoch") >= lines + 2, "the new workers")
        driver.send_signal(signal.SIGKILL)
    wait_until(lambda: not actors_on(cluster.pids), "the orphaned workers to end")

    resumed = groupcap.train(built.out, **options)
    assert resumed.resumed_from_epoch >= 2
    assert resumed.model == "models:/resumed/1"
    assert curve(resumed.run_id, "epoch") == list(range(1, 11))
    assert curve(resumed.run_id, "train_loss") == pytest.approx(
        curve(trained.run_id, "train_loss"), rel=1e-3, abs=1e-6
    )
    assert not list(files.walk(prefix))


@pytest.mark.slow
def test_training_gets_a_node_from_an_autoscaler_and_outlives_it(built, trained, tmp_path):
    script = f"""
import logging, groupcap, support.recipes
logging.basicConfig(level=logging.INFO)
print(groupcap.train({built.out!r}, register="spot", preset="tiny").run_id)"""
    log = tmp_path / "log"
    with ray_head(0, grows_by=[{"CPU": 1}]) as head:
        options = {"cwd": ROOT / "tests", "env": os.environ | {"RAY_ADDRESS": head.address}}
        with process([sys.executable, "-c", script], log, **options) as driver:
            wait_until(lambda: "epoch 1 of" in log.read_text(), "the first epoch", 300)
            (queue,) = actors_on([head.pid], "_QueueActor")
            (worker,) = actors_on([head.pid])
            raylet = worker.parent()
            assert queue.parent() != raylet
            raylet.kill()
            with suppress(psutil.NoSuchProcess):  # it may have gone with its node
                worker.kill()
            assert driver.wait(400) == 0, log.read_text()
    assert curve(log.read_text().split()[-1], "train_loss") == pytest.approx(
        curve(trained.run_id, "train_loss"), rel=1e-3, abs=1e-6
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU is only a number in Ray")
def test_two_workers_train_beside_one_gpu_that_cuda_cannot_use(cluster, built, caplog):
    with ray_worker(cluster.head, 0, gpus=1):
        summary = groupcap.train(built.out, register="pair", preset=TINY, epochs=1, workers=2)
    assert summary.model == "models:/pair/1"
    assert "PyTorch cannot use the GPU of node 127.0.0.1, so CPUs do its work" in caplog.text
    wait_until(lambda: not waiting.present("GPU"), "the node to leave")


@pytest.mark.parametrize(
    ("options", "awaited"), [({"workers": 9}, "4.5 CPUs"), ({"gpus": 2}, "1 GPU")]
)
def test_workers_that_never_come_are_named(built, monkeypatch, options, awaited):
    monkeypatch.setenv("GROUPCAP_STALL_SECONDS", "1")
    with pytest.raises(groupcap.RunError, match=f"for {awaited}, but the cluster has 2 CPUs"):
        groupcap.train(built.out, register="many", **options)


@pytest.mark.parametrize("uri", ["models:/balls/9", "models:/balls@absent", "models:/absent/1"])
def test_an_unknown_model_is_named(trained, uri):
    with pytest.raises(groupcap.InputError, match=f"{uri} is not in the registry"):
        registry.fetch_model(uri)


def test_an_alias_resolves_to_its_version(trained):
    mlflow.MlflowClient(TRACKING_URI, TRACKING_URI).set_registered_model_alias(
        "balls", "champion", "1"
    )
    assert registry.fetch_model("models:/balls@champion").name == "models:/balls/1"
