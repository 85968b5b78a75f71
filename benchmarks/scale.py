"""Time nights over many albums or a long click log, with the features in the store.

    python -m benchmarks.scale albums 200000 FOLDER
    python -m benchmarks.scale clicks 5000000 FOLDER --against CHECKOUT
    python -m benchmarks.scale albums 50000 FOLDER --nodes 2

The input and its features are generated: an album has 5 photos and 15 references, an owner has 10
albums, and a search shows 20 of its query's 100 images. For albums there are three nights: a full
one, one with no change, and one on which 1% of the albums, chosen at random, have another photo.

`--against` runs a checkout of an earlier groupcap too, and says which columns differ.
`--nodes` runs on a cluster of one-CPU nodes on this machine, with everything in S3 on loopback.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
import lance
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from cluster.local import servers
from groupcap import registry
from groupcap.captioners.lexicon.embeddings import SHIPPED, Embeddings
from groupcap.encoders.encoder import SIGLIP
from groupcap.photos.address import ImageRef, locate
from groupcap.photos.facts import FACTS_SCHEMA
from groupcap.storage import files
from groupcap.storage.scratch import batched
from groupcap.store.table import FACTS_VERSION, RECORD_SCHEMA, FeatureStore, feature_column

PHOTOS_AN_ALBUM, ALBUMS_AN_OWNER = 5, 10
SHOWN, IMAGES_A_QUERY, SEARCHES_A_QUERY = 20, 100, 50


def address(number: int) -> str:
    return f"s3://photos/{number // 50:07}/{number:09}.jpg"


def albums(count: int) -> tuple[pa.Table, int]:
    """The table, and the number of images."""
    photos = np.arange(count * PHOTOS_AN_ALBUM)
    album = photos // PHOTOS_AN_ALBUM
    owner = [f"{number:07}" for number in album // ALBUMS_AN_OWNER]
    table = pa.table({"owner": owner, "album": album, "image": list(map(address, photos))})
    return table, len(photos)


def clicks(rows: int) -> tuple[pa.Table, int]:
    """Likewise. Each search has two clicks, and the rows are shuffled."""
    rng, searches = np.random.default_rng(0), rows // SHOWN
    session = np.repeat(np.arange(searches), SHOWN)
    query, place = session // SEARCHES_A_QUERY, np.tile(np.arange(SHOWN), searches)
    first = np.repeat(rng.integers(IMAGES_A_QUERY, size=searches), SHOWN)
    image = query * IMAGES_A_QUERY + (first + place) % IMAGES_A_QUERY
    count = (query[-1] + 1) * IMAGES_A_QUERY
    table = pa.table(
        {
            "session_id": session,
            "query": pa.array([f"topic {number}" for number in range(query[-1] + 1)]).take(query),
            "image": pa.array(list(map(address, range(count)))).take(image),
            "clicked": place < 2,
        }
    )
    return table.take(rng.permutation(rows)), count


def generated_rows(images: Sequence[ImageRef]) -> pa.Table:
    """For the store. Neighbouring images look like one entry of the lexicon, with noise."""
    entries = np.stack(list(Embeddings.read(SHIPPED).rows.values())).astype(np.float32)
    entries /= np.linalg.norm(entries, axis=1, keepdims=True)
    rng = np.random.default_rng(int(images[0].key, 16))
    themes = np.repeat(rng.integers(len(entries), size=len(images)), PHOTOS_AN_ALBUM)[: len(images)]
    vectors = entries[themes] + 0.25 * rng.standard_normal((len(images), SIGLIP.width), np.float32)
    fresh = {"read_at": int(time.time()), "width": 1, "facts_version": FACTS_VERSION}
    rows = [{"key": image.key, "image": image.address, **fresh} for image in images]
    feature = feature_column(vectors.astype(np.float16), np.ones(len(images), bool))
    return pa.Table.from_pylist(rows, RECORD_SCHEMA).append_column("feature", feature)


def fill(store: FeatureStore, images: int) -> None:
    store.create()
    for numbers in batched(range(images), 8000):
        store.append(generated_rows([locate(address(number), "/") for number in numbers]))
    store.tidy()


def without_facts(store: FeatureStore) -> str:
    """A copy in version 1 of the format, which every release reads."""
    old = FeatureStore(f"{store.root}-1", SIGLIP)
    if not old.exists():
        shutil.copytree(store.uri, old.uri)
        (table := lance.dataset(old.uri)).drop_columns(FACTS_SCHEMA.names)
        table.update_schema_metadata({"groupcap.format_version": "1"})
    return old.root


def with_some_changed(table: pa.Table, images: int) -> pa.Table:
    """Each changed album has lost its first photo, and gained one of another owner's."""
    albums = images // PHOTOS_AN_ALBUM
    rows = np.arange(images)
    changed = PHOTOS_AN_ALBUM * np.random.default_rng(0).choice(albums, albums // 100, False)
    rows[changed] = (changed + images // 2) % images
    return table.set_column(2, "image", table["image"].take(rows))


def measure(checkout: Path, *arguments: object) -> dict[str, object]:
    """Run a command. Its own process is the driver. A peak is that of a resident set."""
    command = [sys.executable, "-m", "groupcap", *map(str, arguments), "--json"]
    started, peaks = time.monotonic(), {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=checkout) as job:
        driver = psutil.Process(job.pid)
        for tick in itertools.count():
            if driver.status() == psutil.STATUS_ZOMBIE:
                break
            for process in [driver, *driver.children(recursive=True)] if tick % 10 == 0 else []:
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peaks[process.pid] = int(status.split("VmHWM:")[1].split()[0]) // 1000
            time.sleep(0.1)
        seconds, cpu = time.monotonic() - started, sum(driver.cpu_times()[:2])
        summary = json.load(job.stdout)
    return {
        "seconds": round(seconds, 1),
        "driver_cpu_seconds": round(cpu, 1),
        "driver_mb": peaks[job.pid],
        "largest_mb": max(peaks.values()),
        **{name: summary[name] for name in ("groups", "captioned", "embedded", "stage_seconds")},
    }


def tasks_by_node(jobs_api: str) -> list[dict[str, float]]:
    """The number of tasks that each node ran for the cluster's last job, and their seconds."""
    from ray.util.state import list_tasks

    tasks = list_tasks(jobs_api, limit=10_000, detail=True)
    ours = max(task.job_id for task in tasks)
    seconds = defaultdict(list)
    for task in tasks:
        if task.job_id == ours and task.end_time_ms and task.start_time_ms:
            seconds[task.node_id].append((task.end_time_ms - task.start_time_ms) / 1000)
    return [{"tasks": len(each), "seconds": round(sum(each), 1)} for each in seconds.values()]


def start_cluster(running: ExitStack, nodes: int) -> servers.RayNode:
    os.environ.update(servers.loopback_settings(port := servers.free_port(), "secret"))
    running.enter_context(servers.s3_server(port))
    boto3.client("s3").create_bucket(Bucket="scale")
    head = running.enter_context(servers.ray_head(0))
    for _ in range(nodes):
        running.enter_context(servers.ray_worker(head, 1))
    os.environ["RAY_ADDRESS"] = head.address
    return head


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["albums", "clicks"])
    parser.add_argument("count", type=int, help="of albums, or of the log's rows")
    parser.add_argument("folder", type=Path, help="for the store, which is reused, and the output")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--against", type=Path, metavar="CHECKOUT")
    either.add_argument("--nodes", type=int)
    args = parser.parse_args()
    local = args.folder.absolute() / f"{args.kind}-{args.count}"
    local.mkdir(parents=True, exist_ok=True)
    os.environ["GROUPCAP_HOME"] = str(local / "home")
    checkouts = {"this": servers.ROOT} | ({"other": args.against} if args.against else {})

    with ExitStack() as running:
        head = start_cluster(running, args.nodes) if args.nodes else None
        folder = "s3://scale" if head else str(local)
        table, images = {"albums": albums, "clicks": clicks}[args.kind](args.count)
        nights = {"full": table}
        if args.kind == "albums":
            nights |= {"quiet": table, "1% changed": with_some_changed(table, images)}
        for day, rows in enumerate(nights.values(), 1):
            pq.write_table(rows, local / "input")
            files.write(f"{folder}/2026-03-0{day}.parquet", local / "input")
        if not (store := FeatureStore(f"{folder}/store", SIGLIP)).exists():
            fill(store, images)
        stores = {"this": store.root, "other": args.against and without_facts(store)}
        for name in checkouts:
            files.delete_folder(f"{folder}/{name}")
        with registry.logged("benchmark", {}):  # so that no night pays for MLflow's new tables
            pass
        for day, night in enumerate(nights, 1):
            for name, checkout in checkouts.items():
                options = ["--date", f"2026-03-0{day}", "--out", f"{folder}/{name}"]
                source = f"{folder}/{{date}}.parquet"
                result = measure(checkout, "nightly", source, "--store", stores[name], *options)
                if head:
                    result["nodes"] = tasks_by_node(head.jobs_api)
                print(json.dumps({"night": night, "checkout": name, **result}), flush=True)
        if args.against:
            this, other = (pq.read_table(f"{folder}/{name}") for name in checkouts)
            differing = [name for name in other.column_names if this[name] != other[name]]
            print(json.dumps({"rows": len(this), "columns_that_differ": differing}))


if __name__ == "__main__":
    main()
