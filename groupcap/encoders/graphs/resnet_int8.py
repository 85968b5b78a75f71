"""ResNet50 in int8, from its weight file and the ranges that `resnet_ranges.py` measured.

ONNX gives a tensor one scale, but this network's channels differ widely in range. So each channel
gets a step of its own, which is folded into the weights before and after it.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from safetensors.numpy import load_file

from groupcap.encoders.encoder import Encoder
from groupcap.encoders.graphs.builder import CONTRIB, FLOAT32, Graph, rounded
from groupcap.encoders.graphs.resnet import BLOCKS, Weights, by_channel, first_layers, folded

RANGES = Path(__file__).with_name("resnet50-ranges.safetensors")

_ONE = np.float32(1)


class _Tensor(NamedTuple):
    """A tensor of uint8 codes. A value is its code minus `zero`, times its channel's step."""

    name: str
    steps: np.ndarray
    zero: np.ndarray
    means: np.ndarray  # of each channel's values


def whole(encoder: Encoder, file: Path) -> onnx.ModelProto:
    graph = Graph(np.uint8, [1, encoder.side, encoder.side, 3])
    layers = _Layers(graph, weights := load_file(file), load_file(RANGES))
    # The first stay in float: with three input channels, integers are no quicker.
    x = layers.as_codes(first_layers(graph, weights, encoder))
    for name, stride in BLOCKS:
        x = layers.block(x, name, stride)
    means = graph.op("ReduceMean", graph.op("Cast", x.name, to=FLOAT32), [2, 3], keepdims=0)
    return graph.finished(graph.op("Mul", means, x.steps))


class _Layers:
    def __init__(self, graph: Graph, weights: Weights, ranges: Weights) -> None:
        self._op, self._weights, self._ranges = graph.op, weights, ranges

    def as_codes(self, x: str) -> _Tensor:
        x = self._op("Div", x, by_channel(self._ranges["maxpool.steps"]))
        return self._tensor(self._op("QuantizeLinear", x, _ONE, np.uint8(0)), "maxpool")

    def block(self, x: _Tensor, name: str, stride: int) -> _Tensor:
        """A residual block. It needs no ReLU, since a zero point of 0 already clips negatives."""
        y = self._convolved(x, name, "conv1", "bn1", "act1")
        y = self._convolved(y, name, "conv2", "bn2", "act2", stride)
        y = self._convolved(y, name, "conv3", "bn3", "bn3")
        if name.endswith(".0"):
            x = self._convolved(x, name, "downsample.0", "downsample.1", "downsample", stride)
        # Within a stage these three have proportional steps, so any channel's gives the ratio.
        total = self._tensor("", f"{name}.act3")
        terms = (x.name, x.steps[0], x.zero, y.name, y.steps[0], y.zero, total.steps[0], total.zero)
        return total._replace(name=self._op("QLinearAdd", *terms, domain=CONTRIB))

    def _convolved(
        self, x: _Tensor, block: str, layer: str, norm: str, point: str, stride: int = 1
    ) -> _Tensor:
        y = self._tensor("", f"{block}.{point}")
        weights, bias = folded(self._weights, f"{block}.{layer}", f"{block}.{norm}")
        weights = weights * by_channel(x.steps) / by_channel(y.steps)[:, None]
        bias = bias / y.steps
        integers, units = rounded(weights, 1e-12 + abs(bias) / 2**26)  # which must fit 32 bits
        # What rounding takes from the output on average goes back in with the bias.
        lost = (weights / by_channel(units)[:, None] - integers).sum((2, 3)) @ (x.means / x.steps)
        name = self._op(
            "QLinearConv",
            *(x.name, _ONE, x.zero),
            *(integers, units, np.zeros(len(units), np.int8)),
            *(_ONE, y.zero),
            np.rint(bias / units + lost).astype(np.int32),
            strides=[stride] * 2,
            pads=[weights.shape[-1] // 2] * 4,
        )
        return y._replace(name=name)

    def _tensor(self, name: str, point: str) -> _Tensor:
        return _Tensor(name, *(self._ranges[f"{point}.{part}"] for part in _Tensor._fields[1:]))
