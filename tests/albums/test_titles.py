"""Titles of real photos, by the real encoder."""

import gzip
from pathlib import Path

import numpy as np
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
    Library,
    tagged,
    titles,
)
from support.samples import write_jsonl

from groupcap import InputError
from groupcap.albums.names import read_name
from groupcap.albums.occasions import catalogue, embed
from groupcap.albums.occasions.recognition import recogniser
from groupcap.albums.subjects import best_subject
from groupcap.albums.wording import title_case, with_articles
from groupcap.storage import files


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path)


def test_a_title_has_the_occasion_the_place_and_the_time(library):
    library.add("DCIM", COMPUTER, "2025-07-14", KYOTO)
    library.add("New folder", CANYONS)
    rows = library.caption()
    assert titles(rows) == {
        "DCIM": "Computer Build in Kyoto, July 2025",
        "New folder": "Hiking in the United States",
    }
    built, hike = rows.values()
    assert built["suggested_summary"].startswith("6 photos from July 14, 2025 in Kyoto: ")
    assert (built["place"], built["place_source"]) == ("Kyoto, Japan", "gps")
    assert (hike["place"], hike["place_source"]) == ("United States", "sight")
    assert built["highlights"][0] == built["cover"]
    assert "DCIM: Computer Build in Kyoto, July 2025" in str(library.summary)
    rows = library.caption(places=False)
    assert titles(rows) == {"DCIM": "Computer Build, July 2025", "New folder": "Hiking"}
    assert {(row["place"], row["place_source"]) for row in rows.values()} == {(None, None)}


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


def test_a_name_is_evidence_unless_the_photos_contradict_it(library):
    for name in ("a/2019_anna's_birthday_photos", "b/bday", "c/Grandpa funeral"):
        library.add(name, BAKING)
    library.add("d/wedding", COMPUTER)
    library.add("e/Utah 2019", CANYONS)
    library.add("f/Zion with Dad", CANYONS)
    for name in ("g/Bday party to print", "g/Bday party", "g/DCIM"):
        library.add(name, BAKING)
    rows = library.caption()
    assert list(titles(rows).values()) == [
        "Anna's Birthday, 2019",
        "Birthday Party",
        "Grandpa Funeral",
        "Computer Build",
        "Hiking in Utah, 2019",
        "Zion with Dad: Hiking in the United States",
        *["Birthday Party"] * 3,
    ]
    assert rows["c/Grandpa funeral"]["suggested_summary"] == "6 photos."
    assert rows["e/Utah 2019"]["place"] is None


@pytest.mark.parametrize(
    "name", ["DCIM", "New folder (2)", "100APPLE", "Photos from 2019", "2021-07-04", "album 7", "."]
)
def test_names_that_say_nothing(name):
    assert not read_name(name).words


@pytest.mark.parametrize(
    "name",
    [
        "funeral2019",
        "GrandpaFuneral",
        "Dad's wake",
        "In loving memory",
        "Omas Urnenbeisetzung",
        "葬式",
    ],
)
def test_names_of_solemn_albums(name):
    assert read_name(name).occasion.title == "Funeral"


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
    library.add("a", COMPUTER)
    for name in ("b/IMG-20220121-WA0004.jpg", "c/1.jpg"):
        files.write(f"{library.photos}/{name}", b"broken")
    library.add("d", [Image.new("RGB", (64, 64), "white")] * 2)
    found = titles(library.caption())
    assert [found[album] for album in "bcd"] == ["Photos from January 21, 2022", None, "Photos"]


@pytest.mark.parametrize("command", ["nightly", "caption"])
def test_a_title_changes_only_when_it_is_no_longer_true(library, command):
    nights = iter(range(1, 9))

    def title():
        rows = library.nightly(next(nights)) if command == "nightly" else library.caption()
        return rows["a"]["suggested_title"]

    library.add("a", COMPUTER[:4], "2025-07-14", ROME)
    assert title() == "Computer Build in Rome, July 2025"
    library.add("a", BAKING[:1], "2025-09-01", PARIS, start=4)
    library.add("b", COMPUTER[2:], "2025-07-20", ROME)
    assert title() == title() == "Computer Build in Rome, July 2025"
    library.add("a", [*CANYONS, *RIDE], "2025-09-01", PARIS, start=5)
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
    assert [title.rpartition(" ")[2] for title in titles(rows).values()][:2] == [
        "1962",
        "1970\u20131979",
    ]
    assert [bool(row["taken_from"]) for row in rows.values()] == [False, False, True, True]
    for name in ("7/1962", "7/4711", "8/1962"):  # the first two are albums' numbers
        library.add(name, BAKING[:2], "2023-01-04")
    rows = library.caption()
    assert (rows["7/1962"]["taken_from"].year, rows["8/1962"]["taken_from"]) == (2023, None)


