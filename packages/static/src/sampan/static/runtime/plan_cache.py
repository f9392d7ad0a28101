"""Cuts a graph into stages where sizes depend on data, and caches the plans of each."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from sampan.core import Tensor
from sampan.core.backends.base import backend_of
from sampan.core.symbolic import Dim
from sampan.kernels import _native
from sampan.static.ir.graph import Value, free_values
from sampan.static.passes.specialize import Specializer
from sampan.static.runtime.interpreter import Interpreter
from sampan.static.runtime.plan import DeviceSchedule, Plan, Schedule

# Runs a whole graph without a table of tensors, or returns None if no plan serves these inputs.
FastPath = Callable[[Sequence[Tensor]], list[Tensor] | None]

# Inputs of another dtype or rank need another schedule, as do sizes that break an assumption.
# After a few, the passes stop assuming, so that the next one lasts.
_MAX_SCHEDULES, _MAX_ASSUMING = 8, 3

# A signature from `_native.signature`, and then the integers that serve as attributes.
_Key: TypeAlias = "bytes | tuple[Any, ...]"


def _signature(key: _Key) -> tuple[int, ...]:
    if isinstance(key, bytes):
        return tuple(memoryview(key).cast("q"))
    return (*_signature(key[0]), *key[1:])


def _specialize(
    interpreter: Interpreter, tensors: dict[Value, Tensor], start: int, stop: int, attempts: int = 0
) -> tuple[Specializer, int] | None:
    """Go as far towards ``stop`` as sizes are known. Return None if an instruction is invalid."""
    specializer = Specializer(tensors, interpreter.mutated)
    specializer.sizes.may_assume = attempts < _MAX_ASSUMING
    try:
        while start < stop and specializer.add(interpreter.instructions[start]):
            start += 1
    except Exception:
        return None  # The interpreter raises it in order, after the effects that come first.
    return specializer, start


def _positions(values: Sequence[Value], among: Sequence[Value]) -> list[int]:
    position = {value: at for at, value in enumerate(among)}
    return [position[value] for value in values]


class Stage:
    """The instructions from ``start`` up to ``stop``, which read and fill a table of tensors."""

    def __init__(self, interpreter: Interpreter, start: int, stop: int) -> None:
        self.interpreter, self.start, self.stop = interpreter, start, stop
        self.schedules: list[Schedule] = []
        self.plans: OrderedDict[_Key, Plan] = OrderedDict()

    def run(self, tensors: dict[Value, Tensor]) -> None:
        """Run the instructions."""
        self.interpreter.run(tensors, self.start, self.stop)

    def fast_path(self, inputs: Sequence[Value]) -> FastPath | None:
        """Return a way from the graph's ``inputs`` to its outputs, if this stage is all of it."""
        return None


class _PlannedStage(Stage):
    def __init__(self, interpreter: Interpreter, start: int, stop: int) -> None:
        super().__init__(interpreter, start, stop)
        instructions, last_uses = interpreter.instructions[start:stop], interpreter.last_uses
        free = free_values(instructions, [])
        mutated = [value for value in free if value in interpreter.mutated]
        self._inputs = mutated + [value for value in free if value not in interpreter.mutated]
        self._mutated_count = len(mutated)
        attributes = {value for each in instructions for value in each.dynamic_ints()}
        self._attributes = [value for value in free if value in attributes]
        self._outputs = [v for each in instructions for v in each.outputs if last_uses[v] >= stop]
        # After the last stage the whole table goes.
        is_last = stop == len(interpreter.instructions)
        self._finished = [] if is_last else [value for value in free if last_uses[value] < stop]
        self._attempts = self._generation = 0

    def run(self, tensors: dict[Value, Tensor], ready: Specializer | None = None) -> None:
        inputs = list(map(tensors.__getitem__, self._inputs))
        key: _Key | None = _native.signature(inputs, self._mutated_count, _native.current_device())
        if key and self._attributes:
            try:
                key = key, *(tensors[value]._as_attribute() for value in self._attributes)
            except (TypeError, ValueError):
                key = None
        plan = None
        if key:
            plan = self.plans.get(key) or self._plan(key) or self._schedule(key, tensors, ready)
        if plan is None:
            del inputs
            super().run(tensors)
            return
        tensors.update(zip(self._outputs, plan(inputs), strict=True))
        for value in self._finished:
            del tensors[value]

    def fast_path(self, inputs: Sequence[Value]) -> FastPath | None:
        outputs = self.interpreter.outputs
        is_whole = (self.start, self.stop) == (0, len(self.interpreter.instructions))
        if not is_whole or self._attributes or Counter(outputs) != Counter(self._outputs):
            return None
        reads, writes = _positions(self._inputs, inputs), _positions(outputs, self._outputs)

        def run(tensors: Sequence[Tensor]) -> list[Tensor] | None:
            if len(tensors) != len(inputs):
                return None
            operands = list(map(tensors.__getitem__, reads))
            key = _native.signature(operands, self._mutated_count, _native.current_device())
            plan = None if key is None else self.plans.get(key) or self._plan(key)
            return None if plan is None else list(map(plan(operands).__getitem__, writes))

        return run

    def _keep(self, key: _Key, plan: Plan) -> Plan:
        if plan.schedule.is_light(plan):
            self.plans[key] = plan
            if len(self.plans) > plan.schedule.capacity:
                self.plans.popitem(last=False)
        return plan

    def _plan(self, key: _Key) -> Plan | None:
        """Make a plan from a schedule that serves this signature."""
        signature = _signature(key)
        for schedule in self.schedules:
            if plan := schedule.plan(signature):
                return self._keep(key, plan)
        return None

    def _schedule(
        self, key: _Key, tensors: dict[Value, Tensor], ready: Specializer | None
    ) -> Plan | None:
        """Run the passes, and return the plan for ``tensors``."""
        generation, device, *_ = given = _signature(key)
        if generation != self._generation:
            self.schedules, self._attempts, self._generation = [], 0, generation
        if self._attempts >= _MAX_SCHEDULES:
            return None
        found = (
            (ready, self.stop)
            if ready
            else _specialize(self.interpreter, tensors, self.start, self.stop, self._attempts)
        )
        if found is None:
            return None
        self._attempts += 1
        specializer, stop = found
        if stop != self.stop:
            return None
        graph = specializer.graph(self._inputs, self._outputs)
        signature: list[Dim] = [generation, device]
        for value in graph.inputs:
            signature += given[len(signature)], *value.shape  # Its dtype and rank, then its sizes.
        signature += map(specializer.integer, self._attributes)
        kind = Schedule if backend_of(device).is_host else DeviceSchedule
        self.schedules.append(
            schedule := kind(graph, specializer.mutated, specializer.sizes, signature)
        )
        return self._keep(key, schedule.first_plan())


def run_new_stage(interpreter: Interpreter, tensors: dict[Value, Tensor], start: int) -> Stage:
    """Find the stage that begins at ``start``, run it, and return it."""
    end = len(interpreter.instructions)
    found = _specialize(interpreter, tensors, start, end)
    if found is not None and found[1] > start:
        planned = _PlannedStage(interpreter, start, found[1])
        planned.run(tensors, found[0])
        return planned
    stage = Stage(interpreter, start, end if found is None else start + 1)
    stage.run(tensors)
    return stage
