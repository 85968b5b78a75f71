"""Time `groupcap caption` beside Daft and an earlier release, on a folder of albums.

    python -m benchmarks.default_speed PHOTOS [--daft PYTHON] [--against CHECKOUT]
    python -m benchmarks.default_speed PHOTOS --large --count 2000 --album 100 [--s3]

The photos are cut into albums in order of name. Each contender runs as a whole process with an
empty store, and with its encoder downloaded and converted beforehand. They take turns, and the
median of the rounds is shown. Daft only embeds, and is told which photos groupcap samples. PYTHON
is of an environment that has daft and transformers. Memory is as in `embed_speed`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import boto3

from benchmarks import photos
from benchmarks.embed_speed import HERE, measure
from cluster.local import servers
from groupcap.encoders.conversion import converted
from groupcap.encoders.encoder import BALANCED, SIGLIP, SPEEDS
from groupcap.storage import files
from tests.support.reading import GroupsIn


def make_albums(folder: Path, size: int) -> str:
    for number, photo in enumerate(sorted(folder.iterdir())):
        (album := folder / f"{number // size:04}").mkdir(exist_ok=True)
        photo.rename(album / photo.name)
    return str(folder)


def moved_to_s3(running: ExitStack, folder: str) -> str:
    os.environ.update(servers.loopback_settings(port := servers.free_port(), "secret"))
    running.enter_context(servers.s3_server(port))
    boto3.client("s3").create_bucket(Bucket="photos")
    for photo in Path(folder).glob("*/*"):
        files.write(f"s3://photos/albums/{photo.relative_to(folder)}", photo)
        photo.unlink()
    return "s3://photos/albums"


def contenders(args: argparse.Namespace, albums: str, work: Path) -> dict[str, list[object]]:
    """Each writes only under `work/out`."""
    caption = ["-m", "groupcap", "caption", albums]
    caption += ["--out", f"{work}/out/titles", "--store", f"{work}/out/store"]
    commands: dict[str, list[object]] = {}
    if args.against:
        earlier = ["env", f"--chdir={args.against}", f"GROUPCAP_CACHE={work}/cache", sys.executable]
        prefetch = ["-m", "groupcap", "prefetch", "--model", "lexicon"]
        subprocess.run([*earlier, *prefetch], check=True, stdout=2)
        commands["earlier"] = [*earlier, *caption]
    if args.daft:
        sample = (photo.address for album in GroupsIn(albums) for photo in album.targets)
        (listed := work / "sample.txt").write_text("\n".join(sample))
        model = SIGLIP.download("config.json").parent
        commands["daft-int8"] = [args.daft, HERE / "daft_siglip.py", listed, work / "out", model]
    for speed in args.speed or [BALANCED]:
        converted(SIGLIP.at(speed))
        commands[speed] = [sys.executable, *caption, "--speed", speed]
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos", type=Path, help="a folder of small JPEG files")
    parser.add_argument("--count", type=int, default=600)
    parser.add_argument("--album", type=int, default=10, help="photos in each")
    parser.add_argument("--large", action="store_true", help="make photos of 12 megapixels of them")
    parser.add_argument("--s3", action="store_true", help="read them from a server on loopback")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--speed", choices=SPEEDS, action="append")
    parser.add_argument("--daft", metavar="PYTHON")
    parser.add_argument("--against", metavar="CHECKOUT", type=Path)
    args = parser.parse_args()

    runs, encoded = defaultdict(list), {}
    with ExitStack() as running:
        work = Path(running.enter_context(tempfile.TemporaryDirectory()))
        if args.large:
            folder = photos.large(args.photos, args.count, work / "albums", (4032, 3024))
        else:
            folder = photos.small(args.photos, args.count, work / "albums")
        albums = make_albums(folder, args.album)
        commands = contenders(args, moved_to_s3(running, albums) if args.s3 else albums, work)
        os.sync()
        for name in [*commands] * args.rounds:
            runs[name].append(measure(commands[name], args.count))
            if (summary := work / "out/titles/_run.json").exists():
                encoded[name] = json.loads(summary.read_text())["embedded"]
            shutil.rmtree(work / "out")
    for name, rounds in runs.items():
        seconds = [round(each["seconds"], 1) for each in rounds]
        gigabytes = round(max(each["gigabytes"] for each in rounds), 2)
        figures = {"seconds": statistics.median(seconds), "rounds": seconds, "gigabytes": gigabytes}
        print(json.dumps({"run": name, **figures, "encoded": encoded.get(name)}))


if __name__ == "__main__":
    main()
