"""Made-up photos, tables and features."""

import gzip
import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import skimage.data
from PIL import ExifTags, Image, ImageDraw

from cluster.local.servers import BIN
from groupcap.storage import files
from groupcap.store.table import RECORD_SCHEMA, feature_column
from groupcap.training.data import TrainingData
from groupcap.training.dataset.folder import Dataset
from groupcap.training.dataset.pools import SPLITS, Pool, fixed_examples

COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 170, 50),
    "blue": (30, 60, 220),
    "yellow": (240, 220, 30),
}


def ball(colour, seed=0, format="JPEG"):
    """A picture of a ball, whose size and place follow from the seed."""
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (128, 96), (int(rng.integers(190, 256)),) * 3)
    centre = int(rng.integers(44, 84)), int(rng.integers(40, 56))
    ImageDraw.Draw(image).circle(centre, int(rng.integers(28, 40)), fill=COLOURS[colour])
    return encoded(image, format)


def encoded(image, format="JPEG", **options):
    image.save(content := io.BytesIO(), format, **options)
    return content.getvalue()


def photo(name, number=0, taken=None):
    """A real photo from scikit-image, as JPEG. Each number crops it a little differently."""
    with Image.open(Path(skimage.data.data_dir, name)) as whole:
        image = whole.convert("RGB").crop((8 * number, 5 * number, *whole.size))
    exif = Image.Exif()
    if taken:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    return encoded(image, exif=exif, quality=90)


def write_jsonl(path, rows):
    files.write(str(path), "".join(json.dumps(row) + "\n" for row in rows).encode())
    return str(path)


def side_table(folder, name):
    parts = sorted(entry.path for entry in files.walk(f"{folder}/{name}"))
    assert parts[0] == "part-00000.jsonl.gz"
    content = b"".join(gzip.decompress(files.read(f"{folder}/{name}/{part}")) for part in parts)
    return [json.loads(line) for line in content.splitlines()]


def run_command(*arguments, **options):
    command = [BIN / "groupcap", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def store_rows(values, width, read_at=1_800_000_000):
    """Rows for the store. Each key has a number that fills its feature, or a reason."""
    reasons = [value if isinstance(value, str) else None for value in values.values()]
    rows = [
        {"key": key, "image": f"/{key}", "reason": reason, "detail": reason, "read_at": read_at}
        for key, reason in zip(values, reasons, strict=True)
    ]
    numbers = [0 if isinstance(value, str) else value for value in values.values()]
    vectors = np.outer(numbers, np.ones(width)).astype(np.float16)
    feature = feature_column(vectors, np.array([reason is None for reason in reasons]))
    return pa.Table.from_pylist(rows, RECORD_SCHEMA).append_column("feature", feature)


def toy_data(width=32):
    """A dataset whose features are a subject's vector plus a place's, plus noise."""
    rng = np.random.default_rng(0)
    subjects, places = ["dog", "man"], ["in snow", "on beach", "near red car"]
    direction = {word: rng.normal(size=width) for word in subjects + places}
    features, pools = [], {split: [] for split in SPLITS}
    for split in SPLITS:
        for subject in subjects:
            context = np.arange(len(features), len(features) + 30, dtype=np.int32)
            for place, targets in zip(places, context.reshape(3, 10), strict=True):
                features += list(
                    direction[subject] + direction[place] + rng.normal(0, 0.5, (10, width))
                )
                votes = np.ones(10, np.int32)
                pools[split].append(
                    Pool(
                        f"{subject} {place}",
                        "Sub-Rel-Obj",
                        subject,
                        targets,
                        votes,
                        context,
                        targets,
                    )
                )
    names = [f"{number:x}" for number in range(len(features))]
    said = [
        [w for w in pool.phrase.split() if len(w) > 2 and w != "near"]
        for s in SPLITS
        for pool in pools[s]
    ]
    images = pa.table({"name": names, "address": [f"/{name}" for name in names], "key": names})
    images = images.append_column("words", [[words for words in said for _ in range(10)]])
    dataset = Dataset(
        images, pools, {split: list(fixed_examples(pools[split], 0)) for split in SPLITS}
    )
    return TrainingData(dataset, np.array(features, np.float16), np.ones(len(features), bool))
