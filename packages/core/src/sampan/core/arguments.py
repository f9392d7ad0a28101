"""Turns the many ways of writing an argument into the one that an op's attribute takes."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np

from sampan.core.dispatch.shape_inference import any_below
from sampan.core.dtypes import DType, Kind
from sampan.core.tensor import Tensor

IntLike: TypeAlias = "int | Tensor"
IntsLike: TypeAlias = "IntLike | Sequence[IntLike]"


def as_int(op: str, name: str, value: Any) -> int:
    """Return an integer, or the one that a tensor holds."""
    if type(value) is int:
        return value
    try:
        # A graph's integers that only a run can tell have this method too.
        is_tensor = hasattr(value, "_as_attribute")
        return value._as_attribute() if is_tensor else operator.index(value)
    except TypeError:
        raise TypeError(f"{op}: {name} is {value!r}, but must be an integer.") from None


def as_count(op: str, name: str, value: Any) -> int:
    """Like `as_int`, for an integer that decides which ops a graph has, and so must be known."""
    return operator.index(as_int(op, name, value))


def as_ints(op: str, name: str, value: Any) -> tuple[int, ...]:
    """Return a tuple from an integer, or from a sequence or 1-D tensor of them."""
    is_sequence = isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0
    items = value if is_sequence else [value]
    return tuple([n if type(n) is int else as_int(op, f"an element of {name}", n) for n in items])


def as_operand(number: Any) -> Any:
    """Return what `as_int` gave, fit for arithmetic: a 0-D tensor if only a run can tell it."""
    return number if isinstance(number, int) else number._as_operand()


def as_shape(op: str, shape: Any) -> tuple[int, ...]:
    """Return the shape of a new tensor."""
    sizes = as_ints(op, "shape", shape)
    if any_below(sizes, 0):
        raise ValueError(
            f"{op}: shape is {list(sizes)}, but each size is expected to be no less than 0."
        )
    return sizes


def as_axis(op: str, axis: Any, ndim: int, name: str = "axis") -> int:
    """Return ``axis`` counted from the front. As in Paddle, a 0-D tensor takes 0 and -1."""
    index, limit = operator.index(as_int(op, name, axis)), ndim or 1
    if not -limit <= index < limit:
        raise ValueError(
            f"{op}: {name} is {index}, but must be in the range [{-limit}, {limit}) "
            f"for {ndim} dimensions."
        )
    return index + limit if index < 0 else index


def as_axes(op: str, axes: Any, ndim: int, name: str = "axis") -> tuple[int, ...]:
    """Return distinct axes counted from the front, and none for a 0-D tensor."""
    result = tuple([as_axis(op, axis, ndim, name) for axis in as_ints(op, name, axes)])
    if len(set(result)) < len(result):
        raise ValueError(f"{op}: {name} is {axes}, which names an axis twice.")
    return result if ndim else ()


def as_number(op: str, name: str, value: Any) -> Any:
    """Return a Python number from one, or from a NumPy scalar or a one-element array or tensor."""
    if isinstance(value, (np.generic, np.ndarray, Tensor)) and value.size == 1:
        value = value.item()
    if not isinstance(value, (int, float, complex)):
        raise TypeError(f"{op}: {name} is {value!r}, but must be a scalar number.")
    return value


def as_element(op: str, name: str, value: Any, dtype: DType) -> complex:
    """Return ``value`` as a Python number of the kind of ``dtype``, if that dtype can hold it.

    An integer dtype drops the fraction, and a floating-point one overflows to infinity.
    """
    number = as_number(op, name, value)
    if dtype.kind is Kind.COMPLEX:
        return complex(number)
    if dtype.kind is Kind.BOOL:
        return bool(number)
    if not number.imag:
        if dtype.kind is Kind.FLOATING:
            return float(number.real)
        lowest = 0 if dtype is DType.UINT8 else -(256**dtype.itemsize) // 2
        if lowest - 1 < number.real < lowest + 256**dtype.itemsize:
            return int(number.real)
    raise ValueError(f"{op}: {name} is {number}, which is out of range for {dtype.label}.")


def require_tensors(op: str, **values: object) -> None:
    """Raise unless each named value is a Tensor."""
    for name, value in values.items():
        if not isinstance(value, Tensor):
            raise TypeError(
                f"{op}: {name} must be a Tensor, not {type(value).__name__}. to_tensor makes one."
            )


def require_choice(op: str, name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless ``value`` is one of ``choices``."""
    if value not in choices:
        raise ValueError(f"{op}: {name} is {value!r}, but must be one of {list(choices)}.")


def require_rank(op: str, x: Tensor, ranks: Collection[int]) -> None:
    """Raise unless ``x`` is a tensor whose number of dimensions is in ``ranks``."""
    if not isinstance(x, Tensor) or x.ndim not in ranks:
        require_tensors(op, input=x)
        wanted = " or ".join(f"{rank}D" for rank in ranks)
        raise ValueError(f"{op}: expected {wanted} input, but got shape {x.shape}.")


def as_list(value: Any) -> list[Any]:
    """Return the items of a list or a tuple, none for None, or else the value alone."""
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]
