"""Features in this process's memory, for a notebook or a server. There is no Ray and no table."""

import hashlib
import io
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from groupcap.encoders.encoder import Encoder
from groupcap.encoders.engines import has_usable_gpu, usable_cores
from groupcap.photos.address import ImageRef, locate
from groupcap.photos.decode import Photo, from_picture
from groupcap.photos.decoder_process import decode_in_helper
from groupcap.photos.failures import ImageError
from groupcap.photos.fetch import fetch_all
from groupcap.photos.given import GivenPhoto
from groupcap.photos.policy import ReadPolicy
from groupcap.store.extract import LazyEngine

_MOST_PHOTOS = 8192  # about 60 MB
_THUMBNAIL = 192  # pixels, on the longer side


class Seen(NamedTuple):
    feature: NDArray[np.float16]
    thumbnail: bytes  # a JPEG


class MemoryStore:
    """Remembers the photos that it saw last. With `always_fetches`, only by their content."""

    def __init__(self, encoder: Encoder, policy: ReadPolicy, always_fetches: bool = False) -> None:
        self._policy, self._always_fetches = policy, always_fetches
        self._engine = LazyEngine(encoder, usable_cores(), cuda=has_usable_gpu(encoder))
        self._seen: OrderedDict[Hashable, Seen] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Encoder, ReadPolicy, bool]]:
        """A copy for another process starts empty."""
        return MemoryStore, (self._engine.encoder, self._policy, self._always_fetches)

    def see(self, photos: Sequence[GivenPhoto]) -> list[tuple[Hashable, Seen | ImageError]]:
        """For each, what identifies it and what became of it."""
        located = list(map(_located, photos))
        names = list(map(_identity, located))
        found: dict[Hashable, Seen | ImageError] = {
            name: seen for name in names if (seen := self._recall(name))
        }
        if new := {n: photo for n, photo in zip(names, located, strict=True) if n not in found}:
            with ThreadPoolExecutor(self._engine.cores + 1) as threads:
                found |= zip(new, threads.map(self._read, new, new.values()), strict=True)
        return [(name, found[name]) for name in names]

    def _read(self, name: Hashable, photo: ImageRef | bytes | Image.Image) -> Seen | ImageError:
        side = self._engine.encoder.side
        try:
            if isinstance(photo, Image.Image):
                return self._remember(name, self._encoded(from_picture(photo, side)))
            content = self._fetched(photo.address) if isinstance(photo, ImageRef) else photo
            digest = hashlib.blake2b(content).digest()
            seen = self._recall(digest) or self._encoded(decode_in_helper(content, side))
        except ImageError as error:  # a copy, since its traceback holds the photo
            return ImageError(error.reason, error.detail)
        self._remember(digest, seen)
        return seen if self._always_fetches else self._remember(name, seen)

    def _fetched(self, address: str) -> bytes:
        ((_, fetched),) = fetch_all([address], self._policy)
        if isinstance(fetched, ImageError):
            raise fetched
        return fetched.content

    def _encoded(self, photo: Photo) -> Seen:
        feature = self._engine.run(photo.pixels[None])[0].astype(np.float16)
        width, height = (max(1, _THUMBNAIL * each // max(photo.size)) for each in photo.size)
        Image.fromarray(photo.pixels).resize((width, height)).save(small := io.BytesIO(), "JPEG")
        return Seen(feature, small.getvalue())

    def _recall(self, name: Hashable) -> Seen | None:
        with self._lock:
            if name in self._seen:
                self._seen.move_to_end(name)
            return self._seen.get(name)

    def _remember(self, name: Hashable, seen: Seen) -> Seen:
        with self._lock:
            self._seen[name] = seen
            if len(self._seen) > _MOST_PHOTOS:
                self._seen.popitem(last=False)
        return seen


def _located(photo: GivenPhoto) -> ImageRef | bytes | Image.Image:
    """A picture that was opened and not touched since is read as its file, as a job would."""
    if isinstance(photo, Image.Image) and getattr(photo, "tile", None) and not photo.tell():
        name = getattr(photo, "filename", "")
        photo = name if isinstance(name, str) and Path(name).is_file() else photo
    return locate(photo, str(Path.cwd())) if isinstance(photo, str) else photo


def _identity(photo: ImageRef | bytes | Image.Image) -> Hashable:
    """Quick to find again, even for a large photo. Python keeps the hash of a bytes object."""
    if isinstance(photo, ImageRef):
        return photo.key
    if isinstance(photo, bytes):
        return len(photo), hash(photo)
    try:
        sample = photo.resize((96, 96), Image.Resampling.NEAREST)
    except (OSError, ValueError):  # reading it will say what is wrong
        return id(photo), None
    return photo.size, photo.mode, hash((sample.tobytes(), *(sample.getpalette() or ())))
