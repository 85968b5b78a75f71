"""`groupcap immich` against the stand-in server, with real photos and weights."""

import gzip
import json
from copy import deepcopy
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from support import immich as stand_in
from support import writer
from support.immich import KEY, PARTNER

import groupcap
from groupcap import InputError, RunError, cli
from groupcap.apps.immich.client import preview_of
from groupcap.photos.policy import ReadPolicy
from groupcap.results.published import Published
from groupcap.review.sitting import Sitting

DEMO = Path(groupcap.__file__).parent / "demo_albums"
KYOTO = (35.01, 135.77)
WRITES = ("POST albums", "PATCH albums/ID", "PUT albums/ID/assets")
PREVIEW = "GET assets/ID/thumbnail?size=preview"

pytestmark = pytest.mark.usefixtures("in_process")


def shoot(server, album, day, count=5, position=(None, None), **more):
    """Photos of one demo album, ten minutes apart. Three pictures are enough, and quick."""
    pictures = [each.read_bytes() for each in sorted((DEMO / f"album {album}").iterdir())[:3]]
    times = (datetime.fromisoformat(day) + timedelta(minutes=600 + 10 * n) for n in range(count))
    return [server.upload(pictures[n % 3], at, position, **more) for n, at in enumerate(times)]


@pytest.fixture
def server(request, monkeypatch):
    monkeypatch.setenv("IMMICH_API_KEY", KEY)
    with stand_in.serving(getattr(request, "param", (3, 2, 2))) as server:
        yield server


@pytest.fixture
def run(server, tmp_path):
    def run(**options):
        server.requests.clear()
        return groupcap.immich(server.url, out=tmp_path / "out", store=tmp_path / "f", **options)

    return run


def holding(server, photo):
    (album,) = (each for each in server.albums.values() if photo in each["photos"])
    return album


def writes(server):
    return sum(server.requests[each] for each in WRITES)


def rows(summary):
    tables = Published(summary.out).tables()
    return {row["group_id"]: row for table in tables for row in table.to_pylist()}


@pytest.mark.parametrize("server", [(2, 7, 5), (3, 2, 2)], indirect=True)
def test_it_shows_then_applies_and_then_has_nothing_to_do(server, run, tmp_path):
    server.page = 7
    trip = shoot(server, 1, "2024-04-02", 10, KYOTO) + shoot(server, 1, "2024-04-03", 10, KYOTO)
    trip += shoot(server, 1, "2024-04-03", 1, KYOTO, type="VIDEO")
    withheld = [{"visibility": each} for each in ("locked", "hidden", "archive")]
    for more in [*withheld, {"isTrashed": True}, {"ownerId": PARTNER}]:
        shoot(server, 1, "2024-04-02", 1, KYOTO, **more)
    shoot(server, 1, "2024-05-01", 4)
    unnamed = server.album("Untitled", shoot(server, 2, "2024-06-01"))
    named = server.album("grandmas-garden", shoot(server, 2, "2024-07-01")[:2])
    foreign = server.album("", shoot(server, 2, "2024-08-01", ownerId=PARTNER), PARTNER)
    before = deepcopy(server.albums)

    shown = run()
    assert (server.albums, writes(server), shown.small_events) == (before, 0, 1)
    assert len(server.fetched) == len(set(server.fetched)) == 12 + 5 + 2
    assert set(server.fetched) <= {*trip, *unnamed["photos"], *named["photos"]}
    assert "Would create 1 album and change 1" in str(shown)

    applied = run(apply=True)
    assert (applied.changes, server.requests[PREVIEW]) == (shown.changes, 0)
    made, row = holding(server, trip[0]), rows(applied)["2024-04-02"]
    assert sorted(made["photos"]) == sorted(trip)
    assert made["albumName"] == row["suggested_title"]
    assert made["albumName"].endswith("Kyoto, April 2024")
    assert made["description"].startswith("21 photos")
    assert row["cover"].startswith(made["albumThumbnailAssetId"])
    assert unnamed["albumName"] == rows(applied)[unnamed["id"]]["suggested_title"] != "Untitled"
    assert unnamed["albumThumbnailAssetId"] == unnamed["photos"][0]
    assert [named, foreign] == [before[named["id"]], before[foreign["id"]]]

    assert "Nothing to change" in str(run(apply=True))
    assert (writes(server), server.requests[PREVIEW]) == (0, 0)
    assert groupcap.report(applied.out).failures == {}
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        content = path.read_bytes()
        assert KEY.encode() not in (gzip.decompress(content) if path.suffix == ".gz" else content)


