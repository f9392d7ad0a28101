"""Symbolic numbers: 0-D tensors that compute as Python does."""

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
from sampan.jit.context import TracingContext
from sampan.jit.errors import unsupported
from sampan.jit.tracer.functionalization import Storage
from sampan.jit.tracer.proxy import Proxy, is_called_by_user
from sampan.kernels import _native
from sampan.static import Variable

_DTYPES = {bool: DType.BOOL, int: DType.INT64, float: DType.FLOAT64}


class PythonType(NamedTuple):
    """The types that something may have in eager code, and whether it is never negative."""

    types: frozenset[type]
    is_nonnegative: bool = False

    @staticmethod
    def of(*options: Any) -> PythonType:
        """Return what holds for all of these tensors and numbers."""
        pytypes = list(map(_python_type, options))
        types = frozenset(kind for each in pytypes for kind in each.types)
        return PythonType(types, all(each.is_nonnegative for each in pytypes))

    @property
    def dtype(self) -> DType | None:
        """The dtype that holds any of the types, or None unless they are Python's numbers."""
        if not self.types <= _DTYPES.keys():
            return None
        return max((_DTYPES[kind] for kind in self.types), key=lambda dtype: dtype.kind)


def _python_type(x: Any) -> PythonType:
    if isinstance(x, MaybeNumber):
        return x.pytype
    if isinstance(x, Tensor):
        return TENSOR
    return PythonType(frozenset({type(x)}), isinstance(x, (int, float)) and bool(x >= 0))


TENSOR = PythonType(frozenset({Tensor}))
BOOL, SIZE = PythonType(frozenset({bool}), True), PythonType(frozenset({int}), True)
INT, FLOAT = PythonType(frozenset({int})), PythonType(frozenset({float}))


class MaybeNumber(Proxy):
    """A tensor in place of what is a number in eager code, in some runs at least."""

    def __init__(self, x: Proxy, pytype: PythonType) -> None:
        super().__init__(x._tracer, Storage(x._value))
        self.pytype = pytype

    @property
    def _is_live(self) -> bool:
        return _native.get_mode() is self._tracer

    def __hash__(self) -> int:
        if is_called_by_user() and self._is_live:
            unsupported("a symbolic number is a key of a dict or a member of a set.")
        return object.__hash__(self)

    def _text(self) -> str:
        # A check on an unknown size should not keep a model from being saved.
        if (context := TracingContext.current()) and context.messages and not context.is_strict:
            return "?"
        unsupported("a symbolic number is turned into text. Pass it to print as it is.")

    def __repr__(self) -> str:
        return self._text() if is_called_by_user() and self._is_live else super().__repr__()

    def __format__(self, format_spec: str) -> str:
        return self._text() if is_called_by_user() and self._is_live else super().__repr__()


class SymNumber(MaybeNumber):
    """A bool, an int or a float. Ops see a float in the default dtype, as they see Python's."""

    __hash__ = MaybeNumber.__hash__

    def __init__(self, exact: Proxy, pytype: PythonType) -> None:
        is_float = pytype.dtype is DType.FLOAT64
        super().__init__(_cast(exact, get_default_dtype()) if is_float else exact, pytype)
        self._exact = exact._value

    @property
    def exact(self) -> Proxy:
        """A plain tensor with all of Python's precision."""
        return self._tracer.variable(self._exact)

    def guard_bool(self) -> bool | None:
        """Return its truth for the sizes of the call that is traced, which the trace then assumes.

        Return None if it does not follow from those, or if the trace must serve all sizes.
        """
        return self._tracer.sizes.guard_bool(self._tracer.recorded(), self._exact)

    def __bool__(self) -> bool:
        decided = self.guard_bool()
        return bool(self.exact) if decided is None else decided

    def _concrete(self, wanted: str) -> Tensor:
        return self.exact._concrete(wanted)

    def _as_attribute(self) -> Any:
        if not {int, float} <= self.pytype.types:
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
        return sym_number(signed.exact.abs(), signed.pytype._replace(is_nonnegative=True))

    def _whole(self, rounding: Callable[[Tensor], Tensor]) -> Any:
        whole = rounding(self.exact) if float in self.pytype.types else self.exact
        return sym_number(whole, SIZE if self.pytype.is_nonnegative else INT)

    def __floor__(self) -> Any:
        return self._whole(ops.floor)

    def __ceil__(self) -> Any:
        return self._whole(ops.ceil)

    def __trunc__(self) -> Any:
        return self._whole(lambda x: x)

    def __round__(self, ndigits: int | None = None) -> Any:
        if ndigits is not None:
            unsupported("a symbolic number is rounded to decimal places.")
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


