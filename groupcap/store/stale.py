"""Read a stored photo again. Nothing is encoded here: other bytes only lose the old feature."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.photos.policy import ReadPolicy
from groupcap.store.extract import read_pixels
from groupcap.store.table import NOT_ENCODED, RECORD_SCHEMA, Snapshot, with_id_marks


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
