"""ResNet50 (He et al., CVPR 2016) in float, as far as its pooled feature."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from safetensors.numpy import load_file

from groupcap.encoders.encoder import Encoder
from groupcap.encoders.graphs.builder import FLOAT32, INPUT, Graph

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
