"""Decode JPEG files in batches with torchvision, on a GPU or on the CPU."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.io import ImageReadMode, decode_jpeg

_AT_ONCE = 32  # at their full size, which may be 1.5 GB


def squares(files: Sequence[bytes], side: int, device: str) -> Iterator[NDArray[np.uint8] | None]:
    """Each picture as it is stored, squeezed to (side, side, 3). None if it cannot be decoded."""
    for start in range(0, len(files), _AT_ONCE):
        yield from _by_halves(files[start : start + _AT_ONCE], side, device)


def _by_halves(files: Sequence[bytes], side: int, device: str) -> list[NDArray[np.uint8] | None]:
    """One bad file fails its batch, as does a lack of memory."""
    try:
        return list(_decoded(files, side, device))
    except RuntimeError:
        if not (half := len(files) // 2):
            return [None]
    return _by_halves(files[:half], side, device) + _by_halves(files[half:], side, device)


def _decoded(files: Sequence[bytes], side: int, device: str) -> NDArray[np.uint8]:
    contents = [torch.frombuffer(bytearray(each), dtype=torch.uint8) for each in files]
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pictures = decode_jpeg(contents, ImageReadMode.RGB, device)
    shrunk = [
        torch.nn.functional.interpolate(each[None].float(), side, mode="bicubic", antialias=True)
        for each in pictures
    ]
    return torch.cat(shrunk).round().clamp(0, 255).byte().permute(0, 2, 3, 1).cpu().numpy()
