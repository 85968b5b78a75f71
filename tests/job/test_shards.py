"""However a job is cut up, it publishes the same."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.nights import listing, read_output, stock
from support.reading import GroupsIn
from support.samples import side_table, write_jsonl
from support.sharding import cut_finely

import groupcap
from groupcap import sizes
from groupcap.albums import sampling
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job import grouping
from groupcap.job.job import open_small_job
from groupcap.options import AlbumOptions
from groupcap.storage import files

PHOTOS = [f"s3://photos/{number}.jpg" for number in range(600)]


def albums():
    """One owner has most of them, and some have none."""
    owners = ["big"] * 6 + ["big b", "é", None]
    return [
        {"owner": owners[n // 3 % 9] if n < 500 else f"o{n // 20}", "album": n // 3, "image": photo}
        | {"plan": n // 300, "size": n}
        for n, photo in enumerate(PHOTOS)
    ]


def clicks():
    """One query has a third of them."""
    return [
        {"session_id": n // 4, "query": ["dog", "hat", f"cat {n // 48}"][n // 4 % 3]}
        | {"image": PHOTOS[n % 36], "clicked": n % 4 == 0 and n % 40 > 0}
        for n in range(600)
    ]


def wide():
    return [
        {"group_id": n, "targets": PHOTOS[n : n + n % 4], "references": PHOTOS[:3]}
        for n in range(120)
    ]


def long():
    roles = ["target", "target", "reference"]
    return [
        {"group_id": n // 5, "image": each, "role": roles[n % 3]} for n, each in enumerate(PHOTOS)
    ]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("store"), PHOTOS)
    return folder


@pytest.fixture(autouse=True)
def _few_siblings(monkeypatch):
    for module in (sampling, grouping):
        monkeypatch.setattr(module, "MOST_SIBLINGS", 16)


def published(summary):
    names = {path.partition("/")[0] for path in listing(summary.out) if "/" in path}
    varying = dict.fromkeys(["out", "seconds", "stage_seconds", "run_id"])
    sides = {name: side_table(summary.out, name) for name in names}
    return vars(summary) | varying, read_output(summary.out).to_pylist(), sides


@pytest.mark.parametrize("make", [albums, clicks, wide, long])
def test_two_nights_are_the_same_in_one_shard_and_in_many(make, store, tmp_path, monkeypatch):
    random.Random(0).shuffle(rows := make())
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "2026-03-01", row_group_size=70)
    changed = json.loads(json.dumps(rows).replace("/7.jpg", "/30.jpg"))
    write_jsonl(tmp_path / "2026-03-02", changed[:-6])

    def nights(out):
        options = {"out": tmp_path / out, "store": store, "min_sessions": 1}
        days = ("2026-03-01", "2026-03-02")
        return [groupcap.nightly(tmp_path / "{date}", date=day, **options) for day in days]

    whole = nights("whole")
    cut_finely(monkeypatch)
    cut = nights("cut")
    assert sum(path.endswith(".parquet") for path in listing(cut[0].out)) > 4
    assert 0 < cut[1].carried_over < cut[1].groups
    assert list(map(published, cut)) == list(map(published, whole))


@pytest.mark.parametrize(("make", "one_owner"), [(albums, False), (albums, True), (clicks, False)])
def test_no_owner_and_no_query_makes_a_large_shard(make, one_owner, tmp_path, monkeypatch):
    cut_finely(monkeypatch)
    rows = [row | {"owner": None} for row in make()] if one_owner else make()
    source = open_groups(write_jsonl(tmp_path / "t", rows), ReadOptions())
    with open_small_job() as job:
        groups = grouping.make_groups(job, source, AlbumOptions(one_owner=one_owner))
    assert max(map(len, groups.shards)) <= len(groups) // 6


def test_workers_share_the_listing_of_a_large_folder(folder, monkeypatch):
    for n in range(90):
        files.write(f"{folder}/owner {n % 9}/{n % 2}/{n}.jpg", b"photo")
    for name in ("loose.jpg", "owner 1/clip.mov", ".hidden/1.jpg"):
        files.write(f"{folder}/{name}", b"photo")
    whole = GroupsIn(folder)
    cut_finely(monkeypatch, on_ray=True)
    monkeypatch.setattr(sizes, "ROWS_A_RUN", 20)
    assert len(open_groups(folder, ReadOptions()).pieces) > 4
    assert ((cut := GroupsIn(folder)), cut.skipped, cut.layout) == (
        whole,
        whole.skipped,
        whole.layout,
    )


def captioned(tmp_path, store, **columns):
    rows = wide()
    for name, (usual, last) in columns.items():
        rows = [row if usual is None else row | {name: usual} for row in rows]
        rows[-1][name] = last
    source = write_jsonl(tmp_path / "t", rows)
    return read_output(groupcap.caption(source, out=tmp_path / "out", store=store).out)


def test_columns_that_appear_or_widen_late_are_in_every_file(store, tmp_path, monkeypatch):
    cut_finely(monkeypatch)
    table = captioned(
        tmp_path, store, score=(1, 0.5), tags=(None, ["a"]), of=({"a": 1}, {"b": "x"})
    )
    rows = table.select(["score", "tags", "of"]).to_pylist()
    assert rows[0] == {"score": 1.0, "tags": None, "of": {"a": 1, "b": None}}
    assert rows[-1] == {"score": 0.5, "tags": ["a"], "of": {"a": None, "b": "x"}}


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize(
    ("columns", "message"),
    [({"year": (2020, "unknown")}, "column year"), ({"group_id": (None, "7")}, "the id '7'")],
)
def test_mixed_types_and_repeated_ids_are_named(
    store, tmp_path, monkeypatch, is_cut, columns, message
):
    if is_cut:
        cut_finely(monkeypatch)
    with pytest.raises(groupcap.InputError, match=message):
        captioned(tmp_path, store, **columns)
    assert not (tmp_path / "out").exists()


def test_mixed_cells_of_one_album_only_disagree(tmp_path):
    rows = [
        {"album": "a", "image": n, "iso": iso, "by": {"id": 1}}
        for n, iso in enumerate([100, "auto"])
    ]
    (album,) = GroupsIn(write_jsonl(tmp_path / "t", rows))
    assert album.columns == {"album": "a", "iso": None, "by": {"id": 1}}
