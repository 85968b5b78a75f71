"""One collection in S3, its rows from an unbroken run, and a night to break."""

import itertools
import json
import os
import re
import sys
import uuid
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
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

DATE, PICTURES, JUNK = "2026-03-02", 48, (7, 21, 37)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    learner = Learner(toy_data(RESNET50.width), replace(PRESETS[TINY], epochs=1), Placement())
    learner.run_epoch()
    learner.finish(RESNET50)[0].write(folder := str(tmp_path_factory.mktemp("model")))
    return folder


@pytest.fixture(scope="session")
def sites(s3_server, model, tmp_path_factory):
    """Gives a collection of so many photos. Beyond the first few they are copies, and cheap."""

    @cache
    def site_of(count):
        site = SimpleNamespace(photos=f"s3://tests/{uuid.uuid4().hex}", count=count, model=model)
        for n in range(count):
            picture = ball([*COLOURS][n // 4 % 4], n % PICTURES)
            path = f"owner-{n // 8}/album-{n // 4}/{n}.jpg"
            files.write(f"{site.photos}/{path}", b"junk" if n in JUNK else picture)
        with Night.of(site, tmp_path_factory.mktemp("site")) as unbroken:
            assert unbroken.run().summary["failures"] == {"not_an_image": len(JUNK)}
            site.rows = read_output(unbroken.folder)
        return site

    return site_of


@pytest.fixture
def night(sites, request, tmp_path):
    with Night.of(sites(getattr(request, "param", PICTURES)), tmp_path) as night:
        yield night


class Night:
    """The command with an empty store, and by default no cluster. S3 is behind the proxy."""

    def __init__(self, site, scratch, proxy):
        self.site, self.scratch, self.proxy = site, scratch, proxy
        self.photos = site.photos
        prefix = f"s3://tests/{uuid.uuid4().hex}"
        self.store, self.out = f"{prefix}/store", f"{prefix}/out"
        self.preamble = []  # lines of Python that the driver runs first
        self.mark = uuid.uuid4().hex
        self.env = {name: v for name, v in os.environ.items() if name != "RAY_ADDRESS"}
        self.env.update(
            AWS_ENDPOINT_URL=proxy.url, MARK=self.mark, SPT_NOENV="1", PYTHONFAULTHANDLER="1"
        )

    @classmethod
    @contextmanager
    def of(cls, site, scratch):
        with s3_proxy(urlsplit(os.environ["AWS_ENDPOINT_URL"]).port) as proxy:
            yield cls(site, scratch, proxy)

    @property
    def folder(self):
        return f"{self.out}/date={DATE}"

    @property
    def command(self):
        if not self.preamble:
            return [servers.BIN / "groupcap"]
        first = f"import sys, pytest; sys.path.append('{servers.ROOT}'); from groupcap import cli"
        lines = [first, "patch = pytest.MonkeyPatch()", *self.preamble, "sys.exit(cli.main())"]
        return [sys.executable, "-c", "\n".join(lines)]

    def cut_finely(self):
        """From now on, every stage runs on Ray, in several tasks."""
        self.preamble += [
            "from tests.support.sharding import cut_finely",
            "cut_finely(patch, on_ray=True, rows_a_run=20)",
        ]

    def shorten(self, constant, seconds):
        self.preamble.append(f"patch.setattr('groupcap.{constant}', {seconds})")

    def hold_back(self):
        """Until `go_on`, only the first three fifths of the photos that are asked for arrive.

        A job has at most half of them in hand, so on any machine it finishes some, and not all.
        """
        turns, counter = {}, itertools.count()

        def is_slow(path):
            if not path.endswith(".jpg"):
                return False
            if path not in turns:
                turns[path] = next(counter)
            return turns[path] > 0.6 * self.site.count

        self.proxy.is_slow = is_slow
        self.shorten("store.writer.COMMIT_SECONDS", 0)

    def go_on(self):
        self.proxy.hurry.set()

    def readers(self, processes):
        """Those that are in the middle of a photo that is held back."""
        found = []
        for process in processes:
            with suppress(psutil.Error):
                if any(each.laddr.port in self.proxy.waiting for each in process.net_connections()):
                    found.append(process)
        return found

    def shorten_lease(self):
        """The next run soon takes over a lock that the last one left."""
        self.shorten("storage.lock.LEASE_SECONDS", 2)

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

    @contextmanager
    def part_way(self, *options):
        """A run that has committed some features, and waits for `go_on` to read the rest."""

        def has_committed():
            assert run.poll() is None, run.log.read_text()
            return sum(path.endswith(".manifest") for path in listing(self.store)) > 1

        self.hold_back()
        with self.started(*options) as run:
            servers.wait_until(lambda: has_committed() and self.proxy.waiting, "a commit")
            yield run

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
