"""A folder or prefix of photos: list its files, and say which of them are no photos and why."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from unicodedata import normalize

from groupcap import sizes
from groupcap.inputs.batches import ROWS_A_BATCH, Batch
from groupcap.photos.address import IMAGE_SUFFIX, ImageRef, locate
from groupcap.progress import log
from groupcap.storage import files, s3
from groupcap.storage.files import Entry
from groupcap.storage.listing import has_small_folders, walk_in_parallel
from groupcap.storage.scratch import batched

EXCLUDED, UNREADABLE, LINKED, LOOP = (
    "excluded",
    "unreadable_folder",
    "linked_folder",
    "linked_again",
)


@dataclass(frozen=True)
class PhotoFolder:
    """A skipped folder on disk is one entry: its path and a slash, with why as `version`."""

    uri: str
    exclude: Sequence[str] = ()
    follow_links: bool = False

    def pieces(self) -> list["FolderPiece"]:
        """A small folder is listed here. In a large one, workers share the top-level subfolders."""
        first = list(itertools.islice(self.walk(), sizes.SMALL_JOB_ROWS + 1))
        if len(first) <= sizes.SMALL_JOB_ROWS:
            return [FolderPiece(self, len(first), first)]
        if files.is_s3(self.uri) and has_small_folders(first[: s3.PAGE]):
            return [FolderPiece(self, len(first), subfolders=None)]
        loose, subfolders = files.children(self.uri)
        files_a_folder = len(first) // len({entry.path.partition("/")[0] for entry in first})
        count = max(1, sizes.rows_a_run(files_a_folder * len(subfolders)) // files_a_folder)
        pieces = [
            FolderPiece(self, files_a_folder * len(names), subfolders=names)
            for names in batched(sorted(subfolders), count)
        ]
        return [FolderPiece(self, max(len(loose), len(first)), self._or_lost(loose)), *pieces]

    def walk(self) -> Iterator[Entry]:
        if files.is_s3(self.uri):
            yield from files.walk(self.uri)
        else:
            with files.explained(self.uri):
                yield from self._contents("", [Path(self.uri).resolve()])

    def walk_in(self, subfolders: Sequence[str] | None) -> Iterator[Entry]:
        """In no particular order. None is the whole of a prefix."""
        if files.is_s3(self.uri) or subfolders is None:
            return walk_in_parallel(self.uri, subfolders)
        trees = [Path(self.uri).resolve()]
        return (entry for name in subfolders for entry in self._subfolder(name, trees))

    def batches(self, entries: Iterable[Entry]) -> Iterator[Batch]:
        """Of the shape PHOTO_FILES. The `kind` of a photo is None, or RAW."""
        for some in batched(entries, ROWS_A_BATCH):
            paths, versions = [entry.path for entry in some], [entry.version for entry in some]
            kinds = self.kinds(some)
            yield Batch(self.uri, {"path": paths, "version": versions, "kind": kinds}, paths)

    def kinds(self, entries: Iterable[Entry]) -> list[str | None]:
        of_folder, kinds = cache(self._why_left_out), list[str | None]()
        for entry in entries:
            folder, _, name = entry.path.rpartition("/")
            if not name:
                kinds.append(entry.version)
            elif self.exclude and is_excluded(entry.path, self.exclude):
                kinds.append(EXCLUDED)
            else:
                kinds.append(of_folder(folder) or file_kind(name))
        return kinds

    def _why_left_out(self, folder: str) -> str | None:
        if folder and is_excluded(folder, self.exclude):
            return EXCLUDED
        return folder_kind(folder) or file_kind(f"{folder}/")

    def _contents(self, prefix: str, trees: list[Path]) -> Iterator[Entry]:
        """`trees` has the root, and the target of each link that was followed to get here."""
        found, subfolders = files.list_disk(self.uri, prefix)
        yield from self._or_lost(found)
        for folder in subfolders:
            yield from self._subfolder(folder, trees)

    def _or_lost(self, entries: list[Entry]) -> list[Entry]:
        """A followed link that leads nowhere was a folder, unless it is named like a file."""
        return [
            Entry(f"{entry.path}/", self._why_left_out(entry.path) or UNREADABLE, 0)
            if self.follow_links
            and not entry.version
            and not (file_kind(entry.path) or re.search(f"{IMAGE_SUFFIX}$", entry.path.lower()))
            and os.path.islink(f"{self.uri}/{entry.path}")  # noqa: PTH114 (it never raises)
            else entry
            for entry in entries
        ]

    def _subfolder(self, folder: str, trees: list[Path]) -> Iterator[Entry]:
        reason, path = self._why_left_out(folder), Path(self.uri, folder)
        try:
            if not reason and path.is_symlink():
                target = path.resolve()
                if any(target.is_relative_to(t) or t.is_relative_to(target) for t in trees):
                    reason = LOOP
                elif not self.follow_links:
                    reason = LINKED
                trees = [*trees, target]
            if not reason:
                yield from self._contents(f"{folder}/", trees)
        except OSError:
            reason = UNREADABLE
        if reason:
            yield Entry(f"{folder}/", reason, 0)


@dataclass(frozen=True)
class FolderPiece:
    """Files that are already listed, and subfolders that are yet to be."""

    folder: PhotoFolder
    size: int  # about how many files
    listed: Sequence[Entry] = ()
    subfolders: Sequence[str] | None = ()  # None: the whole folder

    def batches(self) -> Iterator[Batch]:
        entries = itertools.chain(self.listed, self.folder.walk_in(self.subfolders))
        return self.folder.batches(entries)


def is_photo_kind(kind: str | None) -> bool:
    return kind is None or kind == RAW


def count_skipped(batch: Batch, skipped: Counter[str]) -> None:
    for path, kind in zip(batch.columns["path"], batch.columns["kind"], strict=True):
        if not is_photo_kind(kind):
            skipped[kind] += 1
            if kind == UNREADABLE:
                log.warning(
                    f"the folder {f'{batch.uri}/{path[:-1]}'!r} cannot be read; skipping it"
                )


def files_in(batch: Batch) -> list[ImageRef]:
    pairs = zip(batch.columns["path"], batch.columns["version"], strict=True)
    return [locate(f"{batch.uri}/{path}", batch.uri, version=version) for path, version in pairs]


# ---- Tell photos from everything else that people keep in their folders, by name.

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
