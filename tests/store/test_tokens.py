"""Nights of albums whose addresses hold a secret."""

import gzip
import uuid

from support.libraries import COMPUTER
from support.nights import rows_by_id
from support.samples import write_jsonl

import groupcap
from groupcap.results import nights


def night(web, folder, day, addresses):
    rows = []
    for address, photo in zip(addresses, [*COMPUTER[:3], None], strict=False):
        web.routes[address] = photo.read_bytes() if photo else 404
        rows.append({"album": "a", "image": web.url + address, "link": web.url + addresses[0]})
    return groupcap.nightly(
        write_jsonl(folder / "albums.jsonl", rows),
        out=folder / "kept/nights",
        store=folder / "kept/store",
        date=f"2026-03-0{day}",
        allow_hosts=["127.0.0.1"],
    )


def test_a_rotating_secret_changes_nothing_and_reaches_no_file(web, tmp_path, caplog):
    for day, embedded, change in ((1, 3, "new"), (2, 0, "same")):
        addresses = [f"/img?id={number}&zq=s3cret{uuid.uuid4().hex}" for number in range(4)]
        summary = night(web, tmp_path, day, addresses)
        assert (summary.embedded, summary.failed, summary.changes[change]) == (embedded, 1, 1)
    row = rows_by_id(tmp_path / "kept/nights/date=2026-03-02")["a"]
    assert row["cover"] in [f"{web.url}/img?id={number}" for number in range(3)]
    assert "s3cret" not in f"{row} {summary!r} {caplog.text}"
    for path in filter(lambda path: path.is_file(), (tmp_path / "kept").rglob("*")):
        content = path.read_bytes()
        assert b"s3cret" not in (gzip.decompress(content) if path.suffix == ".gz" else content)


def test_photos_that_only_a_secret_tells_apart_have_three_names(web, tmp_path):
    assert night(web, tmp_path, 1, [f"/photo.jpg?key=s3cret{n}" for n in range(3)]).embedded == 3
    (sampled,) = nights.last_published(f"{tmp_path}/kept/nights").side_table("_sample")
    assert len({photo["name"] for photo in sampled["targets"]}) == 3
    assert "s3cret" not in str(sampled)


def test_describe_shows_no_secret(web, caplog):
    web.routes["/a.jpg?token=s3cret"] = COMPUTER[0].read_bytes()
    model = groupcap.load(allow_hosts=["127.0.0.1"])
    said = model.describe([f"{web.url}/{name}.jpg?token=s3cret" for name in "ab"])
    assert said.cover == f"{web.url}/a.jpg"
    assert "b.jpg was left out" in caplog.text and "s3cret" not in f"{said!r} {caplog.text}"
