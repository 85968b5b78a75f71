"""Time three nights over many albums of 50 photos, with the defaults and the features stored.

    python -m benchmarks.scale ALBUMS.csv 20000 FOLDER

ALBUMS.csv has real albums. Each album of the benchmark takes after one of them: it has its dates
and places, and its features with some noise. Half have its name too, and half a meaningless one.
An owner has ten albums, and the input is a folder of Parquet files.

The first night titles every album, the second finds no change, and on the third 1% of the albums,
chosen at random, have given way to new ones.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import groupcap
from groupcap import registry
from groupcap.albums.sampling import Album, album_groups
from groupcap.encoders.encoder import BALANCED, SIGLIP
from groupcap.options import AlbumOptions
from groupcap.photos.address import ImageRef, locate
from groupcap.storage.scratch import batched
from groupcap.store.table import RECORD_SCHEMA, FeatureStore, feature_column
from tests.support.reading import GroupsIn

ENCODER = SIGLIP.at(BALANCED)
PHOTOS_AN_ALBUM, ALBUMS_AN_OWNER, ALBUMS_A_FILE = 50, 10, 2000
_NOISE = 0.05  # of a feature's length


class Collection:
    """An album is known by its number, and lies in a slot, which settles its owner."""

    def __init__(self, real: Path, store: Path) -> None:
        groupcap.embed(real, store=store, speed=BALANCED)
        columns = [*RECORD_SCHEMA.names, "feature"]
        self._rows = pa.concat_tables(FeatureStore(store, ENCODER).scan(columns, "reason IS NULL"))
        row_of = {key: row for row, key in enumerate(self._rows["key"].to_pylist())}
        albums = GroupsIn(real)
        self._names = [album.album.name for album in albums]
        self._photos = [[row_of[photo.key] for photo in album.targets] for album in albums]
        self._files = [f"IMG_{number:04}.jpg" for number in range(PHOTOS_AN_ALBUM)]
        photos = [ImageRef(name, name, name) for name in self._files]
        (example,) = album_groups([Album("", None, photos, {})], AlbumOptions())
        self._sampled = sorted(photo.name for photo in example.targets)

    def write(self, numbers: Iterable[int], folder: Path) -> None:
        folder.mkdir()
        for part, some in enumerate(batched(enumerate(numbers), ALBUMS_A_FILE)):
            albums = pa.table(
                {
                    "owner": [f"{slot // ALBUMS_AN_OWNER:07}" for slot, _ in some],
                    "album": [self._name(number) for _, number in some],
                }
            ).take(np.repeat(np.arange(len(some)), PHOTOS_AN_ALBUM))
            images = [_address(number, file) for _, number in some for file in self._files]
            table = albums.append_column("image", pa.array(images))
            table = table.append_column("version", pa.repeat("1", len(table)))
            pq.write_table(table, folder / f"{part:04}.parquet")

    def fill(self, store: FeatureStore, numbers: Iterable[int]) -> None:
        """With the photos that are sampled, as a first night leaves it."""
        rng = np.random.default_rng(0)
        store.create()
        for some in batched(numbers, 65_536 // len(self._sampled) + 1):
            own = (np.resize(self._photos[self._model(each)], len(self._sampled)) for each in some)
            rows = self._rows.take(np.concatenate(list(own)))
            vectors = rows["feature"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
            noise = rng.standard_normal(vectors.shape, np.float32)
            noise *= _NOISE * vectors[:100].std(dtype=np.float32)
            addresses = [_address(number, file) for number in some for file in self._sampled]
            keys = [locate(address, "/", version="1").key for address in addresses]
            changed = {
                "key": keys,
                "image": addresses,
                "content_hash": list(map(bytes.fromhex, keys)),
                "feature": feature_column(np.float16(vectors + noise), np.ones(len(rows), bool)),
            }
            store.append(pa.table(dict(zip(rows.column_names, rows, strict=True)) | changed))
        store.tidy()

    def _model(self, number: int) -> int:
        """The real album that it takes after. Neighbours, which share an owner, differ."""
        return number % len(self._names)

    def _name(self, number: int) -> str:
        is_named = (number + number // len(self._names)) % 2
        return self._names[self._model(number)] if is_named else f"Album {number}"


def _address(album: int, file: str) -> str:
    return f"s3://photos/{album:07}/{file}"


def measure(*arguments: object) -> dict[str, object]:
    """Run a command. Its own process is the driver. A peak is that of a resident set."""
    command = [sys.executable, "-m", "groupcap", *map(str, arguments), "--json"]
    started, peaks = time.monotonic(), {}
    with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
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


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("real", type=Path, metavar="ALBUMS.csv")
    parser.add_argument("count", type=int, help="of albums")
    parser.add_argument("folder", type=Path, help="for the output, and for what is used again")
    args = parser.parse_args()
    folder = args.folder.absolute() / str(args.count)
    os.environ["GROUPCAP_HOME"] = str(folder / "home")
    if not (store := FeatureStore(folder / "store", ENCODER)).exists():
        collection, numbers = Collection(args.real, args.folder / "real"), np.arange(args.count)
        changed = np.random.default_rng(0).choice(numbers, args.count // 100, replace=False)
        folder.mkdir(exist_ok=True)
        collection.write(numbers.tolist(), folder / "before")
        numbers[changed] = args.count + np.arange(len(changed))
        collection.write(numbers.tolist(), folder / "after")
        collection.fill(store, range(args.count + len(changed)))
    shutil.rmtree(folder / "titles", ignore_errors=True)
    with registry.logged("benchmark", {}):  # so that no night pays for MLflow's new tables
        pass
    nights = {"full": "before", "quiet": "before", "1% new": "after"}
    for day, (night, source) in enumerate(nights.items(), 1):
        options = ["--date", f"2026-03-0{day}", "--out", folder / "titles", "--store", store.root]
        result = measure("nightly", folder / source, *options)
        print(json.dumps({"night": night, **result}), flush=True)


if __name__ == "__main__":
    main()
