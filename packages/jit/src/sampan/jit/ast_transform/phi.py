"""Gives each variable one value, where several paths through the code gave it one each.

Pytrees of one structure merge leaf by leaf. Tensors and numbers that differ become a tensor that
the graph chooses. A variable that cannot merge is no error until it is read, since most are not.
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
from sampan.jit.errors import unsupported
from sampan.jit.guards.snapshots import MISSING, ClosureCells, Mutation, Slot
from sampan.jit.tracer.proxy import holds_variable
from sampan.jit.tracer.sym_number import TENSOR, MaybeNumber, PythonType, SymNumber, as_tensor
from sampan.jit.tracer.tracer import Tracer
from sampan.static.control_flow.leaves import show
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.graph import Location, Value


@dataclasses.dataclass(frozen=True, eq=False)
class Undefined:
    """What a variable holds if a graph cannot give it a value."""

    reason: str
    location: Location = dataclasses.field(default_factory=Location.of_caller)


class MaybeUndefined(NamedTuple):
    """What a variable holds if only some paths assign it."""

    is_assigned: Any
    value: Any
    name: str


def result(held: Any) -> Any:
    """Return what a variable holds, given that it was assigned."""
    value = held.value if type(held) is MaybeUndefined else held
    first = value[0] if type(value) is list and value else value
    if isinstance(first, Undefined):
        unsupported(first.reason, first.location)
    return value


def read(held: Any) -> Any:
    """Return what a variable holds. A run in which it was not assigned fails, as Python does."""
    if type(held) is MaybeUndefined:
        error = UnboundLocalError(f"{held.name} is read, but this run has not assigned it.")
        raise_if(ops.logical_not(held.is_assigned), error)
    return result(held)


class _Mismatch(Exception):
    """Holds the values that cannot merge."""


def _spec(option: Any) -> Spec:
    with using_mode(None):
        tensor = option if isinstance(option, Tensor) else to_tensor(option)
    return Spec([1] * tensor.ndim, tensor.dtype)


class Phi:
    """Tensors or numbers, one for each path, that become one tensor."""

    def __init__(self, options: Sequence[Any]) -> None:
        present = [each for each in options if each is not MISSING]
        if not all(isinstance(each, (Tensor, numbers.Number, np.bool_)) for each in present):
            raise _Mismatch(*present)
        self.pytype = PythonType.of(*present)
        specs = list(map(_spec, present))
        are_tensors = [isinstance(each, Tensor) and type(each) is not SymNumber for each in present]
        tensors = list(itertools.compress(specs, are_tensors))
        # Before Paddle 2.5 an element had the shape [1], so code of that time mixes the two.
        shapes = {tuple(each.shape) for each in itertools.compress(present, are_tensors)}
        if shapes == {(), (1,)}:
            tensors = [Spec([1], each.dtype) for each in tensors]
        spec = max(tensors or specs, key=lambda each: each.dtype.kind)
        if any((each.dtype, each.ndim) != (spec.dtype, spec.ndim) for each in tensors) or any(
            each.dtype.kind > spec.dtype.kind for each in specs
        ):
            raise _Mismatch(*present)
        self.options, self.dtype, self.rank = options, spec.dtype, spec.ndim
        if isinstance(current_builder(), Tracer):
            self.dtype = self.pytype.dtype or self.dtype

    def value(self, builder: GraphBuilder, path: int) -> Value:
        """Return one path's option. A number has sizes of 1, so that it still broadcasts."""
        option = self.options[path]
        shape = [1] * self.rank
        if isinstance(option, SymNumber):
            option = as_tensor(option, self.dtype)
        if isinstance(option, Tensor):
            return builder.value_of(option if option.ndim == self.rank else option.reshape(shape))
        if option is MISSING:
            # Nothing reads it. Taking the other's shape keeps the sizes known.
            other = next(each for each in self.options if each is not MISSING)
            option, shape = 0, [max(size, 0) for size in getattr(other, "_shape", [])]
        with using_mode(None):
            filled = ops.full(shape, option, self.dtype)
        return builder.value_of(builder.constant(filled))

    def proxy(self, builder: GraphBuilder, value: Value) -> Tensor:
        """Return a tensor for ``value``, which in a run may be any of the options itself."""
        if not isinstance(builder, Tracer):
            return builder.variable(value)
        proxy = builder.variable(value)
        if self.pytype.dtype is not None:
            return SymNumber(proxy, self.pytype)
        if self.pytype != TENSOR:
            proxy = MaybeNumber(proxy, self.pytype)
        for option in self.options:
            if not isinstance(option, Tensor) or isinstance(option, SymNumber):
                continue
            # As in Paddle, a saved branch copies a constant, such as a detector's stand-in box.
            if not (builder.is_export and type(option) is Tensor):
                proxy._storage.may_alias(builder.proxy_of(option)._storage)
        return proxy


