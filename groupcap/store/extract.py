"""The two steps from a table of addresses to rows for the store: read, then encode.

They are apart so that CPU nodes can read for a GPU. Between them travels a table with the store's
columns and `pixels` in place of `feature`.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from groupcap.encoders.encoder import Encoder
from groupcap.encoders.engines import Engine, load_engine
from groupcap.photos.address import files_named
from groupcap.photos.decode import Photo
from groupcap.photos.decoder_process import decode_in_helper
from groupcap.photos.facts import facts_of
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.fetch import fetch_all
from groupcap.photos.policy import ReadPolicy
from groupcap.photos.web import Fetched
from groupcap.storage.sorted_tables import SortedTable
from groupcap.store.copies import Claim, without_copies
from groupcap.store.table import FACTS_VERSION, RECORD_SCHEMA, Snapshot, feature_column


@dataclass(frozen=True)
class Reader:
    """The first step, as it is sent to workers."""

    stored: Snapshot  # whose features serve the files that have the same bytes
    policy: ReadPolicy

    def read(self, images: pa.Table, claim: Claim) -> pa.Table:
        read = read_pixels(images, self.stored.store.encoder, self.policy)
        return without_copies(read, self.stored, claim)


class LazyEngine:
    """The second step. It loads on first use, and no more threads encode at once than `cores`."""

    def __init__(self, encoder: Encoder, cores: int, cuda: bool = False) -> None:
        self.encoder, self.cores = encoder, cores
        self._load = cache(partial(load_engine, encoder, cuda=cuda))
        self._loading, self._core = threading.Lock(), threading.Semaphore(cores)

    def encode(self, read: pa.Table) -> pa.Table:
        return encode_pixels(read, self.encoder, self.run)

    def run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        with self._loading:
            engine = self._load()
        with self._core:
            return engine(pixels)


@dataclass(frozen=True)
class ImagesToRead:
    table: SortedTable  # in order of first mention, so that a group's features are stored together
    reader: Reader
    local_example: str | None  # one that is a local file

    @property
    def encoder(self) -> Encoder:
        return self.reader.stored.store.encoder

    def blocks(self, rows: int) -> Iterator[pa.Table]:
        return in_blocks(self.table, rows)


def in_blocks(images: SortedTable, rows: int) -> Iterator[pa.Table]:
    """Copies and not slices, so that each is small to send."""
    for table in images.tables():
        for start in range(0, len(table), rows):
            yield table.take(pa.arange(start, min(start + rows, len(table))))


def read_photos(
    addresses: Sequence[str], side: int, policy: ReadPolicy
) -> Iterator[tuple[int, tuple[Fetched, Photo] | ImageError]]:
    """Each address's position, and its file and picture or its failure, in order of arrival."""
    for position, fetched in fetch_all(addresses, policy):
        try:
            if isinstance(fetched, ImageError):
                raise fetched
            yield position, (fetched, decode_in_helper(fetched.content, side))
        except ImageError as error:
            yield position, error


def read_pixels(images: pa.Table, encoder: Encoder, policy: ReadPolicy) -> pa.Table:
    """Fetch and decode each `address`. The table's columns pass through."""
    addresses = images["address"].to_pylist()
    now = datetime.now(UTC)
    rows: list[dict[str, Any]] = [
        {"image": file, "read_at": now} for file in files_named(images["address"]).to_pylist()
    ]
    for position, outcome in read_photos(addresses, encoder.side, policy):
        if isinstance(outcome, ImageError):
            rows[position].update(reason=outcome.reason.value, detail=outcome.detail)
            continue
        fetched, photo = outcome
        rows[position].update(facts_of(photo, fetched.content), pixels=photo.pixels.tobytes())
        rows[position].update(facts_version=FACTS_VERSION)
        if fetched.opted_out:  # for a later job that would train on the stored feature
            rows[position].update(detail=Reason.OPTED_OUT.value)
    schema = pa.schema([*RECORD_SCHEMA, ("pixels", pa.large_binary())])
    read = pa.Table.from_pylist(rows, schema).drop_columns("key")
    for name in images.column_names:
        read = read.append_column(name, images[name])
    return read


def encode_pixels(read: pa.Table, encoder: Encoder, engine: Engine) -> pa.Table:
    """Replace `pixels` with `feature` and `was_encoded`. A row may have come with its feature."""
    column = read["pixels"]
    present = column.is_valid().to_numpy()
    features = np.zeros((len(read), encoder.width), np.float16)
    if present.any():
        pixels = np.stack(
            [np.frombuffer(cell.as_buffer(), np.uint8) for cell in column.drop_null()]
        )
        features[present] = engine(pixels.reshape(-1, encoder.side, encoder.side, 3))
    made = feature_column(features, present)
    if "feature" in read.column_names:
        made, read = pc.coalesce(made, read["feature"]), read.drop_columns("feature")
    rows = read.drop_columns("pixels").append_column("feature", made)
    return rows.append_column("was_encoded", pa.array(present))
