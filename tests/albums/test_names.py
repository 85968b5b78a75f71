"""An album's name and language: where a table has them, and what a name says."""

import pyarrow as pa
import pytest
from support.reading import GroupsIn
from support.samples import write_jsonl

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
    assert found.skipped == {"unreadable_language": 1}
    assert "column Language: 'Elvish' is no language" in caplog.text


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
