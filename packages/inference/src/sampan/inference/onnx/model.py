"""Exports a whole graph: its inputs, outputs and state, in an opset that can hold it."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sampan.core import Tensor, no_grad
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.ops.copy import overwrite
from sampan.inference.onnx import ops  # noqa: F401  It fills the table of exports.
from sampan.inference.onnx.exporter import Exporter, known, literal
from sampan.inference.onnx.fold_requantization import fold_requantization
from sampan.inference.onnx.ops.effects import after_checks
from sampan.inference.onnx.schema import DEFAULT_OPSET, OPSETS, OpsetTooOldError, library
from sampan.inference.onnx.writer import Writer
from sampan.inference.quantization.runner import is_quantized, with_constants
from sampan.inference.saved_model import SavedModel, locate
from sampan.io.atomic.save import PathLike
from sampan.static.feed import without_offsets
from sampan.static.ir.assertions import TOKEN
from sampan.static.ir.graph import Graph, Instruction, Value, free_values
from sampan.static.ir.variable import Variable
from sampan.static.passes.dce import prune_deep


def _with_offsets(named: Sequence[tuple[str, Value]]) -> list[tuple[str, Value]]:
    offsets = [(f"{name}@LOD{at}", each) for name, x in named for at, each in enumerate(x.lod)]
    return [*named, *offsets]


def _carried(code: Sequence[Instruction], state: Mapping[Value, Tensor]) -> list[Value]:
    """Return the state that is written, and that a run reads as the run before it left it."""
    first: dict[Value, Instruction] = {}
    for each in reversed(code):
        first.update(dict.fromkeys(each.reads(), each))
    return [
        value
        for value in dict.fromkeys(value for each in code for value in each.mutates())
        if value in state and (first[value].op is not overwrite or first[value].args.value is value)
    ]


def _export(
    inputs: Sequence[tuple[str, Value]],
    state: Mapping[Value, Tensor],
    code: Sequence[Instruction],
    outputs: Sequence[tuple[str, Value]],
    opset: int,
) -> Writer:
    own, ends = Exporter(opset), [value for _, value in outputs]
    tokens = [value for value in free_values(code, ends) if value.name.startswith(TOKEN)]
    state = {value: x for value, x in state.items() if value not in tokens}
    with using_mode(own), no_grad():
        own.aliases |= {token: own.lookup(literal(0)) for token in tokens}
        for value, x in state.items():
            own.aliases[value] = own.lookup(Value(value.name, Spec(x._shape, x.dtype), x))
        carried = {value: known(Variable(value)) for value in _carried(code, state)}
        for instruction in code:
            own.emit(instruction)
        results = after_checks(list(map(Variable, ends)), list(map(Variable, tokens)))
        own.main.outputs = own.copies(results, [Spec(x.shape, x.spec.dtype) for x in ends])
        changed = [
            x.name for x, old in carried.items() if not np.array_equal(known(Variable(x)), old)
        ]

    read = own.main.prune()
    refusals = sorted({node.refusal for node in own.main.walk() if node.refusal})
    if changed:
        refusals.append(f"the writes to {', '.join(changed)}, as ONNX keeps nothing between runs")
    for name, value in (*inputs, *outputs):
        if value.spec.dtype.is_complex or value.spec.dtype.is_float8:
            refusals.append(f"{name}, which is {value.spec.dtype.label}")
    if refusals:
        raise NotImplementedError(f"These cannot be exported to ONNX: {'; '.join(refusals)}.")
    fed = [*inputs, *(pair for pair in _with_offsets(inputs)[len(inputs) :] if pair[1] in read)]
    own.main.inputs = [value for _, value in fed]
    names = {value: name for name, value in fed}
    for (name, _), value in zip(outputs, own.main.outputs, strict=True):
        while name in names.values():  # An input may be fetched, or one variable twice.
            name += "_out"
        names[value] = name
    return Writer(own.main, names, opset)


def export_graph(
    inputs: Sequence[tuple[str, Value]],
    state: Mapping[Value, Tensor],
    instructions: Sequence[Instruction],
    outputs: Sequence[tuple[str, Value]],
    opset: int | None = None,
) -> Writer:
    """Return a graph in ONNX's ops, in ``opset`` or else in the first later one that has them.

    The offsets of an input's sequences are a further input if the graph reads them, and those of
    an output a further output if the graph computes them.
    """
    library()
    if opset is not None and not (isinstance(opset, numbers.Integral) and 1 <= opset <= OPSETS[-1]):
        raise ValueError(f"The opset is {opset!r}, but must be from {OPSETS[0]} to {OPSETS[-1]}.")
    given = {value for _, value in _with_offsets(inputs)}
    offsets = _with_offsets(outputs)[len(outputs) :]
    outputs = [*outputs, *(pair for pair in offsets if pair[1] not in given)]
    ends = [value for _, value in outputs]
    code = prune_deep(instructions, ends)
    if is_quantized(graph := Graph([], code, ends)):
        graph = fold_requantization(with_constants(graph, state))
        code = prune_deep(graph.instructions, graph.outputs)
        outputs = [(name, value) for (name, _), value in zip(outputs, graph.outputs, strict=True)]
    reason = f"Sampan writes none before {OPSETS[0]}"
    for version in range(max(int(opset or DEFAULT_OPSET), OPSETS[0]), OPSETS.stop):
        try:
            writer = _export(inputs, state, code, outputs, version)
        except OpsetTooOldError as error:
            reason = f"its {error} needs that"
            continue
        if opset not in (None, version):
            warnings.warn(f"The model has opset {version}, not {opset}: {reason}.", stacklevel=4)
        return writer
    raise NotImplementedError(f"The model needs an opset after {OPSETS[-1]}: {reason}.")


def save_graph(
    path: PathLike,
    inputs: Sequence[tuple[str, Value]],
    state: Mapping[Value, Tensor],
    instructions: Sequence[Instruction],
    outputs: Sequence[tuple[str, Value]],
    opset: int | None = None,
) -> None:
    """Write what `export_graph` gives."""
    with using_mode(None):
        export_graph(inputs, state, instructions, outputs, opset).save(Path(path))


def convert_model(
    source: PathLike, target: PathLike, opset: int | None = None, params: PathLike | None = None
) -> None:
    """Save as ONNX a model of any era, which ``source`` names by its program, prefix or folder.

    ``params`` is the file of its weights, if that has a name of its own.
    """
    library()
    path = Path(source)
    files = locate(path.parent, path.name) if path.is_file() else locate(source)
    model = SavedModel.read(files if params is None else files._replace(weights=Path(params)))
    graph = model.graph(model.program.inputs, True)
    by_name = {value.name: value for value in graph.inputs}
    inputs = [(each.name, by_name[each.name]) for each in model.program.inputs]
    state = {by_name[name]: x for name, x in model.weights.items() if name in by_name}
    outputs = list(zip(model.program.outputs, without_offsets(graph.outputs), strict=True))
    save_graph(target, inputs, state, graph.instructions, outputs, opset)