class StateMerge:
    """What the paths left in Python's state, as structures over a list of phis.

    Each path is given by its changes. If ``is_loop``, the paths are "no iteration" and "any
    iteration".
    """

    def __init__(self, paths: Sequence[Mapping[Slot, Mutation]], is_loop: bool = False) -> None:
        self.phis: list[Phi] = []
        self._is_loop = is_loop
        self._changes = {slot: change for path in paths for slot, change in path.items()}
        self._treedefs = {}
        for slot, change in self._changes.items():
            options = [path[slot].new if slot in path else change.old for path in paths]
            merge = self._variable if isinstance(change.place, ClosureCells) else self.add
            self._treedefs[slot] = merge(change.label, options)

    def add(self, label: str, options: Sequence[Any]) -> TreeDef:
        """Merge what must have a value whichever path is taken."""
        try:
            if any(option is MISSING for option in options):
                raise _Mismatch(*options)
            return self._merge(options)
        except _Mismatch as mismatch:
            unsupported(self._explain(label, mismatch))

    def _explain(self, label: str, mismatch: _Mismatch) -> str:
        first, second = (*map(show, mismatch.args), "unassigned")[:2]
        what = "the result" if label == RESULT else label
        where = "depending on how often a loop runs" if self._is_loop else "depending on a branch"
        return (
            f"{what} holds {first} or {second}, {where} that a tensor controls. A graph can "
            "choose only between tensors of one dtype and rank, or numbers."
        )

    def _variable(self, name: str, held: Sequence[Any]) -> TreeDef:
        flags = [
            each.is_assigned if type(each) is MaybeUndefined else each is not MISSING
            for each in held
        ]
        options = [each.value if type(each) is MaybeUndefined else each for each in held]
        for option in options:
            if isinstance(option, Undefined) or all(each is MISSING for each in options):
                return Static(option)
        count = len(self.phis)
        try:
            treedef = self._merge(options)
        except _Mismatch as mismatch:
            del self.phis[count:]
            return Static(Undefined(self._explain(name, mismatch)))
        if all(flag is True for flag in flags):
            return treedef
        return MaybeUndefined, None, (self._merge(flags), treedef, Static(name))

    def _merge(self, options: Sequence[Any]) -> TreeDef:
        first, *others = present = [each for each in options if each is not MISSING]
        # An object that one trace of a loop's body makes cannot stand for those of other
        # iterations.
        is_shared = isinstance(first, PLAIN) or not (self._is_loop or holds_variable(first))
        if all(Static(each) == Static(first) for each in others) and (others or is_shared):
            return Static(first)
        found: list[Any] = list(map(children, present))
        if not all(found):
            return self._phi(options)
        pairs = zip(present, found, strict=True)
        if len({(type(each), keys, len(items)) for each, (keys, items) in pairs}) > 1:
            raise _Mismatch(*present)
        keys, count, rows = found[0][0], len(found[0][1]), (items for _, items in found)
        table = [[MISSING] * count if each is MISSING else next(rows) for each in options]
        return type(first), keys, tuple(map(self._merge, zip(*table, strict=True)))

    def _phi(self, options: Sequence[Any]) -> int:
        """Return the position of a phi. Names for one tensor on every path stay so."""
        for at, phi in enumerate(self.phis):
            if isinstance(options[-1], Tensor) and all(map(operator.is_, phi.options, options)):
                return at
        self.phis.append(Phi(options))
        return len(self.phis) - 1

    def outline(self) -> Any:
        """Return what is equal for two merges whose phis correspond."""
        treedefs = [
            (slot, None if isinstance(getattr(each, "value", None), Undefined) else each)
            for slot, each in self._treedefs.items()
        ]
        return treedefs, [(phi.dtype, phi.rank, phi.pytype) for phi in self.phis]

    def store(self, builder: GraphBuilder, values: Sequence[Value]) -> list[Tensor]:
        """Assign the state, given the Value of each phi, and return the phis' tensors."""
        pairs = zip(self.phis, values, strict=True)
        tensors = [phi.proxy(builder, value) for phi, value in pairs]
        for slot, change in self._changes.items():
            change.put(unflatten(self._treedefs[slot], tensors))
        return tensors
