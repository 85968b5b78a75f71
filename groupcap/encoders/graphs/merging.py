"""Merge an image's most redundant tokens, so that later layers have less to do.

This is token merging (Bolya et al., ICLR 2023), with changes that keep SigLIP's features nearer to
the full model's. A token that the others draw on is merged last, and a merged token keeps the mean
length of its parts. Tokens stay on the sides that they start on, a chessboard's black and white,
which take turns to give. So a rounding error can change one merge, but not all that follow.

`encoders/backbones.py` has the same steps in PyTorch.
"""

import numpy as np

from groupcap.encoders.graphs.builder import FLOAT32, Graph
from groupcap.encoders.graphs.transformer import HEAD_WIDTH, HEADS, Attention, Tokens


def merged(graph: Graph, tokens: Tokens, attention: Attention, giving: int, count: int) -> Tokens:
    """Of the first `giving` tokens, the `count` cheapest each join the likest of the others.

    Those others come first in the result.
    """
    op, taking = graph.op, tokens.number - giving
    givers, takers = graph.split(attention.keys, [giving, taking])
    likeness = op("Div", op("Gemm", givers, takers, transB=1), _lengths(graph, takers))
    partners = op("Add", op("ArgMax", likeness, axis=1, keepdims=0), giving)
    cosines = op("Div", op("ReduceMax", likeness, [1], keepdims=0), _lengths(graph, givers))
    importance = op("Slice", _importance(graph, attention), [0], [giving])
    costs = op("Mul", op("Sub", 1.0, cosines), importance)
    _, cheapest = graph.outputs(2, "TopK", costs, [giving], largest=0)
    leaving, staying = graph.split(cheapest, [count, giving - count])

    patches = tokens.patches or op("Identity", np.ones(tokens.number))
    targets = op("Gather", partners, leaving)
    means, sizes = _joined(graph, tokens.vectors, patches, leaving, targets, count)
    order = op("Concat", np.arange(giving, tokens.number), staying, axis=0)
    places = op("Unsqueeze", op("Sub", targets, giving), [1])
    vectors = op("ScatterND", op("Gather", tokens.vectors, order), places, means)
    patches = op("ScatterND", op("Gather", patches, order), places, sizes)
    return Tokens(vectors, tokens.number - count, patches)


def _joined(
    graph: Graph, vectors: str, patches: str, leaving: str, targets: str, count: int
) -> tuple[str, str]:
    """Each target's new vector and patches, from itself and all that have it as their target."""
    op = graph.op
    parts = op("Concat", targets, leaving, axis=0)
    is_same = op("Cast", op("Equal", op("Unsqueeze", targets, [1]), targets), to=FLOAT32)
    weights = op("Mul", op("Concat", np.eye(count), is_same, axis=1), op("Gather", patches, parts))
    sizes, rows = op("ReduceSum", weights, [1], keepdims=0), op("Gather", vectors, parts)
    lengths = op("Div", op("MatMul", weights, _lengths(graph, rows)), sizes)
    directions = op("LpNormalization", op("MatMul", weights, rows))
    return op("Mul", directions, op("Unsqueeze", lengths, [1])), sizes


def _importance(graph: Graph, attention: Attention) -> str:
    """For each token: the attention that it gets, times the length of what it gives."""
    op = graph.op
    received = op("Transpose", op("ReduceSum", attention.shares, [1], keepdims=0))
    given = _lengths(graph, op("Reshape", attention.values, [-1, HEADS, HEAD_WIDTH]))
    return op("ReduceSum", op("Mul", received, given), [1], keepdims=0)


def _lengths(graph: Graph, x: str) -> str:
    """Along the last axis. ReduceL2 takes three times as long."""
    return graph.op("Sqrt", graph.op("ReduceSum", graph.op("Mul", x, x), [-1], keepdims=0))
