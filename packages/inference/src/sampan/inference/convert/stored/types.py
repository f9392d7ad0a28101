"""The types of the arguments in a ``sampan_op``, each of which checks what a file holds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from sampan.core import DType, Tensor
from sampan.core.arguments import as_operand
from sampan.core.ops.assertions import checked
from sampan.static.ir.graph import DynamicInt


class StoredType(NamedTuple):
    """``accepts`` takes a value, and the rank of the op's first tensor."""

    description: str
    accepts: Callable[[Any, int], bool]
    convert: Callable[[Any], Any] = lambda value: value


def _instance(description: str, *kinds: type, convert: Any = lambda value: value) -> StoredType:
    return StoredType(description, lambda value, _: isinstance(value, kinds), convert)


def integer(least: int = -(2**63), most: int = 2**63 - 1) -> StoredType:
    """An integer in a closed range. One that comes from a tensor is checked at each run."""
    description = f"an integer from {least} to {most}"

    def convert(value: Any) -> Any:
        if not isinstance(value, DynamicInt) or (least, most) == (-(2**63), 2**63 - 1):
            return value if isinstance(value, DynamicInt) else int(value)
        x = as_operand(value)
        return checked(x, (x >= least) & (x <= most), f"{{}} is not {description}.")._as_attribute()

    return StoredType(
        description,
        lambda n, _: isinstance(n, DynamicInt) or (isinstance(n, int) and least <= n <= most),
        convert,
    )


def choice(*options: Any) -> StoredType:
    """One of ``options``."""
    return StoredType(
        f"one of {list(options)}",
        lambda value, _: isinstance(value, (int, str)) and value in options,
    )


def optional(kind: StoredType) -> StoredType:
    """``kind`` or None."""
    return StoredType(
        f"{kind.description}, or None",
        lambda value, rank: value is None or kind.accepts(value, rank),
        lambda value: None if value is None else kind.convert(value),
    )


def sequence(kind: StoredType, length: int | None = None, make: type = tuple) -> StoredType:
    """Any number of ``kind``, or just ``length``."""
    return StoredType(
        f"a list{'' if length is None else f' of {length}'}, each {kind.description}",
        lambda items, rank: (
            isinstance(items, tuple)
            and length in (None, len(items))
            and all(kind.accepts(item, rank) for item in items)
        ),
        lambda items: make(map(kind.convert, items)),
    )


TENSOR = _instance("a tensor", Tensor)
MAYBE = optional(TENSOR)
TENSORS = sequence(TENSOR, make=list)
KEY = _instance("a random key", Tensor)
"""Never stored, since a loaded model draws its own."""

BOOL = _instance("true or false", int, type(None), convert=bool)
FLOAT = _instance("a number", int, float, convert=float)
TEXT = _instance("text", str)
DTYPE = _instance("a dtype", DType)
INT, COUNT, SIZE = integer(), integer(0), integer(1)
AXIS = StoredType(
    "an axis of the first tensor", lambda axis, rank: type(axis) is int and 0 <= axis < max(rank, 1)
)
