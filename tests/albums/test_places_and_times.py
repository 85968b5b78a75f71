from datetime import datetime

import pytest
from support.libraries import FLORENCE, KYOTO, LEEDS, OSAKA, PARIS, ROME, SIENA, SYDNEY, TOKYO

from groupcap.albums.coordinates import has_coordinates, position_in, position_of
from groupcap.albums.languages import find_language
from groupcap.albums.moments import Moment
from groupcap.albums.places.home import Home
from groupcap.albums.places.locating import places_of
from groupcap.albums.times import time_of
from groupcap.photos.exif import Position


def at(*positions, day=None):
    taken = day and datetime.fromisoformat(day)
    return [Moment(taken, position and Position(*position)) for position in positions]


def place(moments, home=Home()):  # noqa: B008
    return next((f"{p.link} {p.name}; {p.full_name}" for p in places_of(moments, home)), None)


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        ([KYOTO], "in Kyoto; Kyoto, Japan"),
        ([ROME] * 4 + [PARIS], "in Rome; Rome, Italy"),
        ([FLORENCE, SIENA], "in Tuscany; Tuscany, Italy"),
        ([KYOTO, OSAKA, TOKYO], "in Japan; Japan"),
        ([ROME, SIENA], "in Lazio and Tuscany; Lazio and Tuscany, Italy"),
        ([ROME, PARIS, ROME], "in France and Italy; France and Italy"),
        ([LEEDS, PARIS], "in France and the United Kingdom; France and United Kingdom"),
        ([ROME, PARIS, KYOTO], None),
        ([SYDNEY, None], "in Sydney; Sydney, Australia"),
        ([SYDNEY] + [None] * 9, None),
        ([(1.28, 103.85)], "in Singapore; Singapore"),
        ([(49.25, 19.98)], "near Zakopane; Poland"),
        ([(42.374, -71.117)], "near Boston; Massachusetts, United States"),  # Cambridge
        ([(40.7178, -74.0431)], "near New York; United States"),  # Jersey City
        ([(38.697, -9.206)], "near Lisbon; Portugal"),
        ([(30.0, -40.0)], None),  # at sea
    ],
)
def test_the_place_is_the_smallest_that_covers_the_album(positions, expected):
    assert place(at(*positions)) == expected


def test_home_is_left_out_and_a_long_stay_is_no_home():
    at_home = [at(LEEDS, day=f"2025-0{month}-01") for month in (1, 2, 3)]
    stay = [at(ROME, day=f"2025-07-{day:02}") for day in (1, 8, 15)]
    home = Home.of([*at_home, *stay])
    assert (place(at_home[0], home), place(stay[0], home)) == (None, "in Rome; Rome, Italy")
    assert (
        place(at((51.5, -0.12), (53.4, -2.98)), home) is None
    )  # only the home's country covers it
    assert place(at_home[0], Home.of(at_home[:2])) == "in Leeds; Leeds, United Kingdom"


def test_one_album_of_six_weeks_is_a_trip():
    album = [each for day in ("02-11", "03-01", "03-24") for each in at(ROME, day=f"2025-{day}")]
    assert place(album, Home.of([album])) == "in Rome; Rome, Italy"


@pytest.mark.parametrize(
    "cell",
    [
        *("48.85837, -2.29448", "48.85837,-2.29448", "48,85837; -2,29448", "geo:48.85837,-2.29448"),
        *("POINT(-2.29448 48.85837)", "Somewhere (48.85837 N, 2.29448 W)"),
        "48°51'30.1\"N 2°17'40.1\"W",
        [48.85837, -2.29448],
        {"lat": 48.85837, "lng": -2.29448},
        {"lon": -2.29448, "lat": 48.85837},
        {"type": "Point", "coordinates": [-2.29448, 48.85837]},
    ],
)
def test_coordinates_as_they_are_written(cell):
    assert has_coordinates(cell)
    assert position_in(cell) == pytest.approx((48.85837, -2.29448), abs=1e-4)
    assert position_of("48,85837 N", -2.29448) == pytest.approx(position_in(cell), abs=1e-4)


def test_a_table_may_name_the_place_and_the_home():
    albums = [[Moment(datetime(2025, month, 1), place="Leeds, UK")] for month in (1, 2, 3)]
    assert place(albums[0]) == "in Leeds; Leeds, UK"
    assert place(albums[0], Home.of(albums)) is None


@pytest.mark.parametrize(
    ("days", "latitude", "words", "phrase"),
    [
        ("2025-07-14", None, "July 14, 2025|July 2025|2025", "from July 14, 2025"),
        ("2025-07-14 2025-07-16", None, "Jul 14-16, 2025|July 2025|2025", "over 3 days"),
        ("2025-06-02 2025-08-30", 50, "|Summer 2025|2025", "from summer 2025"),
        ("2022-12-02 2023-02-20", 50, "|Winter 2022-23|2022-2023", "from winter 2022-23"),
        ("2022-12-31 2023-01-01", -38, "|December 2022|2022", "over 2 days"),
        ("2025-06-02 2025-08-30", -40, "|Winter 2025|2025", "from winter 2025"),
        ("2025-06-02 2025-08-30", 5, "||2025", "from 2025"),
        ("2025-06-20 2025-07-10", None, "|June-July 2025|2025", "from June-July 2025"),
        ("2019-01-02 2021-05-06 2023-07-08", 50, "||2019-2023", "from 2019-2023"),
        (
            "2011-01-02" + " 2025-07-14" * 4,
            None,
            "July 14, 2025|July 2025|2025",
            "from July 14, 2025",
        ),
    ],
)
def test_times(days, latitude, words, phrase):
    time = time_of([datetime.fromisoformat(day) for day in days.split()], latitude)
    english = find_language("en")
    said = "|".join(english.date(when) if when else "" for when in time[:3])
    assert said.replace("\N{EN DASH}", "-") == words
    summary = english.summary(time, True, None, [])
    assert summary.replace("\N{EN DASH}", "-") == f"{{photos}} {phrase}."


def test_a_sample_says_only_how_long_the_album_lasted_at_least():
    time = time_of([datetime(2025, 7, 14), datetime(2025, 7, 16)], None)
    assert find_language("en").summary(time, False, None, []) == "{photos} over at least 3 days."
