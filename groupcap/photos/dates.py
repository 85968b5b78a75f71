"""When a photo was taken, from a tag or from its file's name. Placeholders are no dates."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta

_FIRST_YEAR, _LAST_YEAR = 1826, 2099
# Clocks that were never set start on the first day of these years, give or take a time zone.
_CLOCK_STARTS = (1900, 1904, 1970, 1980, 2000, 2001)
_NEAR_A_START = {datetime(year, 1, 1).date() for year in _CLOCK_STARTS if year < 2000} | {
    datetime(year - 1, 12, 31).date() for year in (1970, 1980)
}
_STARTS = {datetime(year, 1, 1) for year in _CLOCK_STARTS}

_TAG = re.compile(r"\s*(\d{4})[-:/.](\d\d?)[-:/.](\d\d?)(?:[ T]+(\d\d?):(\d\d)(?::(\d\d))?)?")
# IMG-20220121-WA0004, PXL_20230704_183005123, Screenshot 2021-07-04 at 6.30.05 PM
_NAME = re.compile(
    r"(?<![\da-f])((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)"
    r"(?:(?:[-_ T]| at )(\d\d?(?=[-_.:])|\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?:\d{3})?(?:\s?([AP])M)?"
    r"|(\d\d)(\d\d)(\d\d))?(?![\da-f])"
)

# Tags, by their names in EXIF and in XMP.
_CAPTURE = ("DateTimeOriginal", "DateCreated")
_CREATION = ("DateTimeDigitized", "CreateDate")
_CHANGE = ("DateTime", "ModifyDate")
_PROGRAM = ("Software", "CreatorTool")
_PROGRAM_NAME = re.compile(r"(?i)\b(?!vers|firm)[a-z]{4,}\b")  # a camera gives only its version
_SCANNED_NAME = re.compile(
    r"(?i)(?<![a-z])(?:photo|cam)?scan(?:ned|ner|s)?(?![a-z])|^img\d{8}_\d{8}\."
)
_SCANNER = re.compile(
    r"scan|epson(?!.*(?:photopc|r-d1))|perfection|fastfoto|silverfast|photomyne|negative lab"
    r"|noritsu|frontier|\bsp-?[1-3][05]00\b|pakon|flextight|plustek|reflecta|pacific image|microtek"
    r"|mustek|doxie|brother|xerox|lexmark|(?:office|desk|laser)jet|\d series",
    re.IGNORECASE,
)
_SCANNED_SOURCES = {"1", "2", "negativeFilm", "positiveFilm", "print"}  # EXIF's, and IPTC's
_FIRST_SCANS = datetime(1995, 1, 1)


def dates_in(*tags: Mapping[str, str]) -> tuple[datetime | None, datetime | None]:
    """When the photo was taken, and when its file was created if that can stand in for it.

    It cannot if a scanner or a program made the file. Scanners write their own day as the date of
    capture too, so that counts only if it is earlier than the scan: then the owner has set it.
    """

    def texts(*names: str) -> list[str]:
        found = (each.get(name, "").strip(" \0") for each in tags for name in names)
        return list(filter(None, found))

    def dates(*names: str) -> list[datetime]:
        return list(filter(None, map(date_in_tag, texts(*names))))

    taken, created = dates(*_CAPTURE), dates(*_CREATION)
    sources = {text.rpartition("/")[2] for text in texts("FileSource", "DigitalSourceType")}
    if sources & _SCANNED_SOURCES or _SCANNER.search(" ".join(texts("Make", "Model", *_PROGRAM))):
        scanned = max(min(dates(*_CREATION, *_CHANGE), default=_FIRST_SCANS), _FIRST_SCANS)
        taken, created = [date for date in taken if date.date() < scanned.date()], []
    elif any(re.fullmatch(r"\d{4}(-\d\d)?", text) for text in texts(*_CAPTURE)):
        created = []  # the owner knows only the year or the month
    elif not any(_PROGRAM_NAME.search(text) for text in texts(*_PROGRAM)):
        created += dates(*_CHANGE)
    elif not texts("Make"):
        created = []
    return next(iter(taken), None), next(iter(created), None)


def plausible(date: datetime | None) -> datetime | None:
    if date is None or not _FIRST_YEAR <= date.year <= _LAST_YEAR:
        return None
    return None if date in _STARTS or date.date() in _NEAR_A_START else date


def date_in_tag(text: object) -> datetime | None:
    """As EXIF, XMP and tables write it. A time zone is ignored: the local clock is what counts."""
    found = _TAG.match(text) if isinstance(text, str) else None
    return _date(*(int(part or 0) for part in found.groups())) if found else None


def date_in_name(name: str) -> datetime | None:
    """As phones and messengers name their files. A folder's name does not count, nor a scan's."""
    name = name.partition("?")[0].rpartition("/")[2]
    if not (found := _NAME.search(name)) or (
        int(found[1]) >= _FIRST_SCANS.year and _SCANNED_NAME.search(name)
    ):
        return None
    year, _, month, day, *clock = found.groups()
    hour, minute, second = (int(part or 0) for part in (clock[:3] if clock[0] else clock[4:]))
    if half := clock[3]:
        hour = hour % 12 + 12 * (half == "P")
    numbers = int(year), int(month), int(day)
    return _date(*numbers, hour, minute, second) or _date(*numbers, 0, 0, 0)


def best_date(stored: datetime | None, name: str) -> datetime | None:
    """The camera's date, or failing that the name's. Older stores hold placeholders too."""
    return plausible(stored) or date_in_name(name)


def _date(year: int, month: int, day: int, hour: int, minute: int, second: int) -> datetime | None:
    """Some phones write the first hour of a day as 24."""
    try:
        date = datetime(year, month, day, 0 if hour == 24 else hour, minute)
        return plausible(date + timedelta(seconds=min(second, 59)))
    except ValueError:
        return None
