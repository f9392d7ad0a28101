"""Shapes and dtypes without values: what an op's ``infer`` takes and returns.

An ``infer`` has the op's parameters, with a Spec for each tensor. It validates them and raises
without naming the op, which dispatch adds. In a graph, a size or an integer attribute may be an
`Expr` of `sampan.core.symbolic`. A check that this leaves undecided must pass, since the op is
inferred again when it runs. An output's size that depends on the data is UNKNOWN.

UNKNOWN is also how ``Tensor.shape`` shows an `Expr`, so the helpers here take either.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sampan.core.dtypes import DType, Kind
from sampan.core.symbolic import Dim, Expr, certainly, combine, is_known, symbol

UNKNOWN = -1

FLOATING = (Kind.FLOATING,)
INEXACT = (Kind.FLOATING, Kind.COMPLEX)
INTEGRAL = (Kind.BOOL, Kind.INTEGER)
NUMERIC = (Kind.INTEGER, Kind.FLOATING, Kind.COMPLEX)
REAL = (Kind.BOOL, Kind.INTEGER, Kind.FLOATING)


class Spec:
    """A tensor's shape and dtype. The shape is a list, which prints as users know it."""

    __slots__ = ("dtype", "shape")

    def __init__(self, shape: Iterable[Dim], dtype: DType) -> None:
        self.shape: list[Any] = list(shape)
        self.dtype = dtype

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {self.dtype})"


def without_symbols(shape: Iterable[Dim]) -> list[int]:
    """Return a shape as users and files have it."""
    return [UNKNOWN if isinstance(size, Expr) else size for size in shape]


def with_symbols(shape: Iterable[Dim]) -> tuple[Any, ...]:
    """Return a shape with a new symbol for each size that is UNKNOWN."""
    return tuple([symbol() if size == UNKNOWN else size for size in shape])


def dims_match(a: Dim, b: Dim) -> bool:
    """Return whether two sizes are equal, or may turn out to be."""
    return a == b or UNKNOWN in (a, b) or isinstance(a, Expr) or isinstance(b, Expr)


def shapes_match(a: Sequence[Dim], b: Sequence[Dim]) -> bool:
    """Return whether two shapes are equal, or may turn out to be."""
    return len(a) == len(b) and all(map(dims_match, a, b))


def is_divisible(size: Dim, divisor: Dim) -> bool:
    """Return whether ``divisor`` divides a size, or may turn out to."""
    return size == UNKNOWN or dims_match(size % divisor, 0)


def is_outside(number: Dim, low: Dim, high: Dim) -> bool:
    """Return whether ``number`` is surely less than ``low`` or greater than ``high``."""
    if type(number) is type(low) is type(high) is int:
        return not low <= number <= high
    return certainly(number < low) or certainly(number > high)


def any_below(numbers: Iterable[Dim], low: int) -> bool:
    """Return whether one of ``numbers`` is surely less than ``low``."""
    for number in numbers:
        if number < low if type(number) is int else certainly(number < low):
            return True
    return False


def product(sizes: Sequence[Dim]) -> Any:
    """Return the product of ``sizes``, which is UNKNOWN if one of them is and none is zero."""
    return UNKNOWN if UNKNOWN in sizes and 0 not in sizes else math.prod(sizes)


def _broadcast_size(*sizes: int) -> int:
    return next((size for size in sizes if size != 1), 1)


def broadcast_shapes(*shapes: Sequence[Dim]) -> list[Any]:
    """Return the shape that all of ``shapes`` broadcast to."""
    if shapes and shapes.count(shapes[0]) == len(shapes):
        return list(shapes[0])
    result: list[Dim] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            other = result[axis]
            if size in (1, other):
                continue
            if other != 1 and not dims_match(size, other):
                raise ValueError(
                    f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} cannot be "
                    f"broadcast together: the sizes {other} and {size} differ, and neither is 1."
                )
            if isinstance(other, Expr):
                # Either may turn out to be 1, so neither can stand for the result.
                result[axis] = size if is_known(size) else combine(_broadcast_size, [other, size])
            elif other in (1, UNKNOWN):
                result[axis] = size
    return result


def require_kind(kinds: Sequence[Kind], **specs: Spec | None) -> None:
    """Raise unless each named input is absent or has a dtype of one of ``kinds``."""
    for name, spec in specs.items():
        if spec is not None and spec.dtype.kind not in kinds:
            wanted = " or ".join(kind.name.lower() for kind in kinds)
            raise TypeError(f"{name} has dtype {spec.dtype.label}, but must be {wanted}.")


def require_scalars(kinds: Sequence[Kind], **specs: Spec) -> None:
    """Raise unless each named input has one element, of one of ``kinds``."""
    require_kind(kinds, **specs)
    for name, spec in specs.items():
        if not dims_match(product(spec.shape), 1):
            raise ValueError(f"{name} has shape {spec.shape}, but must have one element.")


def require_same_dtype(**specs: Spec | None) -> None:
    """Raise unless the named inputs that are present share a dtype."""
    if len({spec.dtype for spec in specs.values() if spec is not None}) > 1:
        labels = {name: spec.dtype.label for name, spec in specs.items() if spec is not None}
        found = " and ".join(f"{name} is {label}" for name, label in labels.items())
        raise ValueError(f"{found}, but their dtypes must be equal. Convert one with astype.")


def can_broadcast(source: Sequence[Dim], target: Sequence[Dim]) -> bool:
    """Return whether the shape ``source`` broadcasts to ``target``, or may turn out to."""
    pairs = zip(reversed(source), reversed(target), strict=False)
    return len(source) <= len(target) and all(a == 1 or dims_match(a, b) for a, b in pairs)


def require_fit(value: Spec, target: Spec) -> None:
    """Raise unless ``value`` can be written over ``target``."""
    require_same_dtype(value=value, target=target)
    if not can_broadcast(value.shape, target.shape):
        raise ValueError(
            f"a value of shape {value.shape} cannot be broadcast into the shape {target.shape}."
        )


class Elementwise:
    """The inference of an op that broadcasts inputs of one dtype, of one of ``kinds``."""

    def __init__(self, kinds: Sequence[Kind] = tuple(Kind), returns: DType | None = None) -> None:
        self.kinds, self.returns = kinds, returns

    def __call__(self, *arguments: Any) -> Spec:
        """Return the output's spec."""
        specs = [argument for argument in arguments if isinstance(argument, Spec)]
        require_kind(self.kinds, **{"the input": specs[0]})
        shape = broadcast_shapes(*[spec.shape for spec in specs])
        return Spec(shape, self.returns or specs[0].dtype)


def elementwise(
    kinds: Sequence[Kind] = tuple(Kind), returns: DType | None = None
) -> Callable[..., Spec]:
    """Return the inference of an op that broadcasts inputs of one dtype, of one of ``kinds``."""
    return Elementwise(kinds, returns)


def same_as_first(x: Spec, *_: Any) -> Spec:
    """Infer an output with the shape and dtype of the first input."""
    return x
