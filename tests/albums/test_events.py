import pytest
from PIL import Image
from support.aws import amazon, moto  # noqa: F401
from support.libraries import (
    BAKING,
    FLORENCE,
    LEEDS,
    PARIS,
    RIDE,
    ROME,
    SYDNEY,
    Library,
    add_album,
    tagged,
    titles,
)
from support.reading import GroupsIn
from support.samples import write_jsonl
from support.sharding import cut_finely
from support.xmp import packet

from groupcap.errors import RunError
from groupcap.storage import files, retries

THREE = [None] * 3


def events(source, **options):
    found = GroupsIn(source, events=True, **options)
    return {group.id: group.album.photos or len(group.targets) for group in found}


def test_a_roll_is_cut_at_pauses_and_a_trip_stays_whole(folder):
    days = {
        **dict.fromkeys(["2025-03-01", "2025-04-05", "2025-04-06", "2025-07-13"], LEEDS),
        **{"2025-07-14": ROME, "2025-07-15": ROME, "2025-07-16": FLORENCE, "2025-07-17": LEEDS},
    }
    for day, position in days.items():
        add_album(f"{folder}/DCIM/{day.replace('-', 'x')}", THREE, day, position)
    add_album(f"{folder}/DCIM/stray", [None], "2025-05-02")
    add_album(f"{folder}/DCIM/strays", [None] * 2, "2025-05-20")
    add_album(f"{folder}/DCIM/scans", [None] * 2)
    at_home = ["2025-03-01", "2025-04-05", "2025-04-06", "2025-07-13", "2025-07-17"]
    assert events(folder, one_owner=True) == dict.fromkeys(at_home, 3) | {
        "2025-07-14": 9,
        "2025-05": 3,
        "undated": 2,
    }


def test_two_outings_in_a_day_are_two_events_and_a_copy_counts_once(tmp_path):
    for copy in ("Photos from 2025", "Favourites"):
        add_album(tmp_path / copy, THREE, "2025-07-14", ROME)
    add_album(tmp_path / "Photos from 2025", THREE, "2025-07-14", FLORENCE, start=24)
    assert events(tmp_path) == {"2025-07-14": 3, "2025-07-14.2": 3}


def test_dates_come_from_any_format_from_names_and_from_tables(tmp_path):
    noise = Image.effect_noise((1200, 900), 90).convert("RGB")  # so that its tags lie far in
    for format in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF"):
        picture = noise if format == "WEBP" else None
        files.write(f"{tmp_path}/a.{format}", tagged(picture, "2025-07-14 10:00", format=format))
    files.write(f"{tmp_path}/IMG_20250714_103000.jpg", b"not even a photo")
    assert events(tmp_path) == {"2025-07-14": 6}
    rows = [
        {"owner": owner, "image": f"https://photos.invalid/{owner}{n}", "Taken at": taken}
        for owner in ("ann", "bob", None)
        for n, taken in enumerate(["2024-01-02T10:00:00Z", "2024-01-02 11:00", "1704196800"])
    ]
    table = write_jsonl(tmp_path / "roll.jsonl", rows)
    assert events(table) == {"ann/2024-01-02": 3, "bob/2024-01-02": 3}


def test_shards_do_not_change_events(tmp_path, monkeypatch):
    for owner in ("ann", "bob", "cy"):
        for part in range(3):
            add_album(tmp_path / owner / str(part), [None] * 20, "2025-07-14", start=20 * part)
    cut_finely(monkeypatch)
    assert events(tmp_path) == {f"{owner}/2025-07-14": 60 for owner in ("ann", "bob", "cy")}


def test_an_event_keeps_its_id_and_title_when_earlier_photos_arrive(tmp_path):
    library = Library(tmp_path)
    library.add("roll", RIDE[:5], "2025-07-14", ROME)
    library.add("roll", BAKING, "2025-09-01", start=10)
    before = library.nightly(1, events=True)
    assert list(before) == ["2025-07-14", "2025-09-01"]
    library.add("from a friend", RIDE[5:], "2025-07-13", ROME)
    after = library.nightly(2, events=True)
    assert titles(after) == titles(before)
    assert after["2025-07-14"]["suggested_summary"].startswith("6 photos over 2 days in Rome")
    assert library.summary.deleted == 0


