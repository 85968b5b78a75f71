import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from support.samples import store_rows

from groupcap import InputError, RunError
from groupcap.encoders.encoder import RESNET50
from groupcap.photos.address import ImageRef, image_table
from groupcap.photos.policy import ReadPolicy
from groupcap.store import table as stores
from groupcap.store.lookup import Lookup, as_mentions
from groupcap.store.table import FeatureStore

NARROW = dataclasses.replace(RESNET50, width=4)


def new_store(folder):
    store = FeatureStore(folder, NARROW)
    store.create()
    return store


def values(store, keys):
    found = store.read(keys)
    return {key: found.vectors[row, 0] for key, row in found.row_of.items()}


def look_up(store, keys, **policy):
    mentions = as_mentions(image_table([ImageRef(key, f"/{key}", key) for key in keys]))
    snapshot = store.snapshot()
    outcomes = snapshot.outcomes_of(mentions["key"].unique())
    return Lookup(ReadPolicy(**policy)).answer(mentions, outcomes)


def test_the_first_feature_wins_and_failures_have_none(folder):
    store = new_store(folder)
    store.append(store_rows({"a": 1, "b": "timeout", "c": "empty"}, 4))
    store.append(store_rows({"a": 2, "b": 3}, 4))
    assert values(store, ["a", "b", "c", "d"]) == {"a": 1, "b": 3}
    assert values(store, []) == values(store, ["c"]) == {}


def test_jobs_that_start_together_lose_no_rows(folder):
    def job(number):
        new_store(folder).append(store_rows({str(number): number}, 4))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(job, range(8)))
    assert values(new_store(folder), list("01234567")) == {str(n): n for n in range(8)}


def test_a_commit_that_rivals_crowded_out_is_tried_again(tmp_path, monkeypatch):
    store, insert = new_store(tmp_path), lance.LanceDataset.insert
    errors = ["Too many concurrent writers. Attempted 2 times"] * 2

    def crowded(table, rows):
        if errors:
            raise OSError(errors.pop())
        insert(table, rows)

    monkeypatch.setattr(lance.LanceDataset, "insert", crowded)
    store.append(store_rows({"a": 1}, 4))
    errors.append("No space left on device")
    with pytest.raises(RunError, match="No space"):
        store.append(store_rows({"b": 2}, 4))
    assert values(store, ["a", "b"]) == {"a": 1}


def test_a_late_creator_leaves_the_table_alone(folder, monkeypatch):
    new_store(folder).append(store_rows({"a": 1}, 4))
    answers = iter([False, True])  # it first looked before the table was there
    monkeypatch.setattr(FeatureStore, "_tables", lambda store: [])
    monkeypatch.setattr(FeatureStore, "exists", lambda store: next(answers))
    assert values(new_store(folder), ["a"]) == {"a": 1}


def test_tidying_merges_and_indexes_without_changing_a_read(tmp_path):
    store = new_store(tmp_path)
    for number in range(20):
        store.append(store_rows({str(number): number, "0": number}, 4))
        store.tidy()
    table = lance.dataset(store.uri)
    assert len(table.get_fragments()) < 8
    assert table.stats.index_stats("key_idx")["num_indexed_rows"] > 20
    assert values(store, [str(n) for n in range(20)]) == {str(n): n for n in range(20)}


def test_upkeep_drops_old_versions_but_not_the_one_that_a_running_job_reads(tmp_path, monkeypatch):
    store = new_store(tmp_path)
    for number in range(3):
        store.append(store_rows({str(number): number}, 4))
    reading = store.snapshot()
    time.sleep(1)
    monkeypatch.setattr(stores, "KEEP_VERSIONS", timedelta(seconds=1))
    store.append(store_rows({"tonight": 9}, 4))
    store.tidy()
    assert [each["version"] for each in lance.dataset(store.uri).versions()] == [4, 5]
    assert reading.vectors([2, 0])[:, 0].tolist() == [2, 0]


def test_a_job_that_loses_the_race_to_tidy_carries_on(tmp_path, monkeypatch):
    store = new_store(tmp_path)
    for number in range(9):
        store.append(store_rows({str(number): number}, 4))
    before_the_rival = lance.dataset(store.uri)
    store.tidy()
    with monkeypatch.context() as patch:
        patch.setattr(lance, "dataset", lambda *arguments, **options: before_the_rival)
        store.tidy()
    assert lance.dataset(store.uri).count_rows() == 9


def test_a_newer_format_is_refused(tmp_path):
    store = new_store(tmp_path)
    lance.dataset(store.uri).update_schema_metadata({"groupcap.format_version": "4"})
    with pytest.raises(InputError, match=r"format version 4.*upgrade"):
        store.read(["a"])


@pytest.mark.parametrize("others", [0, 7000], ids=["by scan", "by look-up"])
@pytest.mark.parametrize(
    ("retry", "to_read"), [(False, ["new", "slow", "old"]), (True, ["new", "dead", "slow", "old"])]
)
def test_a_look_up_says_what_is_worth_reading(tmp_path, others, retry, to_read):
    store, now = new_store(tmp_path), int(time.time())
    store.append(
        store_rows({"old": "not_found", "kept": 1, "dead": "timeout"}, 4, now - 31 * 86400)
    )
    recent = {"dead": "not_found", "slow": "timeout", "kept": "timeout"}
    store.append(store_rows(recent | dict.fromkeys(map(str, range(others)), 1), 4, now))
    keys = ["new", "dead", "kept", "slow", "new", "old"]
    answer = look_up(store, keys, retry_failed=retry)
    assert (answer.totals.images, answer.totals.stored) == (5, 1)
    rows = answer.to_read.sort_by("mention").to_pydict()
    assert rows["key"] == to_read


def test_a_host_that_has_been_down_for_a_week_is_no_longer_tried_every_night(tmp_path):
    store, nights = new_store(tmp_path), {"gone": range(1, 9), "down": range(1, 7), "rare": [1, 20]}
    for key, ages in nights.items():
        rows = [store_rows({key: "unreachable"}, 4, int(time.time()) - 86400 * n) for n in ages]
        store.append(pa.concat_tables(rows))
    assert sorted(look_up(store, nights).to_read["key"].to_pylist()) == ["down", "rare"]
