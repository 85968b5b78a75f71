"""How many files a second `--events` sorts into events, from disk.

    python -m benchmarks.events PHOTO [--files 20000]

The roll is PHOTO under many names, with its EXIF date moved on by 20 minutes each time and by a
day after every 50. Only listing, reading headers, cutting and sampling are timed.
"""

import argparse
import io
import json
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from PIL import ExifTags, Image

from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.grouping import load_groups
from groupcap.options import AlbumOptions

START, FORMAT = datetime(2020, 2, 2, 2, 2, 2), "%Y:%m:%d %H:%M:%S"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--files", type=int, default=20_000)
    args = parser.parse_args()
    exif = (image := Image.open(args.photo)).getexif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = first = f"{START:{FORMAT}}"
    image.save(content := io.BytesIO(), "JPEG", exif=exif)
    with tempfile.TemporaryDirectory() as folder:
        for n in range(args.files):
            taken = f"{START + timedelta(days=n // 50, minutes=20 * n):{FORMAT}}"
            dated = content.getvalue().replace(first.encode(), taken.encode())
            Path(folder, f"{n}.jpg").write_bytes(dated)
        started = time.monotonic()
        events = load_groups(open_groups(folder, ReadOptions()), AlbumOptions(events=True)).groups
        rate = args.files / (time.monotonic() - started)
    size = len(content.getvalue())
    print(json.dumps({"bytes": size, "events": len(events), "files_a_second": round(rate)}))


if __name__ == "__main__":
    main()
