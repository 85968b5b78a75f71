"""Open an image file of any format that cameras and phones write, by its content."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from groupcap import limits

# Named, because Pillow's full list includes formats that start other programs (EPS).
_FORMATS = ("PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP", "JPEG2000", "PPM")

JPEG_START, JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_JXL_STREAM, _JXL_BOXES = b"\xff\x0a", b"\x00\x00\x00\x0cJXL "
_JXL_TAGS = (b"Exif", b"xml ")
_JXL_RATIOS = (1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)
_RAW_STARTS = (b"II", b"MM", b"FUJIFILM", b"\x00MRM")  # most raw files are TIFFs
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}  # from LibRaw's numbers to EXIF's


def open_image(data: bytes) -> Image.Image:
    """At its first frame. A raw file gives the preview that its camera made.

    A JPEG bypasses `Image.open`, whose size check would refuse a phone's 200-megapixel photo.
    """
    if data.startswith(JPEG_START):
        return JpegImageFile(io.BytesIO(data))
    if data.startswith((_JXL_STREAM, _JXL_BOXES)):
        return _jpeg_xl(data)
    if data.startswith(_RAW_STARTS) or data[4:12] == b"ftypcrx ":
        import rawpy

        with suppress(rawpy.LibRawError):
            return _preview(data)
    formats = _FORMATS + (_load_heif() if data[4:8] == b"ftyp" else ())
    return Image.open(io.BytesIO(data), formats=formats)


def load_decoders() -> None:
    """Now, so that a missing library fails the job and is not blamed on the photos."""
    import imagecodecs  # noqa: F401
    import rawpy  # noqa: F401

    _load_heif()


@cache
def _load_heif() -> tuple[str, ...]:
    """Load the plug-in for iPhones' photos, and return its formats."""
    import pi_heif

    pi_heif.register_heif_opener()
    return ("HEIF",)


def _preview(data: bytes) -> Image.Image:
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(data))
        preview, flip = raw.extract_thumb().data, raw.sizes.flip
    if isinstance(preview, bytes):
        image: Image.Image = JpegImageFile(io.BytesIO(preview))
    else:
        image = Image.fromarray(preview.squeeze())
    image.getexif()[ExifTags.Base.Orientation] = _ORIENTATION_OF_FLIP.get(flip, 1)
    image.info["original"] = data  # which has the tags
    return image


def _jpeg_xl(data: bytes) -> Image.Image:
    """Its decoder turns the picture upright, and cannot be asked for the size alone."""
    import imagecodecs

    stream, tags = data, b""
    for kind, content in _boxes(data) if data.startswith(_JXL_BOXES) else ():
        if kind in (b"jxlc", b"jxlp") and stream is data:
            stream = content[content.index(_JXL_STREAM) :]
        elif kind in _JXL_TAGS:
            tags += content
        elif kind == b"brob" and content.startswith(_JXL_TAGS):
            tags += bytes(imagecodecs.brotli_decode(content[4:]))
    if (count := _jpeg_xl_pixels(stream)) > limits.PIXELS:
        raise Image.DecompressionBombError(f"{count:,} is more than {limits.PIXELS:,} pixels")
    pixels = np.asarray(imagecodecs.jpegxl_decode(data, index=0, numthreads=1))
    if pixels.dtype != np.uint8:
        white = 1 if pixels.dtype.kind == "f" else max(255, 2 ** int(pixels.max()).bit_length() - 1)
        pixels = (pixels.astype(np.float32) * (255 / white)).clip(0, 255).round().astype(np.uint8)
    image = Image.fromarray(pixels)
    image.info["original"] = tags
    return image


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The type and the content of each. A length of 0 or 1 is taken to reach the end."""
    start = 0
    while start + 8 <= len(data):
        length = int.from_bytes(data[start : start + 4])
        end = start + length if length >= 8 else len(data)
        yield data[start + 4 : start + 8], data[start + 8 : end]
        start = end


def _jpeg_xl_pixels(stream: bytes) -> int:
    """From the size header of ISO/IEC 18181-1."""
    bits = int.from_bytes(stream[2:12], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (1 + take(5)) if is_small else 1 + take((9, 13, 18, 30)[take(2)])

    is_small = take(1)
    height, ratio = side(), take(3)
    return height * (int(height * _JXL_RATIOS[ratio - 1]) if ratio else side())
