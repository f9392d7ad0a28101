"""Gives each variable one value, where several paths through the code gave it one each.

Nests of one structure merge leaf by leaf. Tensors and numbers that differ become a tensor that the
graph chooses. A variable that cannot merge is no error until it is read, since most are not.
"""

from __future__ import annotations

import dataclasses
import itertools
import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.pytree import PLAIN, Static, TreeDef, children, unflatten
from sampan.jit.ast_transform.effects import raise_if
from sampan.jit.ast_transform.syntax import RESULT
from sampan.jit.errors import refuse
from sampan.jit.guards.changes import ABSENT, Cells, Change, Slot
from sampan.jit.tracer.handles import holds_variable
from sampan.jit.tracer.numbers import TENSOR, Disguised, Nature, Number, as_tensor
from sampan.jit.tracer.tracer import Tracer
from sampan.static.control_flow.leaves import show
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.graph import Location, Value


@dataclasses.dataclass(frozen=True, eq=False)
class Unusable:
    """What a variable holds if a graph cannot give it a value."""

    reason: str
    location: Location = dataclasses.field(default_factory=Location.of_caller)


class Partial(NamedTuple):
    """What a variable holds if only some paths assign it."""

    is_assigned: Any
    value: Any
    name: str


def result(held: Any) -> Any:
    """Return what a variable holds, given that it was assigned."""
    value = held.value if type(held) is Partial else held
    first = value[0] if type(value) is list and value else value
    if isinstance(first, Unusable):
        refuse(first.reason, first.location)
    return value


def read(held: Any) -> Any:
    """Return what a variable holds. A run in which it was not assigned fails, as Python does."""
    if type(held) is Partial:
        error = UnboundLocalError(f"{held.name} is read, but this run has not assigned it.")
        raise_if(ops.logical_not(held.is_assigned), error)
    return result(held)


class _Mismatch(Exception):
    """Holds the values that cannot merge."""


def _spec(option: Any) -> Spec:
    with using_mode(None):
        tensor = option if isinstance(option, Tensor) else to_tensor(option)
    return Spec([1] * tensor.ndim, tensor.dtype)


class Choice:
    """Tensors or numbers, one for each path, that become one tensor."""

    def __init__(self, options: Sequence[Any]) -> None:
        present = [each for each in options if each is not ABSENT]
        if not all(isinstance(each, (Tensor, numbers.Number, np.bool_)) for each in present):
            raise _Mismatch(*present)
        self.nature = Nature.of(*present)
        specs = list(map(_spec, present))
        are_tensors = [isinstance(each, Tensor) and type(each) is not Number for each in present]
        tensors = list(itertools.compress(specs, are_tensors))
        spec = max(tensors or specs, key=lambda each: each.dtype.kind)
        if any((each.dtype, each.ndim) != (spec.dtype, spec.ndim) for each in tensors) or any(
            each.dtype.kind > spec.dtype.kind for each in specs
        ):
            raise _Mismatch(*present)
        self.options, self.dtype, self.rank = options, spec.dtype, spec.ndim
        if isinstance(current_builder(), Tracer):
            self.dtype = self.nature.dtype or self.dtype

    def value(self, recorder: GraphBuilder, path: int) -> Value:
        """Return one path's option. A number has sizes of 1, so that it still broadcasts."""
        option = self.options[path]
        shape = [1] * self.rank
        if isinstance(option, Number):
            option = as_tensor(option, self.dtype)
            option = option.reshape(shape) if shape else option
        if isinstance(option, Tensor):
            return recorder.value_of(option)
        if option is ABSENT:
            # Nothing reads it. Taking the other's shape keeps the sizes known.
            other = next(each for each in self.options if each is not ABSENT)
            option, shape = 0, [max(size, 0) for size in getattr(other, "_shape", [])]
        with using_mode(None):
            filled = ops.full(shape, option, self.dtype)
        return recorder.value_of(recorder.constant(filled))

    def handle(self, recorder: GraphBuilder, value: Value) -> Tensor:
        """Return a tensor for ``value``, which in a run may be any of the options itself."""
        if not isinstance(recorder, Tracer):
            return recorder.variable(value)
        handle = recorder.variable(value)
        if self.nature.dtype is not None:
            return Number(handle, self.nature)
        if self.nature != TENSOR:
            handle = Disguised(handle, self.nature)
        for option in self.options:
            if isinstance(option, Tensor) and not isinstance(option, Number):
                handle._memory.entangle(recorder.stand_in(option)._memory)
        return handle


