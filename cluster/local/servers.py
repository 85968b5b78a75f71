"""Real servers on loopback, each in a process group of its own so that it ends whole.

The local stack, the tests and the benchmarks all use them.
"""

import json
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groupcap import home

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent

_PORTS = range(20_000, 32_000)  # the kernel's lie above
_unused_ports = deque(random.sample(_PORTS, len(_PORTS)))

# One variable keeps Ray on loopback and also makes `ray start` refuse a second node, which it
# takes for another machine. This lifts the refusal and keeps the loopback.
_RAY_ON_LOOPBACK = """
import types, ray.scripts.scripts as cli
cli.ray_constants = types.SimpleNamespace(**vars(cli.ray_constants) | {"ENABLE_RAY_CLUSTER": True})
cli.main()"""

_HEAD_ID, _HEAD_TYPE = "f" * 51 + "00000", "ray.head.default"  # as provider.py expects them
_AUTOSCALER_SETTINGS = {
    "PYTHONPATH": str(Path(__file__).parent),
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    "RAY_NODE_TYPE_NAME": _HEAD_TYPE,
    "RAY_CLOUD_INSTANCE_ID": _HEAD_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": _HEAD_ID,
}


def loopback_settings(s3_port: int, secret: str) -> dict[str, str]:
    """The environment in which the servers and their clients talk only to each other."""
    return {
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{free_port()}",
    }


def free_port() -> int:
    """One that is not given twice, and that no other process will be given by the kernel."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            _unused_ports.rotate()
            probe.bind(("127.0.0.1", _unused_ports[0]))
            return _unused_ports[0]


def share_ports(number: int, processes: int) -> None:
    """Keep to ports that the other processes, which call this with other numbers, do not get."""
    own = [port for port in _unused_ports if port % processes == number % processes]
    _unused_ports.clear()
    _unused_ports.extend(own)


def wait_until(condition: Callable[[], Any], what: str, seconds: float = 300) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return result


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(command: Sequence[object], log: Path, **options: Any) -> Iterator[subprocess.Popen]:
    with log.open("w") as output:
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
def s3_server(port: int) -> Iterator[bool]:
    """SeaweedFS if it is installed, and otherwise moto. Yields whether it checks credentials."""
    weed = shutil.which("weed", path=f"{ROOT}/.tools/bin{os.pathsep}{os.environ['PATH']}")
    with tempfile.TemporaryDirectory(prefix="s3-") as folder:
        moto = [BIN / "moto_server", "-H", "127.0.0.1", "-p", port]
        command = [weed, "server", *_seaweed_options(Path(folder), port)] if weed else moto
        with _serving("the S3 server", command, folder, lambda log: listening(port)):
            yield bool(weed)


def _seaweed_options(folder: Path, port: int) -> list[str]:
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
def mlflow_server(port: int, artifacts: str) -> Iterator[None]:
    """It passes artifacts on to `artifacts`, so its clients need no access to them."""
    with tempfile.TemporaryDirectory(prefix="mlflow-") as folder:
        command = [
            *(BIN / "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"),
            f"--backend-store-uri=sqlite:///{folder}/mlflow.db",
            f"--artifacts-destination={artifacts}",
        ]
        env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        with _serving("MLflow", command, folder, lambda log: listening(port), env=env):
            yield


@dataclass(frozen=True)
class RayNode:
    address: str  # of its cluster
    pid: int  # of its first process, which leads its process group
    folder: str  # with the logs, for a head
    jobs_api: str


@contextmanager
def ray_head(
    cpus: int = 2, *, grows_by: Sequence[dict[str, int]] = (), **env: str
) -> Iterator[RayNode]:
    """With `grows_by`, Ray's own autoscaler may add a node with each of those resources."""
    port, dashboard = free_port(), free_port()
    with tempfile.TemporaryDirectory(prefix="ray-") as folder:
        options = ["--head", "--num-gpus=0", f"--port={port}"]
        options += [f"--ray-client-server-port={free_port()}"]
        options += ["--dashboard-host=127.0.0.1", f"--dashboard-port={dashboard}"]
        if grows_by:
            config = Path(folder, "autoscaler.json")
            config.write_text(json.dumps(_autoscaler_config(port, folder, grows_by)))
            options.append(f"--autoscaling-config={config}")
            env = _AUTOSCALER_SETTINGS | env
        with _ray(folder, cpus, options, env) as head:
            yield RayNode(f"127.0.0.1:{port}", head.pid, folder, f"http://127.0.0.1:{dashboard}")


