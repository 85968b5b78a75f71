"""Turn an image file's bytes into a small, upright RGB square.

A file can crash the native code that runs here, so users' files go through `decoder_process.py`.
"""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from groupcap import limits
from groupcap.photos.exif import tags_of
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.formats import JPEG_END, JPEG_START, open_image
from groupcap.photos.tags import Position, Tags

PngImagePlugin.MAX_TEXT_CHUNK = 32 * 2**20  # Photoshop's XMP outgrows the default
warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd EXIF and of sizes, both handled here

_LARGE = 30_000_000  # pixels; a picture with more is converted in strips
_ORDINARY = 16_000_000  # pixels; a larger JPEG is better decoded at an eighth of its size
_STRIP = 4_000_000  # pixels in one strip

_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Photo:
    pixels: NDArray[np.uint8]  # (height, width, 3)
    taken: datetime | None  # by the camera's clock
    position: Position | None
    size: tuple[int, int]  # the width and height of the upright original


def decode(
    data: bytes,
    side: int,
    *,
    keep_shape: bool = False,
    if_large: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Photo:
    """The upright picture as a square of `side` pixels, and when and where it was taken.

    The whole picture is squeezed into the square, since a crop could cut off what a group shares.
    With `keep_shape`, which is for thumbnails, it fits inside the square instead. A picture that
    takes much memory is decoded inside the context `if_large()`, which may wait for other large
    ones.
    """
    if not data:
        raise ImageError(Reason.EMPTY, "the file has no content")
    try:
        with open_image(data) as image:
            width, height = image.size
            stored_pixels = width * height
            if stored_pixels > (most := _most_pixels(image)):
                size = f"{width:,} by {height:,}"
                raise Image.DecompressionBombError(f"{size} is more than {most:,} pixels")
            with if_large() if stored_pixels > _LARGE else nullcontext():
                image = _loaded(image, data, side)
                orientation, tags = _read_exif(image)
                square = _shrunk(image, _fitted(image, side) if keep_shape else (side, side))
    except UnidentifiedImageError as error:
        raise ImageError(Reason.NOT_AN_IMAGE, "the content is in no known image format") from error
    except (Image.DecompressionBombError, MemoryError) as error:
        raise ImageError(Reason.TOO_LARGE, str(error)) from error
    except Exception as error:  # a damaged file can make a format's plug-in raise anything
        raise ImageError(Reason.CORRUPT, str(error)) from error
    return _upright(square, (width, height), orientation, tags)


def from_picture(image: Image.Image, side: int) -> Photo:
    """The same, for a picture that the caller has opened or made."""
    if not all(image.size):
        raise ImageError(Reason.EMPTY, "the picture has no pixels")
    try:
        return _upright(_shrunk(image, (side, side)), image.size, *_read_exif(image))
    except Exception as error:
        raise ImageError(Reason.CORRUPT, str(error)) from error


def jpeg_header(data: bytes) -> tuple[tuple[int, int], int, Tags] | None:
    """The upright size, the orientation and the tags of a JPEG that any decoder should manage."""
    if data.startswith(JPEG_START) and data.endswith(JPEG_END):
        with suppress(Exception), open_image(data) as image:  # then `decode` says what is wrong
            if image.mode in ("RGB", "L") and image.width * image.height <= _ORDINARY:
                orientation, tags = _read_exif(image)
                return _upright_size(image.size, orientation), orientation, tags
    return None


def turned_upright(square: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    if orientation not in _TURN_UPRIGHT:
        return square
    return np.asarray(Image.fromarray(square).transpose(_TURN_UPRIGHT[orientation]))


def _upright(square: Image.Image, size: tuple[int, int], orientation: int, tags: Tags) -> Photo:
    pixels = turned_upright(np.asarray(square), orientation)
    return Photo(pixels, tags.taken, tags.position, _upright_size(size, orientation))


def _upright_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    width, height = size
    return (height, width) if 5 <= orientation <= 8 else (width, height)


def _loaded(image: Image.Image, data: bytes, side: int) -> Image.Image:
    """Some phones leave out a JPEG's end marker. A file that was cut short lacks more than that.

    They differ in whether the decoder uses what follows the last byte.
    """
    try:
        return _drafted(image, side)
    except OSError:
        if not data.startswith(JPEG_START):
            raise
        ends = (data + filler + JPEG_END for filler in (b"", b"\x55" * 64))
        first, second = (_drafted(open_image(each), side) for each in ends)
        if first.tobytes() != second.tobytes():
            raise
        return first


def _drafted(image: Image.Image, side: int) -> Image.Image:
    image.draft("RGB", (side, side))  # JPEG decodes at a half, a quarter or an eighth
    image.load()
    return image


def _most_pixels(image: Image.Image) -> int:
    if not isinstance(image, JpegImageFile):
        return limits.PIXELS
    return limits.PROGRESSIVE_JPEG_PIXELS if "progressive" in image.info else limits.JPEG_PIXELS


def _fitted(image: Image.Image, side: int) -> tuple[int, int]:
    scale = min(1, side / max(image.size))
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


def _shrunk(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The picture in RGB at `size`. A large one is converted in strips, to save memory."""
    white = _white_level(image)
    if image.width * image.height > _LARGE:
        factor = max(1, image.width // (3 * size[0])), max(1, image.height // (3 * size[1]))
        small = Image.new("RGB", (-(-image.width // factor[0]), -(-image.height // factor[1])))
        rows = factor[1] * max(1, _STRIP // (image.width * factor[1]))
        for top in range(0, image.height, rows):
            strip = image.crop((0, top, image.width, min(top + rows, image.height)))
            small.paste(_as_rgb(strip, white).reduce(factor), (0, top // factor[1]))
        image, white = small, None
    return _as_rgb(image, white).resize(size, Image.Resampling.BICUBIC, reducing_gap=3)


def _white_level(image: Image.Image) -> float | None:
    """The value that stands for white in a grey picture of more than 8 bits; None for others.

    Pillow's `convert` would clip such a picture to white. Instruments store 10, 12 or 14 bits in
    16, which would look black on the full scale.
    """
    if not image.mode.startswith(("I", "F")):
        return None
    values = np.asarray(image)
    top = float(values.max(initial=0, where=np.isfinite(values)))
    if image.mode == "F" and top < 8:  # white is 1, but sharpening and HDR overshoot
        return max(1, top)
    levels = (255, 0xFFFF) if image.mode == "F" else (255, 1023, 4095, 16383, 0xFFFF)
    return next((level for level in levels if top <= level), top)


def _as_rgb(image: Image.Image, white: float | None) -> Image.Image:
    if white is not None:
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(0, white)
        if "transparency" in image.info:
            values[np.asarray(image) == image.info["transparency"]] = white
        image = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _read_exif(image: Image.Image) -> tuple[int, Tags]:
    """The orientation and the other tags, as far as they can be read."""
    tags = tags_of(image)
    with suppress(Exception):  # a damaged tag can make Pillow raise anything
        return int(image.getexif().get(ExifTags.Base.Orientation, 1)), tags
    return 1, tags
