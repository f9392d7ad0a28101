"""Runs instructions one by one, through dispatch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sampan.core import Tensor
from sampan.core.dispatch.op import Op, Role
from sampan.core.ops.shape import sum_like
from sampan.static.ir.constants import symbolic_zeros, zeros
from sampan.static.ir.effects import Mutated
from sampan.static.ir.graph import Graph, Instruction, Value


def locate(error: Exception, instruction: Instruction) -> None:
    """Add to ``error`` the user's line that made ``instruction``."""
    if len(error.args) == 1:
        error.args = (f"{error}\n  {instruction.origin()}",)


def _sum_if_broadcast(x: Tensor, like: Tensor) -> Tensor:
    return x if x._shape == like._shape and x.dtype.is_differentiable else sum_like(x, like)


# A backward pass over unknown sizes has one of each for most ops, and eager mode has neither.
_FAST_PATHS: dict[Op[Any], Callable[..., Tensor]] = {
    symbolic_zeros: lambda like: zeros(like._shape, like.dtype),
    sum_like: _sum_if_broadcast,
}


class _Call(NamedTuple):
    instruction: Instruction
    function: Callable[..., Any]
    template: list[Any] | None
    """The arguments, with constants filled in. None if they must be bound the long way."""
    singles: list[tuple[int, Value]]
    lists: list[tuple[int, list[Value]]]
    finished: list[Value]


class Interpreter:
    """Runs parts of a graph on a table of tensors, from which it drops what is finished with."""

    def __init__(self, graph: Graph, mutated: Mutated) -> None:
        self.instructions, self.outputs, self.mutated = graph.instructions, graph.outputs, mutated
        self.last_uses = {
            value: position
            for position, each in enumerate(graph.instructions)
            for value in (*each.reads(), *each.outputs)
        } | dict.fromkeys(graph.outputs, len(graph.instructions))

    def _prepare(self, position: int, instruction: Instruction) -> _Call:
        op, template = instruction.op, list(instruction.arguments)
        singles, lists, is_simple = [], [], not instruction.dynamic_ints()
        for at, (parameter, argument) in enumerate(zip(op.parameters, template, strict=True)):
            if parameter.role is Role.LIST:
                lists.append((at, argument))
            elif parameter.role is not Role.ATTRIBUTE and argument is not None:
                template[at] = argument.constant
                if argument.constant is None:
                    singles.append((at, argument))
        touched = dict.fromkeys([*instruction.reads(), *instruction.outputs])
        finished = [v for v in touched if self.last_uses[v] == position and v.constant is None]
        function = _FAST_PATHS.get(op, op) if self.mutated.keys().isdisjoint(touched) else op
        return _Call(
            instruction, function, template if is_simple else None, singles, lists, finished
        )

    @functools.cached_property
    def _calls(self) -> Sequence[_Call]:
        return [self._prepare(*pair) for pair in enumerate(self.instructions)]

    def run(self, tensors: dict[Value, Tensor], start: int = 0, stop: int | None = None) -> None:
        """Run the instructions from ``start`` up to ``stop``."""

        def tensor_of(value: Value) -> Tensor:
            return tensors[value] if value.constant is None else value.constant

        for instruction, function, template, singles, lists, finished in self._calls[start:stop]:
            try:
                if template is None:
                    arguments = instruction.bind(tensor_of)
                else:
                    arguments = template.copy()
                    for at, value in singles:
                        arguments[at] = tensors[value]
                    for at, values in lists:
                        arguments[at] = list(map(tensor_of, values))
                result = function(*arguments)
            except Exception as error:
                locate(error, instruction)
                raise
            if instruction.returns_list:
                tensors.update(zip(instruction.outputs, result, strict=True))
            else:
                tensors[instruction.outputs[0]] = result
            for value in finished:
                del tensors[value]
