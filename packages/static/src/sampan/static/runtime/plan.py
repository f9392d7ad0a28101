"""Optimizes a stage once, and makes a native plan of it for each set of input shapes."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sampan.core import DType, Tensor, to_tensor
from sampan.core.backends.base import current_backend
from sampan.core.dispatch.shape_inference import Spec, product
from sampan.core.symbolic import Dim, Expr
from sampan.kernels import _native
from sampan.static.ir.effects import Mutated
from sampan.static.ir.graph import DynamicInt, Graph, Instruction, Value, free_values
from sampan.static.passes.dce import dce
from sampan.static.passes.fuse_elementwise import fuse_elementwise
from sampan.static.passes.pipeline import optimize
from sampan.static.passes.shape_env import ShapeEnv
from sampan.static.passes.shape_guards import Validator, map_sizes, sizes_in
from sampan.static.passes.size_program import picker
from sampan.static.passes.specialize import MAX_FOLDED
from sampan.static.runtime.interpreter import Interpreter, locate

_ABSENT = -1

# A short schedule keeps more plans, as a loop's body has one for each value of an index.
_MIN_PLANS, _MAX_PLANS, _STEPS_KEPT = 64, 1024, 8192


class Plan:
    """A schedule at given sizes, with the tensors that follow from those."""

    __slots__ = ("derived", "native", "schedule", "sizes")

    def __init__(self, schedule: Schedule, sizes: list[int], derived: list[Tensor]) -> None:
        self.schedule, self.sizes, self.derived = schedule, sizes, derived
        self.native = schedule.native.plan(sizes)

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        """Return the outputs, which may share memory with anything but a later run."""
        return self.native.run(inputs + self.derived, self._compute)

    def _compute(self, step: int, tensors: list[Any]) -> list[Tensor]:
        """Run a step that has no kernel, or whose kernel has met bad data."""
        schedule, operands = self.schedule, iter(tensors)
        instruction = schedule.graph.instructions[step]
        op, arguments = instruction.op, instruction.arguments
        if instruction in schedule.has_symbolic_attributes:
            arguments = map_sizes(lambda size: self.sizes[schedule.positions[size]], arguments)
        try:
            result = op(*op.map_inputs(lambda *_: next(operands), arguments))
        except Exception as error:
            locate(error, instruction)
            raise
        results: list[Tensor] = result if instruction.returns_list else [result]
        return results


def _interpret(
    graph: Graph, interpreter: Interpreter, own: dict[Value, Tensor], inputs: list[Tensor]
) -> list[Tensor]:
    tensors = dict(zip(graph.inputs, inputs, strict=False)) | own
    interpreter.run(tensors)
    # New handles, so that an input or a tensor of the plan's own shows as shared.
    return _native.aliases(
        [tensors[v] if v.constant is None else v.constant for v in graph.outputs]
    )


class _DevicePlan(Plan):
    def __init__(self, schedule: DeviceSchedule, sizes: list[int], derived: list[Tensor]) -> None:
        self.schedule, self.derived, graph = schedule, derived, schedule.graph
        own = {
            value: to_tensor(sizes[at], place="cpu") for value, at in schedule.attributes.items()
        }
        own.update(zip(graph.inputs[len(graph.inputs) - len(derived) :], derived, strict=True))
        self._run: Callable[[list[Tensor]], list[Tensor]]
        self._run = functools.partial(_interpret, graph, schedule.interpreter, own)
        # A backend may copy the outputs, which a later write through one would then miss.
        if (mutated := schedule.interpreter.mutated).keys().isdisjoint(graph.outputs):
            edited = [at for at, value in enumerate(graph.inputs) if value in mutated]
            self._run = current_backend().capture(self._run, edited, _native.current_device())

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        return self._run(inputs)


class Schedule:
    """An optimized stage with symbolic sizes, as a list of kernel calls.

    ``signature`` describes the inputs that it serves, with a symbol for each number that may
    change. `plan` is given the numbers.
    """

    _plan_type: Callable[..., Plan] = Plan

    def __init__(
        self, graph: Graph, mutated: Mutated, sizes: ShapeEnv, signature: Sequence[Dim]
    ) -> None:
        graph = self._optimize(graph, mutated, sizes)
        free = free_values(graph.instructions, graph.outputs)
        zero_values = set(sizes.zero_values.values()).intersection(free)
        computed = [value for value in free if value in sizes.derived and value not in zero_values]
        derived, self._computed_count = [*computed, *zero_values], len(computed)
        self.graph = Graph([*graph.inputs, *derived], graph.instructions, graph.outputs)
        self.has_symbolic_attributes: set[Instruction] = set()
        self.positions: dict[Expr, int] = {}
        """Where a plan has the number of each symbolic size."""
        self._lower(mutated, sizes)
        is_tiny = all(0 <= product(value.spec.shape) <= _native.MAX_RANK for value in computed)
        room = _STEPS_KEPT // (len(graph.instructions) + 1) if is_tiny else 0
        self.capacity = max(_MIN_PLANS, min(room, _MAX_PLANS))
        """How many of its plans are worth their memory."""

        checks = list(sizes.checks)
        for size in itertools.chain(*(check.sizes for check in checks)):
            self._position(size)
        self._validator = Validator(checks, list(self.positions))
        symbols = {item: at for at, item in enumerate(signature) if isinstance(item, Expr)}
        inputs = list(map(sizes.register, symbols))
        self._length, self._pick_symbols = len(signature), picker(list(symbols.values()))
        self._signature = sizes.program.compile(inputs, list(map(sizes.register, signature)))
        outputs = [*map(sizes.register, [*self.positions, *derived]), *sizes.assumptions]
        self._evaluate = sizes.program.compile(inputs, outputs)
        self._ends = len(self.positions), len(self.positions) + len(derived)
        self._examples = [sizes.program.examples[at] for at in outputs]

    def first_plan(self) -> Plan:
        """Return the plan for the inputs that served as the example."""
        return self._plan_from(self._examples)

    def plan(self, signature: tuple[int, ...]) -> Plan | None:
        """Return a plan for inputs of this signature, if it serves them and they are valid."""
        if len(signature) != self._length:
            return None
        if self._signature(numbers := self._pick_symbols(signature)) != signature:
            return None
        try:
            values = self._evaluate(numbers)
            if all(values[self._ends[1] :]) and self._validator.accepts(values[: self._ends[0]]):
                return self._plan_from(values)
        except Exception:
            return None  # The interpreter raises it in order, after the effects that come first.
        return None

    def is_light(self, plan: Plan) -> bool:
        """Return whether a plan holds little enough memory to be kept."""
        return all(x.size <= 4 * MAX_FOLDED for x in plan.derived[: self._computed_count])

    def _plan_from(self, values: Sequence[Any]) -> Plan:
        sizes, derived = self._ends
        return self._plan_type(self, list(values[:sizes]), list(values[sizes:derived]))

    def _position(self, size: Expr) -> int:
        return self.positions.setdefault(size, len(self.positions))

    def _symbolic(self, numbers: Sequence[Any]) -> list[tuple[int, int]]:
        return [(at, self._position(n)) for at, n in enumerate(numbers) if isinstance(n, Expr)]

    def _optimize(self, graph: Graph, mutated: Mutated, sizes: ShapeEnv) -> Graph:
        return optimize(graph, mutated, sizes)

    def _symbolic_attributes(self, instruction: Instruction) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if not sizes_in(instruction.arguments):
            return found
        for at in instruction.op.attribute_positions:
            if list(map(self._position, sizes_in([each := instruction.arguments[at]]))):
                self.has_symbolic_attributes.add(instruction)
                name = instruction.op.parameter_names[at]
                found[name] = self._symbolic(each if type(each) is tuple else [each])
        return found

    def _lower(self, mutated: Mutated, sizes: ShapeEnv) -> None:
        graph, operands = self.graph, list[list[Value | None]]()
        for each in graph.instructions:
            operands.append([])
            each.op.map_inputs(lambda value, _: operands[-1].append(value), each.arguments)
        used = [*(value for values in operands for value in values), *graph.outputs]
        constants = dict.fromkeys(v for v in used if v is not None and v.constant is not None)
        made = [value for each in graph.instructions for value in each.outputs]
        slots = {value: slot for slot, value in enumerate([*graph.inputs, *constants, *made])}
        arrays = [
            (sizes.fake_tensor(v), False, self._symbolic(v.shape))
            if v.constant is None
            else (v.constant, True, [])
            for v in slots
        ]
        calls = [
            (
                each.op,
                sizes.fake_arguments(each.op, each.arguments),
                [_ABSENT if value is None else slots[value] for value in values],
                self._symbolic_attributes(each),
            )
            for each, values in zip(graph.instructions, operands, strict=True)
        ]
        outputs = [slots[value] for value in graph.outputs]
        self.native = _native.Schedule(arrays, len(graph.inputs), calls, outputs)


class DeviceSchedule(Schedule):
    """The same for a GPU, where each chain is one kernel and the backend may capture a run."""

    _plan_type = _DevicePlan

    def _optimize(self, graph: Graph, mutated: Mutated, sizes: ShapeEnv) -> Graph:
        return fuse_elementwise(dce(graph), sizes)

    def _lower(self, mutated: Mutated, sizes: ShapeEnv) -> None:
        dynamic = functools.cache(lambda _: DynamicInt(Value("size", Spec([], DType.INT64))))
        instructions = [
            dataclasses.replace(each, arguments=map_sizes(dynamic, each.arguments))
            if self._symbolic_attributes(each)
            else each
            for each in self.graph.instructions
        ]
        self.attributes: Mapping[Value, int] = {
            dynamic(size).value: at for size, at in self.positions.items()
        }
        graph = dataclasses.replace(self.graph, instructions=instructions)
        self.interpreter = Interpreter(graph, mutated)
