from collections import Counter
from datetime import UTC, date, datetime

import openpyxl
import pytest
from support.reading import GroupsIn
from support.samples import write_jsonl

from groupcap.albums.remarks import add_remarks, conclude

CLOCK = "2025-07-14 18:30:00"


def group(tmp_path, **cells):
    row = {"album": "a", "image": "https://photos.invalid/1.jpg", **cells}
    (found,) = GroupsIn(write_jsonl(tmp_path / "albums.jsonl", [row]))
    return found


def note(tmp_path, **cells):
    return group(tmp_path, **cells).album.notes[0]


def told(**columns):
    add_remarks(columns, remarks := Counter())
    return conclude([remarks], skipped := Counter()), skipped


@pytest.mark.parametrize(
    ("cells", "taken"),
    [
        (
            "Jul 14, 2025|14 July 2025|14-Jul-25|July 14th, 2025|Monday, July 14, 2025|14JUL2025|"
            "14. Juli 2025|14 juil. 2025|14 de julio de 2025|2025年7月14日|2025. 7. 14.|20250714|"
            "14/07/2025|7/14/25|14.07.2025|14. 7. 2025|14-07-2025|45852|45852.0|'2025-07-14|"
            '="2025-07-14"|2025/7/14|2025-Jul-14|4.5852E+04',
            "2025-07-14 00:00:00",
        ),
        (
            "2025-07-14 6:30 PM|2025:07:14 18:30:00+02:00|2025-07-14T18:30:00.123Z|20250714183000|"
            "20250714T183000Z|20250714_183000|45852.7708333333|45852,7708333333|1752517800|"
            "1752517800000|1752517800000000|1752517800000000000|1.7525178E+09|"
            "14.07.2025, 18.30 Uhr|14/07/2025 18h30|Mon Jul 14 18:30:00 2025|"
            "\u200e7/\u200e14/\u200e2025 \u200f6:30\u202fPM|Jul 14, 2025 at 6:30 p.m.|"
            "Mon Jul 14 2025 18:30:00 GMT+0200 (Central European Summer Time)|18:30 14/07/2025|"
            "Mon, 14 Jul 2025 18:30:00 GMT|Monday July 14,2025 6:30 PM GMT|"
            "2025-07-14 18:30:00 +0000 UTC|2025-07-14 18:30:00-05|Mon 7/14/25 6:30pm|"
            "Montag, 14. Juli 2025 um 18:30|14.07.25 18:30|2025-07-14T18:30+02:00[Europe/Rome]",
            CLOCK,
        ),
        ("7/14/62|14-Jul-62|-235699200", "1962-07-14 00:00:00"),
        (
            "03/04/2025|25-07-14|2025|July 2025|Jul-25|14 July|18:30|#VALUE!|2025-02-30|2025-14-07|"
            "1.75E+09|2025-07-14 to 2025-07-16|14-16 July 2025|before 2025-07-14|1970-01-01|0|"
            "2025-07-14 - 2025-07-16|2025-07-14 or so|14/15 July|July 14-16|2025-07-14/16|9E+99|"
            "2025-07-14 25:00|10:00 - 11:00 2025-07-14|2025-7-1-4",
            "None",
        ),
    ],
    ids=["days", "times", "old", "unread"],
)
def test_dates_as_they_are_written(tmp_path, cells, taken):
    found = {cell: str(note(tmp_path, taken=cell).taken) for cell in cells.split("|")}
    assert {cell: each for cell, each in found.items() if each != taken} == {}


@pytest.mark.parametrize(
    ("cells", "degrees"),
    [
        (
            "1.7226-|(1.7226)|\u22121,7226|\u20131.7226|- 1.7226|W 1.7226|1.7226w|1.7226° West|"
            "-1.7226E+00|-1,7226E+00|'-1.7226|1 43 21.4 W|-1:43:21.4|1º43\u203221.4\u2033W|"
            "1 deg 43' 21.4\" W|W1°43.356'|1,43.356W|-1.7226 W",
            -1.7226,
        ),
        ("4.34672E+01|43.4672E|+43.4672|E43.4672", 43.4672),
        ("#DIV/0!|1.7226 N|-1.7226 E|1.7226 O|1.722.600|17226|1°75'|about 2|2025-01-07|1e99", None),
    ],
    ids=["west", "east", "unread"],
)
def test_degrees_as_they_are_written(tmp_path, cells, degrees):
    found = {cell: note(tmp_path, lat=52, lon=cell).longitude for cell in cells.split("|")}
    assert found == dict.fromkeys(found, degrees and pytest.approx(degrees, abs=1e-4))


