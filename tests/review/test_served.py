"""`groupcap review`, in headless Chromium and over plain HTTP."""

import http.client
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect
from support.albums import HOSTILE, stocked_groups
from support.libraries import BAKING, CANYONS, COMPUTER, PARIS, ROME, Library, titles
from support.nights import rows_by_id
from support.samples import side_table, write_jsonl

import groupcap
from groupcap.registry.client import connect
from groupcap.review import decisions
from groupcap.storage import files

expect.set_options(timeout=20_000)


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch):
    monkeypatch.setattr("groupcap.job.job.is_cluster_given", lambda: False)


def stocked(folder):
    library = Library(folder)
    library.add("1", COMPUTER[:4], "2025-07-14", ROME)
    library.add("2", CANYONS[:3])
    library.add("3", BAKING[:3])
    return library


@pytest.fixture(scope="module")
def _titled(tmp_path_factory):
    library = stocked(tmp_path_factory.mktemp("titled"))
    library.rows = library.caption()
    return library


@pytest.fixture
def library(_titled):
    """One run's output, for the tests that make no other."""
    yield _titled
    files.delete_folder(f"{_titled.out}/_decisions")


def card(page, id):
    return page.locator(f'article[data-id="{id}"]')


def retitle(page, id, title):
    card(page, id).locator("textarea").fill(title)
    card(page, id).locator("textarea").press("Enter")


def saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")


def said(out):
    found = decisions.read_files(decisions.decision_files(out))
    return [(d.group_id, d.value) for d in sorted(found, key=lambda each: each.decided_at)]


def request(address, path="", body=None, **headers):
    url = urlsplit(address)
    if body is not None:
        headers = {"Origin": f"http://{url.netloc}"} | headers
        body = json.dumps({"seen": 0} | body)
    connection = http.client.HTTPConnection(url.netloc)
    given = {name: value for name, value in headers.items() if value}
    connection.request("POST" if body else "GET", url.path + path, body, given)
    with connection.getresponse() as answer:
        return answer.status, answer.read()


def test_decisions_hold_in_the_next_night_whose_page_has_only_what_is_left(visit, tmp_path):
    library = stocked(tmp_path)
    library.add("4", COMPUTER[4:])
    library.add("5", CANYONS[3:5])
    first = library.nightly(1, max_targets=3)
    page = visit(library.out)
    expect(page.locator("h1")).to_have_text("out on January 1, 2026")
    card(page, 2).locator(".accept").click()
    retitle(page, 1, "The new machine")
    sampled = {each["name"] for each in side_table(library.summary.out, "_sample")[0]["targets"]}
    (cover,) = {f"{library.photos}/1/{number}.jpg" for number in range(4)} - sampled
    card(page, 1).locator(f'.targets [data-photo="{cover}"]').click()
    page.click("#star")
    expect(card(page, 1).locator(".cover img")).to_have_attribute("data-photo", cover)
    saved(page)

    library.add("3", BAKING[:3], "2025-03-01", PARIS)
    library.remove("4")
    second = library.nightly(2, max_targets=3)
    assert (second["1"]["suggested_title"], second["1"]["cover"]) == ("The new machine", cover)
    assert [second[id]["title_source"] == "owner" for id in "123"] == [True, True, False]
    assert "Reviewed titles that were accepted unchanged: 1 of 2 (50%)" in str(library.summary)
    with connect() as client:
        assert client.get_run(library.summary.run_id).data.metrics["accepted_share"] == 0.5

    page.reload()
    expect(page.locator("h1")).to_have_text("out on January 2, 2026")
    expect(page.locator("article .id")).to_have_text(["3", "5"])
    expect(card(page, 3).locator(".change")).to_contain_text(f"It was “{titles(first)['3']}”")
    expect(page.locator("#deleted li")).to_have_text(f"4 “{titles(first)['4']}”")

    page.select_option("#show", "accepted")
    retitle(page, 1, "The old machine")
    card(page, 2).locator(".undo").click()
    saved(page)
    third = library.nightly(3, max_targets=3)
    assert (third["2"]["title_source"], third["1"]["cover"]) == ("photos", cover)
    assert (library.summary.reviewed, library.summary.accepted) == (1, 0)


