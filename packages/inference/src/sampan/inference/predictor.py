"""Runs a saved model on inputs that handles hold."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sampan import kernels
from sampan.core import DenseTensor, DType, Tensor, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.places import using_device
from sampan.inference.config import Config
from sampan.inference.convert.nodes import VarInfo
from sampan.inference.quantization.runner import int8_runner, is_quantized
from sampan.inference.saved_model import SavedModel
from sampan.inference.weight_folding import fold_in_place, unfolded
from sampan.static.feed import fed_offsets, fetch_result, without_offsets
from sampan.static.ir.assertions import tokens_for
from sampan.static.runtime.runner import Runner


class Handle:
    """An input or an output of a predictor. It stays valid from run to run."""

    def __init__(self, name: str, spec: Spec) -> None:
        self._name, self._spec = name, spec
        self._dense: DenseTensor | None = None
        self._lod: list[list[int]] = []

    def name(self) -> str:
        """Return the variable's name."""
        return self._name

    def _held(self) -> DenseTensor:
        if self._dense is None:
            raise RuntimeError(f"{self._name} has no value yet. Set each input, and then run.")
        return self._dense

    def reshape(self, shape: Sequence[int]) -> None:
        """Announce the next value's shape. It is a hint, as a value brings its own."""
        self._spec = Spec(shape, self._spec.dtype)

    def copy_from_cpu(self, data: np.ndarray[Any, Any]) -> None:
        """Take a copy of an array."""
        if not isinstance(data, np.ndarray):
            raise TypeError(f"copy_from_cpu: expected a NumPy array, not {type(data).__name__}.")
        with using_mode(None):
            self.share_external_data(to_tensor(data))

    def share_external_data(self, data: Tensor | DenseTensor) -> None:
        """Read a tensor's memory in each run."""
        self._dense = DenseTensor(data._tensor if isinstance(data, DenseTensor) else data)

    def copy_to_cpu(self) -> np.ndarray[Any, Any]:
        """Return a copy of the value."""
        return self._held()._tensor.numpy()

    def shape(self) -> list[int]:
        """Return the value's shape, or until there is one what the model declares."""
        return self._spec.shape if self._dense is None else self._dense.shape()

    def type(self) -> DType:
        """Return the dtype."""
        return self._spec.dtype if self._dense is None else self._dense._dtype()

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        """Set the offsets that divide the rows into sequences."""
        self._lod = [list(map(int, level)) for level in lod]

    def lod(self) -> list[list[int]]:
        """Return those offsets."""
        return self._lod or ([] if self._dense is None else self._dense.lod())


class _Engine:
    """A model and its runner, which clones share."""

    def __init__(self, model: SavedModel, is_on_cpu: bool) -> None:
        self.model, inputs, self._is_on_cpu = model, model.program.inputs, is_on_cpu
        # Replaced whole, with no lock that a forked child could find held.
        self._latest: tuple[Sequence[VarInfo], Runner, object]
        runner, self._factors = self._compile(model, inputs, model.weights)
        self._latest = inputs, runner, None

    def _compile(
        self, model: SavedModel, inputs: Sequence[VarInfo], spare: Mapping[str, Tensor]
    ) -> tuple[Runner, dict[str, Tensor]]:
        """Return a runner, and the factors by which it has scaled any of the ``spare`` weights."""
        graph = model.graph(inputs, True)
        if self._is_on_cpu and is_quantized(graph):
            return int8_runner(graph), {}
        graph, factors = fold_in_place(graph, spare)
        return Runner(graph), factors

    @property
    def runner(self) -> Runner:
        return self._latest[1]

    def runner_for(self, given: Sequence[DenseTensor]) -> Runner:
        """Old models declare sizes that they do not need, so one that differs is forgotten."""
        kinds = [(dense._tensor._shape, dense._tensor.dtype) for dense in given]
        declared, runner, fitting = self._latest
        if kinds != fitting:
            inputs = [_widen(*pair) for pair in zip(declared, given, strict=True)]
            if inputs != declared:
                copies = unfolded(self.model.weights, self._factors)
                model = SavedModel(self.model.program, self.model.weights | copies)
                runner, _ = self._compile(model, inputs, copies)
            self._latest = inputs, runner, kinds
        return runner


