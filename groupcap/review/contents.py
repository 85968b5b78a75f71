"""What a page shows: figures over all of a run's groups, and cards for all or some of them."""

import hashlib
import heapq
import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groupcap.errors import InputError
from groupcap.groups import REFINES, RESULT_SCHEMA
from groupcap.results.published import Published
from groupcap.review.album_photos import AlbumPhotos
from groupcap.review.cards import Card, Row
from groupcap.review.outputs import Output

BINS = 10
_SHOWN_FAILURES, _SHOWN_DELETED = 50, 200
_MOST_COUNTED = 200_000  # different captions; beyond it, the rarer half is forgotten
_COMPARED = ["group_id", "suggested_title", "caption", "cover", "status"]


@dataclass
class Overview:
    """Of albums' titles, and otherwise of captions."""

    statuses: Counter[str] = field(default_factory=Counter)
    captions: Counter[str] = field(default_factory=Counter)
    confidences: np.ndarray = field(default_factory=lambda: np.zeros(BINS, int))
    failures: list[dict[str, str]] = field(default_factory=list)  # the run's first few
    deleted: dict[str, str] = field(default_factory=dict)  # likewise, with their last titles

    def add(self, rows: pa.Table, are_albums: bool) -> None:
        def either(title: str, caption: str) -> pa.ChunkedArray:
            return pc.coalesce(*(rows[n] for n in (title, caption) if n in rows.column_names))

        self.statuses.update(either("title_status", "status").to_pylist())
        self.captions.update(either("suggested_title", "caption").drop_null().to_pylist())
        if len(self.captions) > _MOST_COUNTED:
            self.captions = Counter(dict(self.captions.most_common(_MOST_COUNTED // 2)))
        if (name := "title_confidence" if are_albums else "confidence") in rows.column_names:
            confidences = rows[name].filter(rows["caption"].is_valid()).drop_null().to_pylist()
            self.confidences += np.histogram(confidences, BINS, (0, 1))[0]


def read_cards(output: Output, only: Collection[str] | None = None) -> tuple[Overview, list[Card]]:
    """The figures for the whole output, and cards without photos, in the table's order."""
    published, are_albums = output.published, output.kind == "albums"
    overview = Overview(failures=_first(published, "_failures", _SHOWN_FAILURES))
    rows: list[Row] = []
    for table in published.columns([*RESULT_SCHEMA.names, "label", "change", REFINES]):
        overview.add(table, are_albums)
        rows += table.to_pylist() if only is None else _with_ids(table, only)
    deleted = [row["group_id"] for row in _first(published, "_deleted", _SHOWN_DELETED)]
    changed = [row["group_id"] for row in rows if row.get("change") == "changed"]
    before = {row["group_id"]: row for row in _previous_rows(output, {*changed, *deleted})}
    overview.deleted = {id: before.get(id, {}).get("suggested_title") or "" for id in deleted}
    cards = [Card(row, are_albums, before.get(row["group_id"]), row.get(REFINES)) for row in rows]
    return overview, cards


def read_contents(output: Output, most: int) -> tuple[Overview, list[Card]]:
    """Likewise, with cards for a sample of up to `most` groups, and their photos."""
    published = output.published
    sampled = heapq.nsmallest(most, published.side_table("_sample"), _sampling_order)
    images = {group.pop("group_id"): group for group in sampled}
    overview, cards = read_cards(output, images)
    if overview.statuses and not images:
        raise InputError(
            f"{published.folder} has lost its _sample/, which names the photos to show"
        )
    photos = AlbumPhotos(published)
    return overview, [
        replace(
            card,
            targets=images[card.id]["targets"],
            references=images[card.id]["references"],
            photos=photos.of(card.id) if photos.is_complete else [],
        )
        for card in cards
    ]


def _first(output: Published, side_table: str, count: int) -> list[Row]:
    return list(itertools.islice(output.side_table(side_table), count))


def _previous_rows(output: Output, ids: Collection[str]) -> Iterator[Row]:
    if ids and (previous := output.previous()):
        for table in previous.columns(_COMPARED):
            yield from _with_ids(table, ids)


def _with_ids(table: pa.Table, ids: Collection[str]) -> list[Row]:
    """To make an Arrow array of the ids would import pandas, and so delay the page."""
    places = (n for n, id in enumerate(table["group_id"].to_pylist()) if id in ids)
    return [row for place in places for row in table.slice(place, 1).to_pylist()]


def _sampling_order(group: dict[str, Any]) -> bytes:
    return hashlib.md5(group["group_id"].encode(), usedforsecurity=False).digest()
