"""Quantiles and modes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core._conversion import to_tensor
from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntsLike, as_axis
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType
from sampan.core.functional._checks import require_choice
from sampan.core.inference import Spec
from sampan.core.ops._ufuncs import running
from sampan.core.ops.checks import checked
from sampan.core.ops.gathering import take_along_axis
from sampan.core.ops.logic import where
from sampan.core.ops.reduction import Axes, reduced_axes
from sampan.core.ops.searching import Found, argsort, sort

__all__ = ["mode", "nanmedian", "nanquantile", "quantile"]

_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


def _lines(name: str, x: Tensor, axis: IntsLike | None) -> tuple[Tensor, Axes]:
    """Return ``x`` with the reduced axes merged into a last one, and which they were."""
    axes = tuple(sorted(reduced_axes(name, x, axis)))
    if any(x.shape[each] == 0 for each in axes):
        raise ValueError(f"{name}: x has shape {x.shape}, so there is nothing to choose from.")
    kept = [each for each in range(x.ndim) if each not in axes]
    return x.transpose([*kept, *axes]).flatten(len(kept)), axes


def _picked(lines: Tensor, index: Tensor) -> Tensor:
    return take_along_axis(lines, index.astype(DType.INT64), -1, False)


def _quantile(name: str, x: Tensor, q: Any, axis: Any, keepdim: bool, how: str) -> Tensor:
    require_choice(name, "interpolation", how, _INTERPOLATIONS)
    shares = (q.detach() if isinstance(q, Tensor) else to_tensor(q, DType.FLOAT64)).flatten()
    shares = checked(shares, (shares >= 0) & (shares <= 1), f"{name}: q is {{}}, not in [0, 1].")
    lines, axes = _lines(name, x if x.dtype.is_floating_point else x.astype(DType.FLOAT32), axis)
    is_nan, ordered = lines.isnan(), sort(lines, -1)
    place = ((~is_nan).sum(-1, keepdim=True) - 1).clip(min=0) * shares.astype(DType.FLOAT64)
    if how in ("linear", "midpoint"):
        low, high = _picked(ordered, place.floor()), _picked(ordered, place.ceil())
        weight = (place - place.floor()).astype(low.dtype) if how == "linear" else 0.5
        # Written so that equal infinite neighbours give no NaN.
        found = where(place == place.floor(), low, low * (1 - weight) + high * weight)
    else:
        rounding = {"lower": place.floor, "higher": place.ceil, "nearest": place.round}[how]
        found = _picked(ordered, rounding())
    if name == "quantile":
        found = where(is_nan.any(-1, True), math.nan, found)
    found = found.moveaxis(-1, 0)
    found = found.unsqueeze([each + 1 for each in axes]) if keepdim else found
    return (found[0] if shares.shape == [1] else found).clone()


@method
def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """Return the value below which the share ``q`` lies. Several shares give a leading axis."""
    return _quantile("quantile", x, q, axis, keepdim, interpolation)


@method
def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """Return the `quantile` of the elements that are not NaN."""
    return _quantile("nanquantile", x, q, axis, keepdim, interpolation)


def _found(lines: Tensor, index: Tensor, axes: Axes, keepdim: bool) -> Found:
    parts = (part.squeeze(-1) for part in (_picked(lines, index), index))
    return Found(*(part.unsqueeze(axes) if keepdim else part for part in parts))


@method
def nanmedian(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """Return the `median` of the elements that are not NaN."""
    require_choice("nanmedian", "mode", mode, ("avg", "min"))
    if mode == "avg":
        return _quantile("nanmedian", x, 0.5, axis, keepdim, "midpoint")
    lines, axes = _lines("nanmedian", x, axis)
    middle = ((~lines.isnan()).sum(-1, keepdim=True) - 1).clip(min=0) // 2
    found = _found(lines, _picked(argsort(lines, -1, stable=True), middle), axes, keepdim)
    return found if isinstance(axis, int) else found.values


@op(infer=lambda x: Spec([*x.shape[:-1], 1], DType.INT64), constants=["x"])
def _commonest(xp: Xp, x: Array) -> Array:
    order, steps = xp.argsort(x, -1, kind="stable"), xp.arange(x.shape[-1])
    ordered = xp.take_along_axis(x, order, -1)
    starts = running(xp, "maximum", (ordered != xp.roll(ordered, 1, -1)) * steps)
    return xp.take_along_axis(order, (steps - starts).argmax(-1)[..., None], -1)


@method
def mode(x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None) -> Found:
    """Return the commonest element, the least if there are several, and its last index."""
    lines, axes = _lines("mode", x, as_axis("mode", axis, x.ndim))
    return _found(lines, _commonest(lines), axes, keepdim)
