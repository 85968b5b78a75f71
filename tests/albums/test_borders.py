from datetime import datetime

import pytest

from groupcap.albums.moments import Moment
from groupcap.albums.places.home import Home
from groupcap.albums.places.locating import places_of
from groupcap.photos.exif import Position

LA_PALMA = [(28.66, -17.91), (28.65, -17.94), (28.61, -17.92), (28.65, -17.88), (28.68, -17.77)]
ALPS = [(45.92, 6.87), (46.02, 7.75), (46.97, 11.01)]  # in three countries
YOSEMITE = [(37.74, -119.59), (37.87, -119.36)]


def places(*positions, home=None):
    """Of an album in July, whose owner took a photo at `home` in each month before."""
    album = [Moment(datetime(2025, 7, 1), Position(*each)) for each in positions]
    months = range(1, 7) if home else ()
    at_home = [[Moment(datetime(2025, month, 1), Position(*home))] for month in months]
    return places_of(album, Home.of([*at_home, album]))


def best(*positions):
    first = places(*positions)[0]
    return f"{first.link} {first.name}; {first.full_name}"


@pytest.mark.parametrize(
    ("position", "country"),
    [
        ((29.19, -102.97), "United States"),  # above Rio Grande Village
        ((-32.82, -69.91), "Argentina"),  # Puente del Inca
        ((42.3277, -83.0445), "United States"),  # Detroit's waterfront
        ((31.738, -106.487), "Mexico"),  # Ciudad Juárez
        ((47.646, 9.178), "Switzerland"),  # Kreuzlingen
        ((45.969, 8.973), "Italy"),  # Campione, an exclave
        ((55.917, -130.025), "United States"),  # Hyder
        ((-49.28, -72.985), "Argentina"),  # below Fitz Roy
        ((-29.583, 29.28), "Lesotho"),  # Sani Pass
        ((41.9035, 12.451), "Vatican City"),
        ((36.15, 29.592), "Greece"),  # Kastellorizo
        ((22.336, 103.844), "Vietnam"),  # in Thailand's time zone
        ((42.21, 20.74), "Kosovo"),  # in Serbia's
        ((-16.8, 179.9999), "Fiji"),
    ],
)
def test_every_place_near_a_border_is_on_the_right_side(position, country):
    assert {place.full_name.split(", ")[-1] for place in places(position)} == {country}


def test_a_position_on_a_border_has_no_place():
    assert places((49.0021, -122.7565)) == []  # the Peace Arch


@pytest.mark.parametrize(
    ("position", "names"),
    [
        ((44.61, 33.52), {"Sevastopol"}),
        ((34.09, 74.8), {"Srinagar"}),
        ((27.15, -13.2), {"Laayoune"}),
        ((31.7767, 35.2345), {"Jerusalem"}),
        ((35.34, 33.32), {"Kyrenia"}),
        ((46.84, 29.63), {"Tiraspol"}),
        ((31.741, 35.459), set()),  # Qumran
        ((33.3, 35.77), set()),  # Mount Hermon
        ((35.2, 79.5), set()),  # Aksai Chin
    ],
)
def test_in_disputed_territory_only_a_town_is_named(position, names):
    assert {place.full_name for place in places(position)} == names


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        (LA_PALMA, "on La Palma; La Palma, Spain"),
        ([(36.46, 25.38), (36.35, 25.4)], "on Santorini; Santorini, Greece"),
        (YOSEMITE, "in Yosemite National Park; Yosemite National Park, United States"),
        (ALPS, "in the Alps; Alps"),
        ([(46.02, 7.75), (46.62, 8.04)], "in the Alps; Alps, Switzerland"),
        ([(39.57, 2.65)], "in Palma; Palma, Spain"),
        (
            [(44.9, -110.4)],
            "in Yellowstone National Park; Yellowstone National Park, United States",
        ),
        ([(44.5, -109.9), (44.8, -109.5)], "in Wyoming; Wyoming, United States"),
    ],
)
def test_islands_ranges_and_parks_are_places(positions, expected):
    assert best(*positions) == expected


def test_a_town_is_named_with_the_small_country_inside_it():
    assert best(*[(41.8986, 12.4769)] * 2, (41.9035, 12.451)) == "in Rome; Rome, Italy"


@pytest.mark.parametrize(
    ("home", "album"),
    [
        (
            (28.76, -17.74),
            [*LA_PALMA[:2], (28.49, -17.85), (28.83, -17.94), (28.6, -17.78)],
        ),  # offshore
        ((47.26, 11.39), ALPS),
        ((37.54, -119.66), YOSEMITE),
        ((47.56, 7.59), [(46.95, 7.45), (47.05, 8.3)]),  # rounded, Basel is over the border
        ((53.8, -1.55), [(51.5, -0.12), (48.86, 2.35)]),  # one of two countries
    ],
)
def test_nothing_that_contains_the_home_is_named(home, album):
    assert places(*album)
    assert places(*album, home=home) == []


@pytest.mark.parametrize(
    ("home", "outing", "town"),
    [
        ((53.8, -1.55), (53.794, -1.752), "Bradford"),  # from Leeds
        ((52.16, 4.49), (52.24, 4.43), "Noordwijk-Binnen"),  # from Leiden
        ((49.41, 8.69), (49.295, 8.698), "Wiesloch"),  # from Heidelberg
        ((43.716, 10.4), (43.843, 10.505), "Lucca"),  # from Pisa
        ((51.38, -2.36), (51.32, -2.208), "Trowbridge"),  # from Bath
    ],
)
def test_a_town_close_to_home_is_an_outing_and_nothing_larger_is_named(home, outing, town):
    assert {place.name for place in places(outing, home=home)} == {town}
    assert places(home, home=home) == []


@pytest.mark.parametrize(
    ("home", "district"),
    [
        ((52.52, 13.4), (52.445, 13.575)),  # Berlin and Köpenick
        ((52.445, 13.575), (52.535, 13.2)),  # Köpenick and Spandau
        ((51.51, -0.12), (51.41, -0.3)),  # London and Kingston
        ((53.55, 10.0), (53.46, 9.98)),  # Hamburg and Harburg
        ((50.94, 6.96), (50.886, 7.058)),  # Cologne and Porz
        ((40.78, -73.97), (40.58, -73.97)),  # Manhattan and Coney Island
        ((35.69, 139.7), (35.71, 139.87)),  # Shinjuku and Edogawa
    ],
)
def test_no_district_of_the_homes_city_is_named(home, district):
    assert places(district)
    assert places(district, home=home) == []


def test_while_no_town_stands_out_each_may_be_the_home():
    towns = [(49.41, 8.69), (49.295, 8.698), (49.385, 8.57)]
    albums = [[Moment(datetime(2025, 1 + n, 1), Position(*at))] for n, at in enumerate(towns)]
    assert [places_of(album, Home.of(albums)) for album in albums] == [[], [], []]
