"""Encode a photo once, wherever it lies: a file whose bytes were seen before takes their feature.

Only the feature passes from one file to another, and that follows from the bytes alone. So a job's
results are the same whether or not someone else has the photo.
"""

import threading
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.store.table import Snapshot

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
