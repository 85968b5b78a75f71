"""Write one feature store from several processes at once, then time reads of it.

Each process stands for a job: it creates the store if it is the first, and commits generated
features. Give an empty folder or `s3://` prefix.
"""

import argparse
import hashlib
import json
import multiprocessing
import time
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from groupcap.encoders.encoder import RESNET50
from groupcap.store.table import RECORD_SCHEMA, FeatureStore, feature_column

ROWS_A_COMMIT = 500


def key(number: int) -> str:
    return hashlib.blake2b(str(number).encode(), digest_size=16).hexdigest()


def write(root: str, numbers: range) -> float:
    """Returns the seconds that the slowest commit took."""
    store, slowest = FeatureStore(root, RESNET50), 0.0
    store.create()
    vectors = np.random.default_rng(0).random((ROWS_A_COMMIT, RESNET50.width)).astype(np.float16)
    feature = feature_column(vectors, np.ones(ROWS_A_COMMIT, bool))
    for first in numbers[::ROWS_A_COMMIT]:
        rows = [{"key": key(first + n), "read_at": datetime.now(UTC)} for n in range(ROWS_A_COMMIT)]
        started = time.monotonic()
        store.append(pa.Table.from_pylist(rows, RECORD_SCHEMA).append_column("feature", feature))
        slowest = max(slowest, time.monotonic() - started)
    store.tidy()
    return slowest


def rows_a_second(store: FeatureStore, numbers: list[int]) -> int:
    started = time.monotonic()
    found = store.read([key(number) for number in numbers])
    return round(len(found.row_of) / (time.monotonic() - started))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--writers", type=int, default=8)
    parser.add_argument("--commits", type=int, default=12, help="for each writer")
    args = parser.parse_args()
    share = args.commits * ROWS_A_COMMIT
    total = args.writers * share
    jobs = [(args.store, range(first, first + share)) for first in range(0, total, share)]
    with multiprocessing.get_context("spawn").Pool(args.writers) as pool:
        slowest = max(pool.starmap(write, jobs))
    store = FeatureStore(args.store, RESNET50)
    keys = pa.concat_tables(store.snapshot().outcomes(range(total)))["key"]
    scattered = np.random.default_rng(0).choice(total, share // 2, replace=False).tolist()
    result = {
        "rows_written": total,
        "rows_found": len(keys),
        "distinct_keys": len(keys.unique()),
        "slowest_commit_seconds": round(slowest, 2),
        "neighbouring_rows_per_second": rows_a_second(store, list(range(share))),
        "scattered_rows_per_second": rows_a_second(store, scattered),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
