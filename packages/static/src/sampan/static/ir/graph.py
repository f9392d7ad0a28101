"""The IR in which every program, traced function and branch is analyzed and run.

It is in SSA form: a Value is assigned once. Only persistent state changes, through ops that
declare what they mutate, and those keep their order among the instructions that read that state.
"""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from sampan.core import DType, Tensor
from sampan.core.dispatch.op import Op, Role
from sampan.core.dispatch.shape_inference import (
    UNKNOWN,
    Spec,
    product,
    with_symbols,
    without_symbols,
)
from sampan.core.dispatch.source_location import Location
from sampan.core.symbolic import Expr, UndecidedError, symbol

__all__ = [
    "DynamicInt",
    "Graph",
    "Instruction",
    "Location",
    "Value",
    "free_values",
    "in_order",
    "substitute",
]

# Inference tracks the elements of integer tensors up to this size.
_MAX_TRACKED = 64

SCALAR_TYPES = frozenset({bool, int, float, str, type(None), DType})
"""What most attributes are, or hold. A walk over attributes passes these by without a call."""


class _SpecField:
    """Splits a Spec that may have symbols into a Value's ``spec`` and ``shape``."""

    # Without this method, a read finds the instance's own entry and calls no Python.
    if TYPE_CHECKING:

        def __get__(self, value: Value | None, owner: object = None) -> Spec: ...

    def __set__(self, value: Value, spec: Spec) -> None:
        shape = spec.shape
        plain = without_symbols(shape) if Expr in map(type, shape) else shape
        value.__dict__["spec"] = Spec(plain, spec.dtype)
        value.shape = with_symbols(shape) if UNKNOWN in shape else tuple(shape)


@dataclasses.dataclass(eq=False, repr=False)
class Value:
    """A tensor that exists when the graph runs.

    ``spec`` has UNKNOWN where ``shape`` has an expression of symbols. So a Value that is made from
    another's ``spec``, such as the one that a loop carries, shares none of its symbols.
    """

    name: str
    spec: _SpecField = _SpecField()
    constant: Tensor | None = None
    # Fetches a tensor that lives outside the graph, such as a captured one, at each run.
    source: Callable[[], Tensor] | None = None
    # Whether it lives in a Scope under its name.
    persistable: bool = False
    stop_gradient: bool = True
    # Whether `stop_gradient` was chosen, and not just inherited from constant inputs.
    blocks_gradient: bool = False
    # For variable-length sequences: at each level, the offsets that divide its rows.
    lod: tuple[Value, ...] = ()
    # The integers in a shape, or in what is computed from shapes, as an array of objects.
    elements: Any = dataclasses.field(default=None, init=False)
    shape: tuple[Any, ...] = dataclasses.field(init=False)

    def integers(self) -> Any:
        """Return `elements`, or those of a small constant, or None if there is no telling."""
        if self.constant is not None and is_shape_like(self):
            return self.constant._array().astype(object)
        return None if self.is_state else self.elements

    @property
    def is_state(self) -> bool:
        """Whether the tensor outlives a run."""
        return self.persistable or self.source is not None

    def __repr__(self) -> str:
        if self.constant is not None and self.constant.ndim == 0:
            return (
                f"{self.constant.item():g}"
                if self.spec.dtype.is_floating_point
                else f"{self.constant.item()}"
            )
        return self.name


def is_shape_like(value: Value) -> bool:
    """Return whether ``value`` is like a shape, so that inference may track its elements."""
    is_wide = value.spec.dtype in (DType.INT32, DType.INT64)
    return is_wide and 0 <= product(value.spec.shape) <= _MAX_TRACKED


class DynamicInt:
    """An integer attribute that is the one element of a Value, and so unknown until the run.

    It compares as its `size` does, and refuses arithmetic, which would leave no Value to read.
    """

    def __init__(self, value: Value) -> None:
        self.value, self._own = value, symbol(signed=True)

    @property
    def size(self) -> Any:
        """What inference takes it for. That is a symbol of its own unless it comes from shapes."""
        value = self.value
        if value.integers() is None and not value.is_state:
            value.elements = np.full([1] * value.spec.ndim, self._own, object)
        return self._own if (known := value.integers()) is None else known.item()

    def __lt__(self, other: Any) -> Any:
        return self.size < other

    def __le__(self, other: Any) -> Any:
        return self.size <= other

    def __gt__(self, other: Any) -> Any:
        return self.size > other

    def __ge__(self, other: Any) -> Any:
        return self.size >= other

    def _as_attribute(self) -> DynamicInt:
        return self

    def _refuse(self, *_: object) -> NoReturn:
        raise UndecidedError(
            f"{self} is not known until the program runs, but is needed to build it. Give this "
            f"op a fixed number.\n  {Location.of_caller()}"
        )

    __index__ = __neg__ = __abs__ = __add__ = __radd__ = __sub__ = __rsub__ = _refuse
    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _refuse
    __mod__ = __rmod__ = __pow__ = __rpow__ = _refuse

    def __repr__(self) -> str:
        return f"int({self.value})"


def map_dynamic(function: Callable[[DynamicInt], Any], attribute: Any) -> Any:
    """Return an attribute with ``function`` applied to each DynamicInt in it."""
    if type(attribute) is tuple:
        if SCALAR_TYPES.issuperset(map(type, attribute)):
            return attribute
        return tuple(
            [x if type(x) in SCALAR_TYPES else map_dynamic(function, x) for x in attribute]
        )
    return function(attribute) if isinstance(attribute, DynamicInt) else attribute


