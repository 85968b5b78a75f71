import inspect
import logging
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow as pa
import pytest
import ray
from ray.data._internal.execution.streaming_executor import StreamingExecutor
from ray.train.torch import TorchTrainer

from cluster.local import servers
from groupcap import RunError
from groupcap.options import Resources
from groupcap.progress import log
from groupcap.runtime import cluster as clusters
from groupcap.runtime import extraction, placement, waiting
from groupcap.runtime.workers import Workers


def test_a_private_ray_gives_workers_the_real_home_and_refuses_what_it_cannot_grow_to():
    script = """
import os, ray, groupcap
from groupcap.options import Resources
from groupcap.runtime import cluster, placement
with cluster.connected():
    print(ray.get(ray.remote(lambda: __import__("groupcap") and os.environ["HOME"]).remote()))
    for asked in Resources(workers=9999), Resources(gpus=99):
        try:
            placement.check(asked)
        except groupcap.InputError as error:
            print(str(error).rpartition(" ")[0])"""
    env = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    lines = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert lines.splitlines() == [
        str(Path.home()),
        "--workers 9999 needs as many CPUs; this machine has",
        "--gpus 99 needs as many GPUs; this machine has",
    ]


def test_rays_internals_are_as_groupcap_knows_them():
    """Those that fail quietly. The others are used by every test that starts Ray or embeds."""
    assert "if not _worker_logs_enabled" in inspect.getsource(ray._private.worker)
    assert "PlacementGroupCleaner" in inspect.getsource(TorchTrainer._create_default_callbacks)
    script = """
import psutil, ray
from groupcap.runtime import cluster
for _ in range(2):  # each has a token of its own
    with cluster.connected():
        ray.get(ray.remote(lambda: None).remote())
        print(ray.get_runtime_context().get_temp_dir())
        for process in psutil.Process().children():
            print(*process.cmdline()[:3])"""
    env = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    started = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert (started.count("/gcs_server "), started.count("/groupcap-") >= 2) == (2, True)
    assert not re.search(r"(monitor|dashboard)\.py", started)


def test_only_rays_own_console_is_quietened(monkeypatch):
    logger, ours = logging.getLogger("ray.data"), logging.StreamHandler()
    monkeypatch.setattr(logger, "handlers", [*logger.handlers, ours])
    clusters.quieten()
    levels = {handler.name: handler.level for handler in logger.handlers}
    assert (levels["console"], ours.level) == (logging.CRITICAL, logging.NOTSET)


def test_a_workers_own_error_reaches_the_caller_unwrapped(cluster):
    def fail(batch):
        raise RunError("the weights are wrong")

    with pytest.raises(RunError) as raised, clusters.connected():
        list(
            extraction.stream([pa.table({"a": [1]})], lambda dataset, _: dataset.map_batches(fail))
        )
    assert str(raised.value) == "the weights are wrong"


def test_a_long_input_is_one_dataset(cluster, monkeypatch):
    monkeypatch.setattr(extraction, "_BLOCKS_A_PUT", 2)
    datasets, tables = [], [pa.table({"a": [n]}) for n in range(5)]
    results = pa.concat_tables(
        extraction.stream(tables, lambda each, n: datasets.append(n) or each)
    )
    assert (results.sort_by("a"), datasets) == (pa.concat_tables(tables), [5])


def test_tasks_share_the_nodes_keep_their_order_and_are_heard(cluster, caplog):
    def task(number):
        time.sleep(0.3 * (number % 3))
        log.warning(f"task {number} has news")
        return number, ray.get_runtime_context().get_node_id()

    for workers, nodes in ((None, 2), (1, None)):
        with Workers(Resources(workers=workers), on_ray=True) as pool:
            numbers, places = zip(*pool.map(task, range(12)), strict=True)
        assert (numbers, nodes and len(set(places))) == (tuple(range(12)), nodes)
    assert "task 11 has news" in caplog.text


def test_a_task_whose_worker_dies_is_run_again(cluster, tmp_path):
    def task(mark):
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return mark.name

    with Workers(Resources(), on_ray=True) as pool:
        assert list(pool.map(task, [tmp_path / "a", tmp_path / "b"])) == ["a", "b"]


