"""The forms in which a program, or a request to a server, may hand over a photo."""

import base64
import os
import re
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

GivenPhoto = str | bytes | Image.Image  # a text is a path or an address

_DATA_URL = re.compile(r"data:[^,]{0,200};base64,")
# Either longer than any path, or with the start of a JPEG, a PNG, a GIF or a WebP file.
_BASE64 = re.compile(r"(?=.{4096}|[/_]9j[/_]|iVBORw0K|R0lGOD|UklGR)[\w+/=\s-]{40,}", re.DOTALL)


def as_photo(given: Any) -> GivenPhoto | None:
    """None for anything that is no photo."""
    if isinstance(given, str | os.PathLike):
        return _from_text(os.fsdecode(given))
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if isinstance(given, np.ndarray) and given.dtype == np.uint8 and given.ndim in (2, 3):
        with suppress(TypeError, ValueError):
            return Image.fromarray(given)
    if hasattr(given, "getvalue"):  # BytesIO
        return as_photo(given.getvalue())
    return given if isinstance(given, Image.Image) else None


def _from_text(text: str) -> str | bytes:
    """Base64 that is damaged gives bytes that are no image, and fails as such."""
    head = _DATA_URL.match(text)
    if not (head or _BASE64.fullmatch(text)):
        return text
    try:
        return base64.b64decode(f"{text[head.end() if head else 0 :]}==", altchars="-_")
    except ValueError:
        return text.encode(errors="replace")
