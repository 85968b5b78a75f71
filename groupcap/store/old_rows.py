"""Give facts to the features that were stored without them. No photo is encoded again."""

import pyarrow as pa

from groupcap.photos.address import key_of
from groupcap.photos.facts import UNREADABLE, facts_of
from groupcap.photos.failures import ImageError
from groupcap.photos.policy import ReadPolicy
from groupcap.store.extract import read_photos
from groupcap.store.table import RECORD_SCHEMA, Snapshot


def with_facts(snapshot: Snapshot, policy: ReadPolicy, images: pa.Table) -> pa.Table:
    """A copy of each image's `row`, with facts read from its `address`. It replaces the original.

    A photo that can no longer be read is marked, so that later jobs do not wait for it again.
    """
    copies = snapshot.copies(images["row"].to_pylist())
    records = copies.select(RECORD_SCHEMA.names).to_pylist()
    is_news = [record["width"] is None for record in records]
    side = snapshot.store.encoder.side
    for position, outcome in read_photos(images["address"].to_pylist(), side, policy):
        record = records[position]
        if isinstance(outcome, ImageError):
            record["width"] = UNREADABLE
        else:
            record |= facts_of(outcome[1], outcome[0].content)
            is_news[position] = True
            if record["key"] == key_of(record["image"], images["image_id"][position].as_py(), None):
                record["content_hash"] = None  # with no version, the file may now be another photo
    rows = pa.Table.from_pylist(records, RECORD_SCHEMA).append_column("feature", copies["feature"])
    return rows.filter(pa.array(is_news, pa.bool_()))
