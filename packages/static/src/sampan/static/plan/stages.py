"""Runs of instructions whose sizes follow from their inputs, each with its plans."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from sampan.core import Tensor
from sampan.core.places import HOST
from sampan.kernels import _native
from sampan.static.graph import Value, free_values
from sampan.static.plan.interpreter import Interpreter
from sampan.static.plan.lowering import DevicePlan, Plan, optimise
from sampan.static.plan.specialising import Specialiser

# Runs a whole graph without a table of tensors, or returns None if no plan serves these inputs.
Shortcut = Callable[[Sequence[Tensor]], list[Tensor] | None]

# Plans kept for each stage, and signatures counted while they wait for one.
_CAPACITY = 32
_COUNTED = 1024

# Making a plan costs as much as some tens of interpreted runs. The first two, which are often a
# full batch and the last one, are made at once. Later ones must have recurred this many times.
_PATIENCE = (1, 1, 8, 16, 32, 64)


def _specialise(
    interpreter: Interpreter, tensors: dict[Value, Tensor], start: int, stop: int
) -> tuple[Specialiser, int] | None:
    """Go as far towards ``stop`` as sizes are known. Return None if an instruction is invalid."""
    specialiser = Specialiser(tensors, interpreter.edited)
    try:
        while start < stop and specialiser.add(interpreter.instructions[start]):
            start += 1
    except Exception:
        return None  # The interpreter raises it in its turn, after the effects that come first.
    return specialiser, start


def _positions(values: Sequence[Value], among: Sequence[Value]) -> list[int]:
    position = {value: at for at, value in enumerate(among)}
    return [position[value] for value in values]


class Stage:
    """The instructions from ``start`` up to ``stop``, which read and fill a table of tensors."""

    def __init__(self, interpreter: Interpreter, start: int, stop: int) -> None:
        self.interpreter, self.start, self.stop = interpreter, start, stop
        self.plans: dict[Hashable, Plan] = {}

    def run(self, tensors: dict[Value, Tensor]) -> None:
        """Run the instructions."""
        self.interpreter.run(tensors, self.start, self.stop)

    def shortcut(self, inputs: Sequence[Value]) -> Shortcut | None:
        """Return a way from the graph's ``inputs`` to its outputs, if this stage is all of it."""
        return None


class _PlannedStage(Stage):
    def __init__(self, interpreter: Interpreter, start: int, stop: int) -> None:
        super().__init__(interpreter, start, stop)
        instructions, last_uses = interpreter.instructions[start:stop], interpreter.last_uses
        free = free_values(instructions, [])
        edited = [value for value in free if value in interpreter.edited]
        self._inputs = edited + [value for value in free if value not in interpreter.edited]
        self._edited_count = len(edited)
        attributes = {value for each in instructions for value in each.late_values()}
        self._attributes = [value for value in free if value in attributes]
        self._outputs = [v for each in instructions for v in each.outputs if last_uses[v] >= stop]
        # After the last stage the whole table goes.
        is_last = stop == len(interpreter.instructions)
        self._finished = [] if is_last else [value for value in free if last_uses[value] < stop]
        self._sightings: dict[Hashable, int] = {}
        self._made = 0

    def run(self, tensors: dict[Value, Tensor], ready: Specialiser | None = None) -> None:
        inputs = list(map(tensors.__getitem__, self._inputs))
        key: Hashable = _native.signature(inputs, self._edited_count)
        if (device := _native.current_device()) != HOST:
            key = device, *((x._shape, x.dtype) for x in inputs)
        if key and self._attributes:
            key = key, *(tensors[value]._array().tobytes() for value in self._attributes)
        plan = self.plans.get(key) or (self._consider(key, tensors, ready) if key else None)
        if plan is None:
            del inputs
            super().run(tensors)
            return
        tensors.update(zip(self._outputs, plan(inputs), strict=True))
        for value in self._finished:
            del tensors[value]

    def shortcut(self, inputs: Sequence[Value]) -> Shortcut | None:
        outputs = self.interpreter.outputs
        is_whole = (self.start, self.stop) == (0, len(self.interpreter.instructions))
        if not is_whole or self._attributes or Counter(outputs) != Counter(self._outputs):
            return None
        reads, writes = _positions(self._inputs, inputs), _positions(outputs, self._outputs)

        def run(tensors: Sequence[Tensor]) -> list[Tensor] | None:
            if len(tensors) != len(inputs) or _native.current_device() != HOST:
                return None
            operands = list(map(tensors.__getitem__, reads))
            plan = self.plans.get(_native.signature(operands, self._edited_count))
            return None if plan is None else list(map(plan(operands).__getitem__, writes))

        return run

    def _consider(
        self, key: Hashable, tensors: dict[Value, Tensor], ready: Specialiser | None
    ) -> Plan | None:
        """Make a plan for a signature that has none, if it has been seen often enough."""
        if len(self._sightings) >= _COUNTED:
            self._sightings.clear()
        count = self._sightings.pop(key, 0) + 1
        if count < _PATIENCE[min(self._made, len(_PATIENCE) - 1)]:
            self._sightings[key] = count
            return None
        self._made += 1
        if ready is None:
            found = _specialise(self.interpreter, tensors, self.start, self.stop)
            if found is None or found[1] != self.stop:
                return None
            ready = found[0]
        graph = ready.graph(self._inputs, self._outputs)
        is_host = _native.current_device() == HOST
        plan = Plan(optimise(graph, ready.edited)) if is_host else DevicePlan(graph, ready.edited)
        self.plans[key] = plan
        for stale in list(self.plans)[:-_CAPACITY]:
            self.plans.pop(stale, None)
        return plan


def run_new_stage(interpreter: Interpreter, tensors: dict[Value, Tensor], start: int) -> Stage:
    """Find the stage that begins at ``start``, run it, and return it."""
    end = len(interpreter.instructions)
    found = _specialise(interpreter, tensors, start, end)
    if found is not None and found[1] > start:
        planned = _PlannedStage(interpreter, start, found[1])
        planned.run(tensors, found[0])
        return planned
    stage = Stage(interpreter, start, end if found is None else start + 1)
    stage.run(tensors)
    return stage
