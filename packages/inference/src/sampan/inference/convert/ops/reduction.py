"""Reductions, norms and scans."""

from __future__ import annotations

import functools
import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import size_of
from sampan.inference.convert.attributes import sizes_of, static_ints
from sampan.inference.convert.exporter import emit, export_op, exports
from sampan.inference.convert.releases import PADDLE_2, RELEASE
from sampan.inference.convert.schema import (
    BOOL,
    DTYPE,
    FLOAT32,
    INT32,
    INT32_LIST,
    INT64_LIST,
    INT_ARRAY,
    STRING,
    Attr,
    Input,
    Output,
    import_op,
    imports,
)


def _reduce(
    function: Any, x: Tensor, axis: Any, keepdim: bool, is_all: bool, dtype: Any = None
) -> Any:
    axes = None if is_all or (isinstance(axis, list) and not axis) else axis
    result = function(x if dtype is None else x.astype(dtype), axes, keepdim=keepdim)
    return result if dtype is None else result.astype(dtype)


_KEEPDIM = [
    Attr("keepdim", BOOL, False, legacy="keep_dim"),
    Attr("reduce_all", BOOL, False, legacy_only=True),
]
_AXES = Attr("axis", INT64_LIST, legacy="dim", legacy_type=INT32_LIST)
for _name in ("mean", "max", "min"):
    import_op(
        _name,
        functools.partial(_reduce, getattr(ops, _name)),
        legacy=f"reduce_{_name}",
        inputs=["x", _AXES],
        attrs=_KEEPDIM,
    )
for _name in ("amax", "amin", "all", "any"):
    import_op(
        _name,
        functools.partial(_reduce, getattr(ops, _name)),
        legacy=f"reduce_{_name}",
        inputs=["x"],
        attrs=[_AXES, *_KEEPDIM],
    )


