"""Straight-line programs of pure calls, which work out for each new shape what sizes decide."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

Register: TypeAlias = int
Function: TypeAlias = Callable[[Sequence[Any]], tuple[Any, ...]]


def _append(items: tuple[Any, ...], item: Any) -> tuple[Any, ...]:
    return (*items, item)


def _spread(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    return function(*arguments)


def picker(positions: Sequence[int]) -> Function:
    """Return what takes the items at ``positions`` from a list, as a tuple however few they are."""
    if len(positions) > 1:
        return operator.itemgetter(*positions)
    return lambda items: tuple([items[at] for at in positions])


class SizeProgram:
    """Collects calls, each distinct one once, and makes each at once on example inputs."""

    def __init__(self) -> None:
        self.examples: list[Any] = []
        """What each register holds."""
        self._calls: list[tuple[Register, Callable[[Any, Any], Any], Register, Register]] = []
        self._registers: dict[Hashable, Register] = {}

    def input(self, example: Any) -> Register:
        """Return a new register, which `compile` may take as an input."""
        self.examples.append(example)
        return len(self.examples) - 1

    def constant(self, value: Any) -> Register:
        """Return a register that always holds ``value``."""
        key = value if type(value) is int else (id(value),)
        if key not in self._registers:
            self._registers[key] = self.input(value)
        return self._registers[key]

    def apply(self, function: Callable[..., Any], *arguments: Register) -> Register:
        """Return the register of a call. If the call raises on the examples, nothing is added."""
        if len(arguments) != 2:
            return self.apply(_spread, self.constant(function), self.pack(arguments))
        first, second = arguments
        key = function, first, second
        if key not in self._registers:
            result = self.input(function(self.examples[first], self.examples[second]))
            self._calls.append((result, function, first, second))
            self._registers[key] = result
        return self._registers[key]

    def pack(self, items: Iterable[Register]) -> Register:
        """Return the register of a tuple."""
        packed = self.constant(())
        for item in items:
            packed = self.apply(_append, packed, item)
        return packed

    def compile(self, inputs: Sequence[Register], outputs: Sequence[Register]) -> Function:
        """Return a function between these registers, which makes only the calls that it needs."""
        needed, calls = set(outputs), []
        for call in reversed(self._calls):
            if call[0] in needed:
                calls.append(call)
                needed.update(call[2:])
        calls.reverse()
        needed.difference_update(call[0] for call in calls)
        numbers = {at: n for n, at in enumerate([*inputs, *needed.difference(inputs)])}
        constants = [self.examples[at] for at in numbers][len(inputs) :]
        numbers.update({call[0]: n for n, call in enumerate(calls, len(numbers))})
        code = [(function, numbers[a], numbers[b]) for _, function, a, b in calls]
        pick = picker([numbers[at] for at in outputs])

        def run(given: Sequence[Any]) -> tuple[Any, ...]:
            values = [*given, *constants]
            for function, first, second in code:
                values.append(function(values[first], values[second]))
            return pick(values)

        return run
