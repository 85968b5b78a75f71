"""Processes and nodes that die, or are too few."""

import os
import signal
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
from support.nights import listing

from cluster.local import servers

pytestmark = pytest.mark.slow

# Without these options, so small a job would start no Ray.
ON_RAY = "--workers", str(min(2, len(os.sched_getaffinity(0))))


def test_the_driver_is_killed_while_embedding_and_leaves_nothing_in_a_long_tmpdir(night):
    (tmpdir := night.scratch / ("slurm-" * 20)).mkdir()
    night.env["TMPDIR"] = str(tmpdir)
    with night.part_way(*ON_RAY) as run:
        raylet = next(process for process in night.processes() if process.name() == "raylet")
        socket = next(word for word in raylet.cmdline() if "--raylet_socket_name=" in word)
        socket = Path(socket.partition("=")[2])
        assert socket.exists()
        run.kill()
        servers.wait_until(lambda: not night.processes(), "its Ray to end by itself")
    assert list(tmpdir.glob("groupcap-*/*"))
    night.go_on()
    night.shorten_lease()
    rerun = night.run(*ON_RAY)
    assert not list(tmpdir.glob("groupcap-*")) and not socket.parent.exists()
    night.assert_unbroken(rerun)
    assert 0 < rerun.summary["cached"] < rerun.summary["images"] - rerun.summary["failed"]


def test_the_driver_is_killed_while_publishing(night):
    def kill(method, path):
        if method == "PUT" and path.endswith("/_run.json"):
            run.kill()
            return 500
        return None

    night.proxy.fault = kill
    with night.started() as run:
        assert run.wait(300) == -signal.SIGKILL
    assert "_staging/swapping" in (left := listing(night.folder)) and "_SUCCESS" not in left
    night.proxy.fault = lambda method, path: None
    night.shorten_lease()
    night.assert_unbroken(rerun := night.run())
    assert rerun.summary["embedded"] == 0


def test_an_encoder_is_killed_on_a_ray_that_cannot_probe_for_a_cloud(night):
    with night.part_way(*ON_RAY) as run:
        head = next(process for process in night.processes() if process.name() == "gcs_server")
        assert Path(head.environ()["HOME"], "ray_bootstrap_config.yaml").read_text() == "{}"
        assert head.environ()["HOME"] != str(Path.home())
        assert head.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
        night.readers(night.processes())[0].kill()
        night.go_on()
        night.assert_unbroken(night.finished(run))


@pytest.mark.parametrize("options", [(), ON_RAY])
def test_ctrl_c_leaves_no_process_and_no_lock(night, options):
    with night.part_way(*options) as run:
        os.killpg(run.pid, signal.SIGINT)  # as a terminal does
        night.go_on()
        night.assert_refused(night.finished(run), "interrupted")
        servers.wait_until(lambda: not night.processes(), "its processes to end", 60)
    assert (run.returncode, listing(night.out)) == (130, {})


def test_of_two_runs_at_once_one_publishes(night):
    night.hold_back()
    with night.started() as one, night.started() as other:
        servers.wait_until(lambda: (one.poll(), other.poll()) != (None, None), "one to give way")
        night.go_on()
        winner, loser = sorted(map(night.finished, (one, other)), key=lambda run: run.returncode)
    night.assert_unbroken(winner)
    assert (loser.returncode, "another run is writing" in loser.text) == (1, True)


def test_one_cpu_is_enough(night):
    night.cut_finely()
    night.assert_unbroken(night.run(before=["taskset", "-c", min(os.sched_getaffinity(0))]))


def test_a_node_is_lost(night):
    night.cut_finely()
    with (
        servers.ray_head(1, AWS_ENDPOINT_URL=night.proxy.url) as head,
        servers.ray_worker(head, 1, AWS_ENDPOINT_URL=night.proxy.url) as node,
    ):
        night.env["RAY_ADDRESS"] = head.address
        on_node = partial(psutil.Process(node.pid).children, recursive=True)
        with night.part_way() as run:
            servers.wait_until(lambda: night.readers(on_node()), "the node to have work in hand")
            for process in on_node():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            night.go_on()
            night.assert_unbroken(night.finished(run))
        logs = subprocess.run(["grep", "-rlF", "test-secret", head.folder], capture_output=True)
        assert logs.stdout == b""


def test_a_dead_head_is_named(night):
    night.env["RAY_ADDRESS"] = address = f"127.0.0.1:{servers.free_port()}"
    with night.started() as run:
        night.assert_refused(night.finished(run), f"Ray at {address}: no head answers")
