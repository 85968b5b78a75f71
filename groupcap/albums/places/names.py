"""The names of towns, regions, countries and landscapes in languages other than English."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq
from babel import Locale
from babel.core import get_global, parse_locale
from babel.lists import format_list

from groupcap.albums.places.gazetteer import Area
from groupcap.albums.places.outlines import Outline

SHIPPED = Path(__file__).with_name("names.parquet")
LANGUAGES = ("de", "fr", "es", "pt", "it", "ja", "zh")  # each has a column, beside these:
PLACE = "place"  # as `key` gives it
LOCAL = "local"  # for any language in Latin script; blank if a town has only an English name
CODE = "code"  # a country's, in ISO 3166

_LARGEST_FIRST = {"Jpan": "・", "Hans": "", "Hant": "", "Kore": " "}  # with what goes between
_SPANISH_Y = re.compile(r" y (?=H?[IiÍí](?![aeou]))")  # "e Italia", which Babel's lists leave out

Named = Area | Outline


class Names:
    def __init__(self, language: str) -> None:
        self._locale = Locale.parse(language.replace("-", "_"))
        self._script = self._locale.script or script_of(self._locale.language)
        code = self._locale.language
        is_shipped = code in LANGUAGES and self._script == script_of(code)
        self._own = _column(code) if is_shipped else {}

    def of(self, places: Sequence[Named]) -> str | None:
        """One name, or several joined. None unless the language has them all."""
        names = [name for place in places if (name := self._name(place))]
        if len(names) < len(places):
            return None
        joined = format_list(names, locale=self._locale)
        return _SPANISH_Y.sub(" e ", joined) if self._locale.language == "es" else joined

    def address(self, smallest_first: Sequence[str]) -> str:
        if self._script in _LARGEST_FIRST:
            return _LARGEST_FIRST[self._script].join(reversed(smallest_first))
        return ", ".join(smallest_first)

    def _name(self, place: Named) -> str | None:
        """Its own in the language, or else its local one, or else CLDR's for a country."""
        name = self._own.get(key(place))
        if not name and self._script == "Latn":
            name = _column(LOCAL).get(key(place), place.town if isinstance(place, Area) else "")
        if not name and (code := _column(CODE).get(key(place))):
            name = re.sub(r"\s*[(（].*", "", self._locale.territories.get(code, ""))  # noqa: RUF001
        return name or None


@cache
def names_in(language: str) -> Names:
    return Names(language)


def key(place: Named) -> str:
    return "/".join(place) if isinstance(place, Area) else place.name


@cache
def _column(name: str) -> dict[str, str]:
    table = pq.ParquetFile(SHIPPED).read([PLACE, name], use_threads=False).drop_null()
    return dict(zip(table[PLACE].to_pylist(), table[name].to_pylist(), strict=True))


def script_of(language: str) -> str | None:
    return parse_locale(get_global("likely_subtags").get(language, language))[2]
