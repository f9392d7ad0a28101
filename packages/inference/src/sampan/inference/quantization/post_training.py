"""Quantizes a saved model after training."""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sampan import io
from sampan.core import DType, Tensor, no_grad
from sampan.core.dispatch.modes import using_mode
from sampan.core.places import CPUPlace, using_device
from sampan.inference import model_io
from sampan.inference.convert.nodes import VarInfo
from sampan.inference.quantization.layers import Layer, Precision, as_layer
from sampan.inference.quantization.lowering import lower_to_int8
from sampan.inference.quantization.patterns import LEVEL_DTYPES
from sampan.inference.quantization.products import as_product
from sampan.inference.quantization.report import LayerReport, Report
from sampan.inference.quantization.samples import as_batches
from sampan.inference.quantization.sensitivity import (
    Batch,
    Calibration,
    Error,
    with_probes,
    with_progress,
)
from sampan.inference.saved_model import Files, SavedModel, locate
from sampan.io.atomic.save import PathLike
from sampan.io.programs import PROGRAM_SUFFIXES
from sampan.nn.ops.quantization import dequantize, quantize
from sampan.nn.ops.weight_only import weight_only_linear_op
from sampan.static.feed import without_offsets
from sampan.static.ir.assertions import tokens_for
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.effects import find_mutated
from sampan.static.ir.graph import Graph, Instruction, Value, substitute
from sampan.static.ir.variable import Variable
from sampan.static.passes.constant_folding import fold_constants
from sampan.static.passes.dce import prune
from sampan.static.passes.fold_batch_norm import fold_batch_norm
from sampan.static.runtime.runner import Runner

MAX_ERROR = 0.05

# A larger constant takes less space among the weights than in the program.
_MAX_INLINE_SIZE = 16
# Once a choice of layers fits, the search ends at this share of the limit, or after so many tries.
_CLOSE_ENOUGH, _MOST_TRIES = 0.85, 6


def _float_graph(model: SavedModel, source: Path) -> tuple[Graph, list[Layer]]:
    """Return the model with batch norms folded, and its layers in order."""
    graph = model.graph(model.program.inputs, True, inlines_sizes=False)
    if any(each.op in (quantize, dequantize, weight_only_linear_op) for each in graph.instructions):
        raise ValueError(f"{source} is already quantized. Start from the float model.")
    if find_mutated(graph.instructions):
        raise ValueError(f"{source} edits its own state as it runs, so samples would change it.")
    graph = fold_constants(graph, {})
    # Folding renames weights, but keeps the products in order.
    names = [product.weight.name for product in filter(None, map(as_product, graph.instructions))]
    graph = fold_batch_norm(graph, {})
    products = [each for each in graph.instructions if as_product(each)]
    name_of = dict(zip(products, names, strict=True))
    layers = list(filter(None, (as_layer(*pair) for pair in enumerate(graph.instructions))))
    if not layers:
        raise ValueError(f"{source} has no convolution, linear layer or embedding in float32.")
    uses = collections.Counter(layer.weight for layer in layers)
    for layer in layers:
        layer.name = name_of.get(layer.instruction, layer.name)
        layer.is_shared = uses[layer.weight] > 1
    return graph, layers


def _rewritten(graph: Graph, chosen: Mapping[Layer, Precision]) -> list[Instruction]:
    """Return the instructions, with the chosen forms in place of the layers."""
    code: list[Instruction] = []
    forms = {layer.instruction: layer.form(wanted) for layer, wanted in chosen.items() if wanted}
    for each in graph.instructions:
        if each not in forms:
            code.append(each)
            continue
        with using_mode(builder := FreezingBuilder(inlines_sizes=False)):
            forms[each](Variable)
        *start, last = builder.instructions
        code += *start, Instruction(last.op, last.arguments, each.outputs, False, each.location)
    return code


def _refused_error(calibration: Calibration, layer: Layer, chosen: Precision) -> float | None:
    """Return the error that a layer would have had, if it was too sensitive to quantize fully."""
    fastest = layer.precisions()[0]
    return calibration.errors[layer, fastest] if min(fastest, Precision.INT8) > chosen else None


def _search(
    calibration: Calibration,
    error_of: Callable[[Mapping[Layer, Precision]], float],
    unlimited_error: float,
    max_error: float,
) -> dict[Layer, Precision]:
    """Return a choice whose error is close below ``max_error``.

    The layers' errors do not quite add up, so the budget for their sum is searched for.
    """
    budget = max_error if unlimited_error > max_error else math.inf
    fitting, low, high = None, 0.0, math.inf
    for tries in itertools.count(1):
        chosen = calibration.choose(budget)
        error, estimate = error_of(chosen), calibration.estimate(chosen)
        if error <= max_error or not estimate:
            fitting, low = chosen, budget
            if budget == math.inf or error >= _CLOSE_ENOUGH * max_error or not error:
                break
        else:
            high = estimate
        if fitting and tries >= _MOST_TRIES:
            break
        budget = estimate * max(0.5, 0.95 * max_error / error)
        if fitting:
            budget = math.sqrt(low * high) if high < math.inf else max(budget, low)
    assert fitting
    return fitting


