"""An album's title takes only as many photos as it needs."""

import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.libraries import BAKING, CANYONS, COMPUTER, PENS, RIDE, ROME, TUNDRA, add_album, tagged
from support.nights import listing, rows_by_id
from support.sharding import cut_finely

import groupcap
from groupcap.albums.choosing import LOOKS, Photo, looks
from groupcap.storage import files

START = datetime(2025, 7, 14)


def made_up(count):
    rng = np.random.default_rng(0)
    return [
        Photo(n, f"{-n}.jpg", START + timedelta(hours=n), rng.uniform(0, 255, 147), 0, rng.bytes(8))
        for n in range(count)
    ]


def mentions(photos, speed="balanced"):
    return [sorted(photo.mention for photo in look) for look in looks(photos, LOOKS[speed])]


def test_each_look_is_spread_over_the_time_and_holds_the_last():
    first, second, third = mentions(photos := made_up(24))
    assert [number // 4 for number in first] == [*range(6)]
    assert [number // 2 for number in second] == [*range(12)]
    assert set(first) < set(second) < set(third) == set(range(24))
    assert mentions(photos[::-1]) == [first, second, third]
    assert [*map(len, mentions(photos[:10], "fastest"))] == [4, 8]


def test_of_a_burst_only_the_best_frame_is_ever_taken():
    first, second = made_up(2)
    frames = [
        first._replace(
            mention=10 + n,
            taken=START + timedelta(seconds=n),
            glimpse=first.glimpse + 10 * n,
            flaw=abs(n - 3) / 10,
        )
        for n in range(8)
    ]
    assert mentions([*frames, second]) == [[1, 13]]


def test_scans_with_one_date_are_no_burst():
    assert mentions([photo._replace(taken=START) for photo in made_up(7)]) == [[*range(7)]]


def mirrored(paths):
    return [ImageOps.mirror(Image.open(path).convert("RGB")) for path in paths]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    add_album(f"{folder}/photos/1", COMPUTER + mirrored(COMPUTER), "2025-07-14", ROME)
    add_album(f"{folder}/photos/2", [*RIDE[:2], *BAKING[:3], *PENS[:2], CANYONS[0], TUNDRA[1]])
    with Image.open(BAKING[4]) as cake:
        for n in range(9):
            frame = cake.convert("RGB").crop((2 * n, n, 380 + 2 * n, cake.height - 10 + n))
            files.write(f"{folder}/photos/3/{n}.jpg", tagged(frame, f"2025-01-01 10:00:0{n}"))
    files.write(f"{folder}/photos/1/broken.jpg", b"<html>")
    return folder


def night(library, day, source="photos", **options):
    options = {"out": library / "out", "store": library / "store"} | options
    return groupcap.nightly(library / source, date=f"2026-01-{day:02}", **options)


@pytest.fixture(scope="module")
def first(library):
    return night(library, 1)


def test_a_plain_album_takes_six_a_mixed_one_all_and_a_burst_one(first):
    rows = rows_by_id(first.out)
    assert [row["n_targets"] for row in rows.values()] == [6, 9, 1]
    assert (first.speed, first.embedded, first.not_needed, first.failed) == ("balanced", 16, 14, 1)
    assert first.images == first.embedded + first.failed
    assert rows["1"]["suggested_title"] == "Computer Build in Rome, July 2025"


def test_photos_that_were_not_needed_still_count_and_date_their_album(first):
    row = rows_by_id(first.out)["1"]
    assert row["suggested_summary"].startswith("12 photos")
    assert (f"{row['taken_from']:%H:%M}", f"{row['taken_to']:%H:%M}") == ("10:00", "11:50")


def test_a_quiet_night_reads_and_stores_nothing(first, library):
    before = listing(library / "store")
    assert night(library, 2, dry_run=True).embedded == 0
    second = night(library, 2)
    assert (second.carried_over, second.cached, second.not_needed) == (3, 16, 14)
    assert listing(library / "store") == before


def test_a_renamed_library_with_renamed_files_costs_no_encoding(first, library, monkeypatch):
    monkeypatch.setattr("groupcap.store.extract.load_engine", lambda *_, **__: pytest.fail())
    for path in (library / "photos").rglob("*.jpg"):
        files.write(f"{library}/moved/{path.parent.name}/copy of {path.name}", path.read_bytes())
    moved = night(library, 1, "moved", out=library / "moved out")
    assert (moved.embedded, moved.cached, moved.example_titles) == (0, 16, first.example_titles)


def test_neither_a_fuller_store_nor_the_shards_change_the_choice(first, library, monkeypatch):
    shutil.copytree(library / "store", fuller := library / "fuller")
    assert groupcap.embed(library / "photos/1", encoder="siglip", store=fuller).embedded == 6
    cut_finely(monkeypatch, on_ray=False)
    again = night(library, 1, out=library / "again", store=fuller)
    assert rows_by_id(again.out) == rows_by_id(first.out)


def test_a_dry_run_counts_the_most_that_could_be_embedded(library):
    summary = night(library, 1, out=library / "dry", store=library / "empty", dry_run=True)
    assert (summary.embedded, summary.not_needed) == (31, 0)
