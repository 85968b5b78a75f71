"""Real servers on loopback, each in a process group of its own so that it ends whole."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(command, log, **options):
    with Path(log).open("w") as output:
        child = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        yield child
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(4)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


@contextmanager
def s3_server(port):
    """SeaweedFS if it is installed, and otherwise moto. Yields whether it checks credentials."""
    weed = shutil.which("weed", path=f"{ROOT}/.tools/bin{os.pathsep}{os.environ['PATH']}")
    with tempfile.TemporaryDirectory(prefix="s3-") as folder:
        if weed:
            command = [weed, "server", *_seaweed_options(Path(folder), port)]
        else:
            command = [BIN / "moto_server", "-H", "127.0.0.1", "-p", port]
        with process(command, f"{folder}/log", cwd=folder):
            wait_until(lambda: listening(port), "the S3 server")
            yield bool(weed)


def _seaweed_options(folder, port):
    keys = {
        "accessKey": os.environ["AWS_ACCESS_KEY_ID"],
        "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"],
    }
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = [
        f"-{part}.port{kind}={free_port()}"
        for part in ("master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    return [
        *f"-dir={folder} -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false".split(),
        *("-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=40"),
        *("-volume.preStopSeconds=0", "-s3", "-s3.port.iceberg=0"),
        *f"-s3.port={port} -s3.port.grpc={free_port()} -s3.config={folder}/s3.json".split(),
        *f"-filer.localSocket={folder}/filer.sock -s3.localSocket={folder}/s3.sock".split(),
        *ports,
    ]


@contextmanager
def ray_head(cpus=2):
    """Yields the cluster's `address`, its `jobs_api`, and the `pid` of its first process.

    The bootstrap file in its private home keeps it from asking the cloud metadata addresses.
    """
    port, dashboard = free_port(), free_port()
    with tempfile.TemporaryDirectory(prefix="ray-") as folder:
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        command = [
            *(BIN / "ray", "start", "--head", "--block", "--disable-usage-stats"),
            *(f"--num-cpus={cpus}", "--num-gpus=0", f"--temp-dir={folder}"),
            *("--node-ip-address=127.0.0.1", f"--port={port}"),
            *("--dashboard-host=127.0.0.1", f"--dashboard-port={dashboard}"),
            *(f"--dashboard-agent-listen-port={free_port()}", "--object-store-memory=1000000000"),
        ]
        env = os.environ | {"HOME": folder, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        log = Path(folder, "log")
        with process(command, log, env=env | {"PYTHONUNBUFFERED": "1"}) as head:
            wait_until(lambda: "--block" in log.read_text() or head.poll() is not None, "Ray")
            assert head.poll() is None, log.read_text()
            yield SimpleNamespace(
                address=f"127.0.0.1:{port}", jobs_api=f"http://127.0.0.1:{dashboard}", pid=head.pid
            )
