"""Time `caption` on one large CSV file, made of copies of a click log.

    python -m benchmarks.large_log clicks.csv --store STORE --queries-only

Each copy has sessions of its own, and one more word before its queries. Unknown options go to
`caption`. The store should have the log's images, so that nothing is embedded.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

WORDS = "mens womens kids summer winter classic modern plain fancy casual smart basic"


def write_copies(log: pd.DataFrame, path: str) -> int:
    starts = ["", *(f"{word} " for word in WORDS.split())]
    for number, start in enumerate(starts):
        copy = log.assign(session_id=log["session_id"] + f"-{number}", query=start + log["query"])
        copy.to_csv(path, mode="a", header=not number, index=False)
    return len(starts) * len(log)


def measure(command: list[str], checkout: Path) -> dict[str, float]:
    """CPU time is that of all its processes, and memory the largest resident set of any one."""
    started, cpu, largest, loads = time.monotonic(), {}, 0, []
    with psutil.Popen(command, cwd=checkout, stdout=sys.stderr) as job:
        while job.poll() is None:
            for process in [job, *job.children(recursive=True)]:
                with suppress(psutil.Error):
                    cpu[process.pid] = sum(process.cpu_times()[:2])
                    largest = max(largest, process.memory_info().rss)
            loads.append(psutil.getloadavg()[0])
            time.sleep(0.5)
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, command)
    return {
        "seconds": round(time.monotonic() - started),
        "cpu_seconds": round(sum(cpu.values())),
        "largest_mb": round(largest / 1e6),
        "load": round(sum(loads) / len(loads), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--checkout", type=Path, default=Path.cwd(), help="of the version to time")
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = write_copies(pd.read_csv(args.log, dtype=str), log := f"{folder}/log.csv")
        command = [sys.executable, "-m", "groupcap", "caption", log, "--out", f"{folder}/out"]
        command += ["--images", str(args.log.resolve().parent), *options]
        print(json.dumps({"rows": rows, **measure(command, args.checkout)}))


if __name__ == "__main__":
    main()
