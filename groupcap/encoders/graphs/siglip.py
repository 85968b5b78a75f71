"""SigLIP's two towers (Zhai et al., ICCV 2023), for one image or one text at a time."""

from pathlib import Path

import numpy as np
import onnx
from safetensors import safe_open

from groupcap.encoders.encoder import INT8, PATCH, TEXT_TOKENS, Encoder
from groupcap.encoders.graphs.builder import FLOAT32, INPUT, Graph
from groupcap.encoders.graphs.merging import merged
from groupcap.encoders.graphs.transformer import (
    HEAD_WIDTH,
    HEADS,
    LAYERS,
    WIDTH,
    Int8Transformer,
    Tokens,
    Transformer,
    Weights,
)


def stem(encoder: Encoder, file: Path) -> onnx.ModelProto:
    """From pixels to a token for each patch."""
    weights, across = _tower(file, "vision_model.embeddings"), encoder.side // PATCH
    graph = Graph(np.uint8, [1, encoder.side, encoder.side, 3])
    op = graph.op
    rows = op("Reshape", INPUT, [across, PATCH, across, 3 * PATCH])
    patches = op("Reshape", op("Transpose", rows, perm=[0, 2, 1, 3]), [across**2, -1])
    kernel = weights("patch_embedding.weight").transpose(2, 3, 1, 0)  # row, column, colour, channel
    kernel = kernel / np.reshape(encoder.deviation, (3, 1))
    offsets = weights("patch_embedding.bias") + weights("position_embedding.weight")
    offsets = offsets - np.einsum("yxcw,c->w", kernel, encoder.mean)
    products = op("MatMul", op("Cast", patches, to=FLOAT32), kernel.reshape(-1, WIDTH) / 255)
    return graph.finished(op("Add", products, offsets))


def trunk(encoder: Encoder, file: Path) -> onnx.ModelProto:
    """From those tokens to the image's feature."""
    weights, tokens = _tower(file, "vision_model"), Tokens(INPUT, (encoder.side // PATCH) ** 2)
    graph = Graph(np.float32, [tokens.number, WIDTH])
    net = (Int8Transformer if encoder.precision == INT8 else Transformer)(graph, weights)
    if encoder.merges:
        tokens = tokens._replace(vectors=graph.op("Gather", INPUT, encoder.patches_by_side()))
    tokens = _layers(graph, net, tokens, encoder.merges)
    tokens = tokens._replace(vectors=net.norm(tokens.vectors, "post_layernorm"))
    return graph.finished(_pooled(graph, weights, tokens))


def text(file: Path) -> onnx.ModelProto:
    """From a text's token numbers to its vector."""
    weights, graph = _tower(file, "text_model"), Graph(np.int64, [TEXT_TOKENS])
    words = graph.op("Gather", weights("embeddings.token_embedding.weight"), INPUT)
    vectors = graph.op("Add", words, weights("embeddings.position_embedding.weight"))
    tokens = _layers(graph, net := Transformer(graph, weights), Tokens(vectors, TEXT_TOKENS))
    last = graph.op("Gather", tokens.vectors, [TEXT_TOKENS - 1])
    return graph.finished(net.linear(net.norm(last, "final_layer_norm"), "head"))


def _layers(graph: Graph, net: Transformer, tokens: Tokens, merges: int = 0) -> Tokens:
    giving = tokens.number // 2
    for layer in (f"encoder.layers.{number}" for number in range(LAYERS)):
        tokens, attention = net.attend(tokens, layer)
        if count := min(merges, tokens.number // 3):
            tokens, giving = merged(graph, tokens, attention, giving, count), tokens.number - giving
        tokens = net.feed_forward(tokens, f"{layer}.layer_norm2", f"{layer}.mlp")
    return tokens


def _pooled(graph: Graph, weights: Weights, tokens: Tokens) -> str:
    """One fixed query attends to all tokens, so no token needs a key or a value of its own."""
    op, net = graph.op, Transformer(graph, weights)
    by_head = (3, HEADS, HEAD_WIDTH, -1)
    to_query, to_key, to_value = weights("head.attention.in_proj_weight").reshape(by_head)
    query_bias, _, value_bias = weights("head.attention.in_proj_bias").reshape(by_head[:-1])
    query = (to_query @ weights("head.probe").ravel() + query_bias) / HEAD_WIDTH**0.5
    scores = op("MatMul", np.einsum("hd,hdw->hw", query, to_key), op("Transpose", tokens.vectors))
    means = op("Unsqueeze", op("MatMul", net.shares(scores, tokens), tokens.vectors), [1])
    values = op("Reshape", op("MatMul", means, to_value.transpose(0, 2, 1)), [1, WIDTH])
    pooled = net.linear(op("Add", values, value_bias.ravel()), "head.attention.out_proj")
    return net.feed_forward(Tokens(pooled, 1), "head.layernorm", "head.mlp").vectors


def _tower(file: Path, prefix: str) -> Weights:
    """The file is opened for each tensor, so that its 810 MB are never in memory at once."""

    def read(name: str) -> np.ndarray:
        with safe_open(file, "numpy") as tensors:
            return tensors.get_tensor(f"{prefix}.{name}")

    return read