def test_pairs_as_they_are_written(tmp_path):
    cells = (
        "33.8568- 151.2153|151.2153 E, 33.8568 S|S 33 51.408 E 151 12.918|-33,8568, 151,2153|"
        "33 51 24.5 S 151 12 55.1 E|-33.8568+151.2153+012.0/|(-33.8568, 151.2153)|"
        "POINT Z (151.2153 -33.8568 12)|geo:-33.8568,151.2153,12|Lon: 151.2153 Lat: -33.8568|"
        'https://maps.invalid/@-33.8568,151.2153,15z|{"lat": -33.8568, "alt": 3, "lng": 151.2153}'
    )
    found = {cell: note(tmp_path, gps=cell)[2:4] for cell in cells.split("|")}
    assert found == dict.fromkeys(found, pytest.approx((-33.8568, 151.2153), abs=1e-4))
    for cell in ("48,85", "Room 1.20, floor 3", "#DIV/0!, 12.4922", "12.49,41.89,20", "0.0, 0.0"):
        assert note(tmp_path, location=cell).latitude is None, cell


@pytest.mark.parametrize("latitude", ["33.8568", "33 deg 51' 24.5\" S"])
def test_a_side_in_a_column_of_its_own(tmp_path, latitude):
    cells = {"GPSLatitude": latitude, "GPSLatitudeRef": "South", "Longitude (deg)": 151.2153}
    assert note(tmp_path, **cells)[2:4] == pytest.approx((-33.8568, 151.2153), abs=1e-4)


def test_a_workbook_s_format_does_not_round_a_position(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["album", "image", "taken", "lat", "lon"])
    sheet.append(["a", "1.jpg", datetime(2025, 7, 14, 18, 30), 43.4672, -1.7226])
    sheet["D2"].number_format = sheet["E2"].number_format = "0"
    book.save(tmp_path / "albums.xlsx")
    (found,) = GroupsIn(tmp_path / "albums.xlsx")
    assert found.album.notes[0][1:4] == (datetime.fromisoformat(CLOCK), 43.4672, -1.7226)


@pytest.mark.parametrize(
    "cells",
    [
        {"location": "48 51 30 N 2 17 40 E", "gps": "u09tunq", "city": "48.85837, 2.29448"},
        {"place": "V75V+8Q Paris", "geo": "31U DQ 48251 11932", "location": "two.blue.words"},
        {"home_lat": 48.85837, "longitudeE7": 22944800, "geometry": "0101000000"},
        {"exif": {"GPSLatitude": 48.85837}, "remark": "at 48.85837,2.29448", "at": "48°51'30\"N"},
    ],
)
def test_no_position_reaches_the_output(tmp_path, cells):
    others = {"long_text": "1,000 to 2,000", "scores": [0.12345, 0.54321], "town": "Paris 7"}
    others["country"] = "U.S.A."
    found = group(tmp_path, **cells, **others)
    assert found.columns == {"album": "a", **dict.fromkeys(cells), **others}
    assert found.album.notes[0].place == "U.S.A."


def test_a_column_settles_the_order_of_day_and_month(caplog):
    assert told(taken=["03/04/2025", "14/07/2025"]) == ({"taken": True}, {})
    assert told(taken=["03/04/2025", "7/14/2025"]) == ({"taken": False}, {})
    assert told(taken=[date(2025, 7, 14), datetime.now(UTC), "04/04/2025", "NULL"]) == ({}, {})
    assert not caplog.text
    for others in ([], ["14/07/2025", "7/14/2025"]):
        assert told(taken=["03/04/2025", *others]) == ({}, {"ambiguous_date": 1})
    assert "column taken: '03/04/2025' may have the day or the month first; write" in caplog.text


def test_cells_that_are_not_used_are_told_without_their_position(caplog):
    _, skipped = told(
        Lat=["#DIV/0!", 43.4672, 43.4672, 0, None],
        Lon=[11.8851, "11.8851 O", None, 0, ""],
        gps=["43.4672"] + [None] * 4,
        place=["14 Elm Road", "Rome", "43.4672, 11.8851", None, None],
        taken=["last summer", None, None, None, None],
        shot_at=[None, "43.4672", None, None, None],
    )
    assert skipped == {"unreadable_position": 4, "unreadable_place": 1, "unreadable_date": 2}
    assert "column Lat: '#DIV/0!' gives no position; write" in caplog.text
    assert "column Lon: a value of the form '99.9999 O'" in caplog.text
    assert "'last summer'" in caplog.text
    assert not any(each in caplog.text for each in ("4672", "8851", "Elm"))
