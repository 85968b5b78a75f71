"""Merge an image's most redundant tokens, so that later layers have less to do.

This is token merging (Bolya et al., ICLR 2023), with two changes that keep SigLIP's features nearer
to the full model's. A token that the others draw on is merged last, and a merged token keeps the
mean length of its parts. `../merging_layers.py` has the same steps in PyTorch.
"""

import numpy as np

from groupcap.encoders.graphs.builder import Graph
from groupcap.encoders.graphs.transformer import WIDTH, Attention, Tokens, side_by_side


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