def sym_number(x: Any, pytype: PythonType) -> Any:
    """Return a 0-D tensor as a number of this Python type. In a program, it stays a variable."""
    if isinstance(x, Proxy):
        return SymNumber(_cast(x, pytype.dtype), pytype)
    is_float = pytype.dtype is DType.FLOAT64
    return _cast(x, get_default_dtype() if is_float else pytype.dtype)


def is_number(x: Any) -> bool:
    """Return whether ``x`` is a bool, an int or a float in eager code."""
    return isinstance(x, SymNumber) or type(x) in _DTYPES


def as_tensor(x: Any, dtype: DType | None) -> Any:
    """Return a number as a plain 0-D tensor."""
    return _cast(x.exact, dtype) if isinstance(x, SymNumber) else ops.full([], x, dtype)


def select(condition: Any, first: Any, second: Any) -> Any:
    """Return the number ``first if condition else second``."""
    if not isinstance(condition, Variable):
        return first if condition else second
    pytype = PythonType.of(first, second)
    options = (as_tensor(each, pytype.dtype) for each in (first, second))
    return sym_number(ops.where(condition, *options), pytype)


def _samples(x: Any, with_negatives: bool) -> Iterable[Any]:
    if not isinstance(x, SymNumber):
        return [x]
    signs = (1, -1) if with_negatives and not x.pytype.is_nonnegative else (1,)
    return [kind(sign) for kind in x.pytype.types for sign in signs]


def _compute(name: str, x: Any, y: Any) -> Any:
    """Apply an operator to two numbers. Python shows the result's types on samples."""
    function, given = getattr(operator, f"__{name}__"), PythonType.of(x, y)
    # An int to a negative power is a float.
    pairs = itertools.product(_samples(x, False), _samples(y, name == "pow"))
    types = frozenset(type(function(*pair)) for pair in pairs)
    pytype = PythonType(types, types == {bool} or (given.is_nonnegative and name != "sub"))
    dtype = PythonType(types | given.types).dtype
    if dtype is None:
        unsupported("a symbolic number may become complex.")
    left, right = as_tensor(x, dtype), as_tensor(y, dtype)
    if name in ("truediv", "floordiv", "mod") and isinstance(y, SymNumber):
        raise_if(right == 0, ZeroDivisionError("division by zero"))
    result = function(left, right)
    if name == "pow" and dtype is DType.FLOAT64 and not given.is_nonnegative:
        raise_if((left == 0) & (right < 0), ZeroDivisionError("0 is raised to a negative power"))
        is_complex = (left < 0) & (right != ops.floor(right))
        raise_if(is_complex, ValueError("A negative number is raised to a fractional power."))
    return sym_number(result, pytype)


def _are_one_size(x: SymNumber, y: Any) -> bool:
    """Return whether both follow from sizes, and are equal in every run."""
    if not isinstance(y, SymNumber):
        return False
    left, right = x._exact.integers(), y._exact.integers()
    return left is not None and right is not None and left.item() == right.item()


def _operator(name: str, is_reflected: bool) -> Callable[[SymNumber, Any], Any]:
    inherited = getattr(Tensor, f"__r{name}__" if is_reflected else f"__{name}__")

    def method(self: SymNumber, other: Any) -> Any:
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
    setattr(SymNumber, f"__{_name}__", _operator(_name, False))
for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():  # noqa: SIM905
    setattr(SymNumber, f"__{_name}__", _operator(_name, False))
    setattr(SymNumber, f"__r{_name}__", _operator(_name, True))
