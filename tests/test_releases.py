"""Programs written for a release keep working, and what it stored still opens."""

import json
import re
import shutil
import zipfile

import boto3
import pytest
from support.libraries import KYOTO, tagged
from support.nights import listing, rows_by_id
from support.release import DATE, DECIDED, RELEASES, surface, upload_album
from support.samples import write_jsonl

import groupcap
from cluster.local.servers import ROOT
from groupcap.encoders.encoder import SIGLIP
from groupcap.photos.address import locate
from groupcap.results import nights
from groupcap.storage import files
from groupcap.store.table import FeatureStore
from groupcap.training.data import TrainingData
from groupcap.training.dataset.folder import Dataset


@pytest.fixture(params=sorted(RELEASES.glob("*.zip")), ids=lambda path: path.stem)
def old(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def bucket(s3_server):
    boto3.client("s3").create_bucket(Bucket="photos")


def test_this_version_is_on_record():
    assert (RELEASES / f"{groupcap.__version__}.zip").exists()


@pytest.mark.parametrize("release", sorted(RELEASES.glob("*.zip")), ids=lambda path: path.stem)
def test_whatever_public_has_gone_is_named_in_the_changelog(release):
    gone = set(json.loads(zipfile.Path(release, "surface.json").read_text())) - surface()
    heading = rf"(?m)^## .*\b{re.escape(release.stem)}\b"
    since = re.split(heading, (ROOT / "CHANGELOG.md").read_text("utf-8"))[0]
    names = {re.findall(r"[\w-]+", each)[-1] for each in gone}  # a flag, a keyword or a field
    assert names - set(re.findall(r"`([\w-]+)`", since)) == set()


def test_its_dataset_opens_with_its_features(old):
    dataset = Dataset.read(f"{old}/dataset")
    manifest = json.loads((old / "dataset/dataset.json").read_text())
    assert dataset.fingerprint == manifest["fingerprint"]
    assert TrainingData.load(dataset, FeatureStore(old / "store", SIGLIP)).present.all()


def test_its_model_and_store_give_its_nights_captions_again(old, s3_server):
    before = nights.published(f"{old}/nights", DATE)
    options = {"out": old / "nights", "model": old / "model", "store": old / "store"}
    summary = groupcap.nightly(old / "groups.jsonl", date="2026-03-03", **options)
    assert (summary.cached, summary.speed, summary.changes["same"]) == (24, "exact", 8)
    assert set(before.schema()) <= set(nights.last_published(f"{old}/nights").schema())


@pytest.mark.parametrize("old", sorted(RELEASES.glob("*.zip"))[1:], indirect=True)
def test_its_store_of_albums_gives_their_titles_again_and_encodes_nothing_twice(old, bucket):
    photos = upload_album()
    options = {"out": old / "titles", "store": old / "album store"}
    table = FeatureStore(options["store"], SIGLIP.at("balanced"))
    stored = sum(map(len, table.scan(["key"], "reason IS NULL")))
    summary = groupcap.nightly(old / "albums.jsonl", date="2026-03-03", **options)
    assert (summary.speed, summary.cached) == ("balanced", stored)
    assert summary.embedded == len(photos) - stored < len(photos)
    assert summary.example_titles == {"a": "Computer Build in Rome, July 2025"}


@pytest.mark.parametrize("old", sorted(RELEASES.glob("*.zip"))[2:], indirect=True)
def test_its_decisions_hold(old, bucket):
    upload_album()
    groupcap.caption(old / "albums.jsonl", out=old / "decided", store=old / "album store")
    assert rows_by_id(old / "decided")["a"]["suggested_title"] == DECIDED


@pytest.mark.parametrize("old", [RELEASES / "0.1.0.zip"], indirect=True)
def test_its_store_gains_facts_and_no_photo_is_encoded_again(old, bucket, caplog):
    photos = [f"s3://photos/{number}" for number in range(6)]
    for address in photos[1:]:  # the first has gone
        files.write(address, tagged(taken="2025-07-14 10:00", position=KYOTO))
    store, keys = FeatureStore(old / "store", SIGLIP), [locate(each, "/").key for each in photos]
    before = store.read(keys)
    table = write_jsonl(old / "albums.jsonl", [{"album": "1", "image": each} for each in photos])
    summary = groupcap.caption(table, out=old / "out", store=store.root)
    assert (summary.embedded, summary.cached, summary.failed) == (0, 6, 0)
    assert "1 stored image could not be read again" in caplog.text
    assert rows_by_id(old / "out")["1"]["place"] == "Kyoto, Japan"
    after = store.read(keys)
    for key in keys:
        assert (after.vectors[after.row_of[key]] == before.vectors[before.row_of[key]]).all()
    upgraded = listing(store.root)
    groupcap.caption(table, out=old / "out", store=store.root)
    assert listing(store.root) == upgraded
    groupcap.forget([photos[1]], store=store.root)
    assert keys[1] not in store.read(keys).row_of
