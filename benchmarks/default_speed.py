"""Time `groupcap caption` at each speed, beside Daft and an earlier release, on a folder of albums.

    python -m benchmarks.default_speed PHOTOS [--album 50] [--daft PYTHON] [--against CHECKOUT]

The photos are cut into albums in order of name. Each contender runs as a whole process with an
empty store, and with its encoder downloaded and converted beforehand. Daft only embeds. PYTHON is
of an environment that has daft and transformers. Memory is as in `embed_speed`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import photos
from benchmarks.embed_speed import HERE, measure
from groupcap.encoders.conversion import converted
from groupcap.encoders.encoder import SIGLIP, SPEEDS


def make_albums(source: Path, count: int, size: int, folder: Path) -> Path:
    for number, photo in enumerate(sorted(photos.small(source, count, folder).iterdir())):
        (album := folder / f"{number // size:04}").mkdir(exist_ok=True)
        photo.rename(album / photo.name)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--count", type=int, default=600)
    parser.add_argument("--album", type=int, default=10, help="photos in each")
    parser.add_argument("--speed", choices=SPEEDS, action="append", help="all, by default")
    parser.add_argument("--daft", metavar="PYTHON")
    parser.add_argument("--against", metavar="CHECKOUT", type=Path)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as work:
        albums = make_albums(args.photos, args.count, args.album, Path(work, "albums"))

        def caption(name: str) -> list[object]:
            return ["caption", albums, "--out", f"{work}/{name}", "--store", f"{work}/{name}-store"]

        commands: dict[str, list[object]] = {}
        if args.against:
            settings = [f"--chdir={args.against}", f"GROUPCAP_CACHE={work}/cache"]
            earlier = ["env", *settings, sys.executable, "-m", "groupcap"]
            subprocess.run([*earlier, "prefetch", "--model", "lexicon"], check=True, stdout=2)
            commands["earlier"] = [*earlier, *caption("earlier")]
        if args.daft:
            daft = [args.daft, HERE / "daft_siglip.py", albums]
            model = SIGLIP.download("config.json").parent
            commands["daft"] = [*daft, f"{work}/daft", model]
            commands["daft-int8"] = [*daft, f"{work}/daft-int8", model, "int8"]
        for speed in args.speed or SPEEDS:
            converted(SIGLIP.at(speed))
            commands[speed] = [sys.executable, "-m", "groupcap", *caption(speed), "--speed", speed]
        results = {}
        for name, command in commands.items():
            result = results[name] = measure(command, args.count)
            for other in results.keys() - {name, *SPEEDS}:
                result[f"times_{other}"] = results[other]["seconds"] / result["seconds"]
            if (summary := Path(work, name, "_run.json")).exists():
                result["encoded"] = json.loads(summary.read_text())["embedded"]
            print(
                json.dumps({"run": name} | {k: round(v, 2) for k, v in result.items()}), flush=True
            )


if __name__ == "__main__":
    main()
