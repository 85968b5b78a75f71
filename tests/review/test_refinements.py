"""A click log's page in headless Chromium, and what the next run makes of its decisions."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.albums import HOSTILE
from support.libraries import Library
from support.samples import ball, side_table, write_jsonl

import groupcap
from groupcap.review import decisions
from groupcap.storage import files

expect.set_options(timeout=20_000)

BALLS = [(colour, number) for colour in ("red", "blue", "green", "yellow") for number in range(2)]
RED, BLUE = "ball/redball", "ball/blueball"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    library = Library(tmp_path_factory.mktemp("shop"))
    for colour, number in BALLS:
        files.write(f"{library.photos}/{colour}-{number}.jpg", ball(colour, number))
    library.embed()
    return {"images": library.photos, "store": library.store}


def searches(query, wishes, count):
    return [
        {"session_id": n, "query": query, "image": f"{colour}-{number}.jpg"}
        | {"clicked": colour == wishes[n % len(wishes)]}
        for n in range(count)
        for colour, number in BALLS
    ]


LOG = [
    *searches("ball", ["red", "red", "blue"], 60),
    *searches("Balls", ["red", "red", "blue"], 6),
    *searches("cheap ball", ["green"], 30),
    *searches("new ball", ["red", "blue", "green", "yellow"], 4),
    *searches("a@b.org", ["red"], 4),
    *searches("elm road ball", ["red"], 4),
    *searches("nice ball", ["red", "blue", "green", "yellow"], 8),
]


@pytest.fixture
def run(shop, tmp_path):
    def run(rows=LOG, command=groupcap.caption, **options):
        log = write_jsonl(tmp_path / "log.jsonl", rows)
        return command(log, out=tmp_path / "out", **shop, **options)

    return run


def served(summary):
    found = {}
    for row in side_table(summary.out, "_queries"):
        found.setdefault(row["query"], []).append(row["suggestion"])
        assert row["rank"] == len(found[row["query"]])
    return found


def card(page, id):
    return page.locator(f'article[data-id="{id}"]')


def shown(page, words):
    expect(page.locator("article textarea")).to_have_text(words)


def saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")


def test_the_page_shows_each_refinements_evidence_and_why_other_queries_have_none(run, visit):
    page = visit((summary := run()).out)
    shown(page, ["red ball", "blue ball", "cheap green ball"])
    expect(card(page, RED).locator(".facts")).to_contain_text("66 sessions with a click Also balls")
    expect(card(page, RED).locator(".strength")).to_contain_text("from 44 users")
    expect(card(page, RED).locator(".facets")).to_have_text("colour: red")
    card(page, RED).locator("img").first.click()
    expect(page.locator("#viewed")).to_contain_text("Clicked for “ball” · 1 of 2 · 44 clicks, 66")
    page.wait_for_function("() => document.querySelector('#viewer img').naturalWidth")
    page.keyboard.press("Escape")
    card(page, RED).locator("img").nth(2).click()
    expect(page.locator("#viewed")).to_contain_text("Passed over for “ball” · 1 of 4 · 0 clicks")
    page.keyboard.press("Escape")

    expect(page.locator("#refined h2").first).to_have_text("Queries with refinements: 2 of 6")
    held = "{confirmed} of {refinements} got more".format(**summary.held_out)
    expect(page.locator("#held-out")).to_contain_text(held)
    expect(page.locator("#unrefined th")).to_have_text(["nice ball", "new ball"])
    expect(page.locator("#unrefined tr").first).to_contain_text("Clicks favour nothing clearly")
    mailed = Path(groupcap.report(summary.out).out).read_text()
    for private in ("a@b.org", "elm road"):
        assert private not in page.content() + mailed
    assert "red ball" in summary._repr_html_()

    page.select_option("#sort", "weakest")
    shown(page, ["blue ball", "red ball", "cheap green ball"])
    page.fill("#search", "CHEAP")
    shown(page, ["cheap green ball"])
    expect(page.locator("#unrefined tr:visible")).to_have_count(0)


def test_the_next_night_serves_what_was_decided_and_a_rejection_can_be_taken_back(
    run, visit, tmp_path
):
    def night(day, rows=LOG):
        return run(rows, groupcap.nightly, date=f"2026-01-0{day}")

    assert served(night(1))["Balls"] == ["red Balls", "blue Balls"]
    page = visit(tmp_path / "out")
    card(page, RED).locator(".reject").click()
    card(page, BLUE).locator("textarea").fill(HOSTILE)
    page.keyboard.press("Enter")
    card(page, "cheapball/cheapgreenball").locator(".reject").click()
    saved(page)

    respelt = [row | {"query": "BALLS"} if row["query"] == "ball" else row for row in LOG]
    second = night(2, respelt)
    assert served(second) == {"BALLS": [HOSTILE], "Balls": [HOSTILE]}
    assert side_table(second.out, "_queries")[0]["facets"] == {"colour": "blue"}
    assert (second.refined, second.not_refined["rejected"], second.decided) == (1, 1, 0)
    page.reload()
    expect(page.locator("#left")).to_have_text("All reviewed")
    expect(page.locator("#unrefined tr").first).to_contain_text("were rejected")
    page.select_option("#show", "rejected")
    shown(page, ["red balls", "cheap green ball"])
    card(page, RED).locator(".undo").click()
    saved(page)

    assert served(night(3, searches("ball", ["red"], 30))) == {"ball": ["red ball"]}
    assert served(night(4))["ball"] == ["red ball", HOSTILE]
    shown(visit(tmp_path / "out"), ["red ball"])  # it starts with what is left


def test_verdicts_come_back_from_the_mailed_file_and_undo_no_later_one(run, visit, tmp_path):
    page = visit(out := run().out)
    (mailed := page.context.new_page()).goto(Path(groupcap.report(out).out).as_uri())
    card(mailed, RED).locator(".reject").click()
    card(mailed, BLUE).locator("textarea").fill("navy ball")
    card(mailed, BLUE).locator(".accept").click()
    mailed.reload()
    with mailed.expect_download() as download:
        mailed.get_by_text("Download 2 reviewed").click()
    download.value.save_as(reviewed := tmp_path / "reviewed.jsonl")
    assert served(run(keep=reviewed))["ball"] == ["navy ball"]

    page.reload()
    page.select_option("#show", "rejected")
    card(page, RED).locator(".accept").click()
    saved(page)
    assert served(run(keep=reviewed))["ball"] == ["red ball", "navy ball"]
    summary = groupcap.report(out, max_groups=2)
    assert "A page of 2 of 3 refinements" in str(summary)
    mailed.reload()
    shown(mailed, ["red ball", "cheap green ball"])  # the one that is left has a place
    expect(card(mailed, RED).locator(".said")).to_have_text("Approved")


def test_a_table_of_verdicts_is_checked_and_is_only_for_a_click_log(run, shop, tmp_path):
    table = tmp_path / "verdicts.csv"
    head = "Query,Suggestion,Verdict,Wording\n"
    table.write_text(f"{head}ball,red ball,maybe,\n")
    with pytest.raises(groupcap.InputError, match="a verdict is approved, rejected or blank"):
        run(keep=table)
    table.write_text(f"{head}Balls,Blue Balls,Approved,Red ball\ncheap ball,cheap green ball,,\n")
    assert [each.value for each in decisions.read_kept(table)] == ["reworded: Red ball", ""]
    assert served(run(keep=table))["ball"] == ["red ball"]  # two that read alike are one
    with pytest.raises(groupcap.InputError, match="verdicts, which are for click logs"):
        groupcap.caption(shop["images"], store=shop["store"], keep=table)
    table.write_text("group_id,title\na,b\n")
    with pytest.raises(groupcap.InputError, match="titles, which are for albums"):
        run(keep=table)


def test_an_output_of_the_earlier_release_is_reviewed(run, visit, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("clicks-by-0.2.0.zip"), out := tmp_path / "out")
    assert "not_refined" not in json.loads((out / "_run.json").read_text())
    assert groupcap.report(out).shown == 1
    page = visit(out)
    expect(page.locator("header")).to_contain_text("An earlier release wrote this output")
    card(page, RED).locator(".reject").click()
    saved(page)
    assert served(run())["ball"] == ["blue ball"]


def test_a_product_with_no_picture_is_named_and_no_captions_are_needed(run, visit, tmp_path):
    products = [
        {"product_id": f"{c}{n}", "title": "Ball", "color": c, "image": f"{c}-{n}.jpg" * n}
        for c, n in BALLS
    ]
    rows = searches("ball", ["red"], 30)
    for row in rows:
        row["product_id"] = row.pop("image").removesuffix(".jpg").replace("-", "")
    catalogue = write_jsonl(tmp_path / "products.jsonl", products)
    page = visit(out := run(rows, catalogue=catalogue, queries_only=True).out)
    for address in (page.url, Path(groupcap.report(out).out).as_uri()):
        page.goto(address)
        clicked = card(page, RED).locator("ul").first
        expect(clicked.locator(".unpictured")).to_have_text(["red0"])
        expect(clicked.locator("img")).to_have_count(1)
