"""Run an encoder in the quickest way that this machine offers."""

import importlib.util
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groupcap.encoders.conversion import converted
from groupcap.encoders.encoder import FLOAT, INT8, Encoder
from groupcap.errors import RunError
from groupcap.privacy import import_openvino

# (batch, side, side, 3) pixels to (batch, width) features
Engine = Callable[[NDArray[np.uint8]], NDArray[np.float32]]
_Graph = Callable[[np.ndarray], np.ndarray]

_FIRST_CALLS = threading.Lock()  # OpenVINO deadlocks if two threads make a process's first at once


def load_engine(encoder: Encoder, *, cuda: bool) -> Engine:
    if not cuda:
        return CpuEngine(encoder)
    from groupcap.encoders.backbones import build_backbone
    from groupcap.encoders.cuda import HalfEngine

    return HalfEngine(build_backbone(encoder, encoder.weights()), "cuda")


class CpuEngine:
    """ONNX Runtime, with a float trunk in OpenVINO's bfloat16 on processors that have it.

    Images go through one at a time, each on its caller's thread. That is as quick as batches, since
    the activations stay in the cache, and a feature then depends on nothing but its image.
    """

    def __init__(self, encoder: Encoder, *, bfloat16: bool | None = None) -> None:
        if bfloat16 is None:
            bfloat16 = encoder.precision == FLOAT and has_bfloat16()
        self._parts = [
            (_in_bfloat16 if bfloat16 and path.stem == "trunk" else _in_onnx_runtime)(path)
            for path in converted(encoder)
        ]

    def __call__(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        return np.concatenate([self._encode(image[None]) for image in pixels])

    def _encode(self, values: np.ndarray) -> np.ndarray:
        for part in self._parts:
            values = part(values)
        return values


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def may_have_gpu() -> bool:
    """Whether NVIDIA's driver is there, on Linux or in WSL. Asking PyTorch would take seconds."""
    return any(Path(device).exists() for device in ("/dev/nvidiactl", "/dev/dxg"))


def why_no_gpu() -> str | None:
    """Why this process cannot encode on a GPU; None if it can."""
    if not all(map(importlib.util.find_spec, ["torch", "timm", "transformers"])):
        return "groupcap's gpu extra is not installed"
    from groupcap.encoders import cuda

    return cuda.why_unusable()


def has_usable_gpu(encoder: Encoder) -> bool:
    return encoder.variant != INT8 and may_have_gpu() and not why_no_gpu()


def has_bfloat16() -> bool:
    with suppress(OSError):
        flags = Path("/proc/cpuinfo").read_text().split()
        return "avx512_bf16" in flags and importlib.util.find_spec("openvino") is not None
    return False


def _in_onnx_runtime(model: Path) -> _Graph:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with _loading(model):
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda batch: session.run(None, {"input": batch})[0]


def _in_bfloat16(model: Path) -> _Graph:
    config = {
        "INFERENCE_PRECISION_HINT": "bf16",
        "INFERENCE_NUM_THREADS": 1,
        "ENABLE_CPU_PINNING": False,  # or every worker would pin itself to the same core
    }
    core, idle = import_openvino().Core(), SimpleQueue[Any]()

    def run(batch: np.ndarray) -> np.ndarray:
        """A compiled model serves one call at a time, so each concurrent call gets its own."""
        turn: AbstractContextManager[object] = nullcontext()
        try:
            compiled = idle.get_nowait()
        except Empty:
            with _loading(model):
                compiled, turn = core.compile_model(model, "CPU", config), _FIRST_CALLS
        try:
            with turn:
                return compiled(batch)[0]
        finally:
            idle.put(compiled)

    return run


@contextmanager
def _loading(model: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # neither runtime has a base class of its own
        cause = str(error).strip().splitlines()[-1:]
        raise RunError(f"cannot load {model}; delete it and run again. {''.join(cause)}") from error
