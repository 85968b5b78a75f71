"""Features in this process's memory, for a notebook or a server. There is no Ray and no table."""

import hashlib
import io
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from groupcap.encoders.encoder import Encoder
from groupcap.encoders.engines import has_usable_gpu, usable_cores
from groupcap.photos.address import locate
from groupcap.photos.decode import Photo, from_picture
from groupcap.photos.decoder_process import decode_in_helper
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.fetch import fetch_all
from groupcap.photos.given import GivenPhoto
from groupcap.photos.policy import ReadPolicy
from groupcap.store.extract import LazyEngine

_MOST_PHOTOS = 8192  # about 60 MB
_THUMBNAIL = 192  # pixels, on the longer side


class EncodedPhoto(NamedTuple):
    feature: NDArray[np.float16]
    thumbnail: bytes  # a JPEG


Outcome = tuple[
    Hashable, EncodedPhoto | ImageError
]  # what identifies a photo, and what became of it


class MemoryStore:
    """Remembers the photos that it saw last, by their bytes. An address is read every time."""

    def __init__(self, encoder: Encoder, policy: ReadPolicy) -> None:
        self._policy = policy
        self._engine = LazyEngine(encoder, usable_cores(), cuda=has_usable_gpu(encoder))
        self._seen: OrderedDict[bytes, EncodedPhoto] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Encoder, ReadPolicy]]:
        """A copy for another process starts empty."""
        return MemoryStore, (self._engine.encoder, self._policy)

    def see(self, photos: Sequence[GivenPhoto]) -> list[Outcome]:
        names = [id(each) if isinstance(each, Image.Image) else each for each in photos]
        distinct = dict(zip(names, photos, strict=True))
        with ThreadPoolExecutor(self._engine.cores + 1) as threads:
            found = dict(zip(distinct, threads.map(self._see, distinct.values()), strict=True))
        return [found[name] for name in names]

    def _see(self, photo: GivenPhoto) -> Outcome:
        """As in a job, equal files at two addresses are two photos."""
        side, key = self._engine.encoder.side, None
        try:
            if isinstance(photo, str):
                key = (image := locate(photo, str(Path.cwd()))).key
                photo = self._fetched(image.address)
            if (seen := self._recall(digest := _digest(photo))) is None:
                is_file = isinstance(photo, bytes)
                decode: Callable[..., Photo] = decode_in_helper if is_file else from_picture
                seen = self._remember(digest, self._encoded(decode(photo, side)))
        except ImageError as error:  # a copy, since its traceback holds the photo
            return key or id(photo), ImageError(error.reason, error.detail)
        return (key, digest), seen

    def _fetched(self, address: str) -> bytes:
        ((_, fetched),) = fetch_all([address], self._policy)
        if isinstance(fetched, ImageError):
            raise fetched
        return fetched.content

    def _encoded(self, photo: Photo) -> EncodedPhoto:
        feature = self._engine.run(photo.pixels[None])[0].astype(np.float16)
        width, height = (max(1, _THUMBNAIL * each // max(photo.size)) for each in photo.size)
        Image.fromarray(photo.pixels).resize((width, height)).save(small := io.BytesIO(), "JPEG")
        return EncodedPhoto(feature, small.getvalue())

    def _recall(self, digest: bytes) -> EncodedPhoto | None:
        with self._lock:
            if digest in self._seen:
                self._seen.move_to_end(digest)
            return self._seen.get(digest)

    def _remember(self, digest: bytes, seen: EncodedPhoto) -> EncodedPhoto:
        with self._lock:
            self._seen[digest] = seen
            if len(self._seen) > _MOST_PHOTOS:
                self._seen.popitem(last=False)
        return seen


def _digest(photo: bytes | Image.Image) -> bytes:
    """Of a file's bytes; or of a picture's pixels, with all that says how they are shown."""
    if isinstance(photo, bytes):
        return hashlib.blake2b(photo).digest()
    try:
        digest = hashlib.blake2b(photo.tobytes(), person=b"picture")
    except Exception as error:  # a format's plug-in may raise anything
        raise ImageError(Reason.CORRUPT, "the picture's file is damaged or closed") from error
    turn = 1
    with suppress(Exception):  # as may a damaged tag
        turn = photo.getexif().get(ExifTags.Base.Orientation, 1)
    shown = photo.size, photo.mode, photo.getpalette(None), photo.info.get("transparency"), turn
    digest.update(repr(shown).encode())
    return digest.digest()