@contextmanager
def ray_worker(head: RayNode, cpus: int = 1, *, gpus: int = 0, **env: str) -> Iterator[RayNode]:
    options = [f"--address={head.address}", f"--num-gpus={gpus}"]
    with (
        tempfile.TemporaryDirectory(prefix="ray-") as folder,
        _ray(folder, cpus, options, env) as node,
    ):
        yield RayNode(head.address, node.pid, folder, head.jobs_api)


def _autoscaler_config(port: int, folder: str, nodes: Sequence[dict[str, int]]) -> dict[str, Any]:
    def group(resources: dict[str, int], most: int) -> dict[str, Any]:
        return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}

    small_store = {"object_store_memory": 2**28}
    groups = {f"group-{n}": group(node | small_store, 1) for n, node in enumerate(nodes)}
    switches = "use_node_id_as_ip disable_node_updaters launch_multiple disable_launch_config_check"
    commands = "initialization setup head_setup worker_setup head_start_ray worker_start_ray"
    return {
        "cluster_name": "local",
        "max_workers": len(nodes),
        "head_node_type": _HEAD_TYPE,
        "available_node_types": {_HEAD_TYPE: group({"CPU": 0}, 0), **groups},
        "provider": {
            "type": "external",
            "module": "provider.LocalProvider",
            "folder": folder,
            "head_node_id": _HEAD_ID,
            "gcs_address": f"127.0.0.1:{port}",
            **dict.fromkeys(switches.split(), True),
        },
        "cluster_synced_files": [],
        **{name: {} for name in ("auth", "docker", "file_mounts")},
        **{f"{name}_commands": [] for name in commands.split()},
    }


def _ray(
    folder: str, cpus: int, options: list[str], env: dict[str, str]
) -> AbstractContextManager[subprocess.Popen]:
    """The bootstrap file in its private home keeps it from asking the cloud metadata addresses."""
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    command = [
        *(
            sys.executable,
            "-c",
            _RAY_ON_LOOPBACK,
            "start",
            "--block",
            "--disable-usage-stats",
            *options,
        ),
        f"--temp-dir={folder}",  # in a shared one, a node unpacks a job's code over another's
        *(f"--num-cpus={cpus}", "--node-ip-address=127.0.0.1"),
        *(f"--dashboard-agent-listen-port={free_port()}", "--object-store-memory=1000000000"),
        *("--min-worker-port=0", "--max-worker-port=0"),  # any free ones
    ]
    caches = {"HF_HOME": f"{Path.home()}/.cache/huggingface", "GROUPCAP_CACHE": home.cache_dir()}
    own = {
        "HOME": folder,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
    }
    everything = {**caches, **os.environ, **own, **env}
    return _serving("Ray", command, folder, lambda log: "--block" in log, env=everything)


@contextmanager
def _serving(
    name: str, command: Sequence[object], folder: str, ready: Callable[[str], bool], **options: Any
) -> Iterator[subprocess.Popen]:
    log = Path(folder, "log")
    with process(command, log, cwd=folder, **options) as server:
        wait_until(lambda: server.poll() is not None or ready(log.read_text()), name)
        if server.poll() is not None:
            raise RuntimeError(f"{name} did not start:\n{log.read_text()}")
        yield server