class Merge:
    """What the paths left in Python's state, as structures over a list of choices.

    Each path is given by its changes. If ``is_loop``, the paths are "no turn" and "any turn".
    """

    def __init__(self, paths: Sequence[Mapping[Slot, Change]], is_loop: bool = False) -> None:
        self.choices: list[Choice] = []
        self._is_loop = is_loop
        self._changes = {slot: change for path in paths for slot, change in path.items()}
        self._structures = {}
        for slot, change in self._changes.items():
            options = [path[slot].new if slot in path else change.old for path in paths]
            merge = self._variable if isinstance(change.place, Cells) else self.add
            self._structures[slot] = merge(change.label, options)

    def add(self, label: str, options: Sequence[Any]) -> TreeDef:
        """Merge what must have a value whichever path is taken."""
        try:
            if any(option is ABSENT for option in options):
                raise _Mismatch(*options)
            return self._merge(options)
        except _Mismatch as mismatch:
            refuse(self._explain(label, mismatch))

    def _explain(self, label: str, mismatch: _Mismatch) -> str:
        first, second = (*map(show, mismatch.args), "unassigned")[:2]
        what = "the result" if label == RESULT else label
        where = "depending on how often a loop runs" if self._is_loop else "depending on a branch"
        return (
            f"{what} holds {first} or {second}, {where} that a tensor controls. A graph can "
            "choose only between tensors of one dtype and rank, or numbers."
        )

    def _variable(self, name: str, held: Sequence[Any]) -> TreeDef:
        flags = [each.is_assigned if type(each) is Partial else each is not ABSENT for each in held]
        options = [each.value if type(each) is Partial else each for each in held]
        for option in options:
            if isinstance(option, Unusable) or all(each is ABSENT for each in options):
                return Static(option)
        count = len(self.choices)
        try:
            structure = self._merge(options)
        except _Mismatch as mismatch:
            del self.choices[count:]
            return Static(Unusable(self._explain(name, mismatch)))
        if all(flag is True for flag in flags):
            return structure
        return Partial, None, (self._merge(flags), structure, Static(name))

    def _merge(self, options: Sequence[Any]) -> TreeDef:
        first, *others = present = [each for each in options if each is not ABSENT]
        # An object that one trace of a loop's body makes cannot stand for those of other turns.
        is_shared = isinstance(first, PLAIN) or not (self._is_loop or holds_variable(first))
        if all(Static(each) == Static(first) for each in others) and (others or is_shared):
            return Static(first)
        found: list[Any] = list(map(children, present))
        if not all(found):
            return self._choice(options)
        pairs = zip(present, found, strict=True)
        if len({(type(each), keys, len(items)) for each, (keys, items) in pairs}) > 1:
            raise _Mismatch(*present)
        keys, count, rows = found[0][0], len(found[0][1]), (items for _, items in found)
        table = [[ABSENT] * count if each is ABSENT else next(rows) for each in options]
        return type(first), keys, tuple(map(self._merge, zip(*table, strict=True)))

    def _choice(self, options: Sequence[Any]) -> int:
        """Return the position of a choice. Names for one tensor on every path stay so."""
        for at, choice in enumerate(self.choices):
            if isinstance(options[-1], Tensor) and all(map(operator.is_, choice.options, options)):
                return at
        self.choices.append(Choice(options))
        return len(self.choices) - 1

    def outline(self) -> Any:
        """Return what is equal for two merges whose choices correspond."""
        structures = [
            (slot, None if isinstance(getattr(each, "value", None), Unusable) else each)
            for slot, each in self._structures.items()
        ]
        return structures, [(choice.dtype, choice.rank, choice.nature) for choice in self.choices]

    def store(self, recorder: GraphBuilder, values: Sequence[Value]) -> list[Tensor]:
        """Assign the state, given the Value of each choice, and return the choices' tensors."""
        pairs = zip(self.choices, values, strict=True)
        tensors = [choice.handle(recorder, value) for choice, value in pairs]
        for slot, change in self._changes.items():
            change.put(unflatten(self._structures[slot], tensors))
        return tensors