def _export_reduction(name: str, x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    if name in ("all", "any") or (name == "sum" and not x.dtype.is_differentiable):
        x = x.astype("int64" if name == "sum" else "bool")
    return emit(name, x=x, axis=static_ints(axes), keepdim=keepdim) if axes else x


for _name in ("all", "any", "max", "mean", "min", "prod", "sum"):
    export_op(_name, functools.partial(_export_reduction, _name))
import_op(
    "prod",
    functools.partial(_reduce, ops.prod),
    legacy="reduce_prod",
    inputs=["x", _AXES],
    attrs=[Attr("keepdim", BOOL, False, legacy="keep_dim"), Attr("reduce_all", BOOL, False)],
)
import_op(
    "logsumexp",
    functools.partial(_reduce, ops.logsumexp),
    inputs=["x"],
    attrs=[Attr("axis", INT32_LIST), Attr("keepdim", BOOL, False), Attr("reduce_all", BOOL, False)],
)


def shifted_logsumexp(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Return two terms whose sum is ``logsumexp``: the maximum, and the rest."""
    peak = _export_reduction("max", x, axes, True)
    peak = ops.where(peak.isfinite(), peak, 0.0)
    return peak, _export_reduction("sum", (x - peak).exp(), axes, True).log()


@exports("logsumexp")
def _export_logsumexp(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """Paddle's op takes at most four dimensions."""
    peak, rest = shifted_logsumexp(x, axes)
    return peak + rest if keepdim else (peak + rest).squeeze(axes)


import_op(
    "frobenius_norm",
    functools.partial(
        _reduce, lambda x, axes, keepdim: x.square().sum(axes, keepdim=keepdim).sqrt()
    ),
    inputs=["x", _AXES],
    attrs=_KEEPDIM,
)


@imports(
    "sum",
    legacy="reduce_sum",
    inputs=["x", _AXES],
    attrs=[*_KEEPDIM, Attr("dtype", DTYPE, legacy="out_dtype"), RELEASE],
)
def _import_sum(x: Tensor, axis: Any, keepdim: bool, is_all: bool, dtype: Any, release: int) -> Any:
    """Before Paddle 2, a sum of int32 is int32."""
    dtype = dtype or (x.dtype if release < PADDLE_2 else None)
    return _reduce(ops.sum, x, axis, keepdim, is_all, dtype)


import_op("mean_all", ops.mean, legacy="mean", inputs=["x"])
import_op(
    "p_norm",
    lambda x, p, axis, keepdim, is_all: (
        ops.norm(x.flatten(), p, -1).reshape([1] * (x.ndim * keepdim))
        if is_all
        else ops.norm(x, p, axis, keepdim)
    ),
    inputs=["x"],
    attrs=[
        Attr("porder", FLOAT32, 2.0),
        Attr("axis", INT32, -1),
        Attr("epsilon", FLOAT32, 1e-12, unused=True),
        Attr("keepdim", BOOL, False),
        Attr("asvector", BOOL, False),
    ],
)
import_op(
    "norm",
    lambda x, axis, epsilon: x * (x.square().sum(axis, keepdim=True) + epsilon).rsqrt(),
    inputs=["x"],
    attrs=[Attr("axis", INT32, 1), Attr("epsilon", FLOAT32, 1e-10)],
    outputs=["Out", Output("Norm", intermediate=True)],
)
import_op(
    "cumprod",
    ops.cumprod,
    inputs=["x"],
    attrs=[
        Attr("dim", INT32),
        Attr("exclusive", BOOL, False, pir_only=True, unused=True),
        Attr("reverse", BOOL, False, pir_only=True, unused=True),
    ],
)
export_op("cumprod", lambda x, axis: emit("cumprod", x=x, dim=axis))
import_op(
    "median",
    lambda x, a, *rest: ops.median(x, a[0] if a else None, *rest),
    inputs=["x"],
    attrs=[
        Attr("axis", INT_ARRAY, pir_only=True),
        Attr("keepdim", BOOL),
        Attr("mode", STRING, "avg"),
    ],
    outputs=["Out", Output("Index", intermediate=True)],
)


@exports("median")
def _export_median(x: Tensor, axis: int) -> Tensor:
    size = size_of(x, axis)
    middle = (ops.arange(-1, 1) + size) // 2
    order = take_at(ops.argsort(x, axis), [middle], (axis,))
    if not x.dtype.is_floating_point:
        return order
    first = x.isnan().astype("int32").argmax(axis, True)
    return ops.where(x.isnan().any(axis, True), first, order)


@imports(
    "cumsum",
    inputs=["x", Attr("axis", INT32, -1)],
    attrs=[
        Attr("flatten", BOOL, False),
        Attr("exclusive", BOOL, False),
        Attr("reverse", BOOL, False),
    ],
)
def _import_cumsum(x: Tensor, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Tensor:
    x, axis = (x.flatten(), 0) if flatten else (x, axis)
    sums = x.flip(axis).cumsum(axis).flip(axis) if reverse else x.cumsum(axis)
    return (sums - x if exclusive else sums).astype(x.dtype)


def _widen(x: Tensor) -> Tensor:
    return x if x.dtype.is_differentiable else x.astype("int64")


export_op(
    "cumsum", lambda x, axis, reverse: emit("cumsum", x=_widen(x), axis=axis, reverse=reverse)
)
import_op(
    "cummax",
    lambda *given: tuple(ops.cummax(*given)),
    inputs=[Input("x", legacy="x")],
    attrs=[Attr("axis", INT32, -1), Attr("dtype", DTYPE, "int64")],
    outputs=["out", "indices"],
)
export_op(
    "cumulative_index",
    lambda x, axis, largest: emit("cummax" if largest else "cummin", x=x, axis=axis)[1],
)
import_op(
    "cummin",
    lambda *given: tuple(ops.cummin(*given)),
    inputs=[Input("x", legacy="x")],
    attrs=[Attr("axis", INT32, -1), Attr("dtype", DTYPE, "int64")],
    outputs=["out", "indices"],
)


@imports(
    "logcumsumexp",
    inputs=["x"],
    attrs=[
        Attr("axis", INT32, -1),
        Attr("flatten", BOOL, False),
        Attr("exclusive", BOOL, False),
        Attr("reverse", BOOL, False),
    ],
)
def _import_logcumsumexp(
    x: Tensor, axis: int, flatten: bool, exclusive: bool, reverse: bool
) -> Tensor:
    if exclusive or reverse:
        raise ValueError("an exclusive or reversed logcumsumexp is not offered.")
    return ops.logcumsumexp(x, None if flatten else axis)


export_op("logcumsumexp", lambda x, axis: emit("logcumsumexp", x=x, axis=axis))


import_op("reduce_as", ops.reduce_as, inputs=["x", "target"])

# Ops of Sampan's that are exported as several of Paddle's, or as none.

export_op(
    "divide_by_count",
    lambda x, like, axes, less: x / (math.prod(sizes_of(like)[a] for a in axes) - less),
)
