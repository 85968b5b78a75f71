import tempfile
import time

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from groupcap.storage import files
from groupcap.storage.scratch import gather
from groupcap.storage.sorted_tables import SortedTable, WorkFolder, shared_work_folder

SCHEMA = pa.schema({"key": pa.string(), "arrival": pa.int64()})


def saved(work, writers):
    numbers = iter(range(10**9))
    tables = [pa.table([keys, [next(numbers) for _ in keys]], schema=SCHEMA) for keys in writers]
    return SortedTable(SCHEMA, map(work.save, tables))


@given(st.lists(st.lists(st.text("aé😀 ", max_size=2), max_size=30), max_size=4), st.integers(1, 9))
@settings(max_examples=60)
def test_ranges_hold_every_row_once_by_key_and_then_by_arrival(writers, rows):
    with tempfile.TemporaryDirectory() as folder:
        parts = list(saved(WorkFolder(folder, rows_a_chunk=3), writers).tables(rows))
    keys = [key for keys in writers for key in keys]
    assert pa.concat_tables(parts)["arrival"].to_pylist() == sorted(
        range(len(keys)), key=keys.__getitem__
    )
    assert sum(len(part["key"].unique()) for part in parts) == len(set(keys))


def test_many_small_writers_still_give_ranges_of_like_size(tmp_path):
    writers = [[f"{n:06}" for n in range(first, 60_000, 200)] for first in range(200)]
    sizes = [
        len(part)
        for part in saved(WorkFolder(str(tmp_path), rows_a_chunk=100), writers).tables(2000)
    ]
    assert len(sizes) == 30 and max(sizes) < 4000


def test_a_signed_address_is_not_left_readable(folder):
    table = saved(WorkFolder(folder), [["https://cdn/a.jpg?sig=secret"]])
    assert table.read()["key"].to_pylist() == ["https://cdn/a.jpg?sig=secret"]
    (entry,) = files.walk(folder)
    assert b"secret" not in files.read(f"{folder}/{entry.path}")


def test_a_job_removes_killed_jobs_work_but_not_that_of_running_ones(folder, monkeypatch):
    def begun(output):
        work = (block := shared_work_folder(folder, output)).__enter__()
        saved(work, [["a"]])
        return block, work.uri

    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1e9)
        jobs = [begun(None)]
    jobs += [begun("titles/monday"), begun("titles/tuesday"), begun(None)]
    with shared_work_folder(folder, "titles/monday") as work:
        saved(work, [["a"]])
    assert [files.is_folder(uri) for _, uri in jobs] == [False, False, True, True]
    assert not files.is_folder(work.uri)


def test_gather_keeps_the_order_of_arrival_across_batches():
    gathered = {key: list(values) for key, values in gather((str(n % 3), n) for n in range(40_000))}
    assert gathered == {str(rest): list(range(rest, 40_000, 3)) for rest in range(3)}
