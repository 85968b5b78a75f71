import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from groupcap.photos.policy import ReadPolicy
from groupcap.review.server import serving
from groupcap.review.sitting import Sitting

OWN = ("http://127.0.0.1:", "file:", "blob:")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)):
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def serve():
    with ExitStack() as running:
        yield lambda out: running.enter_context(serving(Sitting(str(out), ReadPolicy())))


@pytest.fixture
def visit(serve, browser):
    """Every test also shows that the page asks only its server, and raises no error."""
    with browser.new_context() as context:
        problems = []
        context.on("weberror", lambda event: problems.append(event.error))
        context.on("request", lambda r: r.url.startswith(OWN) or problems.append(r))

        def visit(out):
            (page := context.new_page()).goto(serve(out))
            page.wait_for_selector("article")
            return page

        yield visit
    assert problems == []
