"""Google Takeout: a folder for each album, with a JSON file for it and one for each photo.

Google translates the names of its folders and files, but not what is in the files.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from unicodedata import normalize

from groupcap.photos.dates import plausible
from groupcap.photos.tags import Position, Tags

Record = dict[str, Any]  # the content of one JSON file

JOINED = "Takeout"
_PLAIN = r"Takeout(?:[ -]\d+| ?\(\d+\))?"
PART = re.compile(
    rf"(?<![^/])(?P<name>takeout-[\w-]+(?: \d+| ?\(\d+\))?|{_PLAIN})(?:/{_PLAIN})?(?=/[^/]*Google)"
)
_PHOTOS_FOLDER = re.compile(r"Google(?!\s?Drive)[^/]*/[^/]+$")
_NUMBERED = re.compile(rf"{_PLAIN}|takeout-(part-?)?\d{{1,3}}")
_STAMPED = re.compile(r"takeout-(\d{8}T\d{6}Z)(?:-\d+)*?(?:-(\d{3}))?\b(?!-).*")

_CUT_AT = 46  # characters of a JSON file's name, before any "(1)" and ".json"
_ADDED = ".supplemental-metadata"  # to the photo's name, as far as there is room
_COPY = re.compile(r"(.*)(\(\d+\))")
_EDITED = re.compile(r"(.+)-[^\d-]+")

# The last resort, for folders that have no title in a file. Some exports title the years too.
_YEAR_FOLDER = re.compile(
    r"(?i)(photos|fot\w+|bilder|billeder|kuvat|zdjęcia|фото\w*) "
    r"(from|de|del|dal|da|von|aus|van|uit|från|fra|vuodelta|z|z roku|din|за) \d{4}"
)
_GOOGLES = re.compile(
    r"(?i)(phot|fot|фот|φωτ|zdj|bild|billed|kuvat|nuotr|slik|снимки|صور|الصور|תמונות|ảnh|รูป|ภาพ)"
    r"\D*\d{4}\D{0,9}|\d{4}\D*(fot[oó]|写真|照片|相片|사진|फ़ोटो)\D*"
    r"|(untitled|unbenannt|sans titre|sin título|senza titolo|sem título|sem nome|naamloos"
    r"|bez tytułu|bez názvu|namnlös|uten navn|unavngivet|nimetön|névtelen|ads.z|без названия"
    r"|без назви|без заглавие|無題|未命名|제목 없음|archi(ve?s?|vo|vio|ef|wum)|arquivo|arkiv"
    r"|arkisto|arşiv|архив|архів|アーカイブ|归档|封存|보관함|failed videos) ?(\(\d+\))?"
)
_BINS = re.compile(
    r"(?i)bin|kosz|koš|kôš|kuka|papperskorg(en)?|papirkurv(en)?|roskakori|paperera|lixo|çöp kutusu"
    r"|coș de gunoi|корзина|кошик|кошче|κάδος|ゴミ箱|휴지통|回收站|垃圾桶|sampah|thùng rác|ถังขยะ"
    r"|locked folder|gesperrter ordner|dossier verrouillé|carpeta (privada|bloqueada)"
    r"|cartella protetta|pasta (trancada|bloqueada)|vergrendelde map|folder zablokowany"
    r"|låst mapp?e?|личная папка|ロックされたフォルダ"
)


def exports_among(parts: Collection[str]) -> dict[str, str]:
    """For each of the parts in one folder, the name of its export.

    Parts are stamped with the time, which may differ a little: an export begins at each part 001.
    """
    stamped = {part: found for part in parts if (found := _STAMPED.fullmatch(part))}
    starts = sorted({found[1] for found in stamped.values() if found[2] in (None, "001")})

    def export(part: str) -> str:
        if part in stamped and len(starts) > 1:
            start = max((each for each in starts if each <= stamped[part][1]), default=starts[0])
            return f"takeout-{start}/{JOINED}"
        if part in stamped or _NUMBERED.fullmatch(part):
            return JOINED
        return re.sub(r"-0\d\d$", "", part) + f"/{JOINED}"

    return {part: export(part) for part in parts}


def are_its_folders(root: str, folders: Collection[str]) -> bool:
    """Whether `root` is a Takeout, which has a folder for each of Google's products."""
    is_googles = (re.fullmatch(r"Google\s\S+|\S+\sGoogle", name) for name in folders)
    return bool(re.fullmatch(_PLAIN, root.rpartition("/")[2])) and any(is_googles)


