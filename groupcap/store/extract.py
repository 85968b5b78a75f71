"""The two steps from a table of addresses to rows for the store: read, then encode.

They are apart so that CPU nodes can read for a GPU. Between them travels a table with the store's
columns and `pixels` in place of `feature`.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from groupcap.photos.fetched import Fetched
from groupcap.photos.policy import ReadPolicy
from groupcap.storage.sorted_tables import SortedTable
from groupcap.store.table import (
    FACTS_VERSION,
    NOT_ENCODED,
    RECORD_SCHEMA,
    Snapshot,
    feature_column,
    with_id_marks,
)

# ---- Encode a photo once, wherever it lies: a file whose bytes were seen before takes their
# feature.
#
# Only the feature passes from one file to another, and that follows from the bytes alone. So a
# job's results are the same whether or not someone else has the photo.

Claim = Callable[[Sequence[tuple[bytes, int]]], list[bool]]

_MOST_CLAIMS = 2**19  # in each of two generations, which together take 130 MB


class Claims:
    """Which of a job's files is to be encoded, among those with the same bytes."""

    def __init__(self) -> None:
        self._recent: dict[bytes, int] = {}
        self._older: dict[bytes, int] = {}
        self._lock = threading.Lock()

    def claim(self, files: Sequence[tuple[bytes, int]]) -> list[bool]:
        """For each content hash and mention, whether it came first. A retry gets the same."""
        with self._lock:
            if len(self._recent) >= _MOST_CLAIMS:
                self._older, self._recent = self._recent, {}
            return [
                self._recent.setdefault(content, self._older.get(content, mention)) == mention
                for content, mention in files
            ]


def with_known_features(rows: pa.Table, snapshot: Snapshot) -> pa.Table:
    """Give each row the `feature` that is stored for its `content_hash`, or null."""
    known = snapshot.features_of_contents(rows["content_hash"].drop_null().unique().to_pylist())
    places = pc.index_in(rows["content_hash"], known["content_hash"].combine_chunks())
    others = [name for name in rows.column_names if name != "feature"]
    return rows.select(others).append_column("feature", known["feature"].take(places))


def without_copies(read: pa.Table, snapshot: Snapshot, claim: Claim) -> pa.Table:
    """Keep the `pixels` only of files that need encoding."""
    read = with_known_features(read, snapshot)
    is_new = pc.and_(read["pixels"].is_valid(), read["feature"].is_null()).combine_chunks()
    new = read.select(["content_hash", "mention"]).filter(is_new).to_pydict().values()
    files = list(zip(*new, strict=True))
    granted = claim(files) if files else []
    is_encoded = pc.replace_with_mask(is_new, is_new, pa.array(granted, pa.bool_()))
    pixels = pc.if_else(is_encoded, read["pixels"], None)
    return read.drop_columns("pixels").append_column("pixels", pixels)


# ---- The two steps from a table of addresses to rows for the store: read, then encode.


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
    return read_rows(images, policy, partial(decoded_row, side=encoder.side))


def decoded_row(content: bytes, side: int) -> dict[str, Any]:
    photo = decode_in_helper(content, side)
    return facts_of(photo, content) | {"pixels": photo.pixels.tobytes()}


def read_rows(
    images: pa.Table,
    policy: ReadPolicy,
    row_of: Callable[[bytes], dict[str, Any]],
    more: Iterable[pa.Field] = (),
) -> pa.Table:
    """`row_of` gives a file's facts and `pixels`, and any `more` columns."""
    now = datetime.now(UTC)
    rows: list[dict[str, Any]] = [
        {"image": file, "read_at": now} for file in files_named(images["address"]).to_pylist()
    ]
    for position, fetched in fetch_all(images["address"].to_pylist(), policy):
        try:
            if isinstance(fetched, ImageError):
                raise fetched
            rows[position].update(row_of(fetched.content), facts_version=FACTS_VERSION)
            if fetched.opted_out:  # for a later job that would train on the stored feature
                rows[position].update(detail=Reason.OPTED_OUT.value)
        except ImageError as error:
            rows[position].update(reason=error.reason.value, detail=error.detail)
    schema = pa.schema([*RECORD_SCHEMA, *more, ("pixels", pa.large_binary())])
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


# ---- Read a stored photo again. Nothing is encoded here: other bytes only lose the old feature.


def read_again(snapshot: Snapshot, policy: ReadPolicy, images: pa.Table) -> pa.Table:
    """A new row for each STALE image, and the number of the row that it `replaces`, if any."""
    stored = snapshot.copies(images["row"].to_pylist())
    read = with_id_marks(read_pixels(images, snapshot.store.encoder, policy))
    olds, news = (each.select(RECORD_SCHEMA.names).to_pylist() for each in (stored, read))
    rows, kept = [], []
    for old, new, is_unversioned in zip(olds, news, images["unversioned"].to_pylist(), strict=True):
        kept.append(bool(new["reason"]) or _is_same(old, new))
        if new["reason"]:
            rows.append(old | {"failed_at": new["read_at"]})
        elif not kept[-1]:
            rows.append(new | {"reason": NOT_ENCODED})
        elif is_unversioned and not old["content_hash"]:
            # The feature may be of other bytes, so it must not serve another file that has these.
            rows.append(new | {"content_hash": None})
        else:
            rows.append(new | {"reason": old["reason"]})
    table, is_kept = pa.Table.from_pylist(rows, RECORD_SCHEMA), pa.array(kept, pa.bool_())
    features = stored["feature"].take(pc.if_else(is_kept, pa.arange(0, len(rows)), None))
    replaces = pc.if_else(is_kept, images["row"], None)
    return table.append_column("feature", features).append_column("replaces", replaces)


def _is_same(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """By the best that the old row has. One of format version 1 has neither."""
    return next((old[name] == new[name] for name in ("content_hash", "glimpse") if old[name]), True)