def test_what_a_person_does_in_immich_stands(server, run):
    first, second = shoot(server, 1, "2024-04-02"), shoot(server, 2, "2024-06-01")
    run(apply=True)
    kept = holding(server, first[0])
    cover, removed = [each for each in first if each != kept["albumThumbnailAssetId"]][:2]
    kept.update(albumName="Our Day Out", description="Ours", albumThumbnailAssetId=cover)
    kept["photos"].remove(removed)
    del server.albums[holding(server, second[0])["id"]]
    late, alike = shoot(server, 1, "2024-04-02", 1), shoot(server, 1, "2024-09-01")

    summary = run(apply=True)
    assert (summary.decided, len(server.albums)) == (2, 2)
    assert (kept["albumName"], kept["description"]) == ("Our Day Out", "Ours")
    assert kept["albumThumbnailAssetId"] == cover
    assert set(kept["photos"]) == {*first, *late} - {removed}
    assert rows(summary)["2024-04-02"]["title_source"] == "owner"
    offered = [holding(server, alike[0])["albumName"]]
    offered += rows(summary)["2024-09-01"]["title_alternatives"]
    assert any(each.startswith("Our Day Out") for each in offered)

    kept["shared"] = True
    shoot(server, 1, "2024-04-02", 1)
    assert (run(apply=True).decided, writes(server)) == (0, 0)


def test_what_is_decided_in_review_is_applied(server, run):
    trip, lost = shoot(server, 1, "2024-04-02", 15), shoot(server, 2, "2024-09-01")
    named = server.album("Garden", shoot(server, 2, "2024-06-01"))
    sitting = Sitting(run().out, ReadPolicy())
    cover = min(set(trip) - set(server.fetched))
    assert sitting.photo("2024-04-02", preview_of(cover), 240).startswith(b"\xff\xd8")
    sitting.decide("2024-04-02", "title", "Our Day Out", 0)
    sitting.decide("2024-04-02", "cover", preview_of(cover), 0)
    sitting.decide(named["id"], "title", "The Old Garden", 0)
    sitting.decide(named["id"], "cover", preview_of(named["photos"][-1]), 0)
    sitting.decide("2024-09-01", "title", "Too Late", 0)
    own = server.album("Made by Hand", lost)

    run(apply=True)
    made = holding(server, cover)
    assert (made["albumName"], made["albumThumbnailAssetId"]) == ("Our Day Out", cover)
    assert (named["albumName"], own["albumName"]) == ("The Old Garden", "Made by Hand")
    assert named["albumThumbnailAssetId"] == named["photos"][-1]

    made["albumName"], named["albumThumbnailAssetId"] = "2024", named["photos"][0]
    assert (run(apply=True).decided, writes(server)) == (2, 0)


@pytest.mark.parametrize("route", WRITES[:2])
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_run_that_is_cut_off_is_finished_by_the_next(server, run, monkeypatch, moment, route):
    monkeypatch.setattr("groupcap.apps.immich.client.BACKOFF_SECONDS", (0,))
    server.album("", shoot(server, 2, "2024-06-01"))
    trip = shoot(server, 1, "2024-04-02")
    setattr(server, moment, lambda asked: asked == route and (502, {}))
    with pytest.raises(RunError, match="answers 502"):
        run(apply=True)
    setattr(server, moment, lambda asked: None)
    summary = run(apply=True)
    titles = sorted(row["suggested_title"] for row in rows(summary).values())
    assert (sorted(a["albumName"] for a in server.albums.values()), summary.decided) == (titles, 0)
    cover = holding(server, trip[0])["albumThumbnailAssetId"]
    assert rows(summary)["2024-04-02"]["cover"].startswith(cover)


