"""Saves a layer or a function as a model, and loads any model as a layer."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import glob
import pickle
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sampan import io
from sampan.core import Parameter, Tensor, is_grad_enabled, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, shapes_match
from sampan.core.places import as_place
from sampan.core.state import keeping_idle_ops
from sampan.core.tensor import placed
from sampan.inference import model_io
from sampan.inference.convert.nodes import VarInfo
from sampan.inference.loaded_program import as_program
from sampan.inference.quantization.runner import runner_for
from sampan.inference.saved_model import Files, SavedModel, locate
from sampan.io import DamagedFileError
from sampan.io.atomic.save import PathLike
from sampan.io.program_desc import serialize_properties
from sampan.jit.api import concrete_program_of
from sampan.jit.signature import spec_names, with_omitted
from sampan.jit.static_function import StaticFunction
from sampan.nn import Layer
from sampan.static import InputSpec, Program, Variable, in_static_mode
from sampan.static.feed import fetch_result, without_offsets
from sampan.static.ir.assertions import tokens_for
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.graph import Instruction, Value, free_values
from sampan.static.ir.squeeze import not_squeezed
from sampan.static.passes.dce import prune_deep


@contextlib.contextmanager
def evaluating(target: Any) -> Iterator[None]:
    """Be in evaluation mode inside the block, through any ``eval`` and ``train`` of the user's."""
    owner = getattr(target, "class_instance", getattr(target, "__self__", target))
    layers = owner.sublayers(include_self=True) if isinstance(owner, Layer) else []
    modes = [(layer, layer.training) for layer in layers]
    try:
        if any(training for _, training in modes):
            owner.eval()
        yield
    finally:
        # Parents come first, and each call sets the layers below it too.
        for layer, training in modes:
            if layer.training != training:
                layer.train() if training else layer.eval()
        for layer, training in modes:
            layer.training = training


def _position(function: Any, output: Any, count: int) -> int:
    """Return the position among ``count`` outputs that an entry of ``output_spec`` names."""
    if type(output) is int:
        return output
    if not isinstance(output, Tensor):
        raise TypeError(f"save: output_spec must list tensors or positions, not {output!r}.")
    found = function._position_of(output) if isinstance(function, StaticFunction) else None
    if found is None and count > 1:
        raise ValueError(
            "save: a tensor in output_spec is not a result of the converted function's latest "
            "graph run. Call it with full_graph=True first, or give the outputs' positions."
        )
    return found or 0


class _Model(NamedTuple):
    """The graph that an export holds, and the tensors of its state by name."""

    inputs: dict[Value, VarInfo]
    state: dict[Value, VarInfo]
    instructions: Sequence[Instruction]
    outputs: list[tuple[str, Value]]
    tensors: dict[str, Tensor]


def _model_of(
    layer: Any,
    input_spec: Sequence[Any] | None,
    output_spec: Sequence[Any] | None,
    input_names: Sequence[str] | None,
    inlines_sizes: bool = True,
) -> _Model:
    if input_spec is None and isinstance(layer, TranslatedLayer):
        input_spec = layer._input_spec()
    with keeping_idle_ops(), using_mode(None):
        traced = concrete_program_of(layer, input_spec, inlines_sizes)
    graph, count = traced.graph, len(traced.inputs)
    function = layer.forward if isinstance(layer, Layer) else layer
    ends = graph.outputs
    if output_spec is not None:
        ends = [ends[_position(function, each, len(ends))] for each in output_spec]
    inputs = {value: VarInfo(value.name, value.spec) for value in graph.inputs[:count]}
    # `input_spec` may leave out entries of a converted function's own specs that nothing uses.
    own, omitted = getattr(function, "_specs", None), set[str]()
    if input_spec is not None and isinstance(function, StaticFunction) and isinstance(own, list):
        omitted = spec_names(with_omitted([*input_spec], own)) - spec_names([*input_spec])
        omitted |= spec_names(list(function._left_out(input_spec).values()))
    if input_names is not None:
        names = {value.name for value in inputs}
        if unknown := [name for name in input_names if name not in names]:
            raise ValueError(f"save: there is no input named {unknown[0]!r}, only {sorted(names)}.")
        omitted |= names.difference(input_names)
    if omitted:
        code = prune_deep(graph.instructions, ends)
        read = free_values(code, ends)
        if needed := [value.name for value in inputs if value.name in omitted and value in read]:
            raise ValueError(f"save: the input {needed[0]} is left out, but the outputs need it.")
        inputs = {value: each for value, each in inputs.items() if value.name not in omitted}
        graph = dataclasses.replace(graph, instructions=code)
    state = {
        value: VarInfo(value.name, value.spec, 0, isinstance(x, Parameter), not x.stop_gradient)
        for value, x in zip(graph.inputs[count:], traced.parameters, strict=True)
    }
    outputs = [(model_io.output_name(at), value) for at, value in enumerate(ends)]
    return _Model(inputs, state, graph.instructions, outputs, traced.state)


