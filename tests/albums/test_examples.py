"""What a decision teaches, and a cover that a person chose."""

from pathlib import Path

import pytest
from support.libraries import BAKING, COMPUTER, PARIS, ROME, Library, titles
from support.samples import side_table

from groupcap.review import decisions
from groupcap.review.decisions import COVER, REVIEW, Decision
from groupcap.storage import files


@pytest.fixture
def library(tmp_path):
    library = Library(tmp_path)
    library.add("ann/1", COMPUTER[:5], "2025-03-01", ROME)
    library.add("ann/2", COMPUTER[1:], "2025-07-14", PARIS)
    library.add("ann/3", BAKING)
    library.add("bob/1", COMPUTER[1:], "2025-07-14", PARIS)
    return library


def after(library, title, tmp_path):
    (kept := tmp_path / "kept.csv").write_text(f'group_id,title\nann/1,"{title}"\n')
    return library.caption(keep=kept)


def test_a_like_album_takes_the_subject_with_its_own_place_and_date(library, tmp_path):
    rows = after(library, "Computer Night at the Club in Rome, March 2025", tmp_path)
    assert rows["ann/2"]["suggested_title"] == "Computer Night at the Club in Paris, July 2025"
    assert rows["ann/2"]["title_source"] == "example"
    assert rows["ann/2"]["title_alternatives"][0] == "Computer Build in Paris, July 2025"
    assert "Club" not in f"{rows['ann/3']} {rows['bob/1']}"


def test_words_that_the_photos_do_not_bear_out_are_only_offered(library, tmp_path):
    row = after(library, "Rainy Weekend", tmp_path)["ann/2"]
    assert row["suggested_title"] == "Computer Build in Paris, July 2025"
    assert row["title_alternatives"][0] == "Rainy Weekend in Paris, July 2025"


@pytest.mark.parametrize("title", ["Computer Build in Rome, March 2025", "Computer Build 2025"])
def test_a_title_that_was_only_accepted_teaches_nothing(library, tmp_path, title):
    before, row = library.caption()["ann/2"], after(library, title, tmp_path)["ann/2"]
    assert row["title_source"] == "photos"
    assert row["title_alternatives"] == before["title_alternatives"]


def test_a_title_that_only_a_number_would_tell_apart_is_only_offered(library, tmp_path):
    title = "Computer Night in Paris, July 2025"
    row = after(library, title, tmp_path)["ann/2"]
    assert row["suggested_title"] == "Computer Build in Paris, July 2025"
    assert row["title_alternatives"][0] == title


@pytest.mark.parametrize(
    ("title", "never"),
    [
        ("Computer for Tom, who turns 12", "Tom|12"),
        ("Computer day, turning twelve", "twelve"),
        ("Birthday Computer", "Birthday"),
        ("Computer Fair at Zagarolo", "Zagarolo"),
        ("Zagarolo computer fair", "Zagarolo"),
        ("Milan Computer Fair", "Milan"),
        ("Australian Computer Fair", "Australian"),
    ],
)
def test_no_age_rite_or_other_place_is_carried_over(library, tmp_path, title, never):
    row = after(library, title, tmp_path)["ann/2"]
    said = str([row["suggested_title"], *row["title_alternatives"]])
    assert not any(word in said for word in never.split("|"))


def test_any_photo_stays_the_cover_while_the_album_has_it(tmp_path):
    (library := Library(tmp_path)).add("1", COMPUTER)
    library.nightly(1, max_targets=3)
    sampled = {each["name"] for each in side_table(library.summary.out, "_sample")[0]["targets"]}
    chosen = min({f"{library.photos}/1/{n}.jpg" for n in range(6)} - sampled)
    decisions.append(library.out, [Decision.new("1", COVER, chosen, REVIEW)])
    row = library.nightly(2, max_targets=3)["1"]
    assert row["cover"] == row["highlights"][0] == chosen
    Path(library.photos, "1").rename(Path(library.photos, "2"))
    moved = chosen.replace("/1/", "/2/")
    assert library.nightly(3, max_targets=3, allow_shrink=True)["2"]["cover"] == moved
    files.delete(moved)
    assert library.nightly(4, max_targets=3)["2"]["cover"] != moved


def test_events_list_all_their_photos(tmp_path):
    (library := Library(tmp_path)).add("roll", COMPUTER, "2025-07-14")
    library.add("roll", BAKING[:3], "2025-08-01", start=6)
    for day in (1, 2):  # also when they are carried over
        assert len(titles(library.nightly(day, events=True, max_targets=2))) == 2
        rows = side_table(library.summary.out, "_photos")
        assert {(row["group_id"], row["image"]) for row in rows} == {
            ("2025-07-14" if n < 6 else "2025-08-01", f"{library.photos}/roll/{n}.jpg")
            for n in range(9)
        }
