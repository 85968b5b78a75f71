"""ResNet50 (He et al., CVPR 2016) in float, as far as its pooled feature."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from safetensors.numpy import load_file

from groupcap.encoders.encoder import Encoder
from groupcap.encoders.graphs.builder import CONTRIB, FLOAT32, INPUT, Graph
from groupcap.encoders.rounding import rounded

STAGES = {"layer1": 3, "layer2": 4, "layer3": 6, "layer4": 3}  # and the blocks in each
BLOCKS = [  # each one's name and stride
    (f"{stage}.{number}", 2 if number == 0 and stage != "layer1" else 1)
    for stage, blocks in STAGES.items()
    for number in range(blocks)
]

Weights = Mapping[str, np.ndarray]


def stem(encoder: Encoder, file: Path) -> onnx.ModelProto:
    """With the first residual block, in which most of bfloat16's error would arise."""
    graph, weights = Graph(np.uint8, [1, encoder.side, encoder.side, 3]), load_file(file)
    return graph.finished(_block(graph, weights, first_layers(graph, weights, encoder), *BLOCKS[0]))


def trunk(encoder: Encoder, file: Path) -> onnx.ModelProto:
    graph = Graph(np.float32, [1, 256, encoder.side // 4, encoder.side // 4])
    weights, x = load_file(file), INPUT
    for name, stride in BLOCKS[1:]:
        x = _block(graph, weights, x, name, stride)
    return graph.finished(graph.op("Flatten", graph.op("GlobalAveragePool", x)))


def first_layers(graph: Graph, weights: Weights, encoder: Encoder) -> str:
    op = graph.op
    mean, deviation = (255 * by_channel(each) for each in (encoder.mean, encoder.deviation))
    x = op("Cast", op("Transpose", INPUT, perm=[0, 3, 1, 2]), to=FLOAT32)
    x = op("Div", op("Sub", x, mean), deviation)
    x = op("Conv", x, *folded(weights, "conv1", "bn1"), strides=[2, 2], pads=[3] * 4)
    return op("MaxPool", op("Relu", x), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)


def _block(graph: Graph, weights: Weights, x: str, name: str, stride: int) -> str:
    def convolved(x: str, layer: str, norm: str, stride: int = 1) -> str:
        kernel, bias = folded(weights, f"{name}.{layer}", f"{name}.{norm}")
        pads = [kernel.shape[-1] // 2] * 4
        return graph.op("Conv", x, kernel, bias, strides=[stride] * 2, pads=pads)

    y = graph.op("Relu", convolved(x, "conv1", "bn1"))
    y = graph.op("Relu", convolved(y, "conv2", "bn2", stride))
    if name.endswith(".0"):
        x = convolved(x, "downsample.0", "downsample.1", stride)
    return graph.op("Relu", graph.op("Add", convolved(y, "conv3", "bn3"), x))


def folded(weights: Weights, layer: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
    """A convolution's weights and bias, with the batch norm that follows it."""
    scale, shift, mean, variance = (
        weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = scale / np.sqrt(variance + 1e-5)
    return weights[f"{layer}.weight"] * by_channel(gain)[:, None], shift - gain * mean


def by_channel(values: Any) -> np.ndarray:
    return np.asarray(values, np.float32)[:, None, None]


# ---- ResNet50 in int8, from its weight file and the ranges that `resnet_ranges.py` measured.
#
# ONNX gives a tensor one scale, but this network's channels differ widely in range. So each channel
# gets a step of its own, which is folded into the weights before and after it.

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