def test_a_decision_finds_its_album_renamed_and_later_retagged(serve, tmp_path, folder):
    library = stocked(tmp_path)
    library.out = folder
    library.caption()
    assert request(serve(folder), "decide", {"id": "2", "kind": "title", "value": "Utah"})[0] == 200
    library.caption()
    library.add("2", CANYONS[:3], "2020-05-05")
    assert titles(library.caption())["2"] == "Utah"
    request(serve(folder), "decide", {"id": "3", "kind": "title", "value": "Bread"})
    Path(library.photos, "3").rename(Path(library.photos, "7"))
    library.add("3", COMPUTER[4:])
    assert [id for id, title in titles(library.caption()).items() if title == "Bread"] == ["7"]
    page = request(serve(folder))[1].decode()
    items = json.loads(re.search('id="data">(.*?)</script>', page)[1])["items"]
    assert [each["id"] for each in items if each.get("steps")] == ["2", "7"]


def test_the_card_is_about_the_title_and_is_found_by_all_that_it_says(visit, library):
    page, row = visit(library.out), library.rows["1"]
    origin = f"From the photos, with confidence {row['title_confidence']:.2f}"
    assert f"{row['title_confidence']:.2f}" != f"{row['confidence']:.2f}"
    expect(card(page, 1).locator(".origin")).to_have_text(origin)
    expect(card(page, 1).locator(".alternatives button")).to_have_text(row["title_alternatives"])
    expect(page.locator("meter")).to_have_count(0)
    for words in (row["themes"][-1]["phrase"], row["suggested_summary"], "2025-07-14", "14 july"):
        page.fill("#search", "no such album")
        expect(page.locator("#nothing")).to_be_visible()
        page.fill("#search", words)
        expect(page.locator("article .id")).to_have_text(["1"])


def test_the_arrows_stay_within_the_album(visit, library):
    page = visit(library.out)
    card(page, 2).locator(".cover img").click()
    for number in (1, 2, 3, 1):
        expect(page.locator("#viewed")).to_contain_text(f"2 · {number} of 3")
        expect(page.locator("#viewer img")).to_have_attribute("alt", re.compile("^2/"))
        page.keyboard.press("ArrowRight")


def test_no_click_is_lost_after_an_edit_and_undo_takes_back_one_step(visit, library):
    page, other = visit(library.out), library.rows["1"]["title_alternatives"][0]
    field, undo = card(page, 1).locator("textarea"), card(page, 1).locator(".undo")

    def where():
        return page.locator("article button").evaluate_all("all => all.map(b => b.offsetTop)")

    before = where()
    retitle(page, 1, "Mine")
    field.fill("Mine, and so long that it could not fit in one line " * 3)
    assert where() == before
    field.fill("Mine too")
    card(page, 2).locator(".accept").click()
    field.fill("Mine again")
    card(page, 1).locator(".alternatives button").first.click()
    expect(field).to_have_value(other)
    expect(page.locator(".accepted")).to_have_count(2)
    assert where() == before
    undo.click()
    expect(field).to_have_value("Mine again")
    saved(page)

    page = visit(library.out)  # another server, which has only the folder to go by
    page.select_option("#show", "all")
    for title in ("Mine too", "Mine", titles(library.rows)["1"]):
        card(page, 1).locator(".undo").click()
        expect(card(page, 1).locator("textarea")).to_have_value(title)
    saved(page)
    expect(card(page, 1).locator(".undo")).to_be_disabled()
    assert said(library.out)[-3:] == [("1", "Mine too"), ("1", "Mine"), ("1", "")]


def test_a_blank_box_drops_no_title_and_a_held_enter_accepts_one(visit, library):
    page = visit(library.out)
    card(page, 1).locator("textarea").fill("Mine")
    for _ in range(10):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    retitle(page, 1, " ")
    page.focus("#search")
    expect(card(page, 1).locator(".said")).to_have_text("A title cannot be blank. “Mine” stays.")
    saved(page)
    assert said(library.out) == [("1", "Mine")]


def test_a_filtered_list_follows_another_tab(visit, library):
    page = visit(library.out)
    page.select_option("#show", "open")
    card(page, 3).locator("textarea").fill("Half a tho")
    (other := page.context.new_page()).goto(page.url)
    retitle(other, 1, "Theirs")
    expect(page.locator("article .id")).to_have_text(["2", "3"])
    expect(card(page, 3).locator("textarea")).to_be_focused()
    card(other, 1).locator(".undo").click()
    expect(page.locator("article .id")).to_have_text(["1", "2", "3"])
    expect(card(page, 3).locator("textarea")).to_have_value("Half a tho")


