"""The store holds no secret, and is closed to the machine's other users."""

import os
import shutil
import stat
from pathlib import Path

import pyarrow as pa
import pytest
from support.filling import fill, picture
from support.release import RELEASES

from groupcap.encoders.encoder import RESNET50
from groupcap.photos.address import locate
from groupcap.storage.sorted_tables import shared_work_folder
from groupcap.store.table import FeatureStore


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def is_private(folder):
    return stat.S_IMODE(Path(folder).stat().st_mode) == 0o700


def test_no_row_holds_a_secret(web, tmp_path):
    web.routes["/a.png?apiKey=s3cret"] = picture(1)
    images = [locate(f"{web.url}/{name}.png?apiKey=s3cret", "/") for name in "ab"]
    assert fill(tmp_path, images).pictures == [1, None]
    rows = pa.concat_tables(FeatureStore(tmp_path, RESNET50).scan(["image", "detail"]))
    assert len(rows) == 2 and "s3cret" not in str(rows.to_pylist())


def test_new_stores_and_work_folders_are_private(tmp_path):
    (store := FeatureStore(tmp_path / "new", RESNET50)).create()
    (inside := FeatureStore(tmp_path, RESNET50)).create()
    assert is_private(store.root) and is_private(inside.uri)
    with shared_work_folder(f"{tmp_path}/_work") as work:
        work.save(pa.table({"address": ["a"]}))
        assert all(map(is_private, (tmp_path / "_work").iterdir()))


def test_an_older_default_store_is_closed_by_any_job_and_another_by_its_upgrade(
    tmp_path, monkeypatch
):
    shutil.unpack_archive(RELEASES / "0.2.0.zip", tmp_path)
    monkeypatch.setenv("GROUPCAP_HOME", str(tmp_path))
    (tmp_path / "store").rename(tmp_path / "features")
    assert is_private(FeatureStore(None, RESNET50).root)
    FeatureStore(tmp_path / "album store", RESNET50).create()
    assert [is_private(each) for each in (tmp_path / "album store").iterdir()] == [True, True]