def test_photos_that_share_only_a_name_and_a_day_all_count(tmp_path):
    for n in range(5):
        picture = Image.new("RGB", (16, 16), (60 * min(n, 3), 0, 0))  # the last is a copy
        files.write(f"{tmp_path}/{n}/original.jpg", tagged(picture))
    rows = [
        {"owner": owner, "image": f"{root}/{n}/original.jpg", "taken": "2025-07-14"}
        for owner, root in (("ann", tmp_path), ("bob", "https://photos.invalid"))
        for n in range(5)
    ]
    table = write_jsonl(tmp_path / "roll.jsonl", rows)
    assert events(table) == {"ann/2025-07-14": 4, "bob/2025-07-14": 5}


@pytest.mark.parametrize(
    ("days", "found"),
    [
        ({1: ROME, 2: ROME, 5: ROME, 7: FLORENCE}, {1: 12}),
        ({1: ROME, 2: None, 3: None, 4: ROME, 5: None}, {1: 12, 5: 3}),
        ({1: ROME, 2: LEEDS, 4: ROME}, {1: 3, 2: 3, 4: 3}),
        ({5: ROME, 6: ROME, 9: None, 12: ROME}, {5: 6, 9: 3, 12: 3}),
        ({1: PARIS, 4: SYDNEY}, {1: 3, 4: 3}),
    ],
    ids=["days off", "days with no position", "home between", "two weekends", "two trips"],
)
def test_a_trip_outlasts_days_without_photos_or_positions(tmp_path, days, found):
    for month in (1, 2, 3, 4):
        add_album(tmp_path / f"home {month}", THREE, f"2025-0{month}-10", LEEDS)
    for day, position in days.items():
        add_album(tmp_path / str(day), THREE, f"2025-07-{day:02}", position)
    july = {int(name[-2:]): n for name, n in events(tmp_path).items() if "-07-" in name}
    assert july == found


def test_an_archived_or_empty_photo_stops_nothing_and_an_outage_does(amazon, monkeypatch):  # noqa: F811
    add_album(f"{amazon.uri}/roll", THREE, "2025-07-14")
    amazon.put("roll/IMG_20250714_103000.jpg", tagged(), StorageClass="GLACIER")
    amazon.put("roll/empty.jpg", b"")
    assert events(f"{amazon.uri}/roll") == {"2025-07-14": 4, "undated": 1}
    monkeypatch.setattr(retries, "OUTAGE_SECONDS", 0)
    amazon.fault = lambda method, path: 500 if path.endswith(".jpg") else None
    with pytest.raises(RunError, match=r"500|InternalError"):
        events(f"{amazon.uri}/roll")


def test_a_sidecar_s_date_of_creation_counts_only_for_want_of_another(tmp_path):
    said = {"a": "xmp:CreateDate", "b": "exif:DateTimeOriginal", "c": "xmp:CreateDate"}
    for number, (name, tag) in enumerate(said.items(), 1):
        add_album(tmp_path / name, THREE, None if name == "c" else "2019-07-14", start=3 * number)
        for photo in list((tmp_path / name).iterdir()):
            files.write(f"{photo}.xmp", packet({tag: f"2024-0{number}-20T10:00:00"}))
    assert events(tmp_path) == {"2019-07-14": 3, "2024-02-20": 3, "2024-03-20": 3}


def test_a_table_s_day_leaves_the_camera_its_hours(tmp_path):
    add_album(tmp_path, THREE, "2025-07-14")
    add_album(tmp_path, THREE, "2025-07-14", start=60)
    rows = [{"image": each.name, "taken": "2025-07-14"} for each in tmp_path.iterdir()]
    table = write_jsonl(tmp_path / "roll.jsonl", rows)
    assert events(table, one_owner=True) == {"2025-07-14": 3, "2025-07-14.2": 3}
