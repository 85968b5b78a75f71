from datetime import datetime

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from support.samples import ball, encoded

from groupcap.images.decode import decode
from groupcap.images.failures import ImageError


def quadrants():
    corners = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]], np.uint8)
    return Image.fromarray(corners).resize((1200, 900), Image.Resampling.NEAREST)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_come_out_upright(orientation, format):
    image = quadrants().resize((80, 60))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image).resize((32, 32)))
    pixels = decode(encoded(image, format, exif=image.getexif()), 32).pixels
    assert np.abs(pixels.astype(int) - expected).mean() < 6


def test_a_jpeg_at_reduced_scale_looks_like_the_full_one():
    pixels = decode(encoded(quadrants()), 224).pixels
    assert (pixels.shape, pixels.dtype) == ((224, 224, 3), np.uint8)
    assert np.abs(pixels.astype(int) - np.asarray(quadrants().resize((224, 224)))).mean() < 2


@pytest.mark.parametrize(
    ("mode", "colour", "format", "expected"),
    [
        ("L", 100, "JPEG", (100, 100, 100)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("I;16", 0x8000, "PNG", (128, 128, 128)),
        ("1", 1, "BMP", (255, 255, 255)),
    ],
)
def test_every_mode_becomes_rgb(mode, colour, format, expected):
    pixels = decode(encoded(Image.new(mode, (1, 1), colour), format), 8).pixels
    assert tuple(pixels[4, 4]) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize(
    ("written", "taken"),
    [("2021:07:04 18:30:00", datetime(2021, 7, 4, 18, 30)), ("0000:00:00", None)],
)
def test_the_date_is_read_where_it_makes_sense(written, taken):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = written
    assert decode(encoded(quadrants(), exif=exif), 8).taken == taken


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "empty"), (b"<html>Sign in</html>", "not_an_image"), (ball("red")[:-300], "corrupt")],
    ids=["empty", "page", "cut"],
)
def test_each_fault_has_its_reason(content, reason):
    with pytest.raises(ImageError) as raised:
        decode(content, 8)
    assert raised.value.reason == reason
