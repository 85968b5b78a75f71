"""Data goes through once: an album's sample is fixed, and each photo of it is read one time."""

import pytest
from support.libraries import BAKING, COMPUTER, RIDE, Library
from support.nights import listing, rows_by_id
from support.samples import side_table, write_jsonl

import groupcap
from groupcap.job.images import Images


def test_the_sample_is_read_once_and_is_the_same_at_any_speed(web, tmp_path, monkeypatch):
    web.routes |= {f"/{n}.jpg": p.read_bytes() for n, p in enumerate(COMPUTER + BAKING + RIDE)}
    rows = [{"album": "a", "image": web.url + path, "version": 1} for path in web.routes]
    table, look_ups, look_up = write_jsonl(tmp_path / "t.jsonl", rows), [], Images._look_up
    monkeypatch.setattr(Images, "_look_up", lambda self: look_ups.append(look_up(self)))

    def night(day, speed="balanced", **more):
        options = {"out": tmp_path / speed, "store": tmp_path / "store", "speed": speed, **more}
        return groupcap.nightly(table, date=f"2026-01-0{day}", allow_hosts=["127.0.0.1"], **options)

    def sample(summary):
        return [photo["name"] for photo in side_table(summary.out, "_sample")[0]["targets"]]

    expected = night(1, dry_run=True).embedded
    look_ups.clear()
    first = night(1)
    assert (first.embedded, len(look_ups)) == (expected, 2)  # before and after embedding
    assert list(web.requests.values()) == [1] * rows_by_id(first.out)["a"]["n_targets"]
    assert rows_by_id(first.out)["a"]["suggested_summary"].startswith("18 photos")

    stored = listing(tmp_path / "store")
    assert (night(2).carried_over, web.requests.total()) == (1, expected)
    assert listing(tmp_path / "store") == stored
    assert sample(night(1, "fastest")) == sample(first)


def test_a_disk_that_has_gone_stops_every_night_however_few_its_photos(tmp_path):
    (library := Library(tmp_path)).add("a", COMPUTER[:2])
    rows = [{"album": "a", "image": f"photos/a/{number}.jpg"} for number in range(2)]
    table, options = write_jsonl(tmp_path / "t.jsonl", rows), {"store": library.store}
    for day in (1, 3):
        groupcap.nightly(table, out=library.out, date=f"2026-01-0{day}", **options)
        (tmp_path / "photos").rename(tmp_path / "away")
        night = {"out": library.out, "date": f"2026-01-0{day + 1}", **options}
        with pytest.raises(groupcap.RunError, match="the source looks broken"):
            groupcap.nightly(table, **night)
        assert groupcap.nightly(table, max_failed=1, **night).failures == {"not_found": 2}
        (tmp_path / "away").rename(tmp_path / "photos")