def record_in(content: bytes) -> Record | None:
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(content), dict) else {"content": found}
    return None


def is_of_a_photo(record: Record) -> bool:
    return is_withheld(record) or bool(record.keys() & {"photoTakenTime", "imageViews"})


def is_withheld(record: Record) -> bool:
    return True in (record.get("trashed"), record.get("inLockedFolder"))


def tags_in(record: Record) -> Tags:
    """Its time is UTC. The longitude gives the local time to within an hour or two."""
    position, taken = None, None
    for name in ("geoDataExif", "geoData"):
        with suppress(LookupError, TypeError, ValueError, OverflowError):
            found = Position.checked(record[name]["latitude"], record[name]["longitude"])
            position = found or position
    with suppress(LookupError, TypeError, ValueError, OverflowError, OSError):
        moment = datetime.fromtimestamp(int(record["photoTakenTime"]["timestamp"]), UTC)
        taken = plausible(moment.replace(tzinfo=None))
    if taken and position:
        taken += timedelta(hours=round(position.longitude / 15))
    return Tags(taken, position)


def is_in_google_photos(folder: str) -> bool:
    return bool(_PHOTOS_FOLDER.search(folder))


def title_in(records: Iterable[Record]) -> str | None:
    """Among the files that are no photo's. For an album with no title, Takeout may write `{}`."""
    albums = (each.get("albumData", each) for each in records if not is_of_a_photo(each))
    titles = [each.get("title") if each else "" for each in albums if isinstance(each, dict)]
    title = max((each for each in titles if isinstance(each, str)), key=bool, default=None)
    return title and _tidy(title.encode(errors="replace").decode())


def album_name(folder: str, title: str | None) -> str:
    """The owner's own words; blank if there are only Google's."""
    if title is None:
        return "" if _GOOGLES.fullmatch(_tidy(folder)) else folder
    return "" if _YEAR_FOLDER.fullmatch(title) else title


def is_named_as_a_bin(folder: str) -> bool:
    return bool(_BINS.fullmatch(_tidy(folder)))


def _tidy(name: str) -> str:
    return normalize("NFC", " ".join(name.split()))


def names_of_json(filename: str) -> tuple[str, str]:
    """The photo that a JSON file is for, as far as its name says; and any photo made from that."""
    name = filename.removesuffix(".json")
    name, copy = found.groups() if (found := _COPY.fullmatch(name)) else (name, "")
    start, dot, end = name.rpartition(".")
    name = start if dot and _ADDED.startswith(dot + end) else name
    return name + copy, f"{name.rpartition('.')[0] or name}{copy}/made"


def names_of_photo(filename: str) -> Iterator[str]:
    """As `names_of_json` may give them, the likeliest first.

    The (1) of `a(1).jpg` moves to the end. An edited photo has no file of its own, and is named
    like its original with a dash and a word.
    """
    stem, dot, suffix = filename.rpartition(".") if "." in filename else (filename, "", "")
    copy, is_edited = "", False
    while True:
        for name in (stem + dot + suffix, stem):
            yield from (name + copy, name[:_CUT_AT] + copy)
        if is_edited:
            yield f"{stem}{copy}/made"
        if not copy and (found := _COPY.fullmatch(stem)):
            stem, copy = found.groups()
        elif found := _EDITED.fullmatch(stem):
            stem, is_edited = found[1], True
        else:
            return
