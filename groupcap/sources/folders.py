"""The photos under a folder or prefix, among everything else that people keep there."""

from collections import Counter
from collections.abc import Iterator

from groupcap.images.address import ImageRef, locate
from groupcap.storage import files

_SYSTEM_NAMES = {"@eadir", "#recycle", "$recycle.bin", "__macosx", "thumbs.db", "desktop.ini"}

# Anything else is tried as a photo: content decides, since names are often wrong or absent.
_SKIPPED = {
    "video": "3gp avi flv lrv m2ts m4v mkv mov mp mp4 mpeg mpg mts webm wmv",
    "sidecar": "aae dop json lrcat pp3 thm txt xml xmp",
    "raw": "arw cr2 cr3 crw dng nef nrw orf pef raf raw rw2 srw",
    "other": "7z csv db doc docx gpx gz htm html ini jsonl log m4a md mp3 parquet pdf ppt pptx psd "
    "rar svg tar tsv wav xcf xls xlsx zip",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, names in _SKIPPED.items() for suffix in names.split()}


def list_photos(root: str, skipped: Counter[str]) -> Iterator[tuple[str, ImageRef]]:
    """Each photo with its path under `root`. Other files are counted in `skipped`, by kind."""
    for entry in files.walk(root):
        if kind := _kind_to_skip(entry.path):
            skipped[kind] += 1
        else:
            yield entry.path, locate(f"{root}/{entry.path}", root, version=entry.version)


def _kind_to_skip(path: str) -> str | None:
    parts = path.lower().split("/")
    if any(part.startswith(".") or part in _SYSTEM_NAMES for part in parts):
        return "system"
    _, dot, suffix = parts[-1].rpartition(".")
    return _KIND_OF_SUFFIX.get(suffix) if dot else None
