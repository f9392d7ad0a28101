"""Python's numbers whose values only a run can tell: 0-D tensors that compute as Python does."""

from __future__ import annotations

import itertools
import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from sampan.core import DType, Tensor, get_default_dtype, ops
from sampan.core.dtypes import DTypeLike, dtype_or_default
from sampan.jit.ast_transform.effects import raise_if
from sampan.jit.errors import refuse
from sampan.jit.session import Session
from sampan.jit.tracer.aliasing import Memory
from sampan.jit.tracer.handles import Traced, is_asked_by_user
from sampan.kernels import _native
from sampan.static import Variable

_DTYPES = {bool: DType.BOOL, int: DType.INT64, float: DType.FLOAT64}


class Nature(NamedTuple):
    """The types that something may have in eager code, and whether it is never negative."""

    types: frozenset[type]
    is_natural: bool = False

    @staticmethod
    def of(*options: Any) -> Nature:
        """Return what holds for all of these tensors and numbers."""
        natures = list(map(_nature, options))
        types = frozenset(kind for each in natures for kind in each.types)
        return Nature(types, all(each.is_natural for each in natures))

    @property
    def dtype(self) -> DType | None:
        """The dtype that holds any of the types, or None unless they are Python's numbers."""
        if not self.types <= _DTYPES.keys():
            return None
        return max((_DTYPES[kind] for kind in self.types), key=lambda dtype: dtype.kind)


def _nature(x: Any) -> Nature:
    if isinstance(x, Disguised):
        return x.nature
    if isinstance(x, Tensor):
        return TENSOR
    return Nature(frozenset({type(x)}), isinstance(x, (int, float)) and bool(x >= 0))


TENSOR = Nature(frozenset({Tensor}))
BOOL, SIZE = Nature(frozenset({bool}), True), Nature(frozenset({int}), True)
INT, FLOAT = Nature(frozenset({int})), Nature(frozenset({float}))


class Disguised(Traced):
    """A tensor in place of what is a number in eager code, in some runs at least."""

    def __init__(self, x: Traced, nature: Nature) -> None:
        super().__init__(x._tracer, Memory(x._value))
        self.nature = nature

    @property
    def _is_live(self) -> bool:
        return _native.get_mode() is self._tracer

    def __hash__(self) -> int:
        if is_asked_by_user() and self._is_live:
            refuse("a number that only a run can tell is a key of a dict or a member of a set.")
        return object.__hash__(self)

    def _text(self) -> str:
        # A check on an unknown size should not keep a model from being saved.
        if (session := Session.current()) and session.messages and not session.is_strict:
            return "?"
        refuse("a number that only a run can tell is turned into text. Pass it to print as it is.")

    def __repr__(self) -> str:
        return self._text() if is_asked_by_user() and self._is_live else super().__repr__()

    def __format__(self, format_spec: str) -> str:
        return self._text() if is_asked_by_user() and self._is_live else super().__repr__()


class Number(Disguised):
    """A bool, an int or a float. Ops see a float in the default dtype, as they see Python's."""

    __hash__ = Disguised.__hash__

    def __init__(self, exact: Traced, nature: Nature) -> None:
        is_float = nature.dtype is DType.FLOAT64
        super().__init__(_cast(exact, get_default_dtype()) if is_float else exact, nature)
        self._exact = exact._value

    @property
    def exact(self) -> Traced:
        """A plain tensor with all of Python's precision."""
        return self._tracer.variable(self._exact)

    def decide(self) -> bool | None:
        """Return its truth for the sizes of the call that is traced, which the trace then assumes.

        Return None if it does not follow from those, or if the trace must serve all sizes.
        """
        return self._tracer.sizes.assume(self._tracer.recorded(), self._exact)

    def __bool__(self) -> bool:
        decided = self.decide()
        return bool(self.exact) if decided is None else decided

    def _known(self, wanted: str) -> Tensor:
        return self.exact._known(wanted)

    def _as_attribute(self) -> Any:
        if not {int, float} <= self.nature.types:
            return super()._as_attribute()
        raise_if(self.exact != self.exact.floor(), TypeError("A float is given for an integer."))
        return self.exact.astype("int64")._as_attribute()

    def __neg__(self) -> Any:
        return -1 * self

    def __pos__(self) -> Any:
        return 1 * self

    def __invert__(self) -> Any:
        return self ^ -1

    def __abs__(self) -> Any:
        signed = +self
        return number(signed.exact.abs(), signed.nature._replace(is_natural=True))

    def _whole(self, rounding: Callable[[Tensor], Tensor]) -> Any:
        whole = rounding(self.exact) if float in self.nature.types else self.exact
        return number(whole, SIZE if self.nature.is_natural else INT)

    def __floor__(self) -> Any:
        return self._whole(ops.floor)

    def __ceil__(self) -> Any:
        return self._whole(ops.ceil)

    def __trunc__(self) -> Any:
        return self._whole(lambda x: x)

    def __round__(self, ndigits: int | None = None) -> Any:
        if ndigits is not None:
            refuse("a number that only a run can tell is rounded to decimal places.")
        return self._whole(_round_to_even)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self