def _for_declared_sizes(model: _Model) -> _Model:
    """Return a model that raises unless it is fed the sizes that it declares."""
    builder = FreezingBuilder(inlines_sizes=False)
    with using_mode(builder):
        for value, each in model.inputs.items():
            for axis in range(value.spec.ndim):
                builder.pinned_size(each.name, Variable(value), axis)
    return model._replace(instructions=[*builder.instructions, *model.instructions])


def serialize_layer(
    layer: Any,
    input_spec: Sequence[Any] | None,
    output_spec: Sequence[Any] | None,
    as_pir: bool | None,
    input_names: Sequence[str] | None = None,
) -> tuple[model_io.Serialized, dict[str, Tensor]]:
    """Return the program of a layer or a function in its present mode, and its state by name."""
    trace = functools.partial(_model_of, layer, input_spec, output_spec, input_names)
    try:
        model = trace(inlines_sizes=False)
    except (TypeError, ValueError):
        # Python needs a number, or the branches of a test on sizes do not fit one graph.
        model = _for_declared_sizes(trace(inlines_sizes=True))
    inputs, state, code, outputs, tensors = model
    return model_io.serialize_graph(inputs, state, code, outputs, as_pir), tensors


def export_onnx(
    layer: Any,
    path: PathLike,
    input_spec: Sequence[Any] | None = None,
    opset_version: int | None = None,
    *,
    output_spec: Sequence[Any] | None = None,
    input_names_after_prune: Sequence[str] | None = None,
    enable_onnx_checker: bool = True,
    clip_extra: bool = True,
    skip_prune_program: bool = False,
) -> None:
    """Write a Layer's ``forward`` in evaluation mode, or a function, to ``path`` plus ".onnx".

    The opset is by default 17, and is raised if the model needs a later one. The other arguments
    are those of `save`, and the last three are hints.
    """
    from sampan.inference import onnx

    if not callable(layer):
        raise TypeError(f"export: expected a Layer or a function, not {type(layer).__name__}.")
    folder, stem = io.split_prefix(path)
    with evaluating(layer):
        model = _model_of(layer, input_spec, output_spec, input_names_after_prune)
        inputs = [(each.name, value) for value, each in model.inputs.items()]
        state = {value: model.tensors[each.name] for value, each in model.state.items()}
        target = Path(folder, f"{stem}.onnx")
        onnx.save_graph(target, inputs, state, model.instructions, model.outputs, opset_version)


def save(
    layer: Any,
    path: PathLike,
    input_spec: Sequence[Any] | None = None,
    *,
    output_spec: Sequence[Any] | None = None,
    combine_params: bool = False,
    clip_extra: bool = True,
    skip_forward: bool = False,
    input_names_after_prune: Sequence[str] | None = None,
    skip_prune_program: bool = False,
) -> None:
    """Save a Layer's ``forward`` in evaluation mode, or a function, under the prefix ``path``.

    Args:
        layer: What to save. A Layer's other converted methods go under ``path.method``, each with
            its own specs.
        path: The files' path, less their suffixes.
        input_spec: An `InputSpec` or a sample tensor for each input.
        output_spec: The outputs of ``forward`` to keep, as positions or as results of a call.
        combine_params: Whether the values of methods with ``property`` go to ``path.meta``.
        clip_extra, skip_prune_program: Hints that change nothing.
        skip_forward: Whether to save only the other methods.
        input_names_after_prune: The inputs to keep.

    >>> paddle.jit.save(paddle.nn.Linear(4, 2), "linear", [paddle.static.InputSpec([None, 4])])
    >>> paddle.jit.load("linear")(paddle.ones([3, 4])).shape
    [3, 2]
    """
    if not callable(layer):
        raise TypeError(f"save: expected a Layer or a function, not {type(layer).__name__}.")
    folder, stem = io.split_prefix(path)
    # The weights are written inside too, as `train` may undo what `eval` did to them.
    with evaluating(layer), io.atomic_files(folder) as files:
        if not skip_forward:
            _save_one(layer, layer, files, stem, input_spec, output_spec, input_names_after_prune)
        methods = _other_methods(layer)
        properties = [name for name, x in methods.items() if getattr(x, "is_property", False)]
        values = {f"{type(layer).__name__}.{name}": methods.pop(name)() for name in properties}
        if values and combine_params:
            files.write(f"{stem}.meta", serialize_properties(values))
        for name, method in methods.items():
            if isinstance(method, StaticFunction) and not method._has_arguments:
                warnings.warn(
                    f"save: the method {name} is left out. Give its to_static an input_spec, or "
                    "call it first.",
                    stacklevel=2,
                )
            else:
                _save_one(layer, method, files, f"{stem}.{name}", None, None)


