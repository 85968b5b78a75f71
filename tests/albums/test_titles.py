"""Titles of real photos, by the real encoder."""

import gzip
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageFilter
from support.libraries import (
    BAKING,
    CANYONS,
    COMPUTER,
    KYOTO,
    LEEDS,
    PARIS,
    PENS,
    RIDE,
    ROME,
    TUNDRA,
    Library,
    tagged,
    titles,
)
from support.samples import write_jsonl

from groupcap import InputError
from groupcap.albums.wording import title_case, with_articles
from groupcap.storage import files


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path)


def test_a_title_has_the_subject_the_place_and_the_time(library):
    library.add("DCIM", COMPUTER, "2025-07-14", KYOTO)
    library.add("New folder", CANYONS)
    rows = library.caption()
    assert titles(rows) == {"DCIM": "Computer Build in Kyoto, July 2025", "New folder": "Red Rocks"}
    built, rocks = rows.values()
    assert built["suggested_summary"].startswith("6 photos from July 14, 2025 in Kyoto: ")
    assert (built["place"], built["place_source"]) == ("Kyoto, Japan", "gps")
    assert (built["title_source"], built["title_status"]) == ("photos", "ok")
    assert 0.8 <= built["title_confidence"] < 1
    assert len({built["suggested_title"], *built["title_alternatives"]}) in (4, 5, 6)
    assert all(each.endswith("Kyoto, July 2025") for each in built["title_alternatives"])
    assert rocks["place"] is None  # however plain it is to see
    assert built["highlights"][0] == built["cover"]
    assert "DCIM: Computer Build in Kyoto, July 2025" in str(library.summary)
    rows = library.caption(places=False)
    assert titles(rows)["DCIM"] == "Computer Build, July 2025"
    assert "Kyoto" not in str(rows)


def test_an_album_of_nothing_in_particular_is_unsure(library):
    library.add("1", [RIDE[0], BAKING[0], PENS[0], COMPUTER[0], TUNDRA[0]])
    row = library.caption()["1"]
    assert row["title_source"] == "date" or row["title_status"] == "low_confidence"


def test_one_photo_is_never_enough_to_be_sure(library):
    library.add("1", COMPUTER[:1])
    assert library.caption()["1"]["title_status"] == "low_confidence"


def test_an_event_keeps_its_date_however_long_its_place(library):
    library.add("1", COMPUTER[:3], "2025-09-14", PARIS)
    library.add("1", COMPUTER[3:], "2025-09-15", LEEDS, start=3)
    title = "Computer Build in France and the United Kingdom, September 2025"
    assert titles(library.caption()) == {"1": title}


def test_home_is_left_out_and_albums_are_told_apart_by_what_differs(library):
    for name, day in {"1": "2025-01-04", "2": "2025-03-01", "3": "2025-03-22"}.items():
        library.add(f"ann/{name}", COMPUTER, day, LEEDS)
    library.add("ann/4", COMPUTER, "2025-03-10", PARIS)
    library.add("ann/copy of 4", COMPUTER, "2025-03-10", PARIS)
    library.add("bob/1", COMPUTER, "2025-01-04", LEEDS)
    assert titles(library.caption()) == {
        "ann/1": "Computer Build, January 2025",
        "ann/2": "Computer Build, March 1, 2025",
        "ann/3": "Computer Build, March 22, 2025",
        "ann/4": "Computer Build in Paris, March 2025",
        "ann/copy of 4": "Computer Build in Paris, March 2025",
        "bob/1": "Computer Build in Leeds, January 2025",
    }