def _cast(x: Any, dtype: DTypeLike | None) -> Any:
    return x if x.dtype is dtype_or_default(dtype) else x.astype(dtype)


def _round_to_even(x: Tensor) -> Tensor:
    low = ops.floor(x)
    goes_up = (x - low > 0.5) | ((x - low == 0.5) & (low % 2 == 1))
    return low + goes_up.astype(x.dtype)


def number(x: Any, nature: Nature) -> Any:
    """Return a 0-D tensor as a number of this nature. In a program, it stays a variable."""
    if isinstance(x, Traced):
        return Number(_cast(x, nature.dtype), nature)
    is_float = nature.dtype is DType.FLOAT64
    return _cast(x, get_default_dtype() if is_float else nature.dtype)


def is_number(x: Any) -> bool:
    """Return whether ``x`` is a bool, an int or a float in eager code."""
    return isinstance(x, Number) or type(x) in _DTYPES


def as_tensor(x: Any, dtype: DType | None) -> Any:
    """Return a number as a plain 0-D tensor."""
    return _cast(x.exact, dtype) if isinstance(x, Number) else ops.full([], x, dtype)


def select(condition: Any, first: Any, second: Any) -> Any:
    """Return the number ``first if condition else second``."""
    if not isinstance(condition, Variable):
        return first if condition else second
    nature = Nature.of(first, second)
    options = (as_tensor(each, nature.dtype) for each in (first, second))
    return number(ops.where(condition, *options), nature)


def _samples(x: Any, with_negatives: bool) -> Iterable[Any]:
    if not isinstance(x, Number):
        return [x]
    signs = (1, -1) if with_negatives and not x.nature.is_natural else (1,)
    return [kind(sign) for kind in x.nature.types for sign in signs]


def _compute(name: str, x: Any, y: Any) -> Any:
    """Apply an operator to two numbers. Python shows the result's types on samples."""
    function, given = getattr(operator, f"__{name}__"), Nature.of(x, y)
    # An int to a negative power is a float.
    pairs = itertools.product(_samples(x, False), _samples(y, name == "pow"))
    types = frozenset(type(function(*pair)) for pair in pairs)
    nature = Nature(types, types == {bool} or (given.is_natural and name != "sub"))
    dtype = Nature(types | given.types).dtype
    if dtype is None:
        refuse("a number that only a run can tell may become complex.")
    left, right = as_tensor(x, dtype), as_tensor(y, dtype)
    if name in ("truediv", "floordiv", "mod") and isinstance(y, Number):
        raise_if(right == 0, ZeroDivisionError("division by zero"))
    result = function(left, right)
    if name == "pow" and dtype is DType.FLOAT64 and not given.is_natural:
        raise_if((left == 0) & (right < 0), ZeroDivisionError("0 is raised to a negative power"))
        is_complex = (left < 0) & (right != ops.floor(right))
        raise_if(is_complex, ValueError("A negative number is raised to a fractional power."))
    return number(result, nature)


def _are_one_size(x: Number, y: Any) -> bool:
    """Return whether both follow from sizes, and are equal in every run."""
    if not isinstance(y, Number):
        return False
    left, right = x._exact.integers(), y._exact.integers()
    return left is not None and right is not None and left.item() == right.item()


def _operator(name: str, is_reflected: bool) -> Callable[[Number, Any], Any]:
    inherited = getattr(Tensor, f"__r{name}__" if is_reflected else f"__{name}__")

    def method(self: Number, other: Any) -> Any:
        if isinstance(other, (np.integer, np.floating, np.bool_)):
            other = other.item()
        if name in ("eq", "ne") and _are_one_size(self, other):
            return name == "eq"
        if is_number(other):
            return _compute(name, *((other, self) if is_reflected else (self, other)))
        if not isinstance(other, (Tensor, np.ndarray, numbers.Number)):
            return NotImplemented
        is_precise = isinstance(other, Tensor) and other.dtype is DType.FLOAT64
        return inherited(self.exact if is_precise else self, other)

    return method


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Number, f"__{_name}__", _operator(_name, False))
for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():  # noqa: SIM905
    setattr(Number, f"__{_name}__", _operator(_name, False))
    setattr(Number, f"__r{_name}__", _operator(_name, True))