def test_a_failed_save_is_shown_until_it_has_been_made_good(visit, library):
    page = visit(library.out)
    (obstacle := Path(library.out, "_decisions")).touch()
    retitle(page, 1, "Mine")
    expect(page.locator("#trouble")).to_contain_text("1 decision not saved")
    retitle(page, 2, "Yours")
    expect(page.locator("#trouble")).to_contain_text("2 decisions not saved")
    expect(card(page, 1).locator(".said")).to_have_text("Not saved")
    obstacle.unlink()
    page.get_by_text("Try again").click()
    saved(page)
    expect(page.locator("#trouble")).to_be_hidden()
    expect(page.locator(".accepted")).to_have_count(2)
    assert said(library.out) == [("1", "Mine"), ("2", "Yours")]


def test_photos_that_were_unreadable_or_have_gone_are_marked_on_their_album(visit, tmp_path):
    library = stocked(tmp_path)
    Path(library.photos, "2/broken.jpg").write_text("no picture")
    Path(library.caption()["1"]["cover"]).unlink()
    library.remove("3")
    page = visit(library.out)
    card(page, 3).scroll_into_view_if_needed()
    expect(page.locator(".unreadable")).to_have_text([f"{n} could not be read" for n in (1, 1, 3)])
    expect(card(page, 1).locator(".targets .gone")).to_have_text("not found")
    expect(card(page, 2).locator(".gone")).to_have_text("not an image")
    expect(card(page, 1).locator(".cover img")).to_have_js_property("complete", True)
    retitle(page, 3, "Still to be titled")
    saved(page)


