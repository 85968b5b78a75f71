"""An album's name and language: where a table has them, and what a name says."""

from datetime import datetime

import pyarrow as pa
import pytest
from support.reading import GroupsIn
from support.samples import write_jsonl

from groupcap.albums.moments import Moment
from groupcap.albums.names import Name, is_generic, read_name
from groupcap.albums.years import within_years, years_named
from groupcap.inputs.language_codes import language_code


def albums(tmp_path, header, *rows, as_frame=False, **options):
    header = ["image", *header.split(",")]
    rows = [dict(zip(header, [f"{n}.jpg", *row], strict=True)) for n, row in enumerate(rows)]
    source = pa.Table.from_pylist(rows) if as_frame else write_jsonl(tmp_path / "a.jsonl", rows)
    return GroupsIn(source, **options)


def names(groups):
    return {group.id: group.album.name for group in groups}


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("album_id,album_name", None),
        ("Album ID,albumTitle", None),
        ("album,album_name", None),
        ("album_id,album", {"album_name": "album"}),
        ("set,title", {"album": "set", "album_name": "title"}),
    ],
)
def test_the_id_makes_the_group_and_the_name_is_kept_whole(tmp_path, header, columns, as_frame):
    rows = [("1", "AC/DC live"), ("1", None), ("2", "AC/DC live"), ("rome", ""), ("4", "NULL")]
    found = albums(tmp_path, header, *rows, columns=columns, as_frame=as_frame)
    assert names(found) == {"1": "AC/DC live", "2": "AC/DC live", "rome": "", "4": ""}


@pytest.mark.parametrize("column", ["album", "album_id", "album_name", "album_title"])
def test_one_column_is_both_and_a_photos_own_title_is_neither(tmp_path, column):
    found = albums(tmp_path, f"user_id,user_name,{column},title,name", (7, "Ann", "Rome", "a", "b"))
    assert names(found) == {"7/Rome": "Rome"}


def test_album_beside_album_id_gives_the_group_and_namesakes_stay_apart(tmp_path):
    rows = [(10, "Rome"), (9, "Rome"), (9, "Rome"), (11, "Oslo"), (12, "")]
    found = albums(tmp_path, "album_id,album", *rows)
    assert names(found) == {"Rome": "Rome", "Rome/10": "Rome", "Oslo": "Oslo", "12": ""}
    assert {group.id: len(group.targets) for group in found}["Rome"] == 2


def test_a_language_is_each_owners_own(tmp_path, caplog):
    rows = [("x", "a", ""), ("x", "b", "de-AT"), ("x", "c", "Deutsch"), ("x", "d", "nl")]
    rows += [("y", "a", "Elvish"), ("", "e", "fr"), ("", "f", None)]
    found = albums(tmp_path, "owner,album,Language", *rows)
    assert {group.id: group.album.language for group in found} == {
        **dict.fromkeys(["x/a", "x/b", "x/c"], "de"),
        **{"x/d": "nl", "y/a": None, "e": "fr", "f": None},
    }
    assert found.skipped == {"unknown_language": 2}
    assert "column Language: 'nl' is none of de, en, es" in caplog.text


@pytest.mark.parametrize(
    ("code", "cells"),
    [
        ("de", "de|DE|de-AT|de_DE.UTF-8|deu|ger|German|Deutsch|de-CH,de;q=0.9|German (Austria)"),
        ("pt", "pt_BR|por|Português (Brasil)|portugues|Brazilian Portuguese"),
        ("zh", "zh-Hans|zh_TW|cmn|Chinese|中文|简体中文|繁體中文|cn"),
        ("ja", "ja-JP|jpn|jp|日本語"),
        ("uk", "uk|Ukrainian|українська"),
        (None, "xx|12|und|?|Elvish"),
    ],
)
def test_languages_as_people_write_them(code, cells):
    assert {cell: language_code(cell) for cell in cells.split("|")} == dict.fromkeys(
        cells.split("|"), code
    )


def each(text):
    return [name.strip() for name in text.split("|")]


def test_what_machines_and_apps_name_says_nothing():
    made = each("""DCIM|100APPLE|101_FUJI|100canon|a07|7|b|72157719|.||IMG_2019|P1010023|14.06.19
        |a3f9c21|d41d8cd98f00b204e9800998ecf8427e|0f8fad5b-d9cb-469f-a165-70867728950e
        |8Z6K0icid3JvXoanZtDt|V1StGXR8_Z5jdHi6B-myT|alb_01H8XGJWBWBAQ4Z4N5E2K3M9PQ|New folder (2)
        |Camera|Camera Roll|Untitled|album 7|WhatsAppImages|Telegram Desktop|Screenshots|Downloads
        |WhatsApp Image 2019-07-04 at 12.30.45|Backup 2023-01-04|iPhone 12 Pro|Canon EOS 5D
        |Copy of Camera|drive-download-20190704T123456Z-001|com.instagram.android|Neuer Ordner (3)
        |dossier sans titre|Captures d'écran|Álbum de cámara|Nova pasta|Nuova cartella|Yeni klasör
        |Новая папка|新しいフォルダー (2)|新建文件夹|새 폴더|مجلد جديد|โฟลเดอร์ใหม่|2018-2019""")
    assert {name: read_name(name) for name in made} == dict.fromkeys(made, Name())


