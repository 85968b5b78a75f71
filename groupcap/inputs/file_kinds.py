"""Tell photos from everything else that people keep in their folders, by name."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from unicodedata import normalize

RAW = "raw"

# Anything else is tried as a photo: content decides, since names are often wrong or absent.
_SUFFIXES = {
    "video": "3gp avi flv lrv m2ts m4v mkv mov mp mp4 mpeg mpg mts webm wmv",
    "sidecar": "aae dop json lrcat pp3 thm txt xml xmp",
    RAW: "3fr arw cr2 cr3 crw dng erf iiq mrw nef nrw orf pef raf raw rw2 rwl sr2 srw",
    "other": "7z avro bz2 csv db doc docx gpx gz htm html ini jsonl log m4a md mp3 orc parquet pdf "
    "ppt pptx psd rar snappy svg tar tgz tsv wav xcf xls xlsx xz zip zst",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, names in _SUFFIXES.items() for suffix in names.split()}

_SYSTEM_NAMES = {
    *("@eadir", "#recycle", "$recycle.bin", "__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini"),
    *("icon\r", "lost+found", "system volume information"),
    *("_success", "_staging"),  # ours, if the output lies among the photos
}
# Folders whose pictures are no albums. "Bin" alone could be an owner's name.
_NO_ALBUMS = {
    "bin": "recently deleted|@recycle|recycle[rd]|recycle bin|network trash folder|trash"
    "|papierkorb|corbeille|papelera|cestino|lixeira|prullenbak|google [^/]*/bin"
    "|zuletzt gelöscht|supprimés récemment|eliminados recientemente|eliminati di recente",
    "snapshots": r"[#@~]snapshots?|@recently-snapshot|backups\.backupdb",
    "thumbnails": "[_@]*thumb(nail)?s|@__thumb|ipod photo cache",
    "library": r"[^/]*\.(photos?library|migratedphotolibrary|aplibrary|lrdata|lrlibrary|lrcat-data"
    "|cocatalog|imovielibrary|fcpbundle)|iphoto library|captureone",
}
_NO_ALBUM = re.compile(
    f"(?:^|/)(?:{'|'.join(f'(?P<{kind}>{names})' for kind, names in _NO_ALBUMS.items())})(?=/)"
)


def file_kind(path: str) -> str | None:
    """What a file is instead of an ordinary photo."""
    parts = [part for part in path.lower().split("/") if part != "."] or ["."]  # S3 has such keys
    if any(part.startswith(".") or part in _SYSTEM_NAMES for part in parts):
        return "system"
    if not path.isascii() and re.search("[\ud800-\udfff]", path):
        return "name_not_utf8"  # no table could hold it
    _, dot, suffix = parts[-1].rpartition(".")
    return _KIND_OF_SUFFIX.get(suffix) if dot else None


def folder_kind(folder: str) -> str | None:
    """What a folder under the root is instead of albums. The root is read, whatever it is."""
    if file_kind(f"{folder}/") == "system":
        return "system"
    found = _NO_ALBUM.search(f"{_folded(folder)}/")
    return found.lastgroup if found else None


def is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """A pattern with no slash is for a name at any depth, and one with a slash starts at the root.

    What is in an excluded folder is excluded. Case does not count.
    """
    parts = _folded(path).split("/")
    for pattern in (_folded(each).removeprefix("./").rstrip("/") for each in patterns):
        names = parts
        if "/" in pattern:
            names = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
        wanted = {pattern.lstrip("/"), pattern.removeprefix("**/")}
        if any(name == each or fnmatchcase(name, each) for name in names for each in wanted):
            return True
    return False


def _folded(text: str) -> str:
    return normalize("NFC", text).casefold()
