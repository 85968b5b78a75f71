# ruff: noqa: RUF001 (each language has its own punctuation)

import re
import tomllib
from pathlib import Path

import pytest
from support.libraries import COMPUTER, ROME, Library, titles
from support.samples import write_jsonl

from groupcap import InputError
from groupcap.albums import languages
from groupcap.albums.subjects.tree import subjects
from groupcap.albums.times import When
from groupcap.albums.titles import Source, Title
from groupcap.options import AlbumOptions, declared

EXPECTED = {
    "en": "Computer Build in Rome, July 2025",
    "de": "PC-Zusammenbau – Rom, Juli 2025",
    "fr": "Montage d’ordinateur – Rome, juillet 2025",
    "es": "Montaje de PC – Roma, julio de 2025",
    "pt": "Montagem de computador – Roma, julho de 2025",
    "it": "Assemblaggio del PC – Roma, luglio 2025",
    "ja": "PC自作（ローマ） 2025年7月",
    "zh": "装机 · 罗马 · 2025年7月",
}


def fields(code):
    words = tomllib.loads(Path(languages.__file__).with_name(f"{code}.toml").read_text("utf-8"))
    return {
        (table, key): sorted(re.findall(r"{\w+}", text if key != "photos" else ""))
        for table in ("title", "no_subject", "summary")
        for key, text in words[table].items()
    }


@pytest.mark.parametrize("code", languages.codes())
def test_a_language_has_every_pattern_and_only_the_trees_subjects(code):
    assert fields(code) == fields("en")
    words = languages.find_language(code).subjects
    roots = {name for name, subject in subjects().items() if not subject.parent}
    assert roots <= words.keys() <= subjects().keys()
    assert len(words) >= 0.99 * len(subjects())
    assert code in next(a.meaning for f, a in declared(AlbumOptions) if f.name == "language")


def test_each_owner_gets_their_own_language(tmp_path):
    (library := Library(tmp_path)).add("1", COMPUTER, "2025-07-14", ROME)
    owners = {code: code for code in EXPECTED} | {"dutch": "nl", "unknown": None}
    table = [
        {"owner": owner, "album": 1, "image": f"photos/1/{n}.jpg", "language": code}
        for owner, code in owners.items()
        for n in range(6)
    ]
    rows = library.caption(write_jsonl(tmp_path / "albums.jsonl", table), language="de-AT")
    expected = EXPECTED | dict.fromkeys(["dutch", "unknown"], EXPECTED["de"])
    assert titles(rows) == {f"{owner}/1": title for owner, title in expected.items()}
    assert rows["de/1"]["place"] == "Rom, Italien"
    assert rows["de/1"]["suggested_summary"].startswith("6 Fotos, 14. Juli 2025")
    for row in (rows["ja/1"], rows["zh/1"]):
        said = [row["place"], row["suggested_summary"], *row["title_alternatives"]]
        assert not re.search("[a-z]", "".join(said))


def test_a_night_in_another_language_is_titled_again_and_keeps_the_owners_words(tmp_path):
    (library := Library(tmp_path)).add("1", COMPUTER, "2025-07-14", ROME)
    library.add("2025-07-neuer-rechner", COMPUTER[:2])
    assert titles(library.nightly(1))["1"] == EXPECTED["en"]
    assert [*titles(library.nightly(2, language="de")).values()] == [
        EXPECTED["de"],
        "Neuer rechner, Juli 2025",
    ]
    with pytest.raises(InputError, match=r"--language must be one of de, en, .*, not 'nl'"):
        library.nightly(3, language="nl")


@pytest.mark.parametrize(
    ("code", "expected"),
    [("en", "Christmas 2024"), ("de", "Weihnachten 2024"), ("ja", "クリスマス 2024年")],
)
def test_a_holiday_has_its_year(code, expected):
    title = Title(Source.PHOTOS, subject="Christmas", when=When.at(2024))
    assert languages.find_language(code).title(title) == expected