def _widen(declared: VarInfo, given: DenseTensor) -> VarInfo:
    spec, shape, dtype = declared.spec, given.shape(), given._dtype()
    if dtype is not spec.dtype or len(shape) != spec.ndim:
        raise ValueError(
            f"The input {declared.name} is {spec.dtype.label}{spec.shape}, but was given "
            f"{dtype.label}{shape}."
        )
    sizes = [
        size if size == found else UNKNOWN for size, found in zip(spec.shape, shape, strict=True)
    ]
    return declared if sizes == spec.shape else declared._replace(spec=Spec(sizes, dtype))


class Predictor:
    """Runs a model. Each thread needs a predictor of its own, which `clone` gives."""

    def __init__(self, config: Config) -> None:
        self._threads, self._place = config._threads, config._place
        with kernels.deferring_gc():
            self._engine = _Engine(config._read(), self._place.backend.is_host)
        self._make_handles()

    def _make_handles(self) -> None:
        program = self._engine.model.program
        ends = zip(program.outputs, without_offsets(self._engine.runner.graph.outputs), strict=True)
        self._inputs = {each.name: Handle(each.name, each.spec) for each in program.inputs}
        self._outputs = {name: Handle(name, value.spec) for name, value in ends}
        weights = self._engine.model.weights
        with using_mode(None), using_device(self._place):
            self._written = [to_tensor(x) for name, x in weights.items() if name in program.written]
            self._written += tokens_for(self._engine.runner.graph)

    def get_input_names(self) -> list[str]:
        """Return the names of the inputs, in order."""
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        """Return the names of the outputs, in order."""
        return list(self._engine.model.program.outputs)

    def get_input_handle(self, name: str) -> Handle:
        """Return the handle of an input."""
        return _named(self._inputs, name, "input")

    def get_output_handle(self, name: str) -> Handle:
        """Return the handle of an output, which each run fills."""
        return _named(self._outputs, name, "output")

    def run(self, inputs: Sequence[Tensor] | None = None) -> Any:
        """Run on what the handles hold and return True, or on ``inputs`` and return the outputs."""
        if inputs is not None:
            if len(inputs) != len(self._inputs):
                raise ValueError(f"run: got {len(inputs)} inputs for {self.get_input_names()}.")
            for handle, tensor in zip(self._inputs.values(), inputs, strict=True):
                handle.share_external_data(tensor)
        given, tensors = [handle._held() for handle in self._inputs.values()], []
        with using_mode(None), kernels.using_threads(self._threads), using_device(self._place):
            for declared, handle, dense in zip(
                self._engine.model.program.inputs, self._inputs.values(), given, strict=True
            ):
                tensors.append(dense._tensor)
                if declared.lod_level:
                    dense.set_lod(handle._lod)
                    tensors += fed_offsets(declared.name, declared.lod_level, dense)
            runner = self._engine.runner_for(given)
            results = iter(runner(tensors + self._written))
            ends = without_offsets(runner.graph.outputs)
            for name, value in zip(self.get_output_names(), ends, strict=True):
                self._outputs[name]._dense = fetch_result(value, results, False)
        return (
            True
            if inputs is None
            else [self._outputs[name]._held()._tensor for name in self.get_output_names()]
        )

    def clone(self, stream: None = None) -> Predictor:
        """Return a predictor that shares the weights and the plans.

        Its handles are its own, as are the buffers that the model writes, which start as saved.
        """
        twin = copy.copy(self)
        twin._make_handles()
        return twin

    def clear_intermediate_tensor(self) -> None:
        """Do nothing: a run keeps no temporaries."""

    def try_shrink_memory(self) -> int:
        """Give cached memory back to the system."""
        kernels.empty_cache()
        return 0


def _named(handles: dict[str, Handle], name: str, side: str) -> Handle:
    if name not in handles:
        raise ValueError(f"The model has no {side} named {name!r}. It has {list(handles)}.")
    return handles[name]


def create_predictor(config: Config) -> Predictor:
    """Read the model that ``config`` names."""
    return Predictor(config)
