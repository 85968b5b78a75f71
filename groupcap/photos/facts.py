"""What is known of a photo apart from what it shows. The store keeps this beside its feature."""

import hashlib
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from groupcap.photos.decode import Photo
from groupcap.photos.tags import Position

FACTS_SCHEMA = pa.schema(
    {
        "latitude": pa.float32(),
        "longitude": pa.float32(),
        "width": pa.int32(),  # null: the facts are yet to be read
        "height": pa.int32(),
        "brightness": pa.float32(),  # the mean grey, from 0 to 1
        "contrast": pa.float32(),  # its standard deviation
        "sharpness": pa.float32(),  # the strongest fine detail, relative to the contrast
        "content_hash": pa.binary(),
        "glimpse": pa.binary(),  # the picture at 7 by 7 pixels, to tell a burst without encoding it
    }
)

_GLIMPSE = (7, 7)
_GREY = np.array([0.299, 0.587, 0.114], np.float32) / 255
_DETAILED = 0.99  # a quantile, so that a sharp subject on a soft background counts as sharp


def facts_of(photo: Photo, content: bytes) -> dict[str, Any]:
    """The columns of FACTS_SCHEMA, and `taken`."""
    of_tags = tag_facts(photo.taken, photo.position, photo.size)
    return of_tags | looks_of(photo.pixels) | {"content_hash": content_hash(content)}


def tag_facts(
    taken: datetime | None, position: Position | None, size: tuple[int, int]
) -> dict[str, Any]:
    values = taken, *(position or (None, None)), *size
    return dict(zip(["taken", "latitude", "longitude", "width", "height"], values, strict=True))


def looks_of(pixels: NDArray[np.uint8]) -> dict[str, Any]:
    grey = pixels @ _GREY
    contrast = float(grey.std())
    return {
        "brightness": float(grey.mean()),
        "contrast": contrast,
        "sharpness": _detail(grey) / max(contrast, 0.05),
        "glimpse": Image.fromarray(pixels).resize(_GLIMPSE, Image.Resampling.BOX).tobytes(),
    }


def content_hash(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()


def _detail(grey: NDArray[np.floating]) -> float:
    """In the direction that has less of it, since a shaken camera blurs along only one."""
    changes = (abs(np.diff(grey, 2, axis)) for axis in (0, 1))
    return min(float(np.quantile(each[::2, ::2], _DETAILED)) for each in changes)
