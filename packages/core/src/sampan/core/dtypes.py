"""Element types, their spellings and their limits."""

from __future__ import annotations

import enum
import functools
import importlib
from typing import Any, TypeAlias

import numpy as np

from sampan.kernels import _native

_NATIVE = {name: (code, size) for code, (name, size) in enumerate(_native.DTYPES)}


class Kind(enum.IntEnum):
    """The families of dtypes. Each can represent the ones before it."""

    BOOL = 0
    INTEGER = 1
    FLOATING = 2
    COMPLEX = 3


class DType(enum.Enum):
    """A tensor's element type.

    Wherever a dtype is asked for, its name or NumPy's dtype serves too.

    >>> paddle.ones([2], paddle.int64).dtype == paddle.ones([2], "int64").dtype
    True
    """

    BOOL = "bool", Kind.BOOL
    UINT8 = "uint8", Kind.INTEGER
    INT8 = "int8", Kind.INTEGER
    INT16 = "int16", Kind.INTEGER
    INT32 = "int32", Kind.INTEGER
    INT64 = "int64", Kind.INTEGER
    FLOAT16 = "float16", Kind.FLOATING
    BFLOAT16 = "bfloat16", Kind.FLOATING
    FLOAT32 = "float32", Kind.FLOATING
    FLOAT64 = "float64", Kind.FLOATING
    COMPLEX64 = "complex64", Kind.COMPLEX
    COMPLEX128 = "complex128", Kind.COMPLEX
    FLOAT8_E4M3FN = "float8_e4m3fn", Kind.FLOATING
    FLOAT8_E5M2 = "float8_e5m2", Kind.FLOATING

    def __init__(self, label: str, kind: Kind) -> None:
        self.label = label
        self.kind = kind
        self.code, self.itemsize = _NATIVE[label]
        self.is_floating_point = kind is Kind.FLOATING
        self.is_complex = kind is Kind.COMPLEX
        self.is_differentiable = kind >= Kind.FLOATING
        self.is_half = self.is_floating_point and self.itemsize == 2
        self.is_float8 = self.is_floating_point and self.itemsize == 1
        # NumPy lacks these dtypes, so Paddle hands out their bits as integers.
        self.bits_as = "int8" if self.is_float8 else "uint16" if label == "bfloat16" else None

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """The matching NumPy dtype."""
        if self.bits_as:
            importlib.import_module("ml_dtypes")  # Teaches NumPy the name.
        return np.dtype(str(self.label))

    @property
    def real(self) -> DType:
        """The dtype of this one's real part."""
        return {DType.COMPLEX64: DType.FLOAT32, DType.COMPLEX128: DType.FLOAT64}.get(self, self)

    def __repr__(self) -> str:
        return f"paddle.{self.label}"

    __str__ = __repr__
    __hash__ = object.__hash__


DTypeLike: TypeAlias = "DType | str | np.dtype[Any] | type"

BY_CODE = tuple(sorted(DType, key=lambda dtype: dtype.code))

_SPELLINGS: dict[object, DType] = {
    **{dtype: dtype for dtype in DType},
    **{dtype.label: dtype for dtype in DType},
    # Paddle keeps bfloat16 in NumPy's uint16, in memory and in files.
    "uint16": DType.BFLOAT16,
}

_default = DType.FLOAT32


def as_dtype(dtype: DTypeLike) -> DType:
    """Return the DType for a name, a NumPy dtype, a Python type or a DType."""
    try:
        if dtype is not None:
            return _SPELLINGS.get(dtype) or _SPELLINGS.setdefault(
                dtype,
                _SPELLINGS[np.dtype(dtype).name],  # type: ignore[arg-type]
            )
    except (KeyError, TypeError, ValueError):
        pass
    names = ", ".join(known.label for known in DType)
    raise TypeError(f"The dtype {dtype!r} is not supported. The dtypes are {names}.")


def dtype_or_default(dtype: DTypeLike | None) -> DType:
    """Return ``dtype``, or the default floating-point dtype if it is None."""
    return _default if dtype is None else as_dtype(dtype)


def get_default_dtype() -> str:
    """Return the name of the dtype that Python floats and new parameters get.

    >>> paddle.get_default_dtype()
    'float32'
    """
    return _default.label


def set_default_dtype(d: DTypeLike) -> None:
    """Set the dtype that Python floats and new parameters get."""
    global _default
    dtype = as_dtype(d)
    if not dtype.is_floating_point or dtype.is_float8:
        raise TypeError(
            f"set_default_dtype: {dtype.label} is not a floating-point dtype of 16 bits or more."
        )
    _default = dtype
    _native.forget_inferences()


class finfo:
    """The limits of a floating-point dtype, or of a complex one's parts."""

    def __init__(self, dtype: DTypeLike) -> None:
        import ml_dtypes

        real = as_dtype(dtype).real
        if not real.is_floating_point:
            raise ValueError(f"finfo: {real.label} is not floating-point or complex. Use iinfo.")
        limits = ml_dtypes.finfo(real.numpy)  # type: ignore[no-untyped-call]
        self.dtype = real.label
        self.bits = 8 * real.itemsize
        self.min, self.max, self.eps = float(limits.min), float(limits.max), float(limits.eps)
        self.tiny = self.smallest_normal = float(limits.tiny)
        self.resolution = 10.0**-limits.precision

    def __repr__(self) -> str:
        return f"paddle.finfo(min={self.min}, max={self.max}, eps={self.eps}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, dtype: DTypeLike) -> None:
        integer = as_dtype(dtype)
        if integer.kind is not Kind.INTEGER:
            raise ValueError(f"iinfo: {integer.label} is not an integer dtype. Use finfo.")
        limits = np.iinfo(integer.numpy)
        self.dtype = integer.label
        self.bits, self.min, self.max = limits.bits, int(limits.min), int(limits.max)

    def __repr__(self) -> str:
        return f"paddle.iinfo(min={self.min}, max={self.max}, bits={self.bits}, dtype={self.dtype})"