def _other_methods(layer: Any) -> dict[str, Any]:
    """Return a Layer's converted or loaded methods besides ``forward``."""
    if isinstance(layer, TranslatedLayer):
        return dict(layer._methods)
    holders = [*reversed(type(layer).__mro__), layer] if isinstance(layer, Layer) else []
    members = {name: x for holder in holders for name, x in vars(holder).items()}
    return {
        name: getattr(layer, name)
        for name, x in members.items()
        if isinstance(x, StaticFunction) and name != "forward"
    }


def _save_one(
    owner: Any,
    layer: Any,
    files: io.FileSet,
    stem: str,
    input_spec: Sequence[Any] | None,
    output_spec: Sequence[Any] | None,
    input_names: Sequence[str] | None = None,
) -> None:
    serialized, state = serialize_layer(
        layer, input_spec, output_spec, model_io.chosen_format(), input_names
    )
    keys = {x: key for key, x in owner.state_dict().items()} if isinstance(owner, Layer) else {}
    info = {
        name: {"stop_gradient": x.stop_gradient, "trainable": not x.stop_gradient}
        | ({"structured_name": keys[x]} if x in keys else {})
        for name, x in state.items()
    } | {name: {"stop_gradient": True} for name in serialized.constants}
    model_io.write_model(files, stem, serialized, state, pickle.dumps(info, 2))


