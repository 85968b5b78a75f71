"""Time `groupcap embed` beside Daft and stock Ray Data, on ResNet50 features of a folder.

    python -m benchmarks.embed_speed PHOTOS --daft PYTHON [--large] [--count N] [--only ENGINE]

Each runs as a whole process, groupcap with an empty store. The weights are downloaded and converted
beforehand, as happens once on a machine. PYTHON is of an environment that has daft and timm.
Memory is the peak of the proportional set sizes of all a job's processes, seen every three seconds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import lance
import numpy as np
import psutil
import pyarrow.parquet as pq

from benchmarks import photos
from groupcap.encoders.conversion import converted
from groupcap.encoders.encoder import RESNET50
from groupcap.encoders.engines import has_bfloat16, usable_cores

SPEEDS = ["exact", "int8"]
HERE = Path(__file__).parent


def measure(command: list[object], count: int) -> dict[str, float]:
    started, peak = time.monotonic(), 0
    with subprocess.Popen(list(map(str, command)), stdout=sys.stderr) as job:
        while job.returncode is None:
            peak = max(peak, memory(job.pid))
            with suppress(subprocess.TimeoutExpired):
                job.wait(3)
    if job.returncode:
        sys.exit(f"{command} failed")
    seconds = time.monotonic() - started
    return {"seconds": seconds, "per_second": count / seconds, "gigabytes": peak / 1e9}


def memory(pid: int) -> int:
    total = 0
    for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def features(out: Path) -> np.ndarray:
    """Whichever engine wrote them, as unit vectors in order of file name."""
    if tables := list(out.glob("*.lance")):
        rows = lance.dataset(tables[0]).to_table().sort_by("image")
    else:
        rows = pq.read_table(out).sort_by("path")
    vectors = np.array(rows["feature"].to_pylist(), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos", type=Path, help="a folder of small JPEG files")
    parser.add_argument("--daft", metavar="PYTHON", default=sys.executable)
    parser.add_argument("--large", action="store_true", help="make photos of 8 megapixels of them")
    parser.add_argument("--count", type=int, help="2,000 small or 600 large")
    parser.add_argument("--only", choices=[*SPEEDS, "daft", "daft-bf16", "ray"], action="append")
    args = parser.parse_args()
    count = args.count or (600 if args.large else 2000)
    for speed in SPEEDS:
        converted(RESNET50.at(speed))

    with tempfile.TemporaryDirectory() as work:
        make = photos.large if args.large else photos.small
        folder = make(args.photos, count, Path(work, "photos"))
        on_ray = ["--workers", usable_cores()]  # as a large job is
        embed = [sys.executable, "-m", "groupcap", "embed", folder, *on_ray]
        embed += ["--encoder", RESNET50.name]
        daft = [args.daft, HERE / "daft_embed.py", folder]
        commands = {
            **{s: [*embed, "--speed", s, "--store", f"{work}/{s}"] for s in SPEEDS},
            "daft": [*daft, f"{work}/daft", RESNET50.weights()],
            "ray": [sys.executable, HERE / "stock_ray_data.py", folder, f"{work}/ray"],
        }
        if has_bfloat16():  # which groupcap then uses unasked
            commands["daft-bf16"] = [*daft, f"{work}/daft-bf16", RESNET50.weights(), "bfloat16"]
        results = {name: measure(commands[name], count) for name in args.only or commands}
        for name, result in results.items():
            if "daft" in results:
                result["times_daft"] = result["per_second"] / results["daft"]["per_second"]
            if "float" in results and name not in ("float", "ray"):
                cosines = (features(Path(work, name)) * features(Path(work, "float"))).sum(1)
                result.update(mean_cosine=cosines.mean(), least_cosine=cosines.min())
            print(json.dumps({"engine": name} | {k: round(float(v), 3) for k, v in result.items()}))


if __name__ == "__main__":
    main()
