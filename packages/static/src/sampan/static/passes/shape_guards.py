"""Shape guards: check new sizes against every op's inference, mostly without running it.

Inference on symbols lets pass what it cannot decide, and kernels check nothing. So new sizes go
through inference on numbers, which note each comparison that is made of them. Later sizes for which
those comparisons come out the same would take the same path, and are valid too.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core.dispatch.op import Op
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.symbolic import Dim, Expr
from sampan.static.ir.graph import SCALAR_TYPES, Value
from sampan.static.passes.size_program import Function, Register, SizeProgram

# Sizes of 0 and 1 take paths of their own, as may remainders. Beyond these, inference just runs.
_MAX_PATHS = 8
_LEAVES = SCALAR_TYPES | {Value}


def map_sizes(function: Callable[[Expr], Any], item: Any) -> Any:
    """Return an argument with ``function`` applied to each symbolic size in it."""
    if isinstance(item, Expr):
        return function(item)
    if isinstance(item, (tuple, list)):
        items = item
        if not _LEAVES.issuperset(map(type, item)):
            items = [x if type(x) in _LEAVES else map_sizes(function, x) for x in item]
        return list(items) if isinstance(item, list) else tuple(items)
    return Spec(map_sizes(function, item.shape), item.dtype) if isinstance(item, Spec) else item


def sizes_in(items: Sequence[Any]) -> list[Expr]:
    """Return the symbolic sizes in some arguments, each once."""
    found: dict[Expr, None] = {}
    pending = list(items)
    for item in pending:
        if type(item) in _LEAVES:
            continue
        if isinstance(item, Expr):
            found[item] = None
        elif isinstance(item, Spec):
            pending += item.shape
        elif isinstance(item, (tuple, list)) and not _LEAVES.issuperset(map(type, item)):
            pending += item
    return list(found)


def infer_shapes(op: Op[Any], arguments: Sequence[Any]) -> list[list[int]]:
    """Return the shapes of the outputs, given a Spec of the promoted dtype for each input."""
    result = op._infer(*arguments)
    return [result.shape] if isinstance(result, Spec) else [spec.shape for spec in result]


class Check:
    """A call with symbolic sizes, and the shapes that it is taken to give."""

    def __init__(self, op: Op[Any], arguments: list[Any], shapes: list[list[Dim]]) -> None:
        self._op, self._parts = op, (arguments, shapes)
        self.sizes = sizes_in(self._parts)

    def __call__(self, *sizes: Any) -> bool:
        """Return whether it gives those shapes at these sizes. Raise if it is invalid."""
        numbers = dict(zip(self.sizes, sizes, strict=True))
        arguments, shapes = map_sizes(numbers.__getitem__, self._parts)
        return bool(infer_shapes(self._op, arguments) == shapes)


def _traced(function: Callable[[Any, Any], Any], is_reflected: bool = False) -> Any:
    def method(self: _Traced, other: Any) -> Any:
        program = self.program
        if isinstance(other, _Traced):
            pair = self.register, other.register
        elif isinstance(other, (int, float)):
            pair = self.register, program.constant(other)
        elif other is None:
            return NotImplemented
        else:
            raise TypeError
        register = program.apply(function, *(pair[::-1] if is_reflected else pair))
        if isinstance(result := program.examples[register], bool):
            self.guards[register] = result
            return result
        return _Traced(program, self.guards, register)

    return method


class _Traced:
    """A number that notes all that is learned of it. A use that it cannot note raises TypeError."""

    def __init__(self, program: SizeProgram, guards: dict[Register, bool], register: Register):
        self.program, self.guards, self.register = program, guards, register

    __add__ = __radd__ = _traced(operator.add)
    __mul__ = __rmul__ = _traced(operator.mul)
    __sub__, __rsub__ = _traced(operator.sub), _traced(operator.sub, True)
    __floordiv__, __rfloordiv__ = _traced(operator.floordiv), _traced(operator.floordiv, True)
    __mod__, __rmod__ = _traced(operator.mod), _traced(operator.mod, True)
    __eq__, __lt__, __gt__ = _traced(operator.eq), _traced(operator.lt), _traced(operator.gt)
    __le__, __ge__ = _traced(operator.le), _traced(operator.ge)

    def __neg__(self) -> Any:
        return 0 - self

    def __bool__(self) -> bool:
        return self != 0

    def _as_attribute(self) -> _Traced:
        return self


class Validator:
    """Makes ``checks`` on the numbers that a run gives to ``sizes``."""

    def __init__(self, checks: Sequence[Check], sizes: Sequence[Expr]) -> None:
        positions = {size: at for at, size in enumerate(sizes)}
        self._checks = [(check, [positions[size] for size in check.sizes]) for check in checks]
        self._paths: list[tuple[Function, tuple[bool, ...]]] = []

    def accepts(self, sizes: Sequence[int]) -> bool:
        """Return whether every call gives the shapes that it was taken to, or raise."""
        for comparisons, outcomes in self._paths:
            try:
                if comparisons(sizes) == outcomes:
                    return True
            except ZeroDivisionError:
                continue  # A comparison that came out otherwise would have avoided it.
        if not all(check(*[sizes[at] for at in used]) for check, used in self._checks):
            return False
        if len(self._paths) < _MAX_PATHS:
            self._paths.append(self._trace(sizes))
        return True

    def _trace(self, sizes: Sequence[int]) -> tuple[Function, tuple[bool, ...]]:
        program, guards = SizeProgram(), dict[Register, bool]()
        inputs = list(map(program.input, sizes))
        for check, used in self._checks:
            with contextlib.suppress(Exception):
                noted: dict[Register, bool] = {}
                if check(*[_Traced(program, noted, inputs[at]) for at in used]):
                    guards |= noted
                    continue
            guards[program.apply(check, *[inputs[at] for at in used])] = True
        return program.compile(inputs, list(guards)), tuple(guards.values())
