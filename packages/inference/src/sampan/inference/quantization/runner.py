"""Runs a quantized model on integer kernels, whether its weights are constants or variables."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence

from sampan.core import Tensor, no_grad
from sampan.core.backends.base import backend_of
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import Spec
from sampan.kernels import _native
from sampan.nn.ops.quantization import dequantize, quantize
from sampan.static.ir.effects import find_mutated
from sampan.static.ir.graph import Graph, Value, substitute
from sampan.static.runtime.runner import Runner


def is_quantized(graph: Graph) -> bool:
    """Return whether a graph has levels and edits nothing in place, as lowering needs."""
    code = graph.instructions
    return any(each.op in (quantize, dequantize) for each in code) and not find_mutated(code)


def with_constants(graph: Graph, weights: Mapping[Value, Tensor]) -> Graph:
    """Return a graph that has ``weights`` as constants, and no longer as inputs."""
    fixed = {v: Value(v.name, Spec(x._shape, x.dtype), x) for v, x in weights.items()}
    inputs = [value for value in graph.inputs if value not in fixed]
    code = [substitute(each, fixed) for each in graph.instructions]
    return Graph(inputs, code, [fixed.get(value, value) for value in graph.outputs])


def int8_runner(graph: Graph) -> Runner:
    """Return a runner for the CPU, of a quantized graph whose weights are constants."""
    from sampan.inference.quantization.lowering import lower_to_int8  # Most models never need it.

    return Runner(lower_to_int8(graph))


def _identities(weights: Sequence[Tensor]) -> list[object]:
    return [(x.data_ptr(), x.inplace_version, x.dtype, x._shape, x._strides) for x in weights]


class _FreezingRunner(Runner):
    """Takes the weights of its first run on the CPU for constants, for as long as they are given.

    Others are probably being trained, and lowering for each would take far longer than the run.
    Weights that DLPack has shared can change unseen, so they are never taken.
    """

    def __init__(self, graph: Graph, weights: Collection[str]) -> None:
        super().__init__(graph)
        self._is_weight = [value.name in weights for value in graph.inputs]
        # The weights are held, so that no others can come to have their addresses.
        self._frozen: tuple[Runner, list[object], list[Tensor]] | None = None
        self._has_run = False

    def _freeze(self, weights: list[Tensor]) -> tuple[Runner, list[object], list[Tensor]]:
        variables, held = (
            itertools.compress(self.graph.inputs, self._is_weight),
            _native.aliases(weights),
        )
        graph = with_constants(self.graph, dict(zip(variables, held, strict=True)))
        return int8_runner(graph), _identities(held), held

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        if backend_of(_native.device_for(inputs)).is_host:
            weights = list(itertools.compress(inputs, self._is_weight))
            if _native.any_exported(weights):
                self._frozen, self._has_run = None, True
            if not self._has_run:
                with using_mode(None), no_grad():
                    self._frozen, self._has_run = self._freeze(weights), True
            if (frozen := self._frozen) and frozen[1] == _identities(weights):
                return frozen[0](
                    [
                        x
                        for x, is_weight in zip(inputs, self._is_weight, strict=True)
                        if not is_weight
                    ]
                )
            self._frozen = None
        return super().__call__(inputs)


def runner_for(graph: Graph, weights: Collection[str]) -> Runner:
    """Return a runner for a saved model, whose inputs include the ``weights`` of these names."""
    return _FreezingRunner(graph, weights) if is_quantized(graph) else Runner(graph)
