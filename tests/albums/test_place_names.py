import re

import pytest

from groupcap.albums.moments import Moment
from groupcap.albums.places.gazetteer import Area, gazetteer
from groupcap.albums.places.home import Home
from groupcap.albums.places.locating import places_of
from groupcap.albums.places.names import LANGUAGES, names_in
from groupcap.photos.exif import Position

MUNICH, ROME, LONDON, KYOTO = (48.14, 11.58), (41.9, 12.48), (51.51, -0.12), (35.01, 135.77)
FLORENCE, SIENA, MADRID = (43.77, 11.25), (43.32, 11.33), (40.42, -3.7)
YELLOWSTONE, WIESLOCH = (44.6, -110.5), (49.295, 8.698)
LOWER_SAXONY = [(52.37, 9.73), (53.14, 8.21)]


def places(*positions):
    return places_of([Moment(None, Position(*each)) for each in positions], Home())


def said(language, *positions):
    """The first that can be said, as a title chooses."""
    return next(filter(None, (place.said_in(language) for place in places(*positions))))


@pytest.mark.parametrize(
    ("language", "positions", "name", "full_name"),
    [
        ("de", [MUNICH], "München", "München, Deutschland"),
        ("it", [MUNICH], "Monaco di Baviera", "Monaco di Baviera, Germania"),
        ("fr", [ROME], "Rome", "Rome, Italie"),
        ("pt-BR", [LONDON], "Londres", "Londres, Reino Unido"),
        ("ja", [ROME], "ローマ", "イタリア・ローマ"),
        ("ja", [KYOTO], "京都", "日本・京都"),
        ("zh", [ROME], "罗马", "意大利罗马"),
        ("de", [FLORENCE, SIENA], "Toskana", "Toskana, Italien"),
        ("fr", [ROME, SIENA], "Latium et Toscane", "Latium et Toscane, Italie"),
        ("es", [MADRID, ROME], "Italia y España", "Italia y España"),
        ("es", [MUNICH, ROME], "Alemania e Italia", "Alemania e Italia"),
        ("zh", [MUNICH, ROME], "德国和意大利", "德国和意大利"),
        ("de", [YELLOWSTONE], "Yellowstone-Nationalpark", "Yellowstone-Nationalpark, USA"),
        ("de", [(46.02, 7.75), (46.97, 11.01)], "Alpen", "Alpen"),
        ("fr", [(49.25, 19.98)], "Zakopane", "Pologne"),  # near it
        ("zh", [(1.28, 103.85)], "新加坡", "新加坡"),
        ("fr", [(31.7767, 35.2345)], "Jérusalem", "Jérusalem"),  # disputed, so with no country
        ("pt", [(51.75, -1.26)], "Oxford", "Oxford, Reino Unido"),
        ("es", [WIESLOCH], "Wiesloch", "Wiesloch, Alemania"),
    ],
)
def test_a_place_has_its_own_name_in_each_language(language, positions, name, full_name):
    assert said(language, *positions)[:2] == (name, full_name)


@pytest.mark.parametrize(
    ("language", "positions", "full_name"),
    [
        ("nl", [MUNICH], "München, Duitsland"),
        ("pl", [FLORENCE], "Firenze, Włochy"),
        ("nl", LOWER_SAXONY, "Duitsland"),
        ("sv", [YELLOWSTONE], "Wyoming, USA"),
        ("ru", [MUNICH], "Германия"),
        ("ko", [MUNICH], "독일"),
        ("zh-Hant", [MUNICH], "德國"),
    ],
)
def test_a_language_with_no_data_has_countries_and_local_names(language, positions, full_name):
    assert said(language, *positions).full_name == full_name


def test_a_town_with_no_name_in_the_script_gives_way_to_its_region_and_country():
    found = [place.said_in("ja") for place in places((20.21, -87.46))]
    assert found[0] is None
    assert [place.name for place in found if place][-2:] == ["キンタナ・ロー州", "メキシコ"]


def test_english_is_as_it_was():
    assert all(place.said_in("en") is place for place in places(LONDON))


def test_a_tables_place_stays_in_the_owners_words():
    (place,) = places_of([Moment(place="Netherlands, by bike")], Home())
    assert place.said_in("ja")[:2] == ("Netherlands", "Netherlands, by bike")


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_country_has_an_everyday_name(language):
    names = [names_in(language).of([Area(country)]) for country in gazetteer().countries()]
    assert all(names)
    unfit = "[A-Za-z(]|行政" if language in ("ja", "zh") else r"\(|R\.?A\.?[ES]|Sonderv"
    assert [name for name in names if re.search(unfit, name)] == []
