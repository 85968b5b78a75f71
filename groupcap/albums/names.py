"""What an album's own name says.

A name means something if anything is left of it without its dates, numbers and ids and the words
that apps use. If it was typed, it stays as it is. If it is a slug, it is spelt out.
"""

import itertools
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple
from unicodedata import category, normalize

from groupcap.albums.name_dates import Found, dates_in, has_a_day, is_month, is_weekday, shared
from groupcap.albums.name_words import listed, pattern, plain
from groupcap.albums.wording import title_case

_LONGEST = 255  # characters that are read, which is all that a folder's name may have
_UNSEEN = dict.fromkeys([0xAD, 0x200B, 0xFEFF])

_MACHINES = re.compile(
    r"(?!(?:19|20)\d\d)[1-9]\d\d[A-Z\d_]{5}"  # a camera's folder, by the DCF standard
    r"|[A-Za-z]"  # which counts, as a number does
    r"|(?:com|org|net)(?:\.[a-z\d_]+){2,}"  # an Android app
    r"|[a-z]{2,5}_(?=\w*\d)(?=\w*[A-Z])[A-Za-z\d]{16,}"  # a service's id, after its kind
)
_UUID = re.compile(r"(?i)[\da-f]{8}(?:[-_][\da-f]{4}){3}[-_][\da-f]{12}")
_HASH = re.compile(  # but not cafe2019
    r"(?i)[\da-f]{12,}|(?![a-f]{3,}\d*[a-f]*$)(?:[\da-f]{8,}|(?=.*\d[a-f])[\da-f]{6,})"
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SAYABLE = re.compile(r"(?i)(?=.*[aeiouy])(?!.*(?:[^aeiouyh]{4}|q[^u]|[jvx][^aeiouyt]))[a-z]+")
_SERIAL = re.compile(
    r"[a-z]\d{2,}|[A-Z]0\d+|[A-Za-z]{1,2}(?:0\d{2,}|\d{5,})|[A-Za-z]{3}0\d{3,}|v\d"
)
_MODEL = re.compile(
    r"(?<!\S)(?:[a-z]{1,2} (?=\d)|(?<=\d )[a-z]{1,2}\b|(?:pro|max|plus|ultra|mark|i+|iv)\b)"
)
_SLUG = re.compile(r"[\w.'&+\u0900-\u0dff\u0e00-\u0e7f-]+")
_ORDER = re.compile(r"^0(?!07)\d{1,2}[-_.]+(?=[^\W\d])")
_JOINT = re.compile(r"(?<!\d)[-.]|[-.](?!\d)")  # not that of 13.1 or 2-0
# In a word's shape, where A is any capital and a any small letter: Grandpa|Funeral|2019, NYC|Trip.
_HUMP = re.compile(
    r"(?<=[Aa9]a)(?=A[Aa])|(?<=[A9]A)(?=Aaa)|(?<=9)(?=Aa|aaaa)|(?<=[Aa]aa)(?=9)|(?<=[Aa]{2})(?=9999)"
)


class Name(NamedTuple):
    words: str = ""  # the title; blank if the name is plainly a machine's or an app's
    date: tuple[int, ...] = ()  # that was taken out of a slug, or that is all the name says
    is_dated: bool = False  # `words` hold what may be a year or a date, so none may be added
    is_solemn: bool = False


@lru_cache(4096)
def read_name(name: str, language: str = "en") -> Name:
    """`language` decides only the capitals of a slug."""
    name = _tidied(name)
    if _is_machines(name):
        return Name(date=shared(dates_of(name)))
    words, date = _spelt_out(name, language) if _is_slug(name) else (name, ())
    is_dated = bool(dates_in(_narrow(words))) or has_a_day(words) or is_month(plain(words))
    text = pattern("not_solemn").sub("", _apart(words))
    return Name(words, date, is_dated, bool(pattern("solemn").search(text)))


def is_generic(name: str) -> bool:
    """Whether it names a kind of pictures, as "Scans" and "Camera Roll" do, and so no person."""
    text = _without(_apart(name[:_LONGEST]), "apps", "photos", "devices")
    return bool(text) and not _without_links(text).strip("| ")


def dates_of(name: str) -> list[Found]:
    """Those that tell when the photos were taken, which a backup's or a hash's does not."""
    name = _tidied(name)
    if _is_machines(name):
        rest = _without(_apart(_less(_narrow(name), dates_in(_narrow(name)))), "photos", "links")
        if not all(map(_is_of_a_date, rest.replace("|", " ").split())):
            return []
        if any(map(is_month, rest.split())):  # the other end of a range: June to July 2019
            return [each._replace(first=each.first[:1]) for each in dates_in(_narrow(name))]
    return [each for each in dates_in(_narrow(name)) if each.is_sure]


def _tidied(name: str) -> str:
    """Joiners and marks of direction stay, since emoji and some scripts need them."""
    name = normalize("NFC", name[: 4 * _LONGEST].translate(_UNSEEN))
    name = " ".join("".join(" " if category(c) in ("Cc", "Cs") else c for c in name).split())
    name = name[:_LONGEST].rstrip()
    while found := next(filter(None, (each.fullmatch(name) for each in _copies())), None):
        name = found[1]
    return name


@cache
def _copies() -> list[re.Pattern[str]]:
    number = r"(?: \d\d?| ?\(\d\d?\))?"
    sides = (map(re.escape, entry.split("*")) for entry in listed("copies"))
    return [re.compile(rf"{start}(.+?){end and end + number}") for start, end in sides]


# ---- Whether a machine or an app made it.


def _is_machines(name: str) -> bool:
    name = _narrow(name)
    if _MACHINES.fullmatch(name) or _is_one_id(name):
        return True
    name = _without_ids(name)
    dates = dates_in(name)
    runs = re.split(r"([^\W_]+)", _less(name, dates))
    text = _apart("".join("0" if _SERIAL.fullmatch(run) else run for run in runs))
    text = _without(text, "apps", "photos")
    if pattern("devices").search(text) and len(text.split()) > 1 + len(dates):
        text = _MODEL.sub("", _without(text, "devices"))
    has_a_month = any(len(each.first) > 1 for each in dates)
    words = [
        "|" if word.isdigit() or (has_a_month and _is_of_a_date(word)) else word
        for word in text.split()
    ]
    if has_a_month and name[dates[0].start].isdigit():  # a link may lead: du 1 au 5 août 2019
        words.insert(0, "|")
    return not _without_links(" ".join(words)).strip("| ")


def _is_of_a_date(word: str) -> bool:
    return (word.isdigit() and len(word) < 3) or is_month(word) or is_weekday(word)


def _without(text: str, *tables: str) -> str:
    """With "|" for each entry of these tables. Entries may overlap."""
    marks = list(text)
    for start, end in (found.span() for table in tables for found in pattern(table).finditer(text)):
        marks[start:end] = "|" * (end - start)
    return " ".join(re.sub(r"\|+", " | ", "".join(marks)).split())


def _without_links(text: str) -> str:
    first, *others = text.split(" ")
    return " ".join([first, pattern("links").sub("", " ".join(others[:-1])), *others[-1:]])


def _less(name: str, dates: Sequence[Found], mark: str = " 0 ") -> str:
    for each in reversed(dates):
        name = name[: each.start] + mark + name[each.end :]
    return name


def _without_ids(name: str, mark: str = "0") -> str:
    def unless_id(found: re.Match[str]) -> str:
        is_id = _HASH.fullmatch(run := found[0]) or _is_random(run)
        return mark if is_id and not re.fullmatch(r"\d+(T\d{6}Z?)?", run) else run

    return re.sub(r"[^\W_]+", unless_id, _UUID.sub(mark, name))


def _is_one_id(name: str) -> bool:
    """A random id may have - and _ among its letters."""
    runs = re.split("[-_]", name)
    has_a_word = any(re.fullmatch("[A-Z]?[a-z]+|[A-Z]+", run) for run in runs if len(run) > 2)
    is_mixed = len(re.findall(r"[a-z\d][A-Z]", name)) > 1
    return is_mixed and not has_a_word and _is_random("".join(runs))


def _is_random(run: str) -> bool:
    """Whether it falls into many pieces, by capitals and digits, too few of which are words."""
    if not (run.isascii() and run.isalnum()) or len(run) < 8:
        return False
    pieces = [piece for piece in _PIECE.findall(run) if not re.fullmatch(r"(19|20)\d\d", piece)]
    odd = [piece for piece in pieces if len(piece) < 2 or not _SAYABLE.fullmatch(piece)]
    words = [piece for piece in pieces if len(piece) > 2 and piece not in odd]
    letters, in_words = len("".join(pieces)), len("".join(words))
    return letters >= 8 and len(odd) > 2 and (in_words < 0.6 * letters or len(odd) > 4)


def _narrow(name: str) -> str:
    """Without full-width digits and their like."""
    return normalize("NFKC", name)


def _apart(name: str) -> str:
    return plain(" ".join(word for run in re.split("[-_ ]", name) for word in _humps(run)))


# ---- Slugs.


def _is_slug(name: str) -> bool:
    if not _SLUG.fullmatch(name):
        return False
    is_apart = any(not re.search("[年년]", name[each.start : each.end]) for each in dates_in(name))
    is_apart &= bool(re.search("[-_.]", name))
    return name.islower() or is_apart or bool(_ORDER.match(name)) or _words(name) != [name]


def _spelt_out(slug: str, language: str) -> tuple[str, tuple[int, ...]]:
    """Its words, and the date that they are without."""
    slug = _without_ids(slug, "").strip("-_.")
    taken = [each for each in dates_in(slug) if _is_detachable(each, slug)]
    date = shared(taken)
    rest = _ORDER.sub("", _less(slug, taken if date else [], "_").strip("-_."))
    words = [
        word.upper() if word in listed("spelling", "capitals") else word for word in _words(rest)
    ]
    if language == "en":
        titled = title_case(" ".join(words)).split()
        words = [old if old.isupper() else new for old, new in zip(words, titled, strict=True)]
    elif words and words[0].islower() and words[0][0].isalpha():
        words[0] = words[0].capitalize()
    return " ".join(words), date


def _is_detachable(found: Found, slug: str) -> bool:
    """A mere year is part of what is said in my-1967-mustang and in summer-of-1969."""
    before, after = _apart(slug[: found.start]).split(), plain(slug[found.end :])
    if not found.is_sure or (before and pattern("links", "en").fullmatch(before[-1])):
        return False
    return len(found.first) > 1 or not after or all(map(str.isdigit, before))


def _words(slug: str) -> list[str]:
    """Capitals and digits inside a word are the owner's spelling: RetroBooth, esp32."""
    return [part for run in slug.split("_") for part in _unhyphenated(run) if part]


def _unhyphenated(run: str) -> list[str]:
    """With a capital, two parts are one name, as are more round a particle: Aix-en-Provence."""
    parts = _JOINT.split(run)
    is_one_name = (
        len(parts) < 3
        or max(map(len, parts)) < 3
        or any(pattern("spelling", "particles").fullmatch(plain(part)) for part in parts[:-1])
    )
    return [run] if is_one_name and not run.islower() else parts


def _humps(word: str) -> list[str]:
    """The words that an app may have run together: WhatsApp|Images."""
    shape = "".join(
        "A" if c.isupper() else "a" if c.islower() else "9" if c.isdigit() else "." for c in word
    )
    cuts = [0, *(found.start() for found in _HUMP.finditer(shape)), len(word)]
    return [word[start:end] for start, end in itertools.pairwise(cuts)]
