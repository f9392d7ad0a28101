"""Evenly spaced values, and grids of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core._conversion import to_tensor
from sampan.core._tensor import Tensor
from sampan.core.arguments import IntLike, as_element, as_int, as_number, require_tensors
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, DTypeLike, Kind, as_dtype, dtype_or_default
from sampan.core.inference import REAL, UNKNOWN, Spec, dims_match, product, require_kind
from sampan.core.ops.broadcasting import broadcast_tensors
from sampan.core.ops.creation import full
from sampan.core.ops.views import reshape
from sampan.core.places import as_place
from sampan.core.promotion import Operand
from sampan.core.symbolic import certainly

__all__ = ["arange", "linspace", "logspace", "meshgrid"]


def _count(start: float, end: float, step: float, dtype: DType) -> int:
    if isinstance(start + end + step, int):
        return int(-((start - end) // step))
    steps = (end - start) / step
    if dtype is DType.FLOAT32:
        # Rounding decides whether a value next to the end is in. Rounding as Paddle does gives
        # the shapes that saved models have.
        with np.errstate(all="ignore"):
            rounded = float((np.float32(end) - np.float32(start)) / np.float32(step))
        steps = rounded if abs(rounded - steps) < 0.5 else steps
    return math.ceil(steps)


def _infer_arange(start: float, end: float, step: float, dtype: DType) -> Spec:
    if not step or not all(map(math.isfinite, (start, end, step))):
        raise ValueError(
            f"start is {start}, end is {end} and step is {step}, but all must be finite and the "
            "step must not be 0."
        )
    count = _count(start, end, step, dtype)
    if count > 0 and dtype.kind is Kind.INTEGER:
        if step % 1:
            raise ValueError(f"step is {step}, but must be a whole number for {dtype.label}.")
        as_element("arange", "start", start, dtype)
        as_element("arange", "the last value", start + (count - 1) * step, dtype)
    return Spec([max(count, 0)], dtype)


@op(infer=_infer_arange)
def _arange(xp: Xp, start: float, end: float, step: float, dtype: DType) -> Array:
    return start + step * xp.arange(*_infer_arange(start, end, step, dtype).shape)


def _require_scalars(**specs: Spec) -> None:
    require_kind(REAL, **specs)
    for name, spec in specs.items():
        if not dims_match(product(spec.shape), 1):
            raise ValueError(f"{name} has shape {spec.shape}, but must hold one element.")


def _infer_arange_from(start: Spec, end: Spec, step: Spec, dtype: DType) -> Spec:
    _require_scalars(start=start, end=end, step=step)
    return Spec([UNKNOWN], dtype)


@op(infer=_infer_arange_from, constants=["start", "end", "step"])
def _arange_from(xp: Xp, start: Array, end: Array, step: Array, dtype: DType) -> Array:
    return _arange.body(xp, start.item(), end.item(), step.item(), dtype)


def arange(
    start: Tensor | float = 0,
    end: Tensor | float | None = None,
    step: Tensor | float = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the values from ``start`` up to ``end``, or without one from 0 up to ``start``.

    The dtype is int64 if all three are integers, and otherwise the default floating-point one.
    """
    if end is None:
        start, end = 0, start
    bounds = [
        value if isinstance(value, Tensor) else as_number("arange", key, value)
        for key, value in (("start", start), ("end", end), ("step", step))
    ]
    if dtype is None:
        is_whole = all(
            isinstance(n, int) or (isinstance(n, Tensor) and n.is_integer()) for n in bounds
        )
        dtype = DType.INT64 if is_whole else dtype_or_default(None)
    if not any(isinstance(value, Tensor) for value in bounds):
        return _arange(*bounds, as_dtype(dtype))
    tensors = [n if isinstance(n, Tensor) else full([], n, type(n)) for n in bounds]
    return _arange_from(*tensors, as_dtype(dtype))


def _in_double(*operands: Operand) -> list[DType]:
    return [DType.FLOAT64] * len(operands)


def _infer_linspace(start: Spec, stop: Spec, num: int, dtype: DType) -> Spec:
    _require_scalars(start=start, stop=stop)
    if certainly(num < 0):
        raise ValueError(f"num is {num}, but must be at least 0.")
    return Spec([num], dtype)


@op(infer=_infer_linspace, promote=_in_double, constants=["start", "stop"])
def _linspace(xp: Xp, start: Array, stop: Array, num: int, dtype: DType) -> Array:
    return xp.linspace(start.item(), stop.item(), num)


def _infer_logspace(start: Spec, stop: Spec, base: Spec, num: int, dtype: DType) -> Spec:
    _require_scalars(base=base)
    return _infer_linspace(start, stop, num, dtype)


@op(infer=_infer_logspace, promote=_in_double, constants=["start", "stop", "base"])
def _logspace(xp: Xp, start: Array, stop: Array, base: Array, num: int, dtype: DType) -> Array:
    return base.item() ** xp.linspace(start.item(), stop.item(), num)


def _as_end(start: Tensor | float) -> Any:
    """Numbers alone would keep the op on the host."""
    is_number = isinstance(start, (int, float)) and as_place(None).is_gpu_place()
    return to_tensor(start, DType.FLOAT64) if is_number else start


def linspace(
    start: Tensor | float,
    stop: Tensor | float,
    num: IntLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``num`` evenly spaced values from ``start`` to ``stop``, both included."""
    return _linspace(_as_end(start), stop, as_int("linspace", "num", num), dtype_or_default(dtype))


def logspace(
    start: Tensor | float,
    stop: Tensor | float,
    num: IntLike,
    base: Tensor | float = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``base`` to the powers that `linspace` gives."""
    return _logspace(
        _as_end(start), stop, base, as_int("logspace", "num", num), dtype_or_default(dtype)
    )


def meshgrid(*args: Any, indexing: str = "ij", name: str | None = None) -> list[Tensor]:
    """Spread each of some 1-D tensors, or of a list of them, along its own axis of one grid.

    With ``indexing="xy"`` the first two axes are exchanged.
    """
    vectors: Sequence[Tensor] = args
    if len(args) == 1 and isinstance(args[0], (list, tuple)):
        vectors = args[0]
    if indexing not in ("ij", "xy"):
        raise ValueError(f"meshgrid: indexing is {indexing!r}, but must be 'ij' or 'xy'.")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = []
    for axis, vector in zip(axes, vectors, strict=True):
        require_tensors("meshgrid", **{"each input": vector})
        if vector.ndim > 1:
            raise ValueError(f"meshgrid: an input has shape {vector.shape}, but must be 1-D.")
        lines.append(reshape(vector, [-1 if each == axis else 1 for each in range(len(axes))]))
    return broadcast_tensors(lines)
