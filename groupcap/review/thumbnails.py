"""Small copies of photos. They have none of the photos' tags."""

import base64
import io
import os
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from PIL import Image

from groupcap.photos.decoder_process import decode_in_helper
from groupcap.photos.failures import ImageError
from groupcap.photos.fetch import fetch_all
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Progress
from groupcap.storage.scratch import batched

_THREADS = min(8, 2 * (os.cpu_count() or 1))
_decoders = threading.Semaphore(min(8, os.cpu_count() or 1))  # each is a process to start


def thumbnail(address: str, side: int, policy: ReadPolicy) -> bytes:
    """A JPEG of at most `side` pixels, which is quick to make. It raises ImageError."""
    ((_, fetched),) = fetch_all([address], policy)
    if isinstance(fetched, ImageError):
        raise fetched
    with _decoders:
        return _encoded(fetched.content, side, "JPEG", quality=85)


def thumbnails(sides: Mapping[str, int], policy: ReadPolicy) -> dict[str, str | ImageError]:
    """Each photo as a `data:` URL, at most `sides[address]` pixels long, or why it failed."""
    made: dict[str, str | ImageError] = {}
    with Progress("fetching", len(sides), "photos") as progress:
        threads = ThreadPoolExecutor(_THREADS)
        try:
            for batch in threads.map(partial(_batch, sides, policy), batched(sides, 16)):
                made |= batch
                progress.advance(len(batch))
        finally:
            threads.shutdown(cancel_futures=True)
    return made


def _batch(
    sides: Mapping[str, int], policy: ReadPolicy, addresses: list[str]
) -> dict[str, str | ImageError]:
    made: dict[str, str | ImageError] = {}
    for position, fetched in fetch_all(addresses, policy):
        address = addresses[position]
        try:
            if isinstance(fetched, ImageError):
                raise fetched
            small = _encoded(fetched.content, sides[address], "WEBP", quality=60, method=2)
            made[address] = f"data:image/webp;base64,{base64.b64encode(small).decode()}"
        except ImageError as error:  # a copy, since its traceback holds the photo
            made[address] = ImageError(error.reason, error.detail)
    return made


def _encoded(content: bytes, side: int, format: str, **options: int) -> bytes:
    image = Image.fromarray(decode_in_helper(content, side, keep_shape=True).pixels)
    image.save(small := io.BytesIO(), format, **options)
    return small.getvalue()
