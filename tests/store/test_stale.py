"""A stored photo is read again when it is stale, and only other bytes are encoded."""

import time
from contextlib import contextmanager
from datetime import datetime, timedelta

import pyarrow as pa
import pytest
from support.filling import fill, picture

import groupcap
from groupcap.encoders.encoder import RESNET50
from groupcap.photos.address import locate
from groupcap.storage import files
from groupcap.store import extract
from groupcap.store.table import FeatureStore


@pytest.fixture
def days_ago(monkeypatch):
    """What is read in the block is stored as read then, and is judged by that day's clock."""

    @contextmanager
    def days_ago(days):
        class Then(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.now(zone) - timedelta(days=days)

        with monkeypatch.context() as patch:
            patch.setattr(extract, "datetime", Then)
            clock = type("Clock", (), {"time": lambda: time.time() - days * 86400})
            patch.setattr("groupcap.store.lookup.time", clock, raising=False)
            yield

    return days_ago


def served(web, count, version=None):
    web.routes |= {f"/{number}.png": picture(number) for number in range(count)}
    return [locate(f"{web.url}/{number}.png", "/", None, version) for number in range(count)]


def test_a_replaced_remote_photo_is_noticed_within_a_month(web, tmp_path, days_ago):
    with days_ago(31):
        fill(tmp_path, images := served(web, 4))
    web.routes |= {"/0.png": picture(50), "/1.png": 404}
    result = fill(tmp_path, images)
    assert (result.pictures, result.embedded, result.failures) == ([50, 1, 2, 3], 1, {})
    web.requests.clear()
    assert (fill(tmp_path, images).pictures, web.requests) == ([50, 1, 2, 3], {})
    web.routes["/1.png"] = picture(60)
    assert fill(tmp_path, images, retry_failed=True).pictures == [50, 60, 2, 3]
    assert groupcap.forget(web.url, store=tmp_path).erased == {"resnet50": 8}


def test_each_is_read_once_a_month_on_its_own_night_and_the_store_does_not_grow(
    web, tmp_path, days_ago
):
    with days_ago(30):
        fill(tmp_path, images := served(web, 200))
    web.requests.clear()
    for age in range(27, -1, -3):
        before = web.requests.total()
        with days_ago(age):
            result = fill(tmp_path, images)
        assert (result.pictures, result.embedded) == ([*range(200)], 0)
        assert web.requests.total() - before < 60
    assert len(web.requests) == 200 and web.requests.total() < 205
    assert FeatureStore(tmp_path, RESNET50).snapshot().rows == 200


def test_a_look_up_by_index_finds_the_right_rows_among_replaced_ones(web, tmp_path, days_ago):
    with days_ago(31):
        fill(tmp_path, images := served(web, 40))
    fill(tmp_path, images[:2])
    snapshot = FeatureStore(tmp_path, RESNET50).snapshot()
    snapshot.rows = 10_000  # as in a store so large that it is not scanned
    rows = snapshot.outcomes_of(pa.array([images[30].key, images[0].key]))["row"].to_pylist()
    assert sorted(snapshot.vectors(rows).argmax(axis=1)) == [0, 30]


def test_a_version_a_local_file_and_training_need_no_reading(web, tmp_path, days_ago):
    files.write(local := f"{tmp_path}/a.png", picture(9))
    versioned, plain = [*served(web, 2, "1"), locate(local, "/")], served(web, 2)
    with days_ago(100):
        fill(tmp_path, versioned + plain)
    version = (store := FeatureStore(tmp_path, RESNET50)).snapshot().version
    fill(tmp_path, versioned)
    fill(tmp_path, plain, for_training=True)
    assert store.snapshot().version == version
