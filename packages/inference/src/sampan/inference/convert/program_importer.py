"""What the readers of training programs share, which keep backward passes and updates."""

from __future__ import annotations

import abc
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import product
from sampan.core.ops.copy import overwrite
from sampan.inference.convert.importer import SavedProgram
from sampan.static.autodiff import differentiate
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.graph import Instruction, Value
from sampan.static.ir.variable import Variable
from sampan.static.operators import Phase
from sampan.static.program import default_main_program


@dataclasses.dataclass
class ForwardOp:
    """A forward op as it was recorded, with its tensors under the file's names or numbers."""

    op: Any
    inputs: dict[Any, Any]
    outputs: dict[Any, Any]
    instructions: list[Instruction]
    is_differentiated: bool = False

    def pull_back(
        self,
        builder: GraphBuilder,
        seeds: Sequence[tuple[Tensor, Tensor]],
        inputs: Sequence[Tensor],
    ) -> list[Tensor]:
        """Record the gradients of ``inputs`` from those of outputs, by Sampan's own rules.

        A tensor that is listed twice gets its whole gradient the first time, as the file adds up.
        """
        self.is_differentiated = True
        pairs = [(builder.value_of(y), _like(grad, y)) for y, grad in seeds]
        values = list(map(builder.value_of, inputs))
        found = dict(differentiate(builder, self.instructions, pairs, values))
        return [
            found.pop(value) if value in found else ops.zeros_like(x)
            for x, value in zip(inputs, values, strict=True)
        ]


def _like(x: Tensor, like: Tensor) -> Tensor:
    """Paddle mixes the shapes [] and [1]."""
    is_single = product(x.shape) == product(like.shape) == 1
    return x.reshape(like.shape) if is_single and x.ndim != like.ndim else x


def store(state: Tensor, x: Tensor) -> None:
    """Write ``x`` into a variable that outlives the run."""
    if x is not state:
        overwrite(state, _like(x, state).astype(state.dtype))


def own_copy(result: Any, operands: Sequence[Any]) -> Any:
    """Return an op's result so that it outlives a change of state, and has its own gradient."""
    if not isinstance(result, Variable) or result._value.constant is not None:
        return result
    values: list[Value] = [x._value for x in operands if isinstance(x, Variable)]
    floats = [value for value in values if value.spec.dtype.is_differentiable]
    may_be_view = len(floats) <= 1 and any(value.is_state for value in floats or values)
    return ops.clone(result) if may_be_view or result._value in values else result


class TrainingProgram(SavedProgram, abc.ABC):
    """A program that runs as it was saved, in which each op says whether it is training."""

    initialized: set[str]
    """The state that a run assigns before it reads it, as a startup program does."""

    rates: list[str]
    """The state that holds a learning rate which the program does not compute."""

    _phase = Phase.FORWARD

    def _mark(self, type: str, attrs: dict[str, Any]) -> None:
        """Act on an op of Sampan's that describes the others."""
        with self._importing(type):
            if type == "sampan_phase":
                self._phase = Phase(attrs["phase"])
            elif type == "sampan_training_only":
                default_main_program()._untestable = str(attrs["name"])

    @staticmethod
    @contextlib.contextmanager
    def _recording(phase: Phase) -> Iterator[list[Instruction]]:
        """Record in a phase, and then fill the list with what the outermost block has gained."""
        program, code = default_main_program(), list[Instruction]()
        start = len(program.global_block().ops)
        with program._in_phase(phase):
            yield code
        code += [x for each in program.global_block().ops[start:] for x in each.instructions]
