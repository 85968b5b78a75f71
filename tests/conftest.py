"""Every test runs against loopback and a temporary GROUPCAP_HOME, whatever the shell has set."""

import logging
import os
import shutil
import tempfile
import threading
import uuid
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import pytest
from hypothesis import settings
from support.engines import remembering_engine

from cluster.local import servers
from groupcap import home
from groupcap.progress import log

servers.share_ports(
    int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")),
    int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)),
)
S3_PORT = servers.free_port()

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_configure():
    for name in list(os.environ):
        if name.startswith(
            ("AWS_", "RAY_", "MLFLOW_TRACKING", "MLFLOW_REGISTRY", "MLFLOW_EXPERIMENT")
        ):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or hundreds of processes compile groupcap
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    os.environ.update(
        servers.loopback_settings(S3_PORT, "test-secret"),
        GROUPCAP_HOME=tempfile.mkdtemp(prefix="groupcap-tests-"),
        GROUPCAP_CACHE=str(home.cache_dir()),
        OMP_NUM_THREADS="1",  # threads that spin for a busy core slow everything down
        RAY_worker_niceness="0",  # or another test's processes could starve Ray's workers
        RAY_worker_register_timeout_seconds="300",  # the usual is too short for a busy machine
    )


def pytest_unconfigure():
    shutil.rmtree(os.environ["GROUPCAP_HOME"])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share costly fixtures go to one of pytest-xdist's processes, in their order."""
    for item in items if config.pluginmanager.hasplugin("xdist") else []:
        folder, file = item.path.parent.name, item.path.stem
        if folder != "faults" and file != "test_guides":  # these are long, and share little
            group = folder if folder == "commands" else f"{folder}.{file}"
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def _pictures_encoded_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("groupcap.store.extract.load_engine", remembering_engine)
        yield


@pytest.fixture(autouse=True)
def _logger_as_imported():
    """`cli.main` sets it up for a terminal."""
    yield
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def s3_server():
    with servers.s3_server(S3_PORT) as checks_credentials:
        (client := boto3.client("s3")).create_bucket(Bucket="tests")
        client.put_object(Bucket="tests", Key="first", Body=bytes(2**16))  # which is slow
        client.delete_object(Bucket="tests", Key="first")
        yield checks_credentials


@pytest.fixture
def prefix(s3_server):
    return f"s3://tests/{uuid.uuid4().hex}"


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    """An empty folder: the test runs once on disk and once in S3."""
    return (
        str(tmp_path / "folder") if request.param == "disk" else request.getfixturevalue("prefix")
    )


@pytest.fixture
def web():
    """An HTTP server. `routes` maps a path to an answer, or to a function that gives one.

    An answer is bytes, a status, or a status with headers and an iterable of chunks.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests[self.path] += 1
            answer = server.routes.get(self.path, 404)
            answer = answer() if callable(answer) else answer
            if not isinstance(answer, tuple):
                status, body = (answer, b"") if isinstance(answer, int) else (200, answer)
                answer = status, {"Content-Length": len(body)}, [body]
            status, headers, chunks = answer
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                for chunk in chunks:
                    self.wfile.write(chunk)

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        server.routes, server.requests = {}, Counter()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
