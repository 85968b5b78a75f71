"""Which queries are the same, and which may be published at all."""

import html
import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote

MOST_WORDS, MOST_CHARACTERS = 6, 60

_MARKS = str.maketrans("\u2018\u2019\u02bc`\u2010\u2011", "''''--", "\u200b\u200e\u200f\ufeff")
# Punctuation that is not inside a word, nor search syntax such as "-cat" and "a*".
_STRAY = re.compile(
    r"""[+!?¡¿;"“”„«»()\[\]{}、。\\]|(?<!\d),|,(?!\d)|(?<!\w)[.:'/]+|[.:/-]+(?!\S)|(?<!s)'(?!\w)"""
)
# Letters and digits, with at most a mark inside: "t-shirt", "women's", "2.5".
_WORD = re.compile(r"&|\d+%|[^\W_]+(?:[-'&][^\W_]+|(?<=\d)[.,]\d)*'?")
_PHONE = re.compile(r"\d(?:[- .]?\d){6}")
_SPAM = re.compile(
    r"\b(www|https?|dot com|near me)\b|\b(fuck|shit|porn|xxx|nazi|viagra|casino)|(\w)\2{3}"
)
_PLURAL = re.compile(r"(?:(?<=[cs]h|ss)e?s?|(?<=x)es|(?<=\w[^\Ws])s)\b")
_Y = re.compile(r"ie\b")  # "hoodie" and "puppy" have the same plural ending


def as_typed(query: str) -> str:
    """Without what a browser, a keyboard or a slip of the finger has added."""
    with suppress(UnicodeDecodeError):  # as "100%acrylic" gives
        query = unquote(unquote(query, errors="strict"), errors="strict")
    text = re.sub(r"&(?:amp;)?(#?\w+;)", lambda found: html.unescape(f"&{found[1]}"), query)
    text = re.sub("[™®©℠]", " ", text)  # NFKC would spell them as letters
    text = unicodedata.normalize("NFKC", text.replace("&amp;", "&").replace("\u00b4", "'"))
    text = re.sub(r"(?<!\S)'(.+)'(?!\S)", r"\1", text.translate(_MARKS))
    return " ".join(_STRAY.sub(" ", text).split())


def key_of(query: str) -> str:
    return as_typed(query).lower()


def family_of(query: str) -> str:
    """What "t-shirt", "tshirts" and "T Shirt" have in common."""
    return re.sub(r"[- ]", "", _Y.sub("y", _PLURAL.sub("", key_of(query).replace("'", ""))))


def may_be_refined(key: str) -> bool:
    """Not spam, a wildcard, search syntax or a long text; nor a phone number or an address."""
    if not 0 < len(key) <= MOST_CHARACTERS or len(words := key.split()) > MOST_WORDS:
        return False
    letters = ("".join(c for c in word if unicodedata.category(c)[0] != "M") for word in words)
    return all(map(_WORD.fullmatch, letters)) and not (_PHONE.search(key) or _SPAM.search(key))
