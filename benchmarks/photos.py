"""Folders of photos for the benchmarks, made from whatever JPEG files there are."""

import itertools
from pathlib import Path

from PIL import Image

_EIGHT_MEGAPIXELS, _TILE = (3264, 2448), 204
_MOSAICS = 30  # different ones


def small(source: Path, count: int, folder: Path) -> Path:
    """Copies, under new names. The originals are used again if there are too few."""
    return _copies(sorted(source.glob("*.jpg")), count, folder)


def large(
    source: Path, count: int, folder: Path, size: tuple[int, int] = _EIGHT_MEGAPIXELS
) -> Path:
    """Mosaics, which have as much detail to decode as a camera's photos. Enlargements would not."""
    tiles, made = itertools.cycle(sorted(source.glob("*.jpg"))), []
    for number in range(_MOSAICS):
        mosaic = Image.new("RGB", size)
        for corner in itertools.product(*(range(0, side, _TILE) for side in mosaic.size)):
            with Image.open(next(tiles)) as tile:
                mosaic.paste(tile.resize((_TILE, _TILE)), corner)
        made.append(folder.with_name(f"mosaic-{number}.jpg"))
        mosaic.save(made[-1], quality=85)
    return _copies(made, count, folder)


def _copies(photos: list[Path], count: int, folder: Path) -> Path:
    folder.mkdir()
    for number, photo in zip(range(count), itertools.cycle(photos), strict=False):
        # Bytes after the picture's end keep groupcap from knowing it for a copy.
        (folder / f"{number:06}.jpg").write_bytes(photo.read_bytes() + number.to_bytes(4))
    return folder
