"""Every photo of an album, from the one part of `_photos/` that has it."""

import gzip
import itertools
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.json

from groupcap.results.published import Published, read_captions
from groupcap.storage import files

Image = dict[str, Any]  # `name` and `address`; and perhaps a `weight`, or the `reason` it failed

_PHOTOS = pa.schema(dict.fromkeys(["group_id", "image", "address"], pa.string()))
_PARTS_KEPT = 32


class AlbumPhotos:
    def __init__(self, output: Published) -> None:
        self._output, self._uris = output, output.side_files("_photos")
        self._part = lru_cache(_PARTS_KEPT)(_read_part)

    @property
    def is_complete(self) -> bool:
        """Earlier releases named only a sample of the photos, of a sample of the albums."""
        return bool(self._uris)

    def of(self, album: str) -> list[Image]:
        if not self.is_complete:
            return self._sample.get(album, [])
        if (uri := self._uri_of.get(album)) is None or album not in (part := self._part(uri)):
            return []
        own = part[album].to_pydict()
        return [
            {"name": name, "address": address, "reason": self._reasons.get(name)}
            for name, address in zip(own["image"], own["address"], strict=True)
        ]

    @cached_property
    def _uri_of(self) -> dict[str, str]:
        """The files of captions and the parts are numbered alike."""
        return {
            album: uri
            for captions, uri in zip(self._output.caption_files(), self._uris, strict=False)
            for rows in read_captions(captions, ["group_id"])
            for album in rows["group_id"].to_pylist()
        }

    @cached_property
    def _reasons(self) -> dict[str, str]:
        return {row["image"]: row["reason"] for row in self._output.side_table("_failures")}

    @cached_property
    def _sample(self) -> dict[str, list[Image]]:
        return {row["group_id"]: row["targets"] for row in self._output.side_table("_sample")}


def _read_part(uri: str) -> dict[str, pa.Table]:
    """By album. Each one's rows are together."""
    content, options = files.read(uri), pyarrow.json.ParseOptions(explicit_schema=_PHOTOS)
    with files.damage_named(uri):
        if not (lines := gzip.decompress(content)):
            return {}
        rows = pyarrow.json.read_json(pa.BufferReader(lines), parse_options=options)
    albums, end = {}, 0
    for album, own in itertools.groupby(rows["group_id"].to_pylist()):
        albums[album] = rows[end : (end := end + len([*own]))]
    return albums
