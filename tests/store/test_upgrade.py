"""A store that 0.2.0 wrote, with a token in three of its `addresses.txt`.

Its other table has `albums.jsonl`, whose `photos/` are dated in XMP, which 0.2.0 did not read.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.filling import fill
from support.nights import listing

import groupcap
from groupcap.encoders.encoder import RESNET50, SIGLIP
from groupcap.photos.address import locate
from groupcap.storage import files
from groupcap.store.table import FeatureStore


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("made-by-0.2.0.zip"), tmp_path / "old")
    return tmp_path / "old"


def holds_secret(store):
    return any(b"s3cret" in files.read(f"{store}/{each.path}") for each in files.walk(str(store)))


def assert_whole(old, store):
    images = [locate(each, "/", None, "1") for each in (old / "addresses.txt").read_text().split()]
    result = fill(store, images)
    assert (result.pictures, result.read) == ([0, 1, 2, 3], 0)


def test_the_next_job_removes_its_secrets_and_reads_nothing(old, folder):
    for entry in files.walk(f"{old}/store"):
        files.write(f"{folder}/{entry.path}", old / "store" / entry.path)
    assert holds_secret(folder)
    assert_whole(old, folder)
    assert not holds_secret(folder)
    assert FeatureStore(folder, RESNET50).snapshot().rows == 4


def test_jobs_of_another_encoder_that_start_together_remove_them_too(old):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(FeatureStore.create, [FeatureStore(old / "store", SIGLIP)] * 3))
    assert not holds_secret(old / "store")
    assert_whole(old, old / "store")


def test_an_upgrade_that_was_cut_short_is_finished(old, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(FeatureStore, "erase", lambda store, keys: 1 / 0)
        FeatureStore(old / "store", RESNET50).create()
    assert_whole(old, old / "store")
    assert not holds_secret(old / "store")


def test_an_album_is_read_again_once_for_its_dates_and_not_encoded(old, s3_server):
    for photo in (old / "photos").iterdir():
        files.write(f"s3://tests/dated-in-xmp/{photo.name}", photo)
    options = {"out": old / "out", "store": old / "store"}
    summary = groupcap.caption(old / "albums.jsonl", **options)
    assert (summary.embedded, summary.cached) == (0, 3)
    assert "January 2022" in summary.example_titles["a"]
    before = listing(old / "store")
    groupcap.caption(old / "albums.jsonl", **options)
    assert listing(old / "store") == before
