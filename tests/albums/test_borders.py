import pytest

from groupcap.albums.moments import Moment
from groupcap.albums.places.home import Home
from groupcap.albums.places.locating import places_of
from groupcap.photos.exif import Position

LA_PALMA = [(28.66, -17.91), (28.65, -17.94), (28.61, -17.92), (28.65, -17.88), (28.68, -17.77)]
ALPS = [(45.92, 6.87), (46.02, 7.75), (46.97, 11.01)]  # in three countries
YOSEMITE = [(37.74, -119.59), (37.87, -119.36)]


def places(*positions, home=None):
    """A home's spot is rounded, as `Home.of` rounds it."""
    spots = [Position(round(home[0], 1), round(home[1], 1))] if home else []
    return places_of([Moment(None, Position(*each)) for each in positions], Home(spots))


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