def test_every_one_of_many_albums_and_of_their_photos_is_reached(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("groupcap.job.sample.SAMPLED_GROUPS", 5)
    monkeypatch.setattr("groupcap.sizes.rows_a_shard", lambda total: 100)
    library = Library(tmp_path)
    library.add("a", COMPUTER[:1] * 25)
    ids = [f"{number // 10:02}/{number:03}" for number in range(320)]
    rows = [{"owner": id[:2], "album": id[3:], "image": "photos/a/0.jpg"} for id in ids]
    rows += [{"owner": "z", "album": HOSTILE, "image": f"photos/a/{n}.jpg"} for n in range(25)]
    library.caption(write_jsonl(tmp_path / "albums.jsonl", rows))
    assert len(list(Path(library.out, "_photos").iterdir())) > 1
    page = visit(library.out)
    expect(page.locator("article")).to_have_count(20)
    card(page, ids[19]).locator("textarea").press("Enter")
    expect(card(page, ids[20]).locator("textarea")).to_be_focused()
    while (count := page.locator("article").count()) < 321:
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        expect(page.locator("article")).not_to_have_count(count)
    expect(page.locator("article .id")).to_have_text([*ids, f"z/{HOSTILE}"])
    last = page.locator("article").last
    last.get_by_text("Show all").click()
    expect(last.locator(".targets img")).to_have_count(25)
    chosen = last.locator(".targets img").last.get_attribute("data-photo")
    last.locator(".targets li").last.hover()
    last.locator(".star").last.click()
    saved(page)
    assert said(library.out)[-1] == (f"z/{HOSTILE}", chosen)
    page.fill("#search", f"z/{HOSTILE}")
    page.reload()
    expect(page.locator(".cover img")).to_have_attribute("data-photo", chosen)
    expect(page.locator(".cover img")).not_to_have_js_property("naturalWidth", 0)


def test_only_its_own_page_is_answered_and_only_with_the_albums_photos(serve, library):
    address, title = serve(library.out), {"id": "1", "kind": "title", "value": "Mine"}
    root = address.rsplit("/", 2)[0]

    def photo(name):
        return "photo?" + urlencode({"id": "1", "name": name, "size": "small"})

    own = photo(f"{library.photos}/1/0.jpg")
    status, picture = request(address, own)
    assert (status, picture[:2], b"Exif" in picture) == (200, b"\xff\xd8", False)
    for path, body in [("", None), (own, None), ("news?seen=0", None), ("decide", title)]:
        assert request(f"{root}/", path, body)[0] == 403
        assert request(f"{root}/{'x' * 32}/", path, body)[0] == 403
        assert request(address, path, body, Origin="http://example.test")[0] == 403
        assert request(address, path, body, Host="example.test", Origin=None)[0] == 403
    assert request(address, "decide", title, Origin=None)[0] == 403
    for name in (f"{library.photos}/2/0.jpg", f"{library.out}/_run.json", str(COMPUTER[0])):
        assert request(address, photo(name)) == (409, b"the album has no such photo")
        assert request(address, "decide", title | {"kind": "cover", "value": name})[0] == 409
    for bad in ({"id": "9"}, {"value": " "}, {"value": "x" * 501}, {"kind": "column:x"}):
        assert request(address, "decide", title | bad)[0] == 409
    for bad in ({"value": 7}, {"seen": "x"}, {"value": "\ud800"}):
        assert request(address, "decide", title | bad)[0] == 400
    assert said(library.out) == []


def test_a_request_that_is_sent_twice_counts_once(serve, library):
    address = serve(library.out)
    for value in ("One", "Two", "Two"):
        _, answer = request(address, "decide", {"id": "1", "kind": "title", "value": value})
    for _ in range(2):
        step = json.loads(answer)["states"]["1"]["steps"][-1]["id"]
        request(address, "undo", {"id": "1", "step": step})
    assert said(library.out) == [("1", "One"), ("1", "Two"), ("1", "One")]


def test_the_command_prints_its_address_and_ends_with_a_summary(library):
    command = [sys.executable, "-m", "groupcap", "review", library.out, "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            address = process.stderr.readline().split()[-1]
            request(address, "decide", {"id": "1", "kind": "title", "value": "Mine"})
            with pytest.raises(groupcap.InputError, match="already in use"):
                groupcap.review(library.out, port=urlsplit(address).port, browser=False)
        finally:
            process.send_signal(signal.SIGINT)
        assert "Reviewed: 1 of 3 albums\n1 decision saved" in process.stdout.read()
    assert (process.returncode, urlsplit(address).hostname) == (0, "127.0.0.1")


def test_an_output_of_one_file_and_one_of_an_earlier_release_are_served(serve, library, tmp_path):
    sheet, options = tmp_path / "titles.csv", {"store": library.store}
    groupcap.caption(library.photos, out=sheet, **options)
    request(serve(sheet), "decide", {"id": "1", "kind": "title", "value": "From the page"})
    groupcap.caption(library.photos, out=sheet, **options)
    assert "From the page" in sheet.read_text()

    shutil.unpack_archive(Path(__file__).with_name("kept-by-0.2.0.zip"), old := tmp_path / "old")
    out = min(old.rglob("_SUCCESS")).parent
    address, ids = serve(out), list(rows_by_id(str(out)))
    assert b"An earlier release wrote this output" in request(address)[1]
    cards = request(address, "cards", {"ids": ids, "isWhole": False})[1]
    assert cards.count(b'class="targets"') == len(ids)


def test_an_output_without_albums_is_sent_to_report(tmp_path):
    options = {"out": tmp_path / "out", "store": tmp_path / "store"}
    with pytest.raises(groupcap.InputError, match="has groups, and review is for albums"):
        groupcap.review(groupcap.caption(stocked_groups(tmp_path), **options).out)


def test_forget_erases_an_owners_photos_and_what_they_decided_on_the_page(visit, tmp_path):
    library = Library(tmp_path)
    library.add("ann/1", COMPUTER[:2])
    library.add("bob/1", CANYONS[:2])
    library.caption()
    retitle(page := visit(library.out), "ann/1", "Hers")
    saved(page)
    groupcap.forget([], owners=["ann"], out=library.out)
    assert [row["group_id"] for row in side_table(library.out, "_photos")] == ["bob/1"] * 2
    retitle(page, "ann/1", "Hers again")  # in a tab that was left open
    retitle(page, "bob/1", "His")
    expect(page.locator("#trouble")).to_contain_text("Not saved for ann/1")
    saved(page)
    assert said(library.out) == [("bob/1", "His")]
    page.reload()
    expect(page.locator("article .id")).to_have_text(["bob/1"])
    expect(page.locator(".targets img")).to_have_count(2)
