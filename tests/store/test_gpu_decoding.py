"""The steps of `--gpu-decode` give the rows that Pillow's do. Without a GPU they run on the CPU."""

import io
from functools import partial

import numpy as np
import pyarrow as pa
import torch
from PIL import ExifTags, Image
from support.samples import ball, encoded, photo

from groupcap.encoders.encoder import RESNET50
from groupcap.encoders.jpegs import squares
from groupcap.photos.policy import ReadPolicy
from groupcap.store import gpu_decoding
from groupcap.store.extract import Claims, Reader
from groupcap.store.lookup import TO_READ
from groupcap.store.table import FeatureStore

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NEARLY = {"pixels": 3, "glimpse": 2, "brightness": 0.01, "contrast": 0.01, "sharpness": 0.1}


def test_every_kind_of_file_gets_the_same_row_as_from_pillow(tmp_path):
    cat = Image.open(io.BytesIO(dated := photo("chelsea.png", taken="2025:07:14 10:00:00")))
    (turned := Image.Exif())[ExifTags.Base.Orientation] = 6
    tables = dated.index(b"\xff\xc4")
    for_the_gpu = {
        "dated": dated,
        "copy": dated,
        "turned": encoded(cat, exif=turned),
        "grey": encoded(cat.convert("L")),
        "broken": dated[: tables + 5] + b"\xff" * 16 + dated[tables + 21 :],
        "progressive": encoded(cat, progressive=True),
    }
    for_pillow = {
        "cmyk": encoded(cat.convert("CMYK")),
        "png": ball("red", format="PNG"),
        "cut short": dated[:5000],
        "text": b"not found",
    }
    for name, content in (contents := for_the_gpu | for_pillow).items():
        (tmp_path / name).write_bytes(content)
    addresses = [str(tmp_path / name) for name in [*contents, "missing"]]
    rows = [{"mention": n, "key": str(n), "address": each} for n, each in enumerate(addresses)]
    images = pa.Table.from_pylist(rows, TO_READ)
    reader = Reader(FeatureStore(tmp_path / "store", RESNET50).snapshot(), ReadPolicy())

    waiting = gpu_decoding.read(images, reader, Claims().claim)
    assert waiting["jpeg"].drop_null().to_pylist() == list(for_the_gpu.values())
    on_device = partial(squares, side=224, device=DEVICE)
    undecoded = [each is None for each in on_device(list(for_the_gpu.values()))]
    assert undecoded == [name == "broken" for name in for_the_gpu]
    found = gpu_decoding.measure(gpu_decoding.decode(waiting, 224, on_device), 224)

    expected = reader.read(images, Claims().claim)
    assert (found.schema, found["pixels"].null_count) == (expected.schema, 5)
    inexact = [*NEARLY, "read_at"]
    assert found.drop_columns(inexact) == expected.drop_columns(inexact)
    for name, most in NEARLY.items():
        for ours, pillows in zip(found[name].to_pylist(), expected[name].to_pylist(), strict=True):
            assert (ours is None) == (pillows is None)
            assert ours is None or abs(numbers(ours) - numbers(pillows)).mean() < most, name


def numbers(cell):
    return np.float32(np.frombuffer(cell, np.uint8) if isinstance(cell, bytes) else cell)