def test_a_name_that_is_given_during_the_run_stays(server, run):
    album = server.album("", shoot(server, 2, "2024-06-01"))
    server.before = lambda route: album.update(albumName="Mine") if route == PREVIEW else None
    assert (run(apply=True).changes, album["albumName"]) == ([], "Mine")


def test_the_page_says_what_each_album_is_in_immich(server, run):
    shoot(server, 1, "2024-04-02", position=KYOTO)
    unnamed = server.album("<Untitled>", shoot(server, 2, "2024-06-01"))
    sitting = Sitting(run().out, ReadPolicy())
    new, old = (sitting.cards([id], False) for id in ("2024-04-02", unnamed["id"]))
    assert "<h1>Immich</h1>" in sitting.page()
    assert "Not in Immich yet" in new
    assert "Kyoto, Japan, by GPS" in new
    assert "“&lt;Untitled&gt;” in Immich" in old


def test_a_phones_album_is_no_album_and_one_with_no_previews_waits(server, run):
    photos = shoot(server, 1, "2024-01-02") + shoot(server, 2, "2024-09-01")
    camera = server.album("Camera", photos)
    server.pictures |= dict.fromkeys(shoot(server, 1, "2024-11-01"))
    summary = run(apply=True, language="de")
    assert [each["group_id"] for each in summary.changes] == ["2024-01-02", "2024-09-01"]
    assert (camera["albumName"], summary.failures) == ("Camera", {"not_found": 5})
    assert summary.changes[0]["set"]["description"].startswith("5 Fotos")


def test_a_writer_sees_the_previews(server, run):
    shoot(server, 1, "2024-04-02")
    with writer.serving() as model:
        run(**model.options)
        run(**model.options)
    assert (len(model.asked), server.requests[PREVIEW]) == (1, 0)
    assert not any("x-api-key" in each for each in model.headers)


def test_the_key_goes_only_to_the_address_that_was_given(server, run, tmp_path):
    shoot(server, 1, "2024-04-02")
    out, keys = Path(run().out), []
    with stand_in.serving() as other:
        other.respond = lambda method, path, key, body: keys.append(key) or (404, {})
        server.before = lambda route: (302, f"{other.url}/api/users/me")
        with pytest.raises(InputError, match="redirects"):
            run()
        assert not keys
        groupcap.report(out, allow_hosts=["127.0.0.1"])
        assert set(keys) == {None}
    server.before = lambda route: None
    noted = json.loads((out / "_immich/server.json").read_text())
    (out / "_immich/server.json").write_text(json.dumps(noted | {"photos": f"{server.url}/api"}))
    assert groupcap.report(out, allow_hosts=["127.0.0.1"]).failures == {"refused": 5}


def test_an_output_is_one_users(server, run):
    server.album("", [])
    assert run(apply=True).changes == []
    server.user = PARTNER
    with pytest.raises(InputError, match="is of another Immich user"):
        run()


@pytest.mark.parametrize(
    ("state", "key", "url", "message"),
    [
        ({}, "", "{}", "set IMMICH_API_KEY to a key"),
        ({}, "wrong\nkey", "{}", "set IMMICH_API_KEY to a key"),
        ({}, "wrong", "{}/api/", "does not accept the key in IMMICH_API_KEY"),
        ({}, KEY, "{}/photos", "does not answer as Immich does: it answers 404"),
        ({}, KEY, f"{{}}?apiKey={KEY}", "with no secret in it"),
        ({}, KEY, "localhost:2283", "such as http://localhost:2283"),
        ({"version": (1, 135, 3)}, KEY, "{}", "is Immich 1.135.3; groupcap knows versions 2 and 3"),
        ({"version": (4, 0, 0)}, KEY, "{}", "is Immich 4.0.0"),
        (
            {"permissions": ["user.read", "album.read", "asset.read", "album.update"]},
            KEY,
            "{}",
            "lacks these permissions: asset.view, album.create, albumAsset.create",
        ),
    ],
)
def test_what_is_wrong_is_named(server, monkeypatch, capsys, state, key, url, message):
    vars(server).update(state)
    monkeypatch.setenv("IMMICH_API_KEY", key)
    assert cli.main(["immich", url.format(server.url), "--apply"]) == 2
    assert message in (said := capsys.readouterr().err)
    assert not (key and key in said)