def test_the_owners_words_are_the_title_and_the_photos_give_alternatives(library):
    typed = ["Benny", "Christmas", "初日の出", "Journées 15 et 16", "XV años", "Grandpa funeral"]
    for name in (*typed, "2019-06-simple-coffee-table"):
        library.add(name, COMPUTER, "2019-06-14", ROME)
    rows = library.caption()
    tidied = {"2019-06-simple-coffee-table": "Simple Coffee Table, June 2019"}
    assert titles(rows) == {name: name for name in typed} | tidied
    sources = {(row["title_source"], row["title_status"]) for row in rows.values()}
    assert sources == {("name", "ok")}
    assert rows["Benny"]["title_alternatives"][0] == "Computer Build in Rome, June 2019"
    assert rows["Grandpa funeral"]["title_alternatives"] == ["Rome, June 2019"]
    assert rows["Grandpa funeral"]["suggested_summary"] == "6 photos from June 14, 2019 in Rome."


def test_a_name_is_never_displaced_by_a_suggestion_and_namesakes_gain_a_date(library):
    library.add("1", COMPUTER)
    assert titles(library.caption(one_owner=True)) == {"1": "Computer Build"}
    library.add("Computer Build", PENS)
    library.add("2023/Hike", CANYONS, "2023-05-06")
    library.add("2024/Hike", TUNDRA, "2024-05-06")
    found = titles(library.caption(one_owner=True))
    assert found.pop("1") != "Computer Build"
    assert list(found.values()) == ["Hike, 2023", "Hike, 2024", "Computer Build"]


def test_a_folder_names_its_cameras_subfolder_and_tells_namesakes_apart(library):
    library.add("Iceland 2019/DCIM/100CANON", TUNDRA)
    library.add("Tom funeral/2020-02-03", BAKING)
    library.add("Paris/Day 1", RIDE)
    library.add("Rome/Day 1", PENS)
    library.add("Trips/2021-04-05", CANYONS)
    assert [*titles(library.caption(one_owner=True)).values()] == [
        *("Iceland 2019", "Paris: Day 1", "Rome: Day 1"),
        *("Photos from February 3, 2020", "Red Rocks, April 2021"),
    ]


def test_a_frame_may_have_an_albums_id_and_its_name(library):
    library.add("1", COMPUTER)
    photos = [f"{library.photos}/1/{n}.jpg" for n in range(6)]
    frame = pd.DataFrame({"album_id": [7] * 3 + [8] * 3, "image": photos})
    frame["album_name"] = ["my NAS / v2"] * 3 + [None] * 3
    rows = library.caption(frame)
    assert titles(rows)["7"] == "my NAS / v2"
    assert [row["title_source"] for row in rows.values()] == ["name", "photos"]


def test_a_date_in_a_name_outranks_those_of_the_files(library):
    library.add("2025-03-08", COMPUTER, "2025-04-20")
    assert titles(library.caption()) == {"2025-03-08": "Computer Build, March 2025"}


def test_a_barred_subject_gives_way_and_a_users_phrase_is_said(library, tmp_path):
    library.add("1", COMPUTER)
    (words := tmp_path / "words.txt").write_text("computer\n")
    row = library.caption(barred=words)["1"]
    assert row["title_source"] == "photos"
    said = [row["suggested_title"], row["suggested_summary"], *row["title_alternatives"]]
    assert "computer" not in str(said).lower()
    words.write_text("pc build\n")
    assert titles(library.caption(phrases=words)) == {"1": "PC Build"}


def test_a_table_gives_dates_and_places_and_its_coordinates_stay_out(library, tmp_path, caplog):
    caplog.set_level("DEBUG", "groupcap")
    library.add("x", COMPUTER)
    said = {
        "1": {"Lat": "41,8902", "Lng": "12,4922", "taken_at": "2024-05-06T10:00:00"},
        "2": {"place": "Lake District, England"},
        "3": {"location": "41.8902, 12.4922"},
    }
    table = write_jsonl(
        tmp_path / "albums.jsonl",
        [{"album": a, "image": f"photos/x/{n}.jpg", **said[a]} for a in said for n in range(6)],
    )
    rows = library.caption(table)
    assert [
        (r["suggested_title"], r["groupcap_place"], r["place_source"]) for r in rows.values()
    ] == [
        ("Computer Build in Rome, May 2024", "Rome, Italy", "table"),
        ("Computer Build in Lake District", "Lake District, England", "table"),
        ("Computer Build in Rome", "Rome, Italy", "table"),
    ]
    assert rows["2"]["place"] == "Lake District, England"
    side_tables = [gzip.decompress(each.read_bytes()) for each in Path(library.out).rglob("*.gz")]
    assert "8902" not in f"{rows} {side_tables} {library.summary!r} {caplog.text}"


