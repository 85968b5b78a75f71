"""Captioned images, in a table or as they are published."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from groupcap.inputs import cells, parquet
from groupcap.inputs.columns import CORPUS, PRODUCTS
from groupcap.inputs.folders import list_tables
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.photo_folder import file_kind
from groupcap.inputs.products import is_attribute, products_in
from groupcap.inputs.tables import Table, find_table
from groupcap.inputs.text import read_lines
from groupcap.inputs.webdataset import find_shards, packed, read_shards
from groupcap.photos.address import ImageRef, locate
from groupcap.progress import log, silenced
from groupcap.storage import files
from groupcap.storage.files import Entry, Location
from groupcap.storage.listing import walk_in_parallel
from groupcap.storage.scratch import batched, gather

_METADATA = re.compile(r".*/metadata\.(jsonl|csv|parquet)")  # Hugging Face's, one for each split
_HOLDS_IMAGES = re.compile(r"(?i)(image|img|photo|picture|jpe?g|png|webp|bytes)(_?(bytes|data))?")
_GLANCE = 5000  # files
_LABELLED = 0.8  # of its first rows
_LABELLED_PRODUCTS = replace(PRODUCTS, optional=("caption",))


Row = tuple[ImageRef | bytes, list[str]]  # an image and its captions


@dataclass(frozen=True)
class OpenCorpus:
    rows: Iterator[tuple[ImageRef, str]]  # an image may come several times; a caption may be blank
    is_catalogue: bool  # then a caption is an attribute, a tab, and a category


def open_corpus(source: Location, options: ReadOptions, packs: str) -> OpenCorpus:
    """Images that have no address of their own are copied into the folder `packs`."""
    uri, skipped, is_catalogue = files.absolute(source), Counter[str](), False
    if shards := find_shards(uri):
        rows = read_shards(shards, options.encoding, skipped)
    elif files.is_folder(uri) and _has_text_files(uri):
        rows = _beside_each_photo(uri, options.encoding, skipped)
    else:
        tables = list_tables(uri)
        tables = [*filter(_METADATA.fullmatch, tables)] or tables
        table = _find_table(uri, tables, _with_bytes_column(tables[0], options))
        rows, is_catalogue = _in_table(table, tables, skipped), table.shape != CORPUS

    def captioned() -> Iterator[tuple[ImageRef, str]]:
        for image, captions in packed(rows, packs):
            yield from ((image, caption) for caption in captions or [""])
        for what, count in skipped.items():
            log.warning(f"{uri}: {count:,} {what}, and are left out")

    return OpenCorpus(captioned(), is_catalogue)


def _find_table(uri: str, tables: list[str], options: ReadOptions) -> Table:
    """One with both captions and categories is a catalogue if its captions are mere labels."""
    shapes = [PRODUCTS] if "category" in (options.columns or {}) else [CORPUS, PRODUCTS]
    table = find_table(uri, tables, shapes, options)
    if table.shape == CORPUS and "category" in table.columns:
        with silenced():
            for batch in itertools.islice(table.batches(tables), 1):
                only = {name: batch.columns.get(name, []) for name in ("caption", "category")}
                labelled = [p for p in products_in(replace(batch, columns=only)) if p.attributes]
                if len(labelled) >= _LABELLED * len(batch):
                    return replace(table, shape=_LABELLED_PRODUCTS)
        if any(map(is_attribute, table.columns)):
            log.warning(
                f"{uri} has captions, so its categories and attributes are not used; to read it "
                "as a catalogue, add --column category=category"
            )
    return table


def _with_bytes_column(first: str, options: ReadOptions) -> ReadOptions:
    """A Parquet file's own images are preferred to the addresses that they came from."""
    chosen = options.columns or {}
    if "image" not in chosen and parquet.is_parquet(first):
        for name in filter(_HOLDS_IMAGES.fullmatch, parquet.binary_columns(first)):
            return replace(options, columns={**chosen, "image": name})
    return options


def _in_table(table: Table, uris: list[str], skipped: Counter[str]) -> Iterator[Row]:
    for batch in table.batches(uris):
        if table.shape == CORPUS:
            captions = batch.read("caption", cells.sentences)
        else:
            captions = [[f"{a}\t{p.category}" for a in p.attributes] for p in products_in(batch)]
        contents = list(map(_image_in, batch.columns["image"]))
        batch = replace(batch, columns=batch.columns | {"image": [n for _, n in contents]})
        names = batch.read("image", cells.text)
        located = iter(batch.where(names).images(table.options.images))
        for (content, _), name, own in zip(contents, names, captions, strict=True):
            if content or name:
                yield content or next(located), own
            else:
                skipped["rows name no image"] += 1


def _image_in(cell: Any) -> tuple[bytes | None, Any]:
    """The image's bytes, or else the cell that names it. Hugging Face's cells can hold either."""
    if isinstance(cell, dict) and "bytes" in cell:
        cell = cell["bytes"] or cell.get("path")
    if isinstance(cell, bytes) and not cell[:64].decode(errors="ignore").isprintable():
        return cell, None
    return None, cell


def _has_text_files(root: str) -> bool:
    paths = {entry.path for entry in itertools.islice(files.walk(root), _GLANCE)}
    if any(_METADATA.fullmatch(f"/{path}") for path in paths):
        return False
    return any(not file_kind(path) and f"{_stem(path)}.txt" in paths for path in paths)


def _beside_each_photo(root: str, encoding: str | None, skipped: Counter[str]) -> Iterator[Row]:
    """NAME.jpg and NAME.txt, as img2dataset writes them. Each line is a caption."""

    def pairs() -> Iterator[tuple[Entry, str]]:
        for stem, members in gather((_stem(e.path), e) for e in walk_in_parallel(root)):
            entries = sorted(members, key=lambda entry: entry.path)
            has_text = any(entry.path == f"{stem}.txt" for entry in entries)
            for photo in (entry for entry in entries if not file_kind(entry.path)):
                if has_text:
                    yield photo, f"{root}/{stem}.txt"
                else:
                    skipped["photos have no .txt"] += 1

    with ThreadPoolExecutor(32 if files.is_s3(root) else 1) as threads:
        for batch in batched(pairs(), 1024):
            texts = threads.map(lambda pair: read_lines(pair[1], encoding), batch)
            for (photo, _), lines in zip(batch, texts, strict=True):
                image = locate(f"{root}/{photo.path}", root, version=photo.version)
                yield image, [*filter(None, lines)]


def _stem(path: str) -> str:
    return re.sub(r"\.[^./]*$", "", path)
