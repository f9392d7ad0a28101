"""Paddle 1.8's files for dynamic models."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from sampan import io, jit
from sampan.core import Parameter, Tensor
from sampan.core.dispatch.modes import using_mode
from sampan.io.atomic.save import PathLike
from sampan.jit.api import concrete_program_of
from sampan.jit.save_load import evaluating, serialize_layer
from sampan.nn import Layer
from sampan.static import InputSpec, Program

__all__ = ["StaticModelRunner", "TracedLayer", "load_dygraph", "save_dygraph"]


def save_dygraph(state_dict: Mapping[str, Any], model_path: PathLike) -> None:
    """Save a layer's state as ``.pdparams``, or an optimizer's as ``.pdopt``."""
    if not state_dict or not os.path.basename(model_path):
        raise ValueError(
            "save_dygraph: needs a state that is not empty, and a path that ends in a prefix."
        )
    is_layer = any(isinstance(value, Parameter) for value in state_dict.values())
    io.save(dict(state_dict), os.fspath(model_path) + (".pdparams" if is_layer else ".pdopt"), 2)


@io.consistent
def load_dygraph(model_path: PathLike, keep_name_table: bool = False) -> tuple[Any, Any]:
    """Return as arrays the layer's state and the optimizer's, or None for one that is not saved."""
    prefix = os.fspath(model_path).removesuffix(".pdparams").removesuffix(".pdopt")
    paths = f"{prefix}.pdparams", f"{prefix}.pdopt"
    if not any(map(io.is_saved, paths)):
        raise ValueError(f"load_dygraph: neither {paths[0]} nor {paths[1]} exists.")
    first, second = (
        io.load(path, return_numpy=True, keep_name_table=keep_name_table)
        if io.is_saved(path)
        else None
        for path in paths
    )
    return first, second


def StaticModelRunner(
    model_dir: PathLike, model_filename: str | None = None, params_filename: str | None = None
) -> Layer:
    """Return a saved model as a layer in training mode."""
    return jit.load(
        model_dir, model_filename=model_filename, params_filename=params_filename
    ).train()


class TracedLayer:
    """A layer as a graph, for the shapes of the inputs that `trace` saw."""

    def __init__(self, layer: Layer, inputs: Sequence[Tensor]) -> None:
        self._layer, self._inputs = layer, list(inputs)
        self._function = jit.to_static(layer.__call__, full_graph=True)

    @staticmethod
    def trace(layer: Layer, inputs: Sequence[Tensor] | Tensor) -> tuple[Any, TracedLayer]:
        """Return the layer's result, and the traced layer."""
        listed = [inputs] if isinstance(inputs, Tensor) else inputs
        return layer(*listed), TracedLayer(layer, listed)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Any]:
        """Return the outputs as arrays."""
        outputs = self._function(*inputs)
        return [x.numpy() for x in (outputs if isinstance(outputs, (list, tuple)) else [outputs])]

    def set_strategy(self, build_strategy: Any = None, exec_strategy: Any = None) -> None:
        """Do nothing: both are tuning hints."""

    def save_inference_model(
        self,
        dirname: PathLike,
        feed: Sequence[int] | None = None,
        fetch: Sequence[int] | None = None,
    ) -> None:
        """Save the model in a folder, with the outputs at the positions ``fetch``."""
        specs = [
            InputSpec([None, *x.shape[1:]], x.dtype, f"feed_{at}")
            for at, x in enumerate(self._inputs)
        ]
        with evaluating(self._layer):
            save_traced(dirname, self._layer, specs, feed, fetch)

    @property
    def program(self) -> Program:
        """The graph as a Program."""
        self._function(*self._inputs)
        traced: Program = self._function.main_program
        return traced


def save_traced(
    dirname: PathLike,
    target: Any,
    specs: Sequence[InputSpec] | None,
    feed: Sequence[int] | None,
    fetch: Sequence[int] | None,
) -> None:
    """Save a layer or a function as a folder, with the inputs and outputs at these positions."""
    names = None
    if feed is not None:
        if list(feed) != sorted(feed):
            raise ValueError(
                f"save_inference_model: feed is {feed}, but must be in ascending order."
            )
        with using_mode(None):
            inputs = concrete_program_of(target, specs).inputs
        names = [inputs[at].name for at in feed]
    serialized, state = serialize_layer(target, specs, fetch, False, names)
    with io.atomic_files(dirname) as files:
        files.write("__model__", serialized.program)
        io.write_variables(files, state | serialized.constants)