def actors_used(arguments, wanted):
    """Of a job that goes on until that many have worked, or for a minute."""

    class Sleeper:
        def __call__(self, batch):
            time.sleep(0.5)
            return {"pid": [os.getpid()]}

    def stages(dataset, blocks):
        return dataset.map_batches(Sleeper, batch_size=1, **arguments)

    pids = set()
    for rows in extraction.stream([pa.table({"a": [n]}) for n in range(300)], stages):
        pids.update(rows["pid"].to_pylist())
        if len(pids) == wanted:
            break
    return len(pids)


def test_a_pool_grows_onto_a_node_that_joins_after_its_start(cluster):
    arguments = placement.cpu_actors(Resources(), 300, worthwhile=1, cores=1, calls=3)
    with servers.ray_worker(cluster.head, 1):
        assert actors_used(arguments, 3) == 3
    servers.wait_until(lambda: waiting.present("CPU") == 2, "the node to leave")


@pytest.mark.parametrize(
    ("workers", "blocks", "worthwhile", "asked"),
    [
        (None, 1, 1, 1),
        (None, 50, 1, 2),
        (None, 50, 7, 7),
        (None, 10**6, 10**5, 1024),
        (5, 50, 1, 5),
    ],
)
def test_a_job_asks_for_the_cores_that_its_work_is_worth(
    cluster, workers, blocks, worthwhile, asked
):
    assert (
        placement.cpu_actors(Resources(workers=workers), blocks, worthwhile, 1, 1)[
            "compute"
        ].min_size
        == asked
    )


def test_every_gpu_is_used(cluster):
    with servers.ray_worker(cluster.head, 0, gpus=2):
        assert actors_used(placement.gpu_actors(2, calls=3), 2) == 2
    servers.wait_until(lambda: not waiting.present("GPU"), "the node to leave")


def test_work_that_no_node_can_take_does_not_wait_for_ever(cluster, monkeypatch):
    monkeypatch.setenv("GROUPCAP_STALL_SECONDS", "1")

    def on_a_gpu(dataset, blocks):
        return dataset.map_batches(lambda batch: batch, num_gpus=1, batch_size=1)

    with pytest.raises(RunError, match="for 1 GPU, but the cluster has 2 CPUs and 0 GPUs"):
        list(extraction.stream([pa.table({"a": [1]})], on_a_gpu, waiting.A_GPU))


def test_a_long_task_is_waited_for_unless_no_node_can_take_it(cluster, monkeypatch):
    monkeypatch.setenv("GROUPCAP_STALL_SECONDS", "1")
    sleep = ray.remote(lambda seconds: time.sleep(seconds))
    assert waiting.first_done([long := sleep.remote(4)], waiting.A_CPU) == long
    with pytest.raises(RunError, match="2 CPUs and 0 GPUs"):
        waiting.first_done([stranded := sleep.options(num_gpus=1).remote(0)], waiting.A_GPU)
    ray.cancel(stranded)


def test_a_stream_that_was_given_up_is_stopped_before_ray_is(cluster, monkeypatch):
    def running():
        return [thread for thread in threading.enumerate() if isinstance(thread, StreamingExecutor)]

    def slowly(dataset, blocks):
        return dataset.map_batches(lambda batch: time.sleep(0.2) or batch)

    next(results := extraction.stream([pa.table({"a": [n]}) for n in range(100)], slowly))
    assert running()
    at_shutdown = []
    monkeypatch.setattr(ray, "shutdown", lambda: at_shutdown.append(running()))
    clusters._disconnect()
    results.close()
    assert at_shutdown == [[]]


def test_the_nodes_of_the_local_cluster_keep_their_files_apart(cluster):
    """Or the second to run a job deletes the folder that its driver is working in."""
    find = ray.remote(num_cpus=0)(lambda: ray.get_runtime_context().get_temp_dir())
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
    there = [find.options(label_selector={"ray.io/node-id": node}).remote() for node in nodes]
    assert len(set(ray.get(there))) == len(nodes) > 1
