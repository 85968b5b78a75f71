"""The helpers get a JPEG decoder with faults, which a word at the end of a file sets off."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pyarrow as pa
import pytest
from PIL import Image
from support.samples import ball, encoded

from groupcap import RunError, limits
from groupcap.encoders.encoder import SIGLIP
from groupcap.photos import decoder_process
from groupcap.photos.decode import decode
from groupcap.photos.decoder_process import decode_in_helper
from groupcap.photos.failures import ImageError
from groupcap.photos.policy import ReadPolicy
from groupcap.review.thumbnails import thumbnails
from groupcap.store.extract import read_pixels

FAULTY_DECODER = """
import ctypes, os, signal, time
from PIL.JpegImagePlugin import JpegImageFile

def alone():
    os.mkdir(busy := os.path.join(os.path.dirname(__file__), "busy"))
    time.sleep(0.5)
    os.rmdir(busy)

FAULTS = {
    b"segfault": lambda: ctypes.string_at(0),
    b"abort": os.abort,
    b"hang": lambda: ctypes.PyDLL(None).pause(),
    b"memory": lambda: os.kill(os.getpid(), signal.SIGKILL),
    b"alone": alone,
}

def load_prepare(image, prepare=JpegImageFile.load_prepare):
    FAULTS.get(image.fp.getvalue().rpartition(b"!")[2], int)()
    prepare(image)

JpegImageFile.load_prepare = load_prepare
"""


@pytest.fixture(autouse=True)
def _faulty_decoder(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_DECODER)
    monkeypatch.syspath_prepend(tmp_path)
    decoder_process._helpers.end()
    yield
    decoder_process._helpers.end()


def helpers(parent=None):
    children = psutil.Process(parent).children()
    alive = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in alive if decoder_process.__name__ in child.cmdline()]


def written(folder, *faults):
    for number, fault in enumerate(faults):
        (folder / f"{number}.jpg").write_bytes(ball("red") + b"!" + fault.encode())
    return [f"{folder}/{number}.jpg" for number in range(len(faults))]


def test_one_helper_gives_the_same_pixels_and_reasons_image_after_image():
    assert np.array_equal(decode_in_helper(ball("red"), 32).pixels, decode(ball("red"), 32).pixels)
    first = helpers()
    with pytest.raises(ImageError, match="not_an_image"):
        decode_in_helper(b"<html>", 32)
    assert decode_in_helper(ball("red"), 32, keep_shape=True).pixels.shape == (24, 32, 3)
    assert (len(first), helpers()) == (1, first)


def test_a_file_that_crashes_its_decoder_costs_one_image(tmp_path):
    addresses = written(tmp_path, "", "segfault", "", "abort", "memory", "")
    read = read_pixels(pa.table({"address": addresses}), SIGLIP, ReadPolicy())
    assert read["reason"].to_pylist() == [None, "corrupt", None, "corrupt", "too_large", None]
    assert read["pixels"].null_count == 3


def test_it_costs_the_report_one_thumbnail(tmp_path):
    bad, good = written(tmp_path, "segfault", "")
    made = thumbnails({bad: 32, good: 32}, ReadPolicy())
    assert (made[bad].reason, made[good][:10]) == ("corrupt", "data:image")


def test_a_decoder_that_hangs_is_ended(monkeypatch):
    monkeypatch.setattr(limits, "DECODE_SECONDS", 0.2)
    with pytest.raises(ImageError, match="timeout"):
        decode_in_helper(ball("red") + b"!hang", 8)
    assert helpers() == []


def test_a_helper_that_was_killed_is_not_blamed_on_the_next_file():
    decode_in_helper(ball("red"), 8)
    (helper,) = helpers()
    helper.kill()
    assert decode_in_helper(ball("red"), 8).pixels.shape == (8, 8, 3)


def test_a_missing_library_fails_the_job_and_no_image(tmp_path):
    (tmp_path / "pi_heif.py").write_text("raise ImportError")
    with pytest.raises(RunError, match="the image decoder could not start"):
        decode_in_helper(ball("red"), 8)


def test_large_pictures_take_turns():
    large = encoded(Image.new("L", (6000, 6000), 77)) + b"!alone"  # fails if two are at it
    with ThreadPoolExecutor(3) as threads:
        photos = list(threads.map(decode_in_helper, [large] * 3, [8] * 3))
    assert [photo.pixels.max() for photo in photos] == [77] * 3


def test_many_threads_share_a_helper_for_each_core():
    with ThreadPoolExecutor(many := 4 * os.cpu_count()) as threads:
        list(threads.map(decode_in_helper, [ball("red")] * many, [8] * many))
    assert 1 <= len(helpers(os.getpid())) <= os.cpu_count()


def test_a_helper_ends_when_its_parent_is_killed():
    script = f"""
import contextlib, {decoder_process.__name__} as process
with contextlib.suppress(process.ImageError):
    process.decode_in_helper(b"", 8)
input("started")"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        os.read(parent.stdout.fileno(), 1)
        assert len(helpers(parent.pid)) == 1
        parent.kill()
        assert parent.stderr.read() == b""  # the helper holds this pipe too, until it ends