def test_a_larger_album_is_counted_without_being_described_again(library):
    library.add("a", COMPUTER)
    assert library.nightly(1, max_targets=2)["a"]["suggested_summary"].startswith("6 photos")
    files.write(f"{library.photos}/a/more.jpg", tagged(PENS[0]))  # whose name is not sampled
    assert library.nightly(2, max_targets=2)["a"]["suggested_summary"].startswith("7 photos")
    assert library.summary.carried_over == 1


@pytest.mark.parametrize("command", ["nightly", "caption"])
def test_what_a_person_typed_stays_until_it_is_handed_back(library, tmp_path, caplog, command):
    nights = iter(range(1, 9))

    def run(**options):
        is_nightly = command == "nightly"
        return titles(
            library.nightly(next(nights), **options) if is_nightly else library.caption(**options)
        )

    library.add("a", COMPUTER)
    library.add("b", CANYONS)
    ours = run()
    row = {"group_id": "a", "caption": "=my  new NAS", "targets": ["/gone.jpg"], "references": []}
    assert run(keep=write_jsonl(tmp_path / "reviewed.jsonl", [row])) == ours | {"a": "=my new NAS"}
    library.add("a", RIDE, start=6)
    assert run()["a"] == run()["a"] == "=my new NAS"
    (edited := tmp_path / "edited.csv").write_text("group_id;title\na;\ngone;Gone\n")
    assert "NAS" not in run(keep=edited)["a"]
    assert "--keep: 1 title found no album with that id" in caplog.text
    edited.write_text("album,title\na,Mine\n")
    with pytest.raises(InputError, match=r"needs the columns group_id and title$"):
        run(keep=edited)


def test_album_options_are_refused_for_other_input(library, tmp_path):
    library.add("a", COMPUTER[:1])
    groups = write_jsonl(tmp_path / "g.jsonl", [{"group_id": "g", "targets": ["photos/a/0.jpg"]}])
    with pytest.raises(InputError, match="--keep and --events are for albums"):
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
    library.add("a", [*bad, *good[:3], good[0].crop((4, 4, *good[0].size))])
    library.add("b", [screenshot()])
    rows = library.caption()
    assert "".join(sorted(Path(each).stem for each in rows["a"]["highlights"])) in ("456", "567")
    assert rows["b"]["cover"] == f"{library.photos}/b/0.jpg"


@pytest.mark.parametrize(
    ("evidence", "months", "expected"),
    [
        ("a birthday cake with candles", [], "Birthday Party"),
        ("a decorated christmas tree", [12], "Christmas"),
        ("a decorated christmas tree", [6], "People"),
        ("a coffin at a funeral", [], None),
        ("a patient in a hospital bed", [], None),
    ],
)
def test_one_telling_photo_decides_among_photos_of_people(evidence, months, expected):
    """Each photo is stood in for by a description of it, as far from it as real ones lie."""
    texts = catalogue.embeddings().unit([evidence, *["people talking"] * 9])
    photos = texts - catalogue.embeddings().unit(embed.texts()).mean(0)
    photos *= 0.1 / (photos * texts).sum(1, keepdims=True)
    sighting = recogniser().sight(photos.astype(np.float32), np.full(10, 0.1), months)
    row = {"caption": "older people", "status": "ok", "themes": None, "n_targets": 10}
    subject = best_subject(row, sighting, read_name("DCIM"))
    assert (subject and subject.text, sighting.is_solemn) == (expected, expected is None)


def test_the_shipped_embeddings_are_those_of_the_occasions():
    assert list(catalogue.embeddings().rows) == embed.texts()
    assert len(catalogue.occasions()) > 300
    families = {each.family.name: each.family for each in catalogue.occasions()}
    assert {name for each in families.values() for name in each.expected} <= set(families)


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
    ],
)
def test_a_caption_as_a_title(caption, title):
    assert title_case(with_articles(caption)) == title
