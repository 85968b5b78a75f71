"""One collection in S3, its rows from an unbroken run, and a night to break."""

import json
import os
import re
import sys
import uuid
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
from support.nights import listing, read_output
from support.proxy import s3_proxy
from support.recipes import PRESETS, TINY
from support.samples import COLOURS, ball, toy_data

from cluster.local import servers
from groupcap.encoders.encoder import RESNET50
from groupcap.storage import files
from groupcap.training.learner import Learner, Placement

DATE, PHOTOS = "2026-03-02", 280


@pytest.fixture(scope="session")
def site(s3_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    learner = Learner(toy_data(RESNET50.width), replace(PRESETS[TINY], epochs=1), Placement())
    learner.run_epoch()
    learner.finish(RESNET50)[0].write(model := f"{folder}/model")
    photos = f"s3://tests/{uuid.uuid4().hex}"
    for n in range(PHOTOS):
        content = b"junk" if n % 100 == 7 else ball([*COLOURS][n // 10 % 4], n)
        files.write(f"{photos}/owner-{n // 40}/album-{n // 10}/{n}.jpg", content)
    with s3_proxy(urlsplit(os.environ["AWS_ENDPOINT_URL"]).port) as proxy:
        site = SimpleNamespace(photos=photos, model=model, proxy=proxy)
        unbroken = Night(site, folder)
        assert unbroken.run().summary["embedded"] == PHOTOS - 3
        site.rows = read_output(unbroken.folder)
        yield site


@pytest.fixture
def night(site, tmp_path):
    yield Night(site, tmp_path)
    site.proxy.fault = lambda method, path: None


class Night:
    """The command with an empty store, and by default no cluster. S3 is behind the proxy."""

    def __init__(self, site, scratch):
        self.site, self.scratch, self.proxy = site, scratch, site.proxy
        self.photos = site.photos
        prefix = f"s3://tests/{uuid.uuid4().hex}"
        self.store, self.out = f"{prefix}/store", f"{prefix}/out"
        self.command = [servers.BIN / "groupcap"]
        self.mark = uuid.uuid4().hex
        self.env = {name: v for name, v in os.environ.items() if name != "RAY_ADDRESS"}
        self.env.update(
            AWS_ENDPOINT_URL=site.proxy.url, MARK=self.mark, SPT_NOENV="1", PYTHONFAULTHANDLER="1"
        )

    @property
    def folder(self):
        return f"{self.out}/date={DATE}"

    def cut_finely(self):
        """From now on, every stage runs on Ray, in several tasks."""
        script = """
import sys, pytest
from groupcap import cli
from tests.support.sharding import cut_finely
cut_finely(pytest.MonkeyPatch(), on_ray=True)
sys.exit(cli.main())"""
        self.command = [
            sys.executable,
            "-c",
            f"import sys; sys.path.append('{servers.ROOT}'){script}",
        ]

    def arguments(self):
        options = ["--date", DATE, "--model", self.site.model, "--json"]
        return ["nightly", self.photos, "--out", self.out, "--store", self.store, *options]

    @contextmanager
    def started(self, *options, before=()):
        command = [*before, *self.command, *self.arguments(), *options]
        log = self.scratch / f"{uuid.uuid4().hex}.log"
        with servers.process(command, log, env=self.env) as run:
            run.log = log
            yield run

    def run(self, *options, **launch):
        with self.started(*options, **launch) as run:
            return self.finished(run)

    def finished(self, run, seconds=300):
        run.wait(seconds)
        run.text = run.log.read_text()
        assert "Traceback" not in run.text, run.text
        run.summary = json.loads(run.text.splitlines()[-1]) if run.returncode == 0 else None
        return run

    def await_features(self):
        """Return once some, and not all, have been committed."""
        servers.wait_until(
            lambda: sum(path.endswith(".manifest") for path in listing(self.store)) > 1, "a commit"
        )

    def processes(self):
        found = []
        for process in psutil.Process(1).children(recursive=True):
            with suppress(psutil.Error):
                if process.environ().get("MARK") == self.mark:
                    found.append(process)
        return found

    def assert_unbroken(self, run):
        assert run.returncode == 0, run.text
        assert read_output(self.folder) == self.site.rows
        assert not [path for path in listing(self.folder) if path.startswith((".", "_staging"))]
        assert not listing(f"{self.store}/_work")

    def assert_refused(self, run, message):
        assert run.returncode in (1, 2, 130), run.text
        assert re.search(message, run.text.splitlines()[-1]), run.text
        assert not [path for path in listing(self.out) if path.endswith(("_SUCCESS", ".parquet"))]
