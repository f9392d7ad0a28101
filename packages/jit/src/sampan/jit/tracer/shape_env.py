"""Numbers that follow from the shapes of a trace's arguments, and what it assumes about them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from sampan.core import to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.symbolic import Expr, evaluate, symbols_in
from sampan.static.ir.graph import Graph, Instruction, Value, free_values
from sampan.static.passes.dce import prune
from sampan.static.runtime.runner import Runner

Shapes = tuple[tuple[int, ...], ...]
"""The shape of each tensor argument."""


class SizeExpression:
    """Computes one number from the arguments' shapes, with none of their values."""

    def __init__(self, sources: list[Value], code: list[Instruction], result: Value) -> None:
        self._sources, self._runner = sources, Runner(Graph(sources, code, [result]))

    def __call__(self, bindings: dict[Expr, int]) -> Any:
        """Return it as a Python number."""
        with using_mode(None):
            given = [
                to_tensor([evaluate(n, bindings) for n in v.elements.flat], v.spec.dtype).reshape(
                    v.spec.shape
                )
                for v in self._sources
            ]
            return self._runner(given)[0].item()


class ShapeEnv:
    """The shapes that a trace is good for: its arguments', and any tests that it took as given."""

    def __init__(self) -> None:
        self.shapes: list[tuple[Any, ...]] = []
        self.example: Shapes | None = None
        """The shapes of the call that is traced, if they may decide its tests."""
        self._tests: list[tuple[SizeExpression, bool]] = []

    def bind(self, shapes: Shapes) -> dict[Expr, int] | None:
        """Return the value of each symbol, or None if a known size differs."""
        bindings = {}
        for declared, shape in zip(self.shapes, shapes, strict=True):
            for size, given in zip(declared, shape, strict=True):
                if isinstance(size, Expr):
                    bindings[size] = given
                elif size != given:
                    return None
        return bindings

    def hold(self, bindings: dict[Expr, int]) -> bool:
        """Return whether every test comes out as it did."""
        return all(bool(expression(bindings)) is truth for expression, truth in self._tests)

    def follows(self, sizes: Iterable[Any]) -> bool:
        """Return whether the arguments' shapes determine all these sizes."""
        unknown = [size for size in sizes if isinstance(size, Expr)]
        ours = {size for shape in self.shapes for size in shape} if unknown else set()
        return all(symbols_in(size) <= ours for size in unknown)

    def expression(self, recorded: Iterable[Instruction], value: Value) -> SizeExpression | None:
        """Return how to compute ``value`` from the shapes, or None if it depends on more."""
        code: Sequence[Instruction] = list(recorded)
        outputs = (output for each in code for output in each.outputs)
        given = {v for v in outputs if v.elements is not None and self.follows(v.elements.flat)}
        needed = prune(code, [value], given)
        needed = [each for each in needed if not each.mutates()]
        sources = list(free_values(needed, [value]))
        if any(each.op.is_stateful for each in needed) or not given.issuperset(sources):
            return None
        return SizeExpression(sources, needed, value)

    def guard_bool(self, recorded: Iterable[Instruction], value: Value) -> bool | None:
        """Return the truth of ``value`` for the example, and require it of later calls."""
        bindings = None if self.example is None else self.bind(self.example)
        if bindings is None or (expression := self.expression(recorded, value)) is None:
            return None
        self._tests.append((expression, bool(expression(bindings))))
        return self._tests[-1][1]
