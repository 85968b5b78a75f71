"""Time `groupcap review` on a night of many albums, from the command to the first photos.

    python -m benchmarks.review FOLDER --albums 10000 --decided 2000

The night is a real one, over generated features. Its photos are links to the demo's. Decisions are
made as the page makes them, one to a file. It needs Chromium.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from playwright.sync_api import Browser, sync_playwright

import groupcap
from groupcap.captioners.lexicon.embeddings import SHIPPED, Embeddings
from groupcap.encoders.encoder import SIGLIP
from groupcap.photos.address import ImageRef, locate
from groupcap.photos.policy import ReadPolicy
from groupcap.review.decisions import FOLDER, TITLE
from groupcap.review.sitting import Sitting
from groupcap.storage.scratch import batched
from groupcap.store.table import FACTS_VERSION, RECORD_SCHEMA, FeatureStore, feature_column

PHOTOS_AN_ALBUM, ALBUMS_AN_OWNER, RUNS = 10, 10, 5
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
DEMO = sorted(Path(groupcap.__file__).with_name("demo_albums").glob("*/*.jpg"))
IN_VIEW_ARE_DRAWN = """[...document.querySelectorAll("article img")].every(
    image => image.getBoundingClientRect().top > innerHeight || image.naturalWidth)"""


def generated_rows(images: Sequence[ImageRef]) -> pa.Table:
    """For the store. Neighbouring images look like one entry of the lexicon, with noise."""
    entries = np.stack(list(Embeddings.read(SHIPPED).rows.values())).astype(np.float32)
    entries /= np.linalg.norm(entries, axis=1, keepdims=True)
    rng = np.random.default_rng(int(images[0].key, 16))
    themes = np.repeat(rng.integers(len(entries), size=len(images)), 5)[: len(images)]
    vectors = entries[themes] + 0.25 * rng.standard_normal((len(images), SIGLIP.width), np.float32)
    fresh = {"read_at": int(time.time()), "width": 1, "facts_version": FACTS_VERSION}
    rows = [{"key": image.key, "image": image.address, **fresh} for image in images]
    feature = feature_column(vectors.astype(np.float16), np.ones(len(images), bool))
    return pa.Table.from_pylist(rows, RECORD_SCHEMA).append_column("feature", feature)


def make_night(folder: Path, ids: list[str]) -> None:
    paths = [folder / "photos" / id / f"{n}.jpg" for id in ids for n in range(PHOTOS_AN_ALBUM)]
    for path, photo in zip(paths, itertools.cycle(DEMO)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(photo)
    rows = (",".join([*path.parts[-3:-1], str(path)]) for path in paths)
    (folder / "albums.csv").write_text("\n".join(["owner,album,image", *rows]))
    (store := FeatureStore(f"{folder}/store", SIGLIP)).create()
    for some in batched(paths, 8000):
        store.append(generated_rows([locate(str(path), "/") for path in some]))
    groupcap.nightly(folder / "albums.csv", out=folder / "titles", store=store.root)


def measure(browser: Browser, out: Path) -> dict[str, float]:
    """Seconds since the command, until each thing; and then how long a decision takes."""
    command, page = [sys.executable, "-m", "groupcap", "review", out], browser.new_page()
    started, seconds = time.monotonic(), {}
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--no-browser"], text=True, **pipes) as server:
        try:
            address = server.stderr.readline().split()[-1]
            seconds["address"] = time.monotonic() - started
            page.goto(address, wait_until="commit")
            page.wait_for_function("() => document.querySelector('article')")
            seconds["cards"] = time.monotonic() - started
            page.wait_for_function(f"() => {IN_VIEW_ARE_DRAWN}")
            seconds["photos"] = time.monotonic() - started
            page.wait_for_load_state("networkidle")
            with page.expect_response("**/decide") as answer:
                page.locator(".accept").first.click()
            seconds["a_decision"] = answer.value.request.timing["responseStart"] / 1000
        finally:
            page.close()
            server.terminate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="for the night, which is reused")
    parser.add_argument("--albums", type=int, default=10_000)
    parser.add_argument("--decided", type=int, default=0, help="how many of them")
    args = parser.parse_args()
    folder = args.folder.absolute() / f"review-{args.albums}"
    os.environ["GROUPCAP_HOME"] = str(folder / "home")
    ids = [f"{number // ALBUMS_AN_OWNER:05}/{number:06}" for number in range(args.albums)]
    if not any((out := folder / "titles").glob("*/_SUCCESS")):
        shutil.rmtree(folder, ignore_errors=True)
        make_night(folder, ids)
    shutil.rmtree(out / FOLDER, ignore_errors=True)
    sitting = Sitting(str(out), ReadPolicy())
    for id in ids[: args.decided]:
        sitting.decide(id, TITLE, f"Album {id}", sitting.saved)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        runs = [measure(browser, out) for _ in range(RUNS)]
    medians = {name: round(statistics.median(run[name] for run in runs), 2) for name in runs[0]}
    print(json.dumps({"albums": args.albums, "decided": args.decided, **medians}))


if __name__ == "__main__":
    main()
