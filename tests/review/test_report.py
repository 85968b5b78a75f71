"""The page is driven in headless Chromium, where there is one."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.albums import HOSTILE, stocked_groups
from support.libraries import CANYONS, COMPUTER, ROME, Library, titles
from support.nights import rows_by_id
from support.samples import side_table, write_jsonl

import groupcap
from groupcap.encoders.encoder import SIGLIP
from groupcap.job import sample
from groupcap.photos.address import image_table, locate
from groupcap.photos.policy import ReadPolicy
from groupcap.storage import files
from groupcap.store.extract import encode_pixels, read_pixels
from groupcap.store.table import FeatureStore


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch):
    monkeypatch.setattr("groupcap.job.job.is_cluster_given", lambda: False)


@pytest.fixture
def out(tmp_path):
    return groupcap.caption(
        stocked_groups(tmp_path), out=tmp_path / "out", store=tmp_path / "store"
    ).out


@pytest.fixture
def page(browser, out):
    """Every test also shows that the page asks for nothing, and raises no error or dialog."""
    with browser.new_context(offline=True) as context:
        page, events = context.new_page(), []
        page.on(
            "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or events.append(r)
        )
        for kind in ("pageerror", "console", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.goto(Path(groupcap.report(out).out).as_uri())
        yield page
    assert events == []


def ids(page):
    return page.locator("article:visible .id").all_text_contents()


def shown_titles(page):
    return page.locator("article textarea").evaluate_all("all => all.map(each => each.value)")


def downloaded(page, folder):
    with page.expect_download() as download:
        page.press("#download", "Enter")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path, [json.loads(line) for line in path.read_text().splitlines()]


def test_each_group_shows_its_words_and_photos_with_the_cover_first(page, out):
    rows = rows_by_id(out)
    assert ids(page) == list(rows)
    assert HOSTILE in ids(page)
    card, row = page.locator("article").first, rows["Café"]
    expect(card.locator("textarea")).to_have_value(row["caption"])
    expect(card.locator(".label")).to_have_text("Label red ball")
    expect(card.locator(".origin")).to_contain_text(f"Confidence {row['confidence']:.2f}")
    expect(card.locator(".alternatives button")).to_have_text(row["alternatives"])
    images = card.locator(".cover img, .targets img, .references img")
    photos = images.evaluate_all("all => all.map(i => [i.alt, i.naturalWidth])")
    assert photos[:2] == [[row["cover"], 128]] * 2
    assert (len(photos), all(width for _, width in photos)) == (1 + 3 + 3, True)
    weights = card.locator("meter").evaluate_all("all => all.map(meter => meter.value)")
    assert (sorted(weights, reverse=True), sum(weights)) == (weights, pytest.approx(1, abs=0.01))
    expect(page.locator("#summary")).to_contain_text("no photo could be read")
    expect(page.locator("#sampled")).to_have_count(0)


def test_search_sort_and_the_filter(page, out):
    rows = rows_by_id(out)
    page.keyboard.press("/")
    page.keyboard.type("CAFE")
    assert ids(page) == ["Café"]
    page.fill("#search", "")
    page.select_option("#sort", "leastSure")
    assert ids(page) == sorted(rows, key=lambda id: rows[id]["confidence"])
    page.select_option("#show", "doubtful")
    assert set(ids(page)) == {id for id, row in rows.items() if row["status"] != "ok"}


def test_titles_accepted_by_keyboard_survive_a_reload_and_can_be_scored(page, out, tmp_path):
    rows = rows_by_id(out)
    page.locator("article textarea").first.focus()
    page.keyboard.press("Enter")
    page.keyboard.type("</script> mine")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.locator(".undo:enabled").last.click()
    page.reload()
    expect(page.locator("#download")).to_have_text("Download 2 accepted")
    reviewed, groups = downloaded(page, tmp_path / "elsewhere")
    assert {group["group_id"]: group["caption"] for group in groups} == {
        "Café": rows["Café"]["caption"],
        HOSTILE: "</script> mine",
    }
    summary = groupcap.evaluate(reviewed, store=tmp_path / "store", images=tmp_path)
    assert (summary.groups, summary.failed, summary.scores["word_acc"]) == (2, 0, 50)
    model = groupcap.register("lexicon", "reviewed").model
    promoted = groupcap.promote(
        "reviewed", 1, on=reviewed, images=tmp_path, store=tmp_path / "store", metric="word_acc"
    )
    assert promoted.scores == {model: 50}
    assert (
        groupcap.build(
            reviewed,
            out=tmp_path / "dataset",
            images=tmp_path,
            store=tmp_path / "store",
            encoder="siglip",
            held_out=0,
        ).groups["train"]
        == 2
    )


def test_a_title_found_by_search_and_edited_after_it_was_accepted_is_saved_as_shown(page, tmp_path):
    page.fill("#search", "plain")
    page.press("#search", "Enter")
    expect(page.locator("#download")).to_be_disabled()
    page.keyboard.press("Enter")
    page.locator("article:visible textarea").fill("second thoughts")
    _, groups = downloaded(page, tmp_path)
    assert [(each["group_id"], each["caption"]) for each in groups] == [
        ("plain", "second thoughts")
    ]


def test_accepted_captions_keep_the_query_they_refine_and_so_score_as_they_were(page, tmp_path):
    row = {"group_id": "a", "targets": ["red-0.jpg"], "references": ["blue-0.jpg"]}
    groups = write_jsonl(tmp_path / "refining.jsonl", [row | {"refines": "My Toy"}])
    out = groupcap.caption(groups, out=tmp_path / "s", store=tmp_path / "store")
    page.goto(Path(groupcap.report(out.out).out).as_uri())
    page.click(".accept")
    reviewed, [group] = downloaded(page, tmp_path)
    assert (group["refines"], "My Toy" in group["caption"]) == ("My Toy", True)
    assert groupcap.evaluate(reviewed, store=tmp_path / "store").scores["word_acc"] == 100


def test_an_albums_title_is_offered_and_what_was_accepted_is_kept(page, tmp_path):
    library = Library(tmp_path / "library")
    library.add("a", COMPUTER, "2025-07-14", ROME)
    library.add("b", CANYONS)
    rows = library.caption()
    page.goto(Path(groupcap.report(library.out).out).as_uri())
    assert shown_titles(page) == list(titles(rows).values())
    expect(page.locator(".sentence").first).to_have_text(rows["a"]["suggested_summary"])
    card = page.locator("article").first
    expect(card.locator(".alternatives button")).to_have_text(rows["a"]["title_alternatives"])
    expect(card.locator(".place")).to_have_text("Rome, Italy, by GPS")
    expect(card.locator(".themes")).to_contain_text(rows["a"]["themes"][0]["phrase"])
    strip = card.locator(".targets img").evaluate_all("all => all.map(i => i.alt)")
    highlights = rows["a"]["highlights"]
    assert [f"{library.photos}/{name}" for name in strip[: len(highlights)]] == highlights
    assert str(tmp_path.parent) not in page.content()
    assert not re.search("target|reference", page.inner_text("body").replace(str(tmp_path), ""))
    page.locator("article textarea").first.press("Enter")
    page.keyboard.type("Our summer")
    page.keyboard.press("Enter")
    reviewed, _ = downloaded(page, tmp_path)
    assert titles(library.caption(keep=reviewed, places=False)) == {
        "a": "Computer Build in Rome, July 2025",
        "b": "Our summer",
    }
    assert (library.summary.reviewed, library.summary.accepted) == (2, 1)


def test_the_next_nights_file_asks_only_about_what_has_changed(page, tmp_path):
    library = Library(tmp_path / "library")
    library.add("1", COMPUTER[:3])
    library.add("2", CANYONS[:3])
    library.nightly(1)
    page.goto(Path(groupcap.report(library.out).out).as_uri())
    for button in page.locator(".accept").all():
        button.click()
    library.add("2", CANYONS[:3], "2025-07-14", ROME)
    library.nightly(2)
    page.goto(Path(groupcap.report(library.out).out).as_uri())
    page.select_option("#show", "open")
    assert ids(page) == ["2"]


def test_holding_enter_accepts_one_title_and_starts_no_download(page):
    page.on("download", lambda _: downloads.append(1))
    downloads = []
    for field in (page.locator("article textarea").first, page.locator("article textarea").last):
        field.focus()
        for _ in range(10):
            page.keyboard.down("Enter")
        page.keyboard.up("Enter")
    expect(page.locator("#download")).to_be_focused()
    expect(page.locator("#download")).to_have_text("Download 2 accepted")
    assert downloads == []


def test_it_names_the_images_that_failed(page, tmp_path):
    (empty := tmp_path / "<img src=x onerror=alert(1)>.jpg").touch()
    table = image_table([locate(str(empty), "/")]).drop_columns("name")
    read = read_pixels(table, SIGLIP, ReadPolicy())  # as a worker would, so that no Ray is needed
    FeatureStore(tmp_path / "store", SIGLIP).append(encode_pixels(read, SIGLIP, engine=None))
    rows = [{"group_id": "a", "targets": ["red-0.jpg", empty.name]}]
    groups = write_jsonl(tmp_path / "broken.jsonl", rows)
    out = groupcap.caption(groups, out=tmp_path / "broken", store=tmp_path / "store").out
    page.goto(Path(groupcap.report(out).out).as_uri())
    page.get_by_text("Which").press("Enter")
    expect(page.locator("#failed li:visible")).to_have_text(
        [f"{empty.name} the file has no content"]
    )


def test_a_photo_that_the_run_could_not_read_is_marked_on_its_album(page, tmp_path):
    (tmp_path / "broken.jpg").write_text("no picture")
    rows = [{"album": "a", "image": name} for name in ("red-0.jpg", "broken.jpg")]
    table = write_jsonl(tmp_path / "albums.jsonl", rows)
    out = groupcap.caption(table, out=tmp_path / "albums", store=tmp_path / "store").out
    page.goto(Path((summary := groupcap.report(out)).out).as_uri())
    expect(page.locator(".unreadable")).to_have_text("1 could not be read")
    assert summary.failures == {}  # it was not fetched again


def test_it_fits_a_phone_and_nothing_ever_covers_the_download(page):
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.locator(".accept").last.click()
    assert page.locator("#download").evaluate("""button => {
        for (let y = 0; y < document.body.scrollHeight; y += 5) {
            scrollTo(0, y);
            const { left, top, height } = button.getBoundingClientRect();
            if (document.elementFromPoint(left + 9, top + height / 2) !== button) return false;
        }
        return true;
    }""")


def test_a_double_click_accepts_and_the_count_falls(page):
    expect(page.locator("#left")).to_have_text("4 to review")
    page.select_option("#show", "open")
    page.locator(".accept").first.dblclick(position={"x": 5, "y": 5})
    page.locator(".accept").nth(1).dblclick(position={"x": 90, "y": 5})
    expect(page.locator(".accept")).to_have_text(["Accepted"] * 2 + ["Accept"] * 2)
    expect(page.locator("#left")).to_have_text("2 to review")


def test_two_tabs_share_their_decisions(page):
    (other := page.context.new_page()).goto(page.url)
    page.locator(".accept").nth(0).click()
    other.locator(".accept").nth(1).click()
    for tab in (page, other):
        expect(tab.locator("#download")).to_have_text("Download 2 accepted")
    page.reload()
    expect(page.locator("#download")).to_have_text("Download 2 accepted")


def test_a_title_that_was_only_typed_is_kept_and_said_to_be_missing_from_the_download(page):
    card = page.locator("article").first
    suggested = card.locator("textarea").input_value()
    card.locator("textarea").fill("Second thoughts")
    page.reload()
    expect(card.locator("textarea")).to_have_value("Second thoughts")
    expect(page.locator("#drafts")).to_contain_text("1 typed but not accepted")
    page.click("#drafts")
    assert ids(page) == ["Café"]
    card.locator(".accept").click()
    expect(card.locator("textarea")).to_have_value("Second thoughts")
    expect(card.locator(".said")).to_have_text(f"Yours, in place of “{suggested}”")
    expect(page.locator("#drafts")).to_be_hidden()


def test_an_acceptance_lapses_when_a_new_run_changes_the_title(page, out, tmp_path):
    before = rows_by_id(out)
    for button in page.locator(".accept").all():
        button.click()
    (tmp_path / "barred").write_text(before["Café"]["caption"].split()[-1])
    options = {"out": out, "store": tmp_path / "store", "barred": tmp_path / "barred"}
    after = rows_by_id(groupcap.caption(tmp_path / "groups.jsonl", **options).out)
    changed = sum(before[id]["caption"] != after[id]["caption"] for id in before)
    groupcap.report(out)
    page.reload()
    assert 0 < changed < 4
    expect(page.locator("#left")).to_have_text(f"{changed} to review")
    page.locator("article").first.locator(".lapsed button").click()
    expect(page.locator("article textarea").first).to_have_value(before["Café"]["caption"])


def test_what_was_accepted_on_the_first_releases_page_is_not_lost(page, out):
    caption = rows_by_id(out)["Café"]["caption"]
    stored = [f"groupcap {out}", json.dumps([["Café", caption], ["plain", "Mine"]])]
    page.evaluate("([key, value]) => localStorage.setItem(key, value)", stored)
    page.reload()
    expect(page.locator("#download")).to_have_text("Download 1 accepted")
    expect(page.locator(".lapsed:visible button")).to_have_text("Mine")


def test_what_was_accepted_on_the_second_releases_page_is_not_lost(page, out):
    output = hashlib.sha256(out.encode()).hexdigest()[:16]
    work = {"accepted": "Mine", "against": rows_by_id(out)["plain"]["caption"]}
    stored = [f'groupcap ["{output}","plain"]', json.dumps(work)]
    page.evaluate("([key, value]) => localStorage.setItem(key, value)", stored)
    page.reload()
    expect(page.locator(".accepted textarea")).to_have_value("Mine")


def test_a_photo_can_be_enlarged_and_the_next_one_reached(page):
    small = page.locator(".targets img").first
    small.click()
    large = page.locator("#viewer img")
    expect(large).to_have_attribute("alt", small.get_attribute("alt"))
    assert large.bounding_box()["width"] > 5 * small.bounding_box()["width"]
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewed")).to_contain_text("The photos described · 2 of 3")
    page.go_back()
    expect(large).to_be_hidden()
    small.click()
    page.keyboard.press("Escape")
    expect(large).to_be_hidden()


def test_back_restores_the_filter_with_its_list_and_sorting_returns_to_the_top(page, tmp_path):
    page.locator("article").last.scroll_into_view_if_needed()
    page.select_option("#sort", "leastSure")
    expect(page.locator("article .id").first).to_be_in_viewport()
    page.fill("#search", "plain")
    (elsewhere := tmp_path / "elsewhere.html").write_text("<!doctype html>")
    page.goto(elsewhere.as_uri())
    page.go_back()
    expect(page.locator("#search")).to_have_value("plain")
    assert ids(page) == ["plain"]


def test_of_many_groups_it_shows_a_sample_and_counts_them_all(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLED_GROUPS", 3)
    groupcap.caption(stocked_groups(tmp_path), out=folder, store=tmp_path / "store")
    assert len(side_table(folder, "_sample")) == 3
    summary = groupcap.report(folder, max_groups=2)
    text = files.read(summary.out).decode()
    assert (summary.groups, summary.shown, text.count("<article")) == (5, 2, 2)
    assert "a sample of 2 of the 5 groups" in text


def test_a_photo_that_has_gone_leaves_a_gap(out, tmp_path):
    (tmp_path / "red-0.jpg").unlink()
    summary = groupcap.report(out)
    assert summary.failures == {"not_found": 1}
    assert ">not found</span>" in Path(summary.out).read_text()


def test_a_night_that_carries_groups_over_keeps_their_weights(page, tmp_path):
    groups, options = stocked_groups(tmp_path), {"out": tmp_path / "n", "store": tmp_path / "store"}
    first, second = (groupcap.nightly(groups, date=f"2026-03-0{day}", **options) for day in (1, 2))
    assert second.carried_over == 5
    assert side_table(second.out, "_sample") == side_table(first.out, "_sample")
    assert groupcap.report(tmp_path / "n").out == f"{second.out}/_report.html"
    page.goto(Path(second.out, "_report.html").as_uri())
    expect(page.locator("header")).to_contain_text("Since March 1, 2026: 0 new, 0 changed, 5 same")
    page.select_option("#show", "changed")
    assert ids(page) == []


@pytest.mark.parametrize(
    ("lost", "message"), [("_SUCCESS", "no _SUCCESS"), ("_sample/part-00000.jsonl.gz", "_sample/")]
)
def test_a_folder_that_is_not_whole_is_refused(out, lost, message):
    Path(out, lost).unlink()
    with pytest.raises(groupcap.InputError, match=message):
        groupcap.report(out)