def in_order(op: Op[Any], named: Mapping[str, Any]) -> list[Any]:
    """Return the arguments of a call of ``op`` from their names, which must all be its own."""
    if len(named) != len(op.parameters):
        raise TypeError(f"{op.name}: the arguments {list(named)} are not its parameters.")
    return [named[name] for name in op.parameter_names]


@dataclasses.dataclass(eq=False, repr=False)
class Instruction:
    """One call of an op, with Values for its inputs, already promoted.

    It never changes, and neither do its arguments, so what every pass asks of it is found once.
    """

    op: Op[Any]
    arguments: Sequence[Any]
    outputs: Sequence[Value]
    returns_list: bool
    location: Location

    def __post_init__(self) -> None:
        arguments = self.arguments
        self._operands: list[tuple[int, Value]] = []
        self._reads: list[Value] = []
        for at, _, is_list in self.op.inputs:
            for value in arguments[at] if is_list else (arguments[at],):
                if value is not None:
                    self._operands.append((at, value))
                    self._reads.append(value)
        self._dynamic: list[DynamicInt] = []
        for at in self.op.attribute_positions:
            if type(arguments[at]) not in SCALAR_TYPES:
                map_dynamic(self._dynamic.append, arguments[at])
        self._reads += self.dynamic_ints()
        self._args: types.SimpleNamespace | None = None

    @property
    def args(self) -> types.SimpleNamespace:
        """The arguments by the names of the op's parameters, as in ``args.axis``."""
        if self._args is None:
            self._args = types.SimpleNamespace()
            vars(self._args).update(zip(self.op.parameter_names, self.arguments, strict=True))
        return self._args

    def with_args(self, **changes: Any) -> Instruction:
        """Return a copy in which the named arguments are replaced."""
        return self.with_arguments(in_order(self.op, vars(self.args) | changes))

    def with_arguments(self, arguments: Sequence[Any]) -> Instruction:
        """Return a copy in which all the arguments are replaced."""
        return Instruction(self.op, arguments, self.outputs, self.returns_list, self.location)

    def subgraphs(self) -> list[Graph]:
        """Return the graphs among the attributes, such as the bodies of a branch."""
        attributes = [self.arguments[at] for at in self.op.attribute_positions]
        nested = [
            x if isinstance(x, tuple) else [x] for x in attributes if type(x) not in SCALAR_TYPES
        ]
        return [each for items in nested for each in items if isinstance(each, Graph)]

    def operands(self) -> Iterator[tuple[int, Value]]:
        """Yield each tensor input with the position of its parameter."""
        return iter(self._operands)

    def dynamic_ints(self) -> list[Value]:
        """Return the Values that attributes take their integers from."""
        return [each.value for each in self._dynamic] if self._dynamic else []

    def reads(self) -> list[Value]:
        """Return every Value that must exist for this to run."""
        return self._reads.copy()

    def mutates(self) -> list[Value]:
        """Return the inputs that this overwrites."""
        if not self.op.is_mutating:
            return []
        return [value for at, value in self._operands if self.op.parameters[at].is_mutated]

    def bind(self, tensor_of: Callable[[Value], Tensor]) -> list[Any]:
        """Return the arguments with which to call the op."""
        resolved = tuple(self.arguments)
        if self._dynamic:
            resolved = map_dynamic(lambda each: tensor_of(each.value)._as_attribute(), resolved)
        return self.op.map_inputs(lambda v, _: None if v is None else tensor_of(v), resolved)

    def origin(self) -> str:
        """Return what an error should add, so that a user can find this instruction."""
        written, read = [*self.outputs, *self.mutates()], self.reads()
        names = [
            ", ".join(map(repr, values[:4])) + ", ..." * (len(values) > 4)
            for values in (written, read)
        ]
        return f"The op was made at {self.location}. It writes [{names[0]}] from [{names[1]}]."

    def __repr__(self) -> str:
        pairs = zip(self.op.parameters, self.arguments, strict=True)
        arguments = ", ".join(
            f"{parameter.name}={value!r}" if parameter.role is Role.ATTRIBUTE else repr(value)
            for parameter, value in pairs
        )
        results = ", ".join(f"{v.name}: {v.spec.dtype.label}{v.spec.shape}" for v in self.outputs)
        return f"{results}{' = ' if results else ''}{self.op.name}({arguments})"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A function from ``inputs`` to ``outputs``. All else that it reads is constant."""

    inputs: Sequence[Value]
    instructions: Sequence[Instruction]
    outputs: Sequence[Value]

    def __repr__(self) -> str:
        lines = "".join(f"\n{instruction}" for instruction in self.instructions)
        body = f"{lines}\nreturn {list(self.outputs)}".replace("\n", "\n    ")
        return f"graph({str(list(self.inputs))[1:-1]}):{body}"


def free_values(instructions: Sequence[Instruction], outputs: Iterable[Value]) -> list[Value]:
    """Return the Values that are read or returned but neither made here nor constant, in order."""
    made = {value for instruction in instructions for value in instruction.outputs}
    used = [value for instruction in instructions for value in instruction.reads()]
    used += outputs
    return [value for value in dict.fromkeys(used) if value not in made and value.constant is None]


def substitute(instruction: Instruction, new: Mapping[Value, Value]) -> Instruction:
    """Return the instruction with some of the Values that it reads replaced."""
    arguments = map_dynamic(
        lambda dynamic: type(dynamic)(new.get(dynamic.value, dynamic.value)),
        tuple(instruction.arguments),
    )
    bound = instruction.op.map_inputs(lambda value, _: new.get(value, value), arguments)
    return instruction.with_arguments(bound)