class TranslatedLayer(Layer):
    """A saved model as a layer, which can be trained further. `load` makes one."""

    def __init__(self, model: SavedModel) -> None:
        super().__init__()
        self._model, self.training = model, False
        self._methods: dict[str, TranslatedLayer] = {}
        for each in model.program.state:
            tensor = model.weights[each.name]
            if (moved := placed(tensor, as_place(None))) is not tensor:
                tensor._use_memory_of(moved)
            if each.is_parameter:
                if not isinstance(tensor, Parameter):
                    model.weights[each.name] = Parameter(tensor, each.name, each.is_trainable)
                self._parameters[each.name] = model.weights[each.name]
            else:
                tensor.name, self._buffers[each.name] = each.name, tensor
        self._runner = runner_for(model.graph(model.program.inputs, False), model.weights)
        self._tokens = tokens_for(self._runner.graph)
        # Otherwise a trace for each shape tells what a squeeze removes.
        self._has_fixed_ranks = all(
            i.op is not not_squeezed for i in self._runner.graph.instructions
        )
        self._traced: dict[tuple[Any, ...], StaticFunction] = {}

    def _add_method(self, name: str, model: SavedModel) -> None:
        """Offer ``model`` as a method that shares this layer's state, if they were saved as one."""
        held = {**self._parameters, **self._buffers}
        same = {k: held[k] for k, x in model.weights.items() if _are_equal(held.get(k), x)}
        if any(key in self._parameters and key not in same for key in model.weights):
            return  # Another checkpoint, such as "net.best" beside "net".
        if hasattr(self, name):
            raise ValueError(f"every loaded layer has its own {name}.")
        vars(self)[name] = functools.partial(self._call_method, name)
        model.weights.update(same)
        method = self._methods[name] = TranslatedLayer(model)
        self._parameters.update(method._parameters)
        self._buffers.update({k: x for k, x in method._buffers.items() if k not in held})

    def _call_method(self, name: str, *inputs: Any) -> Any:
        self._methods[name].training = self.training
        return self._methods[name].forward(*inputs)

    def _input_spec(self) -> list[InputSpec]:
        inputs = self._model.program.inputs
        return [InputSpec(each.spec.shape, each.spec.dtype, each.name) for each in inputs]

    def _state(self) -> dict[str, Any]:
        members = {**self._parameters, **self._buffers}
        return {name: members[name] for name in self._model.weights}

    def _record(self, inputs: list[Tensor], training: bool, state: dict[str, Any]) -> list[Tensor]:
        program = self._model.program
        fed = {each.name: x for each, x in zip(program.inputs, inputs, strict=True)}
        named = program.build(fed | state, training)
        return [named[name] for name in program.outputs]

    def _traced_for(self, inputs: Sequence[Tensor]) -> StaticFunction:
        """Return a function that knows only the sizes that the model declares and these have."""
        pairs = zip(self._model.program.inputs, inputs, strict=True)
        key = tuple((_shared_sizes(each.spec.shape, x._shape), x.dtype) for each, x in pairs)
        if key not in self._traced:
            specs = [[InputSpec(shape, dtype) for shape, dtype in key]]
            self._traced[key] = StaticFunction(self._record, specs, full_graph=True)
        return self._traced[key]

    def forward(self, *inputs: Any) -> Any:
        """Return the model's output, or a list of them."""
        declared = self._model.program.inputs
        if len(inputs) != len(declared) or any(each.lod_level for each in declared):
            raise ValueError(
                f"The model takes {[each.name for each in declared]}, and got {len(inputs)}. "
                "One with a LoD needs an Executor or a predictor."
            )
        tensors = [x if isinstance(x, Tensor) else to_tensor(x) for x in inputs]
        fits = all(
            x.dtype is d.spec.dtype and shapes_match(x._shape, d.spec.shape)
            for x, d in zip(tensors, declared, strict=True)
        )
        if (
            fits
            and self._has_fixed_ranks
            and not (self.training or is_grad_enabled() or in_static_mode())
        ):
            results = iter(self._runner([*tensors, *self._state().values(), *self._tokens]))
            ends = without_offsets(self._runner.graph.outputs)
            outputs = [fetch_result(value, results, False)._tensor for value in ends]
        else:
            outputs = self._traced_for(tensors)(tensors, self.training, self._state())
        return outputs[0] if len(outputs) == 1 else outputs

    def program(self, method_name: str = "forward") -> Program:
        """Return the model as a Program, whose state a scope must hold."""
        if method_name in self._methods:
            return self._methods[method_name].program()
        if method_name != "forward":
            known = ["forward", *self._methods]
            raise ValueError(f"program: there is no method named {method_name!r}, only {known}.")
        return as_program(self._model.program, self._model.weights)


def _shared_sizes(declared: Sequence[int], given: Sequence[int]) -> tuple[int, ...]:
    """Old models declare sizes and ranks that they do not need."""
    if len(declared) != len(given):
        return tuple(given)
    return tuple(a if a == b else UNKNOWN for a, b in zip(declared, given, strict=True))


def _are_equal(a: Tensor | None, b: Tensor) -> bool:
    if a is None or (a._shape, a.dtype) != (b._shape, b.dtype):
        return False
    return a._array().tobytes() == b._array().tobytes()


def _methods_beside(program: Path) -> Iterator[tuple[str, Files]]:
    for file in sorted(program.parent.glob(f"{glob.escape(program.stem)}.*{program.suffix}")):
        name = file.stem[len(program.stem) + 1 :]
        if program.suffix and name.isidentifier():
            yield name, locate(file)


@io.consistent
def load(
    path: PathLike, *, model_filename: str | None = None, params_filename: str | None = None
) -> TranslatedLayer:
    """Return as a layer, in evaluation mode, a model that any version of Paddle has saved."""
    files = locate(path, model_filename, params_filename)
    with using_mode(None):
        layer = TranslatedLayer(SavedModel.read(files))
        for name, beside in _methods_beside(files.program):
            try:
                layer._add_method(name, SavedModel.read(beside))
            except (OSError, ValueError, NotImplementedError) as error:
                # A file such as "net.config.json" is no model at all.
                if beside.weights.is_file() or not isinstance(error, DamagedFileError):
                    warnings.warn(f"load: the method {name} is left out: {error}", stacklevel=2)
    return layer
