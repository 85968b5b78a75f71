"""The local stack and the submit script, used as the manual says."""

import os
import subprocess
import sys

import psutil
import pytest
from support.samples import ball

from cluster.local import servers

pytestmark = pytest.mark.slow


def test_the_stack_serves_on_loopback_a_stopped_job_fails_and_nothing_is_left(
    tmp_path,
):
    stack = [sys.executable, servers.ROOT / "cluster/local/stack.py", "--state", tmp_path]
    submit = [sys.executable, servers.ROOT / "cluster/submit.py"]
    exports = subprocess.check_output([*stack, "start"], text=True)
    try:
        owner = psutil.Process(int((tmp_path / "pid").read_text()))
        started = [owner, *owner.children(recursive=True)]
        sockets = [each for process in started for each in process.net_connections()]
        hosts = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
        assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}

        settings = dict(
            line.removeprefix("export ").split("=", 1)
            for line in exports.splitlines()
            if line.startswith("export ")
        )
        options = {"env": os.environ | settings}
        empty = [*submit, "nightly", "s3://groupcap/photos", "--out"]
        assert subprocess.call([*empty, "s3://groupcap/titles"], **options) == 0
        assert subprocess.call([*empty, "titles"], **options) == 2  # lost with the job's folder

        (photos := tmp_path / "photos").mkdir()
        (photos / "ball.jpg").write_bytes(ball("red"))
        waits = [*submit, "nightly", photos, "--out", "s3://groupcap/more", "--gpus", "9"]
        with servers.process(waits, log := tmp_path / "submit", **options) as run:
            servers.wait_until(lambda: "waiting up to" in log.read_text(), "the job", 300)
            job = log.read_text().partition("submitted ")[2].split()[0]
            stop = [servers.BIN / "ray", "job", "stop", job]
            subprocess.check_call(stop, **options)
            assert (run.wait(300), log.read_text().splitlines()[-1]) == (1, f"{job}: STOPPED")
    finally:
        subprocess.check_call([*stack, "stop"])
    _, alive = psutil.wait_procs(started, timeout=60)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
