"""Take over the titles that 0.2.0 kept. It had them in `_inputs/`, which each run replaced."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.albums.sampling import SHORT
from groupcap.results.published import Published
from groupcap.review.decisions import TITLE, UPGRADE, Decision, PhotoMarks
from groupcap.review.ties import look_of
from groupcap.store.table import FeatureStore

_NIGHTS = 7  # that are searched for an album that the last one lacks


def kept_before_decisions(outputs: Sequence[Published], store: FeatureStore) -> list[Decision]:
    """`outputs` has the latest first. They need not be whole."""
    seen, found = set[str](), list[Decision]()
    for output in outputs[:_NIGHTS]:
        if "decided" in (summary := output.summary()) or summary.get("kind", "albums") != "albums":
            break
        kept = {r["group_id"]: r.get("kept") for r in output.side_table("_inputs")}
        titles = {album: title for album, title in kept.items() if title and album not in seen}
        photos = _photos_of(output, titles, store) if titles else {}
        for album, title in titles.items():
            owner = "" if summary.get("layout") == "one owner" else album.partition("/")[0]
            decision = Decision.new(album, TITLE, title, UPGRADE)
            found.append(replace(decision, owner=owner, photos=photos.get(album, ())))
        seen.update(kept)
    return found


def _photos_of(
    output: Published, albums: dict[str, str], store: FeatureStore
) -> dict[str, list[PhotoMarks]]:
    """As the store last saw them, for those of the albums that are in the output's sample."""
    samples = {
        row["group_id"]: [photo["address"] for photo in row["targets"]]
        for row in output.side_table("_sample")
        if row["group_id"] in albums
    }
    wanted, marks = pa.array({a for each in samples.values() for a in each}, pa.string()), {}
    for rows in store.scan(["image", "content_hash", "glimpse"]) if store.exists() else ():
        for row in rows.filter(pc.is_in(rows["image"], wanted)).to_pylist():
            if content := row["content_hash"]:
                marks[row["image"]] = PhotoMarks(
                    content.hex()[:SHORT], look=look_of(row["glimpse"])
                )
    return {album: [marks[a] for a in each if a in marks] for album, each in samples.items()}
