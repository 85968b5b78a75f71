"""What an album's own name says. "Anna's birthday" says something, and "DCIM" nothing."""

import re
from functools import cache, lru_cache
from typing import NamedTuple
from unicodedata import normalize

from groupcap.albums.occasions.catalogue import COLLECTION, SOLEMN, Occasion, occasions
from groupcap.albums.places.gazetteer import gazetteer
from groupcap.captioners.english import listed

_LONGEST = 200  # characters that are read
_WELL_KNOWN = 100_000  # people, in a town that a name may mean

_FILLERS = listed("""album albums backup camera copy dcim download downloads edited edits export
    exported favorites favourites files final folder image images img import imported iphone jpeg
    jpg misc original originals other phone photo photos pic pics picture pictures raw recents roll
    selected sent shared sorted stuff temp test tmp unsorted untitled uploads whatsapp""")
_EMPTY = _FILLERS | listed("""a all and android apple canon cell default desktop dropbox duplicate
    from icloud in items library media mobile my new nikon of old on part random received saved set
    telegram the timeline to user owner various with january february march april may june july
    august september october november december jan feb mar apr jun jul aug sep sept oct nov dec
    neuer ordner nouveau dossier nueva carpeta nuova cartella fotos bilder von""")
_SOURCES = _FILLERS | listed("""archive bilder documents fotos from icloud instagram lightroom my
    new old saved scan scanned scans screenshots takeout telegram videos wallpapers""")
_EDGES = _FILLERS | listed("of from in at to and on with")
_LEAD_IN = re.compile(r"^(day )?(at|in|by|along) (the )?| visit$")
_YEAR = re.compile(r"(?<!\w)((?:19|20)\d\d)(?:\d{4})?(?!\w)")
# Where "GrandpaFuneral2019" has spaces. "100APPLE", "iPhone" and "a1b2c3" have none.
_JOINT = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[^\W\d]{4})(?=\d)|(?<=\d{4})(?=[^\W\d]{4})")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*|&")
_IN_FULL = {"bday": "Birthday", "xmas": "Christmas"}
_KEPT_NUMBER = re.compile(r"\d+(st|nd|rd|th|k)", re.IGNORECASE)


class Name(NamedTuple):
    words: str = ""  # without dates, numbers and fillers; blank if it says nothing
    occasion: Occasion | None = None
    is_personal: bool = False  # it says more than the occasion
    year: str = ""


@lru_cache(4096)
def read_name(name: str) -> Name:
    name = _JOINT.sub(" ", normalize("NFC", name[:_LONGEST]))
    name = name.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    year = found[1] if (found := _YEAR.search(name)) else ""
    words = [w for w in _WORD.findall(name) if not re.search(r"\d", w) or _KEPT_NUMBER.fullmatch(w)]
    while words and words[0].lower() in _FILLERS | {"of", "from"}:
        del words[0]
    while words and words[-1].lower() in _EDGES:
        del words[-1]
    plain = [word.lower() for word in words]
    telling = [w for w in plain if w not in _EMPTY and not re.fullmatch("[a-f]+|[a-z]{1,2}", w)]
    if not telling:
        return Name(year=year)
    text = " ".join(_IN_FULL.get(word.lower(), word) for word in words)
    if solemn := _solemn(" ".join(plain)):
        return Name(text, solemn, True, year)
    meant = [
        (occasion.family.kind != COLLECTION, len(run), run, occasion)
        for run in _runs(plain)
        if (occasion := _by_name().get(" ".join(run).removesuffix("s")))
    ]
    *_, run, occasion = max(meant, key=lambda each: each[:2], default=(0, 0, [], None))
    is_own_word = bool(occasion and " ".join(run) in occasion.named and len(run[0]) > 8)
    return Name(text, occasion, is_own_word or not {*run}.issuperset(telling), year)


def is_generic(name: str) -> bool:
    """Whether it names a kind of pictures, as "Scans" and "Camera Roll" do, and so no person."""
    return set(re.split("[ _-]", name.lower())) <= _SOURCES


def place_in(name: Name) -> str | None:
    """A country, region or large town, if that is all that the name says but for the occasion."""
    words = name.words.casefold().split()
    if name.occasion:
        words = [word for word in words if word.removesuffix("s") not in _by_name()]
    return _place_names().get(" ".join(words)) if words else None


def _runs(words: list[str]) -> list[list[str]]:
    return [words[n : n + size] for size in (3, 2, 1) for n in range(len(words) - size + 1)]


def _solemn(text: str) -> Occasion | None:
    """A long word counts inside another, as in German, and so does one in another script."""
    for occasion in (each for each in occasions() if each.family.kind == SOLEMN):
        for word in (occasion.title.lower(), *occasion.named):
            if word in text and (len(word) > 6 or not word.isascii() or f" {word} " in f" {text} "):
                return occasion
    return None


@cache
def _by_name() -> dict[str, Occasion]:
    return {
        text.removesuffix("s"): occasion
        for occasion in reversed(occasions())
        for text in (_LEAD_IN.sub("", occasion.title.lower()), *occasion.named)
    }


@cache
def _place_names() -> dict[str, str]:
    return {name.casefold(): name for name in gazetteer().names(_WELL_KNOWN)}
