"""Weights as int8. A GPU computes with the same ones, so that its features agree with a CPU's."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

LOUDNESS = Path(__file__).with_name("siglip_loudness.safetensors")

_LARGEST_WEIGHT = 64


def rounded(
    weights: np.ndarray, least_unit: np.ndarray | float = 1e-12
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The weights as int8, and the scale of each output channel, which is the first axis.

    They use seven of their bits. Without VNNI a processor adds pairs of products in 16 bits, which
    eight would overflow; this way every processor computes the same integers.
    """
    peaks = abs(weights).reshape(len(weights), -1).max(1)
    units = np.maximum(peaks / _LARGEST_WEIGHT, least_unit).astype(np.float32)
    return np.rint(weights.T / units).T.astype(np.int8), units


@cache
def loudness() -> dict[str, np.ndarray]:
    """For each norm in SigLIP's layers, a factor for each channel of its output.

    A few channels reach 30 times the usual size, which would leave the others few of int8's steps.
    So the norm divides by these, and the weights that follow are multiplied (Xiao et al., 2023).
    """
    return {name: each.astype(np.float32) for name, each in load_file(LOUDNESS).items()}
