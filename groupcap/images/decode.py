"""Turn an image file's bytes into a small, upright RGB square."""

import io
import warnings
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from groupcap.images.failures import ImageError, Reason

pillow_heif.register_heif_opener()

# Named, because Pillow's full list includes formats that start other programs (EPS).
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP", "JPEG2000", "PPM")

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
    pixels: NDArray[np.uint8]  # (side, side, 3)
    taken: datetime | None  # by the camera's clock


def decode(data: bytes, side: int) -> Photo:
    """The whole picture is squeezed into the square: a crop could cut off what a group shares."""
    if not data:
        raise ImageError(Reason.EMPTY, "the file has no content")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            image.draft("RGB", (side, side))  # JPEG decodes at a half, a quarter or an eighth
            image.load()
            turn, taken = _read_exif(image)
            square = _as_rgb(image).resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)
    except UnidentifiedImageError as error:
        raise ImageError(Reason.NOT_AN_IMAGE, "the content is in no known image format") from error
    except (Image.DecompressionBombError, MemoryError) as error:
        raise ImageError(Reason.TOO_LARGE, str(error)) from error
    except Exception as error:  # a damaged file can make a format's plug-in raise anything
        raise ImageError(Reason.CORRUPT, str(error)) from error
    return Photo(np.asarray(square if turn is None else square.transpose(turn)), taken)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _read_exif(image: Image.Image) -> tuple[Image.Transpose | None, datetime | None]:
    """The orientation and the date, as far as they can be read: bad EXIF never loses a photo."""
    turn = None
    try:
        with warnings.catch_warnings(action="ignore"):
            exif = image.getexif()
            turn = _TURN_UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1))
            date = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return turn, datetime.strptime(date[:19], "%Y:%m:%d %H:%M:%S")
    except Exception:
        return turn, None
