"""Time `groupcap.load().describe` on 5 targets and 15 references: once, and then again.

python -m benchmarks.describe_speed PHOTOS
"""

import json
import sys
import time
from pathlib import Path

from PIL import Image

import groupcap

KINDS = {"paths": str, "bytes": Path.read_bytes, "pictures": lambda p: Image.open(p).convert("RGB")}


def main() -> None:
    for kind, read in KINDS.items():
        photos = list(map(read, sorted(Path(sys.argv[1]).rglob("*.jpg"))[:20]))
        captioner, times = groupcap.load(), []
        for _ in range(2):
            started = time.perf_counter()
            captioner.describe(photos[:5], photos[5:])
            times.append(round(1000 * (time.perf_counter() - started)))
        print(json.dumps({"photos": kind, "first_ms": times[0], "second_ms": times[1]}))


if __name__ == "__main__":
    main()
