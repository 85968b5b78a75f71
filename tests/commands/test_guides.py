"""Each walk-through's commands run as they are printed, but for servers, buckets and Ctrl-C."""

import csv
import os
import re
import shlex
import sys
from datetime import datetime

import pytest
from support import immich
from support.libraries import BAKING, COMPUTER, ROME, add_album
from support.samples import COLOURS, ball, side_table

from cluster.local import servers
from groupcap.storage import files

pytestmark = pytest.mark.slow

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def follow(tmp_path):
    """Run a guide's blocks in one shell, in a home of its own, and give all that they print."""

    def run(name, **replacements):
        text = (servers.ROOT / f"docs/guides/{name}.md").read_text()
        for old, new in replacements.items():
            text = text.replace(old, str(new))
        python = f"{sys.executable} -c"
        blocks = BLOCK.findall(text)
        script = "\n".join(
            b if kind == "sh" else f"{python} {shlex.quote(b)}" for kind, b in blocks
        )
        env = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        env |= {"HOME": str(tmp_path), "GROUPCAP_HOME": f"{tmp_path}/state"}
        env["PATH"] = f"{servers.BIN}:{env['PATH']}"
        command, log = ["bash", "-e", "-c", script], tmp_path / "log"
        with servers.process(command, log, env=env, cwd=tmp_path) as shell:
            assert shell.wait(500) == 0, log.read_text()
        return log.read_text()

    return run


def write_csv(path, *rows):
    with path.open("w") as file:
        csv.writer(file).writerows(rows)


def shop(folder, count, photos="photos"):
    products = [(f"{photos}/{c}-{n}.jpg", "ball", c) for c in COLOURS for n in range(count)]
    for number, (image, _, colour) in enumerate(products):
        files.write(f"{folder}/{image}", ball(colour, number))
    write_csv(folder / "products.csv", ("image", "category", "colour"), *products)
    return [image for image, _, _ in products]


def test_a_photo_library(follow, tmp_path, monkeypatch):
    add_album(f"{tmp_path}/Pictures/2025/Rome", COMPUTER[:4], "2025-07-14", ROME)
    add_album(f"{tmp_path}/Pictures/2024/1", BAKING[:4], "2024-03-01")
    monkeypatch.setenv("IMMICH_API_KEY", immich.KEY)
    until_ctrl_c = "timeout --preserve-status -s INT 10 groupcap review titles --no-browser\n"
    with immich.serving() as server:
        pictures = [path.read_bytes() for path in (tmp_path / "Pictures/2025/Rome").iterdir()]
        for minute in range(5):
            server.upload(pictures[minute % 4], datetime(2025, 7, 14, 10, minute))
        changes = {"http://localhost:2283": server.url, "groupcap review titles\n": until_ctrl_c}
        assert "http://127.0.0.1:" in follow("photo-library", **changes)
        assert len(server.albums) == 1
    assert len(side_table(tmp_path / "events", "_photos")) == 8
    assert (tmp_path / "titles.csv").read_text().count("\n") == 3


def test_a_photo_service(follow, prefix):
    add_album(f"{prefix}/photos/ann/1", COMPUTER[:4])
    add_album(f"{prefix}/photos/bob/1", BAKING[:4])
    printed = follow("photo-service", **{"s3://my-bucket": prefix})
    assert re.search(r"\d +ann/1 +Computer Build", printed)
    assert re.search(r"siglip balanced +4", printed)


def test_a_search_team(follow, tmp_path):
    images = shop(tmp_path, 2)
    products = [(f"SKU{number}", image) for number, image in enumerate(images)]
    write_csv(tmp_path / "products.csv", ("product_id", "image"), *products)
    rows = [
        (session, "ball", sku, 1 + (session + number) % len(images), int("blue" in image))
        for session in range(24)
        for number, (sku, image) in enumerate(products)
    ]
    header = ("session_id", "query", "product_id", "position", "clicked")
    write_csv(tmp_path / "clicks.csv", header, *rows)
    until_ctrl_c = "timeout --preserve-status -s INT 10 groupcap review suggestions --no-browser\n"
    printed = follow("search-team", **{"groupcap review suggestions\n": until_ctrl_c})
    assert "http://127.0.0.1:" in printed
    assert re.search(r"ball +│ +1 │ blue ball", printed)


def test_an_ml_engineer(follow, tmp_path):
    images = shop(tmp_path, 40, "images")
    rows = [(image, "ball", f"{re.split('[/-]', image)[1]} ball") for image in images]
    write_csv(tmp_path / "catalogue.csv", ("image", "category", "label"), *rows)
    assert '"caption": "red ball"' in follow("ml-engineer", **{"5001": servers.free_port()})
