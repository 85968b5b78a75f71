"""Run an encoder on a GPU. It needs only PyTorch, so it can be checked on a bare machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

BATCHES_AT_ONCE = 2

_LARGEST_BATCH = 512
_BYTES_AN_IMAGE = 8 * 2**20  # of activations, with room to spare


def why_unusable() -> str | None:
    """Why PyTorch cannot compute on this process's GPU, such as an old driver; None if it can."""
    try:
        torch.ones(1, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:  # the latter in a build without CUDA
        return str(error).strip().partition("\n")[0]
    return None


class HalfEngine:
    """PyTorch in half precision and channels-last, the form that tensor cores want.

    Call it from BATCHES_AT_ONCE threads. Each call has a CUDA stream of its own, so one batch is
    copied while another is computed. A batch is as large as the free memory allows, and is halved
    for good when that runs out.
    """

    def __init__(self, backbone: nn.Module, device: str) -> None:
        self._device, self._is_cuda = device, device == "cuda"
        self._backbone = backbone.to(device, torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._streams: SimpleQueue[torch.cuda.Stream | None] = SimpleQueue()
        for _ in range(BATCHES_AT_ONCE):
            self._streams.put(torch.cuda.Stream() if self._is_cuda else None)
        self._most = _LARGEST_BATCH
        if self._is_cuda:
            torch.cuda.synchronize()  # the weights were copied on another stream
            room = torch.cuda.mem_get_info()[0] // (BATCHES_AT_ONCE * _BYTES_AN_IMAGE)
            self._most = max(1, min(room, _LARGEST_BATCH))

    def __call__(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        parts, start = [], 0
        while len(batch := pixels[start : start + self._most]):
            try:
                parts.append(self._encode(batch))
                start += len(batch)
            except torch.OutOfMemoryError:  # another process may have taken some
                if len(batch) == 1:
                    raise
                self._most = min(self._most, len(batch) // 2)
        return np.concatenate(parts)

    def _encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        staged = torch.empty(pixels.shape, dtype=torch.uint8, pin_memory=self._is_cuda)
        staged.numpy()[:] = pixels  # they travel as uint8, a quarter of the bytes of float32
        with self._own_stream(), torch.inference_mode():
            return self._backbone(staged.to(self._device, non_blocking=True)).float().cpu().numpy()

    @contextmanager
    def _own_stream(self) -> Iterator[None]:
        stream = self._streams.get()
        try:
            with torch.cuda.stream(stream):
                yield
        finally:
            self._streams.put(stream)
