"""For `--gpu-decode`: the steps of `extract.py`, with ordinary JPEGs decoded by the GPU's worker.

CPU workers read the tags before it, and measure the pixels after it. Until then such a row has its
file as `jpeg`, and its `pixels` are empty, or null if it needs no encoding.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from groupcap.photos.decode import jpeg_header, turned_upright
from groupcap.photos.decoder_process import decode_in_helper
from groupcap.photos.facts import FACTS_SCHEMA, content_hash, looks_of, tag_facts
from groupcap.photos.failures import ImageError
from groupcap.store.extract import Claim, Reader, decoded_row, read_rows, without_copies

Squares = Callable[[Sequence[bytes]], Iterable[NDArray[np.uint8] | None]]

_ON_THE_WAY = pa.schema({"jpeg": pa.large_binary(), "orientation": pa.int64()})
_NO_FACTS = dict.fromkeys([*FACTS_SCHEMA.names, "taken", "facts_version", "pixels"])


def read(images: pa.Table, reader: Reader, claim: Claim) -> pa.Table:
    row_of = partial(_row, side=reader.stored.store.encoder.side)
    rows = read_rows(images, reader.policy, row_of, _ON_THE_WAY)
    return without_copies(rows, reader.stored, claim)


def _row(content: bytes, side: int) -> dict[str, Any]:
    if (header := jpeg_header(content)) is None:
        return decoded_row(content, side)
    size, orientation, tags = header
    waiting = {"jpeg": content, "orientation": orientation, "pixels": b""}
    facts = tag_facts(tags.taken, tags.position, size) | {"content_hash": content_hash(content)}
    return facts | waiting


def decode(rows: pa.Table, side: int, squares: Squares | None) -> pa.Table:
    """Replace `jpeg` with `decoded`. Pillow takes what `squares` cannot, and has the last word."""
    files, turns, wanted = (rows[name].to_pylist() for name in (*_ON_THE_WAY.names, "pixels"))
    places = [place for place, file in enumerate(files) if file]
    found = squares([files[place] for place in places]) if squares else [None] * len(places)
    changes: dict[int, dict[str, Any]] = {}
    for place, square in zip(places, found, strict=True):
        try:
            if square is None:
                pixels = decode_in_helper(files[place], side).pixels.tobytes()
            else:
                pixels = turned_upright(square, turns[place]).tobytes()
            changes[place] = {"decoded": pixels, "pixels": pixels if wanted[place] == b"" else None}
        except ImageError as error:
            changes[place] = _NO_FACTS | {"reason": error.reason.value, "detail": error.detail}
    rows = rows.append_column("decoded", pa.nulls(len(rows), pa.large_binary()))
    return _changed(rows.drop_columns(_ON_THE_WAY.names), changes)


def measure(rows: pa.Table, side: int) -> pa.Table:
    """Replace `decoded` with the facts that follow from it."""
    changes = {
        place: looks_of(np.frombuffer(pixels, np.uint8).reshape(side, side, 3))
        for place, pixels in enumerate(rows["decoded"].to_pylist())
        if pixels
    }
    return _changed(rows.drop_columns("decoded"), changes)


def _changed(rows: pa.Table, changes: dict[int, dict[str, Any]]) -> pa.Table:
    for name in set[str]().union(*changes.values()):
        cells = (changes.get(n, {}).get(name, old) for n, old in enumerate(rows[name].to_pylist()))
        rows = rows.set_column(
            rows.column_names.index(name), name, pa.array(cells, rows[name].type)
        )
    return rows
