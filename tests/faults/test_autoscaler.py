"""A cluster as the manual describes it: a head with no CPUs, and Ray's own autoscaler."""

import os
import sys
from contextlib import contextmanager

import psutil
import pytest
import torch
from ray.util.state import list_actors
from support.nights import listing, read_output
from support.samples import ball

from cluster.local import servers
from groupcap.storage import files

pytestmark = pytest.mark.slow

CPU_NODE, GPU_NODE = {"CPU": 1}, {"CPU": 1, "GPU": 1}


@contextmanager
def cold_cluster(night, *nodes):
    with servers.ray_head(0, grows_by=nodes, AWS_ENDPOINT_URL=night.proxy.url) as head:
        night.env["RAY_ADDRESS"] = head.address
        yield head


def nodes_that_ran(head, kind):
    actors = list_actors(head.jobs_api, limit=1000)
    return {actor.node_id for actor in actors if kind in actor.class_name and actor.pid}


@pytest.mark.parametrize("night", [260], indirect=True)  # photos that are worth two nodes
def test_a_submitted_night_gets_its_nodes_and_the_rows_of_a_local_run(night):
    command = [sys.executable, servers.ROOT / "cluster/submit.py", *night.arguments()]
    night.hold_back()
    with cold_cluster(night, CPU_NODE, CPU_NODE) as head:
        env = os.environ | {"RAY_API_SERVER_ADDRESS": head.jobs_api}
        with servers.process(command, log := night.scratch / "log", env=env) as run:

            def both_are_reading():
                assert run.poll() is None, log.read_text()
                return len(night.readers(psutil.Process(head.pid).children(recursive=True))) == 2

            servers.wait_until(both_are_reading, "the second node")
            night.go_on()
            assert run.wait(400) == 0, log.read_text()
        assert len(nodes_that_ran(head, "CpuEncoder")) == 2
    assert "waiting up to 1200 seconds for the cluster to get 1 CPU" in log.read_text()
    assert read_output(night.folder) == night.site.rows


def test_gpus_are_asked_for_from_none_and_the_first_one_starts_the_work(night):
    night.cut_finely()
    with cold_cluster(night, GPU_NODE) as head:
        night.assert_unbroken(run := night.run("--gpus", 2))
        assert len(nodes_that_ran(head, "GpuEncoder")) == 1
    assert run.text.count("PyTorch cannot use the GPU") == (not torch.cuda.is_available())


def test_a_job_says_what_it_waited_for_in_vain(night):
    night.env["GROUPCAP_STALL_SECONDS"] = "2"
    with cold_cluster(night, {"CPU": 0, "disks": 1}):
        said = "waited 2 seconds for 1 CPU and 1 GPU, but the cluster has 0 CPUs and 0 GPUs"
        night.assert_refused(night.run("--gpus", 1), said)


def test_a_node_that_comes_later_must_share_local_photos(night, monkeypatch):
    """/proc/self/cwd is another folder on each node, as a disk that they do not share would be."""
    files.write(f"{night.scratch}/photos/album/1.jpg", ball("red", 1))
    monkeypatch.chdir(night.scratch)
    night.photos = "/proc/self/cwd/photos"
    with cold_cluster(night, CPU_NODE):
        night.assert_refused(night.run(), "does not share the image /proc/self/cwd/photos/album")
    assert not [path for path in listing(night.store) if "/data/" in path]