def test_a_sidecar_gives_the_date_and_place_and_a_change_to_it_is_seen(library):
    library.add("Takeout/Google Photos/Untitled", COMPUTER)
    for night, (place, position) in enumerate({"Rome": ROME, "Paris": PARIS}.items(), 1):
        sidecar = {
            "photoTakenTime": {"timestamp": "1714989600"},
            "geoData": dict(zip(["latitude", "longitude"], position, strict=True)),
        }
        for n in range(6):
            write_jsonl(
                f"{library.photos}/Takeout 2/Google Photos/Untitled/{n}.jpg.json", [sidecar]
            )
        (row,) = library.nightly(night).values()
        assert row["suggested_title"] == f"Computer Build in {place}, May 2024"
    assert (row["change"], str(row["taken_from"].date())) == ("changed", "2024-05-06")


def test_an_album_that_cannot_be_read_is_titled_by_its_dates(library):
    library.add("1", COMPUTER)
    for name in ("2/IMG-20220121-WA0004.jpg", "3/1.jpg"):
        files.write(f"{library.photos}/{name}", b"broken")
    library.add("4", [Image.new("RGB", (64, 64), "white")] * 2)
    found = titles(library.caption())
    assert [found[album] for album in "234"] == ["Photos from January 21, 2022", None, "Photos"]


@pytest.mark.parametrize("command", ["nightly", "caption"])
def test_a_title_changes_only_when_it_is_no_longer_true(library, command):
    nights = iter(range(1, 9))

    def title():
        rows = library.nightly(next(nights)) if command == "nightly" else library.caption()
        return rows["1"]["suggested_title"]

    library.add("1", COMPUTER[:4], "2025-07-14", ROME)
    assert title() == "Computer Build in Rome, July 2025"
    library.add("1", BAKING[:1], "2025-09-01", PARIS, start=4)
    library.add("2", COMPUTER[2:], "2025-07-20", ROME)
    assert title() == title() == "Computer Build in Rome, July 2025"
    library.add("1", [*CANYONS, *RIDE], "2025-09-01", PARIS, start=5)
    assert "Rome" not in (changed := title())
    assert "Computer" not in changed


def test_the_owners_year_outranks_the_day_of_scanning(library):
    for name in (
        "1962 Family reunion",
        "1970s/Grandpa's garden",
        "Christmas 2022",
        "Class of 1994",
    ):
        library.add(name, BAKING[len(name) % 5 :][:2], "2023-01-04")
    rows = library.caption(one_owner=True)
    first, second, *_ = (row["title_alternatives"] for row in rows.values())
    assert "2023" not in f"{first} {second}"
    assert [bool(row["taken_from"]) for row in rows.values()] == [False, False, True, True]
    for name in ("7/1962", "7/4711", "8/1962"):  # the first two are albums' numbers
        library.add(name, BAKING[:2], "2023-01-04")
    rows = library.caption()
    assert (rows["7/1962"]["taken_from"].year, rows["8/1962"]["taken_from"]) == (2023, None)


def test_a_larger_album_is_counted_without_being_described_again(library):
    library.add("1", COMPUTER)
    assert library.nightly(1, max_targets=2)["1"]["suggested_summary"].startswith("6 photos")
    files.write(f"{library.photos}/1/more.jpg", tagged(PENS[0]))  # whose name is not sampled
    assert library.nightly(2, max_targets=2)["1"]["suggested_summary"].startswith("7 photos")
    assert library.summary.carried_over == 1