def _within_error(
    graph: Graph, layers: list[Layer], batches: list[Batch], max_error: float
) -> tuple[list[Instruction], float, list[LayerReport]]:
    """Return the instructions with as much quantized as ``max_error`` allows, and their error."""
    measured = with_probes(graph, layers)
    try:
        calibration = Calibration(measured, layers, batches)
    except (IndexError, ValueError) as cause:
        raise ValueError(f"The model cannot run on the samples: {cause}") from cause
    original = Runner(measured)

    @functools.cache
    def check(*precisions: Precision) -> tuple[list[Instruction], Error]:
        code = _rewritten(measured, dict(zip(layers, precisions, strict=True)))
        runner = Runner(lower_to_int8(Graph(graph.inputs, code, measured.outputs)))
        total = Error(calibration.centers)
        for batch in with_progress(batches, "Checking"):
            total.add(runner(batch), original(batch))
        return code, total

    _, total = check(*(layer.precisions()[0] for layer in layers))
    calibration.narrow(total)
    fitting = _search(
        calibration, lambda x: check(*x.values())[1].worst(), total.worst(), max_error
    )
    code, total = check(*fitting.values())
    reports = [
        LayerReport(
            layer.name,
            layer.instruction.op.name,
            min(precision, Precision.INT8).name.lower().replace("_", " "),
            calibration.errors.get((layer, precision), 0.0),
            _refused_error(calibration, layer, precision),
        )
        for layer, precision in fitting.items()
    ]
    return prune(code, graph.outputs), total.worst(), reports


def _with_stored_constants(
    code: Sequence[Instruction],
) -> tuple[list[Instruction], dict[Value, VarInfo], dict[str, Tensor]]:
    """Turn constants into variables, one for each content. An export would fold small weights."""
    by_content: dict[Any, Value] = {}
    replaced, weights = dict[Value, Value](), dict[str, Tensor]()
    for value in dict.fromkeys(value for each in code for _, value in each.operands()):
        x = value.constant
        if x is None or not (
            x.dtype in LEVEL_DTYPES or (x.dtype is DType.FLOAT32 and x.size > _MAX_INLINE_SIZE)
        ):
            continue
        if (key := (x.dtype, *x.shape, x.numpy().tobytes())) not in by_content:
            by_content[key] = Value(f"weight_{len(weights)}", value.spec, persistable=True)
            weights[by_content[key].name] = x
        replaced[value] = by_content[key]
    state = {value: VarInfo(value.name, value.spec) for value in by_content.values()}
    return [substitute(each, replaced) for each in code], state, weights


def _size(files: Files, model: SavedModel) -> int:
    is_combined = files.weights.is_file()
    parts = [files.weights] if is_combined else [files.weights / name for name in model.weights]
    return sum(path.stat().st_size for path in [files.program, *parts])


def quantize_model(
    source: PathLike,
    target: PathLike,
    samples: PathLike | Mapping[str, Any],
    *,
    max_error: float = MAX_ERROR,
) -> Report:
    """Save an int8 copy of a model, and return what that did to it. A terminal shows progress.

    Args:
        source: The program file, the prefix or the folder of a saved model.
        target: The ``.pdmodel`` or ``.json`` file to write. The weights go beside it.
        samples: An array for each input by name, or a ``.npz`` file of them. Samples lie along
            the first axis, and should be real inputs that span what the model will meet.
        max_error: The largest relative root-mean-square error of an output on the samples, taken
            before any last softmax, argmax or NMS. The most sensitive layers get int16 or stay
            in float to keep within it.
    """
    goal, files = Path(target), locate(source)
    if not max_error > 0:
        raise ValueError(f"max_error is {max_error}, but must be above 0.")
    if goal.suffix not in PROGRAM_SUFFIXES:
        raise ValueError(f"The target {goal} must end in .pdmodel or .json.")
    stored = goal.with_suffix(".pdiparams")
    own = {files.weights.resolve(), files.program.resolve().with_suffix(".pdiparams")}
    if stored.resolve() in own:
        raise ValueError(f"{goal} would replace the float model. Give it another name.")
    with using_mode(None), no_grad(), using_device(CPUPlace()):
        model = SavedModel.read(files)
        graph, layers = _float_graph(model, files.program)
        inputs = model.program.inputs
        batches: list[Batch] = [[*x, *tokens_for(graph)] for x in as_batches(samples, inputs)]
        code, error, reports = _within_error(graph, layers, batches, max_error)
        code, state, weights = _with_stored_constants(code)
        fed = dict(zip(graph.inputs, inputs, strict=False))
        outputs = list(zip(model.program.outputs, without_offsets(graph.outputs), strict=True))
        serialized = model_io.serialize_graph(fed, state, code, outputs, goal.suffix == ".json")
        with io.atomic_files(goal.parent) as written:
            model_io.write_model(written, goal.stem, serialized, weights)
    size = sum(path.stat().st_size for path in (goal, stored) if path.exists())
    return Report(error, reports, _size(files, model), size)
