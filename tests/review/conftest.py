import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)):
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)
