"""The layers that SigLIP's image and text towers are made of. Tokens are (count, WIDTH)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from groupcap.encoders.graphs.builder import CONTRIB, Graph, rounded

LAYERS, WIDTH, HEADS, HEAD_WIDTH = 12, 768, 12, 64

Weights = Callable[[str], np.ndarray]  # by name


class Tokens(NamedTuple):
    vectors: str
    number: int
    patches: str | None = None  # (number, 1): how many each stands for, once some are merged


class Attention(NamedTuple):
    shares: str  # (HEADS, tokens that look, tokens that are seen)
    keys: str  # (HEADS, tokens, HEAD_WIDTH)
    values: str


class Transformer:
    def __init__(self, graph: Graph, weights: Weights, int8: bool = False) -> None:
        self._graph, self._weights, self._int8 = graph, weights, int8

    def attend(self, tokens: Tokens, layer: str) -> tuple[Tokens, Attention]:
        op = self._graph.op
        scales = {"q": HEAD_WIDTH**-0.5, "k": 1.0, "v": 1.0}
        weight, bias = (
            np.concatenate(
                [s * self._weights(f"{layer}.self_attn.{n}_proj.{part}") for n, s in scales.items()]
            )
            for part in ("weight", "bias")
        )
        all_three = self._product(self.norm(tokens.vectors, f"{layer}.layer_norm1"), weight, bias)
        by_head = op("Reshape", all_three, [tokens.number, 3 * HEADS, HEAD_WIDTH])
        queries, keys, values = self._graph.split(
            op("Transpose", by_head, perm=[1, 0, 2]), [HEADS] * 3
        )
        shares = self.shares(op("MatMul", queries, op("Transpose", keys, perm=[0, 2, 1])), tokens)
        seen = side_by_side(self._graph, op("MatMul", shares, values))
        vectors = op("Add", tokens.vectors, self._uneven(seen, f"{layer}.self_attn.out_proj"))
        return tokens._replace(vectors=vectors), Attention(shares, keys, values)

    def shares(self, scores: str, seen: Tokens) -> str:
        """A merged token gets the attention that its patches would have had together."""
        op = self._graph.op
        if seen.patches:
            scores = op("Add", scores, op("Reshape", op("Log", seen.patches), [seen.number]))
        return op("Softmax", scores)

    def feed_forward(self, x: str, norm: str, mlp: str) -> str:
        op = self._graph.op
        inner = self.linear(self.norm(x, norm), f"{mlp}.fc1")
        if self._int8:  # the same function, which only ONNX Runtime has in this quicker form
            inner = op("FastGelu", inner, domain=CONTRIB)
        else:
            inner = op("Gelu", inner, approximate="tanh")
        return op("Add", x, self._uneven(inner, f"{mlp}.fc2"))

    def norm(self, x: str, name: str) -> str:
        return self._graph.op("LayerNormalization", x, *self._pair(name), epsilon=1e-6)

    def linear(self, x: str, name: str) -> str:
        return self._product(x, *self._pair(name))

    def _uneven(self, x: str, name: str) -> str:
        """A linear layer after no norm. A few tokens then hold values many times those of the rest.

        In int8 they would take up the whole range, so each token is scaled to its own largest.
        """
        if not self._int8:
            return self.linear(x, name)
        op, (weight, bias) = self._graph.op, self._pair(name)
        peaks = op("ReduceMax", op("Abs", x), [-1])
        return op("Add", op("Mul", self._product(op("Div", x, peaks), weight, ""), peaks), bias)

    def _product(self, x: str, weight: np.ndarray, bias: np.ndarray | str) -> str:
        op = self._graph.op
        if not self._int8:
            return op("Add", op("MatMul", x, weight.T), bias)
        integers, units = rounded(weight)
        return op("DynamicQuantizeMatMul", x, integers.T, units, "", bias, domain=CONTRIB)

    def _pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights(f"{name}.weight"), self._weights(f"{name}.bias")


def side_by_side(graph: Graph, by_head: str) -> str:
    """(HEADS, tokens, HEAD_WIDTH) to (tokens, WIDTH)."""
    return graph.op("Reshape", graph.op("Transpose", by_head, perm=[1, 0, 2]), [-1, WIDTH])


# ---- Merge an image's most redundant tokens, so that later layers have less to do.
#
# This is token merging (Bolya et al., ICLR 2023), with two changes that keep SigLIP's features
# nearer to the full model's. A token that the others draw on is merged last, and a merged token
# keeps the mean length of its parts. `encoders/backbones.py` has the same steps in PyTorch.


def merged(graph: Graph, tokens: Tokens, attention: Attention, count: int) -> Tokens:
    """The `count` even tokens that cost least each join the odd token most like them."""
    op = graph.op
    even, odd = np.arange(0, tokens.number, 2), np.arange(1, tokens.number, 2)
    keys = op("LpNormalization", side_by_side(graph, attention.keys))
    likeness = op("MatMul", op("Gather", keys, even), op("Transpose", op("Gather", keys, odd)))
    partners = op("ArgMax", likeness, axis=1)
    distances = op("Sub", 1.0, op("ReduceMax", likeness, [1], keepdims=0))
    costs = op("Mul", distances, op("Gather", _importance(graph, attention), even))
    _, cheapest = graph.outputs(2, "TopK", costs, [len(even)], largest=0)
    leaving, staying = graph.split(cheapest, [count, len(even) - count])

    patches = tokens.patches or op("Identity", np.ones((tokens.number, 1)))
    with_lengths = op("Concat", tokens.vectors, op("ReduceL2", tokens.vectors, [1]), axis=1)
    sums = op("Concat", op("Mul", with_lengths, patches), patches, axis=1)
    joining, alone = (op("Gather", sums, op("Gather", even, each)) for each in (leaving, staying))
    targets = op("Gather", partners, leaving)
    joined = op("ScatterND", op("Gather", sums, odd), targets, joining, reduction="add")
    vectors, lengths, patches = graph.split(op("Concat", alone, joined, axis=0), [WIDTH, 1, 1], 1)
    vectors = op("Mul", op("LpNormalization", vectors), op("Div", lengths, patches))
    return Tokens(vectors, tokens.number - count, patches)


def _importance(graph: Graph, attention: Attention) -> str:
    """For each token: the attention that it gets, times the length of what it gives."""
    op = graph.op
    received = op("ReduceSum", attention.shares, [1], keepdims=0)
    given = op("ReduceL2", attention.values, [2], keepdims=0)
    return op("ReduceSum", op("Mul", received, given), [0], keepdims=0)
