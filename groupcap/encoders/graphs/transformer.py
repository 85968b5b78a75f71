"""The layers that SigLIP's image and text towers are made of. Tokens are (count, WIDTH)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from groupcap.encoders.graphs.builder import CONTRIB, Graph
from groupcap.encoders.rounding import loudness, rounded

LAYERS, WIDTH, HEADS, HEAD_WIDTH = 12, 768, 12, 64

_LEAST_GELU, _STEPS_BELOW_ZERO = -0.17, 16

Weights = Callable[[str], np.ndarray]  # by name


class Tokens(NamedTuple):
    vectors: str
    number: int
    patches: str | None = None  # (number): how many each stands for, once some are merged


class Attention(NamedTuple):
    shares: str  # (HEADS, tokens that look, tokens that are seen)
    keys: str  # (tokens, WIDTH)
    values: str


class Transformer:
    """In float, and with standard operators only."""

    def __init__(self, graph: Graph, weights: Weights) -> None:
        self._graph, self._weights = graph, weights

    def attend(self, tokens: Tokens, layer: str) -> tuple[Tokens, Attention]:
        op = self._graph.op
        projections = [f"{layer}.self_attn.{each}_proj" for each in "qkv"]
        queries, keys, values = self._after_norm(
            tokens.vectors, f"{layer}.layer_norm1", projections
        )

        def by_head(x: str, order: list[int]) -> str:
            return op("Transpose", op("Reshape", x, [-1, HEADS, HEAD_WIDTH]), perm=order)

        scores = op("MatMul", by_head(queries, [1, 0, 2]), by_head(keys, [1, 2, 0]))
        shares = self.shares(op("Mul", scores, HEAD_WIDTH**-0.5), tokens)
        seen = op("Transpose", op("MatMul", shares, by_head(values, [1, 0, 2])), perm=[1, 0, 2])
        change = self._after_attention(op("Reshape", seen, [-1, WIDTH]), tokens.number, layer)
        vectors = op("Add", tokens.vectors, change)
        return tokens._replace(vectors=vectors), Attention(shares, keys, values)

    def shares(self, scores: str, seen: Tokens) -> str:
        """A merged token gets the attention that its patches would have had together."""
        op = self._graph.op
        return op("Softmax", op("Add", scores, op("Log", seen.patches)) if seen.patches else scores)

    def feed_forward(self, tokens: Tokens, norm: str, mlp: str) -> Tokens:
        op = self._graph.op
        (inner,) = self._after_norm(tokens.vectors, norm, [f"{mlp}.fc1"])
        change = self._after_gelu(op("Gelu", inner, approximate="tanh"), tokens.number, mlp)
        return tokens._replace(vectors=op("Add", tokens.vectors, change))

    def norm(self, x: str, name: str, divisors: np.ndarray | float = 1) -> str:
        weight, bias = (each / divisors for each in self._pair(name))
        return self._graph.op("LayerNormalization", x, weight, bias, epsilon=1e-6)

    def linear(self, x: str, name: str) -> str:
        op, (weight, bias) = self._graph.op, self._pair(name)
        return op("Add", op("MatMul", x, weight.T), bias)

    def _after_norm(self, x: str, norm: str, linears: list[str]) -> list[str]:
        normed = self.norm(x, norm)
        return [self.linear(normed, name) for name in linears]

    def _after_attention(self, x: str, tokens: int, layer: str) -> str:
        return self.linear(x, f"{layer}.self_attn.out_proj")

    def _after_gelu(self, x: str, tokens: int, mlp: str) -> str:
        return self.linear(x, f"{mlp}.fc2")

    def _pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights(f"{name}.weight"), self._weights(f"{name}.bias")


class Int8Transformer(Transformer):
    """Its linear layers multiply bytes.

    After a norm, all tokens share a step. Elsewhere a few tokens hold values many times those of
    the rest, so each has its own.
    """

    def _after_norm(self, x: str, norm: str, linears: list[str]) -> list[str]:
        normed = self.norm(x, norm, factors := loudness()[norm])
        steps, step, zero = self._graph.outputs(3, "DynamicQuantizeLinear", normed)
        pairs = map(self._pair, linears)
        return [self._product(steps, step, zero, weight * factors, bias) for weight, bias in pairs]

    def _after_attention(self, x: str, tokens: int, layer: str) -> str:
        op = self._graph.op
        step = op("Div", op("ReduceMax", op("Abs", x), [1], keepdims=0), 127.0)
        return self._by_token(x, step, np.full(tokens, 128), f"{layer}.self_attn.out_proj")

    def _after_gelu(self, x: str, tokens: int, mlp: str) -> str:
        op, below = self._graph.op, _STEPS_BELOW_ZERO
        step = op("Div", op("ReduceMax", x, [1], keepdims=0), 255.0 - below)
        step = op("Max", step, -_LEAST_GELU / below)
        return self._by_token(x, step, np.full(tokens, below), f"{mlp}.fc2")

    def _by_token(self, x: str, step: str, zeros: np.ndarray, name: str) -> str:
        op, (weight, bias), zeros = self._graph.op, self._pair(name), zeros.astype(np.uint8)
        steps = op("QuantizeLinear", x, step, zeros, axis=0)
        product = self._product(steps, 1.0, zeros[0], weight)
        return op("Add", op("Mul", product, op("Unsqueeze", step, [1])), bias)

    def _product(
        self, steps: str, step: object, zero: object, weight: np.ndarray, bias: object = ""
    ) -> str:
        integers, units = rounded(weight)
        inputs = steps, integers.T, step, units, zero, "", bias
        return self._graph.op("MatMulIntegerToFloat", *inputs, domain=CONTRIB)
