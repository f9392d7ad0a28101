"""Measures what quantizing each layer does to a model's outputs, and chooses the layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from sampan.core import Tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.nn.activation import sigmoid
from sampan.core.ops.nn.softmax import softmax
from sampan.core.progress import progress
from sampan.inference.quantization.layers import Layer, Precision
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.ir.variable import Variable
from sampan.static.passes.prepack import prepack_constants
from sampan.static.runtime.interpreter import Interpreter

Batch: TypeAlias = Sequence[Tensor]
_Item = TypeVar("_Item")
Trial: TypeAlias = tuple[Layer, Precision]

# Each trial runs about this many multiply-adds' worth of batches, within the next two bounds.
_TRIAL_WORK, _FEWEST_BATCHES, _MOST_BATCHES = 5e9, 2, 12
# Storing every weight in float counts as much as this share of the float model's time.
_SIZE_WORTH = 0.5
_EXTRA_SIZE = {Precision.FLOAT: 1, Precision.INT16: 1 / 3}
_HUGE = 1e6
# Added to probabilities to give them a spread, or a map of nothing found would look sensitive.
_NEGLIGIBLE = 1e-3
# An output's spread counts as at least this share of its mean, as a single number has none.
_LEAST_SPREAD = 0.1


def with_progress(steps: Sequence[_Item], label: str) -> Iterator[_Item]:
    """Yield ``steps``, and count them on a progress bar."""
    with progress(label, len(steps), "step") as advance:
        for step in steps:
            yield step
            advance(1)


class Error:
    """The root-mean-square error of each of some tensors, relative to their spread.

    That is taken about ``centers``. An offset that all the elements share, as some classifiers'
    logits do, says nothing, and would hide errors.
    """

    def __init__(self, centers: Sequence[float]) -> None:
        self._centers, self._errors, self._sizes = centers, list[Any](), np.zeros(len(centers))

    def add(self, results: Batch, references: Batch, weight: float = 1) -> None:
        """Take in one batch. A result of another shape is wholly wrong."""
        errors = np.zeros_like(self._sizes)
        for at, (result, reference) in enumerate(zip(results, references, strict=True)):
            wanted = reference.astype("float64").numpy()
            is_finite = np.isfinite(wanted)  # A mask may hold infinities.
            wanted = wanted[is_finite]
            is_alike = result.shape == reference.shape
            found = result.astype("float64").numpy()[is_finite] if is_alike else 0
            errors[at] = weight * np.square(found - wanted).sum()
            self._sizes[at] += weight * np.square(wanted - self._centers[at]).sum()
        self._errors.append(errors)

    def shares(self) -> Any:
        """Return each batch's part of each tensor's squared error."""
        ratios = np.array(self._errors) / np.maximum(self._sizes, 1e-100)
        return np.nan_to_num(ratios, nan=_HUGE).clip(max=_HUGE)

    def worst(self) -> float:
        """Return the largest."""
        return math.sqrt(self.shares().sum(0).max(initial=0))


def with_probes(graph: Graph, layers: Sequence[Layer]) -> Graph:
    """Return a graph of what to measure: the outputs, but before a last softmax, argmax or NMS.

    After one, a slight change can tip a close call, and a large one may not show.
    """
    own = {layer.instruction for layer in layers}
    leading = set[Value]()
    for each in reversed(graph.instructions):
        if each in own or not leading.isdisjoint(each.outputs):
            leading.update([*each.reads(), *each.outputs])
    smooth, discrete, found = set[Value](), set[Value](), list[Value]()
    builder = FreezingBuilder()
    for each in graph.instructions:
        reads = _elements_read(each)
        changed = [value for value in reads if value in smooth]
        is_float = all(value.spec.dtype.is_floating_point for value in each.outputs)
        is_last = leading.isdisjoint(each.outputs)
        if not discrete.isdisjoint(reads) or (changed and is_last and not is_float):
            found += changed
            discrete.update(each.outputs)
        elif changed and is_last and each.op is softmax and each.outputs[0] in graph.outputs:
            # What all the logits have in common does not matter.
            with using_mode(builder):
                logits = Variable(changed[0])
                found.append(builder.value_of(logits - logits.mean(each.args.axis, keepdim=True)))
        elif changed and is_last and each.op is sigmoid and each.outputs[0] in graph.outputs:
            with using_mode(builder):
                found.append(builder.value_of(Variable(each.outputs[0]) + _NEGLIGIBLE))
        elif changed or each in own:
            smooth.update(each.outputs)
    probes = dict.fromkeys([value for value in graph.outputs if value in smooth] + found)
    return Graph(graph.inputs, [*graph.instructions, *builder.instructions], list(probes))


def _elements_read(instruction: Instruction) -> list[Value]:
    op = instruction.op
    if Trait.SHAPE_ONLY in op.traits:
        return []
    return [value for at, value in instruction.operands() if op.parameters[at].name != "like"]


def _center(count: float, total: float, squares: float) -> float:
    """Return the mean, or for values that hardly vary, a point that gives them the least spread."""
    mean = total / max(count, 1)
    variance = max(squares / max(count, 1) - mean**2, 0)
    return mean - math.sqrt(max((_LEAST_SPREAD * mean) ** 2 - variance, 0))


class Calibration:
    """Runs a float graph on batches, a layer at a time."""

    def __init__(self, graph: Graph, layers: Sequence[Layer], batches: Sequence[Batch]) -> None:
        self._graph, self._layers = graph, layers
        self._interpreter = Interpreter(prepack_constants(graph, {}), {})
        self.errors: dict[Trial, float] = {}
        moments = np.zeros((len(graph.outputs), 3))
        for batch in with_progress(batches, "Calibrating"):
            for row, result in zip(moments, self._observe(batch), strict=True):
                values = result.astype("float64").numpy()
                values = values[np.isfinite(values)]
                row += values.size, values.sum(), np.square(values).sum()
        self.centers = [_center(*row) for row in moments]
        """For `Error`."""
        self._batches = [(batch, 1.0) for batch in batches]

    def narrow(self, error: Error) -> None:
        """Keep for the trials the batches that had most of ``error``, and a sample of the others.

        A few hard samples often cause most of it, and an even sample would miss them.
        """
        work = sum(layer.multiply_adds for layer in self._layers) / len(self._batches)
        count = min(max(int(_TRIAL_WORK / (work + 1)), _FEWEST_BATCHES), _MOST_BATCHES)
        ranked = [self._batches[at][0] for at in np.argsort(-error.shares().sum(1), kind="stable")]
        if len(ranked) > count:
            hard, others = ranked[: count // 2], ranked[count // 2 :]
            step = len(others) / (count - len(hard))
            self._batches = [(batch, 1.0) for batch in hard]
            self._batches += [
                (others[int((at + 0.5) * step)], step) for at in range(count - len(hard))
            ]

    def _start(self, batch: Batch) -> dict[Value, Tensor]:
        return dict(zip(self._graph.inputs, batch, strict=True))

    def _finish(self, tensors: dict[Value, Tensor], start: int) -> list[Tensor]:
        self._interpreter.run(tensors, start)
        return [tensors[value] for value in self._graph.outputs]

    def _observe(self, batch: Batch) -> list[Tensor]:
        tensors, done = self._start(batch), 0
        for layer in self._layers:
            self._interpreter.run(tensors, done, layer.position)
            x = _reader(tensors)(layer.instruction.reads()[0])
            self._interpreter.run(tensors, layer.position, done := layer.position + 1)
            layer.observe(x, tensors[layer.instruction.outputs[0]])
            if layer.statistics.count and not np.isfinite(layer.statistics.squares).all():
                raise ValueError(f"they make the input of {layer.name} NaN or infinite.")
        return self._finish(tensors, done)

    def _measure(self, trials: Sequence[Trial]) -> None:
        """Find the error of each layer, when it alone is quantized."""
        forms = [layer.form(precision) for layer, precision in trials]
        errors = [Error(self.centers) for _ in trials]
        steps = [(*pair, at) for pair in self._batches for at in range(len(trials))]
        for batch, weight, at in with_progress(steps, "Trying layers"):
            if at == 0:
                references = self._finish(self._start(batch), 0)
                tensors, done = self._start(batch), 0
            layer, _ = trials[at]
            self._interpreter.run(tensors, done, done := layer.position)
            changed = tensors | {layer.instruction.outputs[0]: forms[at](_reader(tensors))}
            errors[at].add(self._finish(changed, done + 1), references, weight)
        self.errors.update(zip(trials, (error.worst() for error in errors), strict=True))

    def estimate(self, chosen: Mapping[Layer, Precision]) -> float:
        """Return the error of the whole, if the layers' errors are independent."""
        return math.hypot(*(self.errors.get(trial, 0) for trial in chosen.items()))

    def choose(self, budget: float) -> dict[Layer, Precision]:
        """Raise precisions until `estimate` fits, first where error buys the least."""
        work = sum(layer.time(Precision.FLOAT) for layer in self._layers) + 1
        size = sum(layer.size for layer in self._layers)
        costs = {
            layer: {
                each: layer.time(each) / work
                + _EXTRA_SIZE.get(each, 0) * _SIZE_WORTH * layer.size / size
                for each in layer.precisions()
            }
            for layer in self._layers
        }

        def worth(step: tuple[Layer, Precision, Precision]) -> float:
            layer, old, new = step
            spared = self.errors.get((layer, old), 0) ** 2 - self.errors.get((layer, new), 0) ** 2
            return spared / (costs[layer][new] - costs[layer][old])

        while True:
            chosen = {layer: next(iter(costs[layer])) for layer in self._layers}
            given_up = list[Trial]()
            while self.estimate(chosen) > budget:
                steps = [
                    (x, old, new)
                    for x, old in chosen.items()
                    for new, cost in costs[x].items()
                    if cost > costs[x][old]
                ]
                layer, old, new = max(steps, key=worth)
                given_up.append((layer, old))
                chosen[layer] = new
            # The last step may have saved more than was needed.
            for layer, precision in reversed(given_up):
                if self.estimate(chosen | {layer: precision}) <= budget:
                    chosen[layer] = precision
            # A form counts as free until it is first chosen, so most are never tried.
            untried = [trial for trial in chosen.items() if trial[1] and trial not in self.errors]
            if not untried:
                return chosen
            self._measure(untried)


def _reader(tensors: Mapping[Value, Tensor]) -> Callable[[Value], Tensor]:
    return lambda value: tensors[value] if value.constant is None else value.constant
