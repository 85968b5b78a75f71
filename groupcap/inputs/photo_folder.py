"""A folder or prefix of photos: list its files, and say which of them are no photos and why."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from groupcap import sizes
from groupcap.inputs.batches import ROWS_A_BATCH, Batch
from groupcap.inputs.file_kinds import RAW, file_kind, folder_kind, is_excluded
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
