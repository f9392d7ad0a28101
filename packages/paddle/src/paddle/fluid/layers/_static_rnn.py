"""Recurrence over the first axis of dense tensors."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from paddle.fluid._adapting import operator, recorder_for
from paddle.fluid.layers.tensor import fill_constant_batch_size_like
from sampan import static
from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.static import Variable
from sampan.static.control_flow.replay import replay
from sampan.static.control_flow.subgraph import new_value
from sampan.static.ir.builder import Capture
from sampan.static.ir.graph import Instruction, Value


@dataclasses.dataclass
class _Memory:
    make_first: Callable[[], Tensor]
    updated: Value | None = None


class StaticRNN:
    """Runs the code in `step` for each slice along the first axis of its inputs."""

    def __init__(self, name: str | None = None) -> None:
        self._recorder = recorder_for("StaticRNN")
        # By the Values that stand for them in the step.
        self._inputs: dict[Value, Tensor] = {}
        self._memories: dict[Value, _Memory] = {}
        self._outputs: list[Value] = []
        self._before: list[Instruction] = []
        self._results: list[Tensor] | None = None
        self._is_open = False

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        """Return the context for the code of one step."""
        self._is_open = True
        try:
            with self._recorder.capture() as code:
                yield
        finally:
            self._is_open = False
        if not self._inputs or not self._outputs:
            raise ValueError("StaticRNN: the step needs a step_input and a step_output.")
        if any(memory.updated is None for memory in self._memories.values()):
            raise ValueError("StaticRNN: each memory needs an update_memory.")
        steps = max(x.shape[0] for x in self._inputs.values())
        with operator("recurrent"):
            self._recorder.emit_group("recurrent", self._before, None)
            state = [memory.make_first() for memory in self._memories.values()]
            self._results = (self._loop if steps == UNKNOWN else self._unroll)(code, state, steps)

    @contextlib.contextmanager
    def _outside(self) -> Iterator[None]:
        """Inside `step`, return the context for code that runs once, before all steps."""
        with self._recorder.capture() as code:
            yield
        self._before += code.instructions

    def _stand_in(self, caller: str, shape: Sequence[int], like: Tensor) -> Variable:
        if not self._is_open:
            raise ValueError(f"StaticRNN: {caller} goes inside `with rnn.step()`.")
        value = new_value(self._recorder, caller, Spec(list(shape), like.dtype), False)
        return self._recorder.variable(value)

    def step_input(self, x: Tensor) -> Tensor:
        """Return the step's slice of ``x``."""
        lengths = {each.shape[0] for each in (x, *self._inputs.values())} - {UNKNOWN}
        if len(lengths) > 1:
            raise ValueError(f"StaticRNN: the inputs have the lengths {sorted(lengths)}, not one.")
        part = self._stand_in("step_input", x.shape[1:], x)
        self._inputs[part._value] = x
        return part

    def memory(
        self,
        init: Tensor | None = None,
        shape: Sequence[int] | None = None,
        batch_ref: Tensor | None = None,
        init_value: float = 0.0,
        init_batch_dim_idx: int = 0,
        ref_batch_dim_idx: int = 1,
    ) -> Tensor:
        """Return what the previous step gave `update_memory`.

        The first step gets ``init``, or else ``init_value`` in ``shape`` with one size taken from
        ``batch_ref``, where a step's input stands for its whole sequence.
        """
        if init is not None:
            previous = self._stand_in("memory", init.shape, init)
            self._memories[previous._value] = _Memory(lambda: init)
            return previous
        if shape is None or batch_ref is None:
            raise ValueError("StaticRNN: memory needs init, or else shape and batch_ref.")
        source = self._inputs.get(self._recorder.value_of(batch_ref), batch_ref)
        sizes, axes = list(shape), (ref_batch_dim_idx, init_batch_dim_idx)
        sizes[init_batch_dim_idx] = source.shape[ref_batch_dim_idx]
        previous = self._stand_in("memory", sizes, source)
        self._memories[previous._value] = _Memory(
            lambda: fill_constant_batch_size_like(source, sizes, source.dtype, init_value, *axes)
        )
        return previous

    def update_memory(self, mem: Tensor, var: Tensor) -> None:
        """Hand ``var`` to the next step as ``mem``."""
        if (memory := self._memories.get(self._recorder.value_of(mem))) is None:
            raise ValueError(f"StaticRNN: {mem.name} did not come from memory.")
        memory.updated = self._recorder.value_of(var)

    def step_output(self, o: Tensor) -> None:
        """Collect ``o`` from every step."""
        self._outputs.append(self._recorder.value_of(o))

    def output(self, *outputs: Tensor) -> None:
        """Collect each of ``outputs`` from every step."""
        for each in outputs:
            self.step_output(each)

    def __call__(self) -> Any:
        """Return what was collected, stacked along a new first axis: one tensor, or a list."""
        if self._results is None:
            raise ValueError("StaticRNN: the outputs exist only after `with rnn.step()`.")
        return self._results[0] if len(self._results) == 1 else self._results

    def _turn(self, code: Capture, given: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Record one step on its inputs and memories, and return the memories and the outputs."""
        values = map(self._recorder.value_of, given)
        pairs = zip([*self._inputs, *self._memories], values, strict=True)
        new = replay(self._recorder, code, dict(pairs))
        updated = [each.updated for each in self._memories.values() if each.updated]
        ends: list[Tensor] = [Variable(new.get(v, v)) for v in (*updated, *self._outputs)]
        return ends[: len(updated)], ends[len(updated) :]

    def _unroll(self, code: Capture, state: list[Tensor], steps: int) -> list[Tensor]:
        collected = []
        for parts in zip(*(ops.unstack(x, 0, steps) for x in self._inputs.values()), strict=True):
            state, outputs = self._turn(code, [*parts, *state])
            collected.append(outputs)
        return [ops.stack(column) for column in zip(*collected, strict=True)]

    def _loop(self, code: Capture, state: list[Tensor], _: int) -> list[Tensor]:
        inputs = list(self._inputs.values())
        steps = ops.shape(inputs[0])[0].astype("int64")
        arrays = [static.create_array(value.spec.dtype) for value in self._outputs]

        def body(at: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
            state, outputs = self._turn(code, [*(x[at] for x in inputs), *state])
            for array, output in zip(arrays, outputs, strict=True):
                static.array_write(output, at, array)
            return at + 1, state

        static.while_loop(lambda at, _: at < steps, body, [ops.zeros([], "int64"), state])
        return [static.tensor_array_to_tensor(array, 0, use_stack=True)[0] for array in arrays]