@pytest.mark.parametrize(
    ("date", "texts"),
    [
        ((2019,), "2019|Photos from 2019|2019年の写真|03-04-2019|June 28 - July 3, 2019"),
        ((2019, 7), "Juli 2019|2019年7月|2019_07|07-2019|du 1 au 5 juillet 2019|14.-16.07.2019"),
        ((2019, 7), "2019-07-04 - 2019-07-08|tháng 7 năm 2019|Photos de juil. 2019"),
        (
            (2019, 7, 14),
            "14Jul2019|2019-07-14|20190714_123456|14.7.2019|7/14/2019|Sunday, July 14, 2019",
        ),
        ((2019, 7, 14), "14 de julio de 2019|14 июля 2019|2019년 7월 14일|2019. 07. 14."),
    ],
)
def test_a_date_alone_gives_what_is_sure(date, texts):
    assert {n: read_name(n) for n in each(texts)} == dict.fromkeys(each(texts), Name(date=date))


def test_a_typed_name_stays_as_it_is():
    typed = each("""Benny|Bo|NYC|U2|Café|Dad|初日の出|XV años|F1|5K|A380|R2D2|ABBA|Saint-Malo|iPhone
        |McDonald|SoHo|YouTube|Jean-Pierre|COVID-19|Aix-en-Provence|U.S.A.|Journées 15 et 16|🎂
        |👨‍👩‍👧|2019-06-14 Anna's wedding|AC/DC live|mom and dad|OUR WEDDING|Rome (2)|#tbt|New York
        |Van photos|Camera club|Pasta|Nova|Anh|April|Domingo|Marco 2019|Day out 2019|4th of July
        |2019年7月京都|我的猫|제주도|Новый год|दिवाली|สงกรานต์|Day 1|RetroBooth|Apple|Fuji 2019""")
    assert [read_name(name)[:2] for name in typed] == [(name, ()) for name in typed]
    assert read_name(" Cafe\u0301\t\x00 Nero\u200b ").words == "Café Nero"
    assert read_name("Copy of Rome - Copy (2)").words == "Rome"


SLUGS = {
    "2019-06-simple-coffee-table": ("Simple Coffee Table", (2019, 6)),
    "beef": ("Beef", ()),
    "decade": ("Decade", ()),
    "cafe2019": ("Cafe", (2019,)),
    "esp32-radio": ("Esp32 Radio", ()),
    "Trip_to_NYC_2019": ("Trip to NYC", (2019,)),
    "03-the-long-walk": ("The Long Walk", ()),
    "10-years-together": ("10 Years Together", ()),
    "apollo-11-2019": ("Apollo 11", (2019,)),
    "2019-06-3d-printer": ("3D Printer", (2019, 6)),
    "03-04-2019_picnic": ("Picnic", (2019,)),
    "20190614_Saint-Malo": ("Saint-Malo", (2019, 6, 14)),
    "rome-june-2019": ("Rome", (2019, 6)),
    "womens-march-2017": ("Womens March", (2017,)),
    "summer-of-1969": ("Summer of 1969", ()),
    "my-1967-mustang": ("My 1967 Mustang", ()),
    "kia-2000": ("Kia 2000", ()),
    "season-2019-20": ("Season 2019-20", ()),
    "half-marathon-13.1": ("Half Marathon 13.1", ()),
    "iPhone_repair": ("iPhone Repair", ()),
    "rome-3f9a8c1d": ("Rome", ()),
    "2019-06-東京": ("東京", (2019, 6)),
}


def test_a_slug_is_spelt_out():
    assert {slug: read_name(slug)[:2] for slug in SLUGS} == SLUGS
    assert read_name("noël-chez-mamie", "fr").words == "Noël chez mamie"
    assert read_name("urlaub_am_Meer", "de").words == "Urlaub am Meer"


def test_words_that_hold_a_date_take_no_other():
    dated = each("Rome 2019|2019-06-14 Zoo|東京2019|4th of July|Summer '19|Zoo 14.06.19|1970s-cars")
    assert [name for name in dated if not read_name(name).is_dated] == []
    assert not any(read_name(name).is_dated for name in each("rome-2019|Route 66|2000m row|5K"))


def test_solemn_names():
    solemn = each("""funeral2019|GrandpaFuneral|Dad's wake|In loving memory|Omas Urnenbeisetzung
        |obseques-papy|葬式|Похороны деда|NICU days""")
    others = each("Memorial Day|Road trip|Hospitality|Wakeboarding|Enterrement de vie de garçon")
    assert [name for name in solemn + others if read_name(name).is_solemn] == solemn


def test_kinds_of_pictures_are_no_people():
    kinds = each("Scans|Camera Roll|DCIM|iPhone|Eigene Bilder|Téléchargements|写真")
    others = each("ann|user1|2019|Van|Nova|Ann Google|")
    assert [name for name in kinds + others if is_generic(name)] == kinds


YEARS = {
    "1962 Family reunion": [1962, 1962],
    "1970s/Grandpa's garden": [1970, 1979],
    "School 1962-65": [1962, 1965],
    "2011-12 Zoo": [2011, 2011],
    "1998_2003": [1998, 2003],
    "Xmas1985": [1985, 1985],
    "Mai 2000": [2000, 2000],
    "1962": [1962, 1962],
    **{name: [] for name in each("Kia 2000|Class of 1994|Mars 2099|IMG_2019|Backup 2023|a2019f3c")},
}


def test_the_years_in_a_name_or_its_folders():
    found = years_named([(path, path.rpartition("/")[2]) for path in YEARS], "")
    assert dict(zip(YEARS, found, strict=True)) == YEARS


def test_an_albums_number_is_no_year():
    assert years_named([("7/1962", "1962"), ("7/4711", "4711")], "7") == [[], []]
    assert years_named([("1962", "1962")], None) == [[]]
    assert years_named([("7/1962", "")], "7") == [[]]


def test_a_year_outranks_the_day_of_scanning():
    scanned = [Moment(datetime(2023, 1, 4))]
    assert within_years(scanned, [1962, 1962])[0].taken is None
    assert within_years(scanned, [2022, 2022]) == scanned
