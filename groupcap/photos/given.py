"""The forms in which a program, or a request to a server, may hand over a photo."""

import base64
import os
import re
import threading
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from groupcap import limits

GivenPhoto = str | bytes | Image.Image  # a text is a path or an address

_ONE_READER = threading.Lock()  # threads may share a picture
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,")
# Either longer than any path, or with the start of a JPEG, a PNG, a GIF or a WebP file.
_BASE64 = re.compile(r"(?=.{4096}|[/_]9j[/_]|iVBORw0K|R0lGOD|UklGR)[\w+/=\s-]{40,}", re.DOTALL)


def as_photo(given: Any, may_change: bool = False) -> GivenPhoto | None:
    """None for anything that is no photo.

    It `may_change` if it comes from an iterator, which can put each page into the same picture.
    """
    if isinstance(given, str | os.PathLike):
        return _from_text(os.fsdecode(given))
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if isinstance(given, np.ndarray) and given.dtype == np.uint8 and given.ndim in (2, 3):
        with suppress(TypeError, ValueError):
            return Image.fromarray(given.copy() if may_change else given)
    if hasattr(given, "getvalue"):  # BytesIO
        return as_photo(given.getvalue())
    return _from_picture(given, may_change) if isinstance(given, Image.Image) else None


def _from_picture(picture: Image.Image, may_change: bool) -> Image.Image | bytes:
    """One that was opened and not touched since is the file that it holds open, as in a job."""
    with suppress(Exception):  # reading it will say what is wrong
        if isinstance(picture, ImageFile) and picture.tile and picture.fp and not picture.tell():
            with _ONE_READER:
                picture.fp.seek(0)
                return picture.fp.read()
        if may_change:
            return picture.copy()
    return picture


def _from_text(text: str) -> str | bytes:
    """Base64 that is damaged gives bytes that are no image, and fails as such."""
    head = _DATA_URL.match(text)
    if not (head or len(text) > limits.ADDRESS_CHARACTERS or _BASE64.fullmatch(text)):
        return text
    try:
        return base64.b64decode(f"{text[head.end() if head else 0 :]}==", altchars="-_")
    except ValueError:
        return text.encode(errors="replace")