@pytest.mark.parametrize("command", ["nightly", "caption"])
def test_what_a_person_typed_stays_until_it_is_handed_back(library, tmp_path, caplog, command):
    nights = iter(range(1, 9))

    def run(**options):
        is_nightly = command == "nightly"
        return titles(
            library.nightly(next(nights), **options) if is_nightly else library.caption(**options)
        )

    library.add("1", COMPUTER)
    library.add("2", CANYONS)
    ours = run()
    row = {"group_id": "1", "caption": "=my  new NAS", "targets": ["/gone.jpg"], "references": []}
    assert run(keep=write_jsonl(tmp_path / "reviewed.jsonl", [row])) == ours | {"1": "=my new NAS"}
    library.add("1", RIDE, start=6)
    assert run()["1"] == run()["1"] == "=my new NAS"
    (edited := tmp_path / "edited.csv").write_text("group_id;title\n1;\ngone;Gone\n")
    assert "NAS" not in run(keep=edited)["1"]
    assert "--keep: 1 title found no album with that id" in caplog.text
    edited.write_text("album,title\na,Mine\n")
    with pytest.raises(InputError, match=r"needs the columns .* group_id and title$"):
        run(keep=edited)


def test_album_options_are_refused_for_other_input(library, tmp_path):
    library.add("1", COMPUTER[:1])
    groups = write_jsonl(tmp_path / "g.jsonl", [{"group_id": "g", "targets": ["photos/1/0.jpg"]}])
    with pytest.raises(InputError, match="for albums, and"):
        library.caption(groups, events=True)
    assert titles(library.caption(groups)) == {"g": None}


def screenshot():
    image = Image.new("RGB", (360, 640), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 360, 60), "#075e54")
    draw.text((20, 20), "9:41   Messages", "white", font_size=20)
    for n, text in enumerate(["Are you on the trail?", "Yes, nearly there", "See you at six"] * 3):
        left, top = 20 + 100 * (n % 2), 80 + 60 * n
        draw.rounded_rectangle((left, top, left + 220, top + 40), 12, ["#eee", "#dcf8c6"][n % 2])
        draw.text((left + 10, top + 10), text, "black", font_size=18)
    return image


def test_highlights_are_good_photos_and_no_two_are_the_same(library):
    good = [Image.open(path) for path in CANYONS]
    bad = [screenshot(), Image.new("RGB", (400, 300), "gray")]
    bad += [good[3].filter(ImageFilter.GaussianBlur(5)), good[4].point(lambda value: value // 7)]
    library.add("1", [*bad, *good[:3], good[0].crop((4, 4, *good[0].size))])
    library.add("2", [screenshot()])
    rows = library.caption()
    assert "".join(sorted(Path(each).stem for each in rows["1"]["highlights"])) in ("456", "567")
    assert rows["2"]["cover"] == f"{library.photos}/2/0.jpg"


@pytest.mark.parametrize(
    ("caption", "title"),
    [
        ("dogs in snow", "Dogs in the Snow"),
        ("woman with cowboy hat", "Woman with a Cowboy Hat"),
        ("child riding elephant", "Child Riding an Elephant"),
        ("dog jumping over fence", "Dog Jumping over a Fence"),
        ("bread on cutting board", "Bread on a Cutting Board"),
        ("girls in red dresses at night", "Girls in Red Dresses at Night"),
        ("man in front of building", "Man in Front of a Building"),
        ("people playing table tennis", "People Playing Table Tennis"),
        ("orange sleeping bag", "Orange Sleeping Bag"),
        ("pizza with cheese", "Pizza with Cheese"),
        ("jack-o-lanterns and tv", "Jack-O-Lanterns and TV"),
        ("hut-to-hut hike", "Hut-to-Hut Hike"),
    ],
)
def test_a_caption_as_a_title(caption, title):
    assert title_case(with_articles(caption)) == title
