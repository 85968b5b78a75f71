"""Albums whose features are made up and already stored, and a way to read what was published."""

import hashlib
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from groupcap.captioners.lexicon.embeddings import SHIPPED, Embeddings
from groupcap.encoders.encoder import SIGLIP
from groupcap.photos.address import locate
from groupcap.storage import files
from groupcap.storage.checkpoints import filesystem
from groupcap.store.table import FACTS_VERSION, RECORD_SCHEMA, FeatureStore, feature_column


def stock(store_root, addresses):
    """Give each address the feature of some lexicon entry, so that it need not be fetched."""
    entries = np.stack(list(Embeddings.read(SHIPPED).rows.values())).astype(np.float16)
    picks = [hashlib.sha256(address.encode()).digest()[0] for address in addresses]
    fresh = {"read_at": int(time.time()), "width": 1, "facts_version": FACTS_VERSION}
    rows = [{"key": locate(a, "/").key, "image": a, **fresh} for a in addresses]
    feature = feature_column(entries[picks], np.ones(len(picks), bool))
    store = FeatureStore(store_root, SIGLIP)
    store.create()
    store.append(pa.Table.from_pylist(rows, RECORD_SCHEMA).append_column("feature", feature))


def read_output(folder):
    if files.is_s3(folder := str(folder)):
        return pq.read_table(folder.removeprefix("s3://"), filesystem=filesystem())
    return pq.read_table(folder)


def rows_by_id(folder):
    return {row["group_id"]: row for row in read_output(folder).to_pylist()}


def listing(folder):
    return {entry.path: entry.version for entry in files.walk(str(folder))}
