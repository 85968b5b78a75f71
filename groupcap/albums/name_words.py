"""The lists of names.toml, and the plain form in which a name is compared with them."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from unicodedata import category, normalize

_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_UNSPACED = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"  # Thai, Japanese and Chinese


def plain(text: str) -> str:
    """In lower case, with no accents or punctuation, and with numbers apart from words."""
    text = normalize("NFC", normalize("NFKD", text).casefold().translate(_ACCENTS))
    kept = (c if category(c).startswith(("L", "M", "N", "So")) else " " for c in text)
    return " ".join(re.findall(r"\d+|[^\d ]+", "".join(kept)))


@cache
def listed(table: str, key: str | None = None) -> list[str]:
    """The entries under one key, or under all."""
    texts = [_tables()[table][key]] if key else _tables()[table].values()
    return [entry.strip() for text in texts for entry in text.split(";")]


def languages() -> list[str]:
    return list(_tables()["photos"])


@cache
def pattern(table: str, key: str | None = None) -> re.Pattern[str]:
    """Finds the entries in plain text, the longest first: whole, where their script has spaces."""
    entries = {r"\S*".join(map(plain, entry.split("*"))) for entry in listed(table, key)}
    spaced, unspaced = list[str](), list[str]()
    for entry in sorted(entries, key=lambda entry: (-len(entry), entry)):
        (unspaced if re.search(_UNSPACED, entry) else spaced).append(entry.replace(" ", " ?"))
    plural = "s?" * (table == "solemn")
    return re.compile("|".join([rf"(?<!\S)(?:{'|'.join(spaced)}){plural}(?!\S)", *unspaced]))


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads((files(__package__) / "names.toml").read_text(encoding="utf-8"))
