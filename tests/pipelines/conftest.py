"""One real Ray cluster, and a small corpus taken through `build` and `train` on real weights."""

import csv

import pytest
import ray
from support import servers
from support.recipes import TINY
from support.samples import COLOURS, ball

import groupcap


@pytest.fixture(scope="session")
def cluster():
    with servers.ray_head() as head, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ADDRESS", head.address)
        ray.init(head.address, log_to_driver=False)  # once, so that the tests share warm workers
        yield head
        ray.shutdown()


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """40 balls of each colour, one image that is broken, and one that is not there."""
    folder = tmp_path_factory.mktemp("corpus")
    rows = [("broken.jpg", "A red ball."), ("absent.jpg", "A red ball.")]
    (folder / "broken.jpg").write_text("<html>")
    for colour in COLOURS:
        for number in range(40):
            (folder / f"{colour}-{number}.jpg").write_bytes(ball(colour, number))
            rows.append((f"{colour}-{number}.jpg", f"A {colour} ball."))
    with (folder / "captions.csv").open("w") as file:
        csv.writer(file).writerows([("image", "caption"), *rows])
    return folder


@pytest.fixture(scope="session")
def built(cluster, corpus, tmp_path_factory):
    return groupcap.build(
        corpus / "captions.csv", out=tmp_path_factory.mktemp("dataset"), held_out=0.2
    )


@pytest.fixture(scope="session")
def trained(built):
    return groupcap.train(built.out, register="balls", preset=TINY)
