"""Folds batch norms into a predictor's filters where they lie, which saves a copy of each."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping

import numpy as np

from sampan.core import Tensor, no_grad
from sampan.core.dispatch.fallback import all_on
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.nn.conv import convolution
from sampan.core.tensor import from_array
from sampan.kernels import _native
from sampan.static.ir.effects import find_mutated
from sampan.static.ir.graph import Graph
from sampan.static.passes.constant_folding import fold_constants
from sampan.static.passes.fold_batch_norm import fold_batch_norm

# The importer may have taken a view of a small constant.
_MIN_SIZE = 1024
# A smaller factor could lose a weight's bits to underflow, so that dividing would not undo it.
_MIN_FACTOR = 1e-12


def _constants(graph: Graph) -> Iterator[Tensor]:
    """Yield a constant each time that it is read, in branches and loops too."""
    values = [value for each in graph.instructions for value in each.reads()]
    yield from (v.constant for v in (*values, *graph.outputs) if v.constant is not None)
    for each in graph.instructions:
        for subgraph in each.subgraphs():
            yield from _constants(subgraph)


def fold_in_place(graph: Graph, weights: Mapping[str, Tensor]) -> tuple[Graph, dict[str, Tensor]]:
    """Fold a graph's constants and batch norms, scaling in place the ``weights`` read once.

    Also return the factors of those, by name.
    """
    factors: dict[str, Tensor] = {}
    if not any(each.op is convolution for each in graph.instructions):
        return graph, factors
    constants = list(_constants(graph))
    uses = collections.Counter(map(id, constants))
    names = {id(x): name for name, x in weights.items() if uses[id(x)] == 1 and x.size >= _MIN_SIZE}

    def scale(filters: Tensor, factor: Tensor) -> Tensor:
        if id(filters) not in names or abs(numbers := factor._array()).min() < _MIN_FACTOR:
            return filters * factor
        factors[names[id(filters)]], array = factor, filters._array()
        with np.errstate(under="ignore"):
            array *= numbers
        return filters

    mutated = find_mutated(graph.instructions)
    with using_mode(None), no_grad(), all_on(_native.highest_device(constants)):
        return fold_batch_norm(fold_constants(graph, mutated), mutated, scale), factors


def unfolded(weights: Mapping[str, Tensor], factors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return copies of the weights that were scaled, as they were saved but for their last bit."""
    with np.errstate(under="ignore"):
        return {
            name: from_array(weights[name]._array() / factor._array(), factor.dtype)
            for name, factor in factors.items()
        }
