"""A language as people write it (de-AT, pt_BR, deu, German, Deutsch) as its bare code."""

import re
from functools import cache, lru_cache
from unicodedata import normalize

from babel import Locale
from babel.core import get_global
from babel.localedata import locale_identifiers

from groupcap.inputs.columns import folded

_NO_LANGUAGES = {"und", "mul", "zxx", "root"}


@lru_cache(1024)
def language_code(text: str) -> str | None:
    """None if it names no language. Of a list, as a browser sends, the first counts."""
    first = re.split("[,;(.@]", normalize("NFKC", text[:200]))[0].strip().lower()
    head = re.split("[-_]", first)[0]
    code = _code(head) or _english_names().get(_key(first)) or _english_names().get(_key(head))
    code = code or _own_names().get(_key(first)) or _own_names().get(_key(head))
    if not code and len(first) == 2:  # a country's code in its place, as jp is
        code = get_global("likely_subtags").get(f"und_{first.upper()}")
    code = code and _code(code.partition("_")[0])
    return None if code in _NO_LANGUAGES else code


def _code(text: str) -> str | None:
    code = str(get_global("language_aliases").get(text, text)).partition("_")[0]
    return code if code in Locale("en").languages else None


def _key(name: str) -> str:
    return folded(normalize("NFKD", name).translate(dict.fromkeys(range(0x300, 0x370))))


@cache
def _english_names() -> dict[str, str]:
    return {_key(name): code for code, name in Locale("en").languages.items()}


@cache
def _own_names() -> dict[str, str]:
    """Each language's names for itself and its varieties. Reading them takes a moment."""
    return {
        _key(name): language
        for language in sorted(each for each in locale_identifiers() if len(each) == 2)
        for locale in (language, *["zh_Hant"] * (language == "zh"))
        for code, name in Locale.parse(locale).languages.items()
        if code.partition("_")[0] == language
    }
