"""Set the rate of `groupcap embed`, once it is under way, against a bare loop's on the same cores.

    python -m benchmarks.steady_state PHOTOS [--speed int8] [--count N]

The bare loop decodes and encodes bytes that are already in memory, in a process for each core. The
command reads from disk, and then from an S3 server whose every answer is held back for 50 ms; that
server runs on the same cores. Its rate is fitted to the store's commits, less those of the first
and last tenth of the photos. The bare loop runs before and after each, since the speed of a shared
machine drifts.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import boto3
import lance
import numpy as np

from benchmarks import photos
from cluster.local import servers
from groupcap.encoders.encoder import RESNET50, Encoder
from groupcap.encoders.engines import CpuEngine
from groupcap.photos.decode import decode
from groupcap.storage import files, s3
from groupcap.store.table import FeatureStore
from tests.support.proxy import s3_proxy

LATENCY = 0.05


def bare_rate(encoder: Encoder, paths: list[Path]) -> float:
    engine, contents = CpuEngine(encoder), [path.read_bytes() for path in paths]
    engine(decode(contents[0], encoder.side).pixels[None])  # which loads it
    started = time.monotonic()
    for content in contents:
        engine(decode(content, encoder.side).pixels[None])
    return len(contents) / (time.monotonic() - started)


def bare(encoder: Encoder, folder: Path) -> float:
    cores, paths = len(os.sched_getaffinity(0)), sorted(folder.iterdir())[::5]
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        return sum(pool.starmap(bare_rate, [(encoder, paths[n::cores]) for n in range(cores)]))


def pipeline(encoder: Encoder, source: object, store: str, count: int, **env: str) -> float:
    command = [sys.executable, "-m", "groupcap", "embed", str(source), "--store", store]
    command += ["--encoder", encoder.name, "--speed", str(encoder.speed)]
    command += ["--workers", str(len(os.sched_getaffinity(0)))]
    subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | env)
    access = s3.lance_arguments(store) if files.is_s3(store) else {}
    table = lance.dataset(FeatureStore(store, encoder).uri, **access)
    commits = [
        (each["timestamp"].timestamp(), rows)
        for each in table.versions()
        if 0.1 < (rows := table.checkout_version(each["version"]).count_rows()) / count < 0.9
    ]
    times, rows = np.array(commits).T
    return np.polyfit(times - times[0], rows, 1)[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--speed", choices=["exact", "int8"], default="exact")
    parser.add_argument("--count", type=int, default=5000)
    args = parser.parse_args()
    encoder = RESNET50.at(args.speed)
    os.environ.update(servers.loopback_settings(port := servers.free_port(), "secret"))
    with tempfile.TemporaryDirectory() as work:
        folder = photos.small(args.photos, args.count, Path(work, "photos"))
        loops = [bare(encoder, folder)]
        rates = {"disk": pipeline(encoder, folder, f"{work}/store", args.count)}
        loops.append(bare(encoder, folder))
        with servers.s3_server(port), s3_proxy(port) as proxy:
            boto3.client("s3").create_bucket(Bucket="steady")
            for path in folder.iterdir():
                files.write(f"s3://steady/photos/{path.name}", path)
            proxy.fault = lambda method, path: time.sleep(LATENCY)
            places = "s3://steady/photos", "s3://steady/store"
            rates["s3"] = pipeline(encoder, *places, args.count, AWS_ENDPOINT_URL=proxy.url)
        loops.append(bare(encoder, folder))
    for (source, rate), around in zip(rates.items(), itertools.pairwise(loops), strict=True):
        figures = {"per_second": rate, "bare": np.mean(around), "share": rate / np.mean(around)}
        print(json.dumps({"source": source} | {k: round(v, 2) for k, v in figures.items()}))


if __name__ == "__main__":
    main()
