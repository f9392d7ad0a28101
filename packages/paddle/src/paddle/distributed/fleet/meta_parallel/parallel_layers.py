"""A pipeline of one stage."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from paddle import _lazy
from paddle._refusals import refuse
from paddle.distributed.fleet.layers.mpu.mp_layers import *
from paddle.distributed.fleet.layers.mpu.random import *
from sampan.nn import Layer, LayerDict

__all__ = [
    "ColumnParallelLinear",
    "LayerDesc",
    "ParallelCrossEntropy",
    "PipelineLayer",
    "RNGStatesTracker",
    "RowParallelLinear",
    "SharedLayerDesc",
    "VocabParallelEmbedding",
    "get_rng_state_tracker",
]


class LayerDesc:
    """A layer's class and arguments, for the stage that builds it."""

    def __init__(self, layer_func: Callable[..., Layer], *inputs: Any, **kwargs: Any) -> None:
        self.layer_func, self.inputs, self.kwargs = layer_func, inputs, kwargs

    def build_layer(self) -> Layer:
        """Return a new layer."""
        return self.layer_func(*self.inputs, **self.kwargs)


class SharedLayerDesc(LayerDesc):
    """A layer that is built once for ``key``, and called as ``forward_func(layer, x)`` if given."""

    def __init__(
        self,
        key: str,
        layer_func: Callable[..., Layer],
        forward_func: Callable[..., Any] | None = None,
        shared_weight_attr: str = "weight",
        *inputs: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(layer_func, *inputs, **kwargs)
        self.layer_name, self.forward_func = key, forward_func
        self.shared_weight_attr = shared_weight_attr


class PipelineLayer(Layer):
    """Runs layers, descriptions of layers and functions in turn.

    The settings for dividing and recomputing stages are hints, since there is only one.
    """

    def __init__(
        self,
        layers: Sequence[Any],
        num_stages: int | None = None,
        topology: Any = None,
        loss_fn: Callable[..., Any] | None = None,
        seg_method: Any = "uniform",
        recompute_interval: int = 0,
        recompute_ctx: Any = None,
        num_virtual_pipeline_stages: int | None = None,
    ) -> None:
        if max(num_stages or 1, num_virtual_pipeline_stages or 1) > 1:
            refuse("PipelineLayer", "pipelines of several stages")
        super().__init__()
        self._loss_fn, self.shared_layers = [loss_fn], LayerDict()
        self.run_function = [self._build(str(at), each) for at, each in enumerate(layers)]

    def _build(self, name: str, given: Any) -> Any:
        if isinstance(given, SharedLayerDesc):
            if given.layer_name not in self.shared_layers:
                self.shared_layers[given.layer_name] = given.build_layer()
            layer = self.shared_layers[given.layer_name]
            return functools.partial(given.forward_func, layer) if given.forward_func else layer
        built = given.build_layer() if isinstance(given, LayerDesc) else given
        return self.add_sublayer(name, built) if isinstance(built, Layer) else built

    def forward(self, input: Any) -> Any:
        """Pass ``input`` through every step."""
        return functools.reduce(lambda x, step: step(x), self.run_function, input)


__getattr__, __dir__ = _lazy.attach(__name__)
