"""Which queries are the same, and which may be published at all."""

import re
import unicodedata

MOST_WORDS, MOST_CHARACTERS = 6, 60

# Letters and digits, with at most a mark inside: "t-shirt", "women's", "2.5". Not "-cat" or "a*".
_WORD = re.compile(r"&|[^\W_]+(?:[-'&\N{RIGHT SINGLE QUOTATION MARK}][^\W_]+|(?<=\d)[.,]\d)*'?")
_PHONE = re.compile(r"\d(?:[- .]?\d){6}")
_SPAM = re.compile(
    r"\b(www|https?|dot com|near me)\b|\b(fuck|shit|porn|xxx|nazi|viagra|casino)|(\w)\2{3}"
)


def key_of(query: str) -> str:
    """The query with its case and spacing folded."""
    return " ".join(unicodedata.normalize("NFKC", query).lower().split())


def may_identify(query: str) -> bool:
    """Whether it has a phone number or an email address."""
    return bool("@" in (key := key_of(query)) or _PHONE.search(key))


def may_be_refined(key: str) -> bool:
    """Not spam, a wildcard, search syntax or a long text; nor a phone number or an address."""
    if len(key) > MOST_CHARACTERS or len(words := key.split()) > MOST_WORDS:
        return False
    letters = ("".join(c for c in word if unicodedata.category(c)[0] != "M") for word in words)
    return all(map(_WORD.fullmatch, letters)) and not (_PHONE.search(key) or _SPAM.search(key))
