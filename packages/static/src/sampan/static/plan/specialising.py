"""Rewrites instructions for known sizes, and does ahead of time what those alone decide."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch import Parameter, Role, using_mode
from sampan.core.inference import UNKNOWN, Spec
from sampan.static._variable import Variable
from sampan.static.graph import Graph, Instruction, Late, Value, free_values, map_late
from sampan.static.plan.effects import Edited, has_effects, is_opaque
from sampan.static.plan.kinds import Kind, choose, constant, evaluate, stand_in
from sampan.static.recorder import Recorder

# A plan keeps what it has folded, so only small results are worth it.
_LARGEST_FOLDED = 4096

_SIZE_OPS = frozenset({"shape", "numel", "rank"})

# These return their first input's elements whenever they return its shape and dtype.
_IDENTITIES = frozenset(
    {"clone", "sum_like", "broadcast_like", "expand"}
    | {"reshape", "reshape_like", "flatten", "squeeze"}
)

# The backward pass needs what lies inside these. They are fused again where it does not.
_ALWAYS_EXPANDED = frozenset({"activated_linear"})


class _DependsOnDataError(Exception):
    """A size is not known until the run."""


class Specialiser:
    """Copies instructions one by one, for inputs with the shapes and dtypes of ``tensors``.

    It also takes from ``tensors`` the integers of those that serve as attributes.
    """

    def __init__(self, tensors: Mapping[Value, Tensor], edited: Edited) -> None:
        self._tensors, self._originally_edited = tensors, edited
        self._twins: dict[Value, Value] = {}
        self._instructions: list[Instruction] = []
        self.edited: dict[Value, Value] = {}

    def add(self, instruction: Instruction) -> bool:
        """Copy an instruction, unless its sizes depend on data. Raise if it is invalid."""
        if is_opaque(instruction):
            return False
        try:
            self._add(instruction)
        except _DependsOnDataError:
            return False
        return True

    def graph(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> Graph:
        """Return the copies, as a function between the twins of the given Values."""
        twin = self._twin
        return Graph(list(map(twin, inputs)), self._instructions, list(map(twin, outputs)))

    def _twin(self, value: Value) -> Value:
        if value.constant is not None:
            return value
        if value not in self._twins:
            tensor = self._tensors[value]
            self._define(value, Spec(tensor._shape, tensor.dtype))
        return self._twins[value]

    def _define(self, value: Value, spec: Spec) -> Value:
        twin = self._twins[value] = Value(value.name, spec)
        if value in self._originally_edited:
            self.edited[twin] = self._originally_edited[value]
        return twin

    def _integer(self, late: Late) -> int:
        value = late.value
        tensor = self._twin(value).constant
        if tensor is None and value not in self._originally_edited:
            tensor = self._tensors.get(value)
        if tensor is None:
            raise _DependsOnDataError
        return tensor._as_attribute()

    def _arguments(self, instruction: Instruction) -> list[Any]:
        op = instruction.op

        def operand(value: Value | None, parameter: Parameter) -> Value | None:
            if value is None:
                return None
            twin = self._twin(value)
            is_like = parameter.name == "like" and parameter.is_constant
            return constant(stand_in(twin)) if is_like or op.name in _SIZE_OPS else twin

        return [
            map_late(self._integer, each) if parameter.role is Role.ATTRIBUTE else each
            for parameter, each in zip(
                op.parameters, op.map_inputs(operand, instruction.arguments), strict=True
            )
        ]

    def _add(self, original: Instruction) -> None:
        op, arguments = original.op, self._arguments(original)
        inference, kind = choose(op, arguments)
        if any(UNKNOWN in spec.shape for spec in inference.outputs):
            raise _DependsOnDataError
        pairs = zip(original.outputs, inference.outputs, strict=True)
        outputs = [self._define(value, spec) for value, spec in pairs]
        if kind == Kind.VIEW and arguments[0] in self.edited:
            self.edited[outputs[0]] = self.edited[arguments[0]]
        copy = Instruction(op, arguments, outputs, original.returns_list, original.location)

        results = None
        if not has_effects(copy) and self.edited.keys().isdisjoint(outputs):
            results = self._bypass(copy) or self._fold(copy, kind)
            if not results and op.is_composite and (not kind or op.name in _ALWAYS_EXPANDED):
                results = self._expand(copy)
        if results:
            self._twins.update(zip(original.outputs, results, strict=True))
        else:
            self._instructions.append(copy)

    def _bypass(self, instruction: Instruction) -> list[Value] | None:
        """Return the outputs of an instruction that has nothing to compute."""
        name, spec = instruction.op.name, instruction.outputs[0].spec
        if name == "outline":
            return [constant(stand_in(instruction.outputs[0]))]
        if name in _IDENTITIES:
            x = instruction.arguments[0]
            if x not in self.edited and (x.spec.shape, x.spec.dtype) == (spec.shape, spec.dtype):
                return [x]
        return None

    def _fold(self, instruction: Instruction, kind: int) -> list[Value] | None:
        """Return the outputs of a small instruction on constants."""
        if any(value.constant is None for _, value in instruction.operands()):
            return None
        size = sum(math.prod(value.spec.shape) for value in instruction.outputs)
        if size > _LARGEST_FOLDED and kind != Kind.VIEW:
            return None
        # One that fails is left to fail in its turn, which tells where it was made.
        with contextlib.suppress(Exception):
            return evaluate(instruction)
        return None

    def _expand(self, instruction: Instruction) -> list[Value] | None:
        """Add the body of a composite, and return its results, unless it needs values to run."""
        recorder, mark = Recorder(), len(self._instructions)
        recorder.location = instruction.location
        operands = [value for _, value in instruction.operands() if value.constant is None]
        with contextlib.suppress(Exception):
            with using_mode(recorder):
                result = instruction.op.body(*instruction.bind(Variable))
                tensors = result if instruction.returns_list else [result]
                pairs = zip(tensors, instruction.outputs, strict=True)
                results = [recorder.value_of(ops.cast(x, like.spec.dtype)) for x, like in pairs]
            body = recorder.instructions
            is_closed = set(free_values(body, results)) <= set(operands)
            if is_closed and not any(each.mutates() for each in body):
                self._twins.update(zip(operands, operands, strict=True))
                if all(map(self.add, body)):
                    return list(map(self._twin, results))
        del self._instructions[mark:]
        return None
