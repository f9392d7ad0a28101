"""Elementwise ops, reductions, searches and products."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.shape import size_of
from sampan.inference.convert.ops.fluid import unique_as_met
from sampan.inference.convert.releases import PADDLE_2, PADDLE_2_6, PADDLE_3, RELEASE
from sampan.inference.convert.schema import define, defines
from sampan.nn.functional import activation

for _name in [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "bitwise_not",
    "ceil",
    "conj",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "floor",
    "log",
    "log10",
    "log1p",
    "log2",
    "logical_not",
    "reciprocal",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
    "trunc",
]:
    define(f"{_name}(x)", getattr(ops, _name))
for _name in ("isfinite", "isinf", "isnan"):
    define(f"{_name}={_name}_v2(x)", getattr(ops, _name))
for _name in [
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bmm",
    "dot",
    "equal_all",
    "logical_and",
    "logical_or",
    "logical_xor",
]:
    define(f"{_name}(x y)", getattr(ops, _name))


def _aligned(function: Callable[..., Tensor], x: Tensor, y: Tensor, axis: int) -> Tensor:
    """Broadcast as ProgramDesc does: the lower rank starts at ``axis``, unless that is -1."""
    if axis >= 0 and x.ndim != y.ndim:
        low, rank = min(x, y, key=lambda each: each.ndim), max(x.ndim, y.ndim)
        spare = rank - axis - low.ndim
        moved = low.unsqueeze([-1] * spare) if spare >= 0 else low.flatten(low.ndim + spare - 1)
        x, y = (moved, y) if low is x else (x, moved)
    return function(x, y)


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return x / y if x.dtype.is_differentiable else (x.abs() // y.abs()) * x.sign() * y.sign()


_function: Any
for _name, _old, _function in [
    ("add", "elementwise_add|grad_add", ops.add),
    ("subtract", "elementwise_sub", ops.subtract),
    ("multiply", "elementwise_mul", ops.multiply),
    ("divide", "elementwise_div", _divide),
    ("elementwise_pow", "elementwise_pow", ops.pow),
    ("maximum", "elementwise_max", ops.maximum),
    ("minimum", "elementwise_min", ops.minimum),
    ("fmax", "elementwise_fmax", ops.fmax),
    ("fmin", "elementwise_fmin", ops.fmin),
    *(
        (_each, _each, getattr(ops, _each))
        for _each in [
            "less_than",
            "less_equal",
            "greater_than",
            "greater_equal",
        ]
    ),
]:
    define(f"{_name}={_old}(x y; axis:-i=-1)", functools.partial(_aligned, _function))


@defines(f"floor_divide=elementwise_floordiv(x y; axis:-i=-1 {RELEASE})")
def _floor_divide(x: Tensor, y: Tensor, axis: int, release: int) -> Tensor:
    """Before Paddle 2.6, the quotient goes towards zero."""
    if release >= PADDLE_2_6:
        return _aligned(ops.floor_divide, x, y, axis)
    quotient = _aligned(_divide, x, y, axis)
    return quotient.trunc() if quotient.dtype.is_floating_point else quotient


@defines(f"remainder=elementwise_mod(x y; axis:-i=-1 {RELEASE})")
def _remainder(x: Tensor, y: Tensor, axis: int, release: int) -> Tensor:
    """Before Paddle 2, the remainder of integers has the sign of the dividend."""
    if release >= PADDLE_2 or x.dtype.is_floating_point:
        return _aligned(ops.remainder, x, y, axis)
    return _aligned(lambda a, b: a.abs() % b.abs() * a.sign(), x, y, axis)


def _compare(is_equal: bool, x: Tensor, y: Tensor, axis: int, release: int) -> Tensor:
    """Before Paddle 3, floats are equal if they are less than 1e-8 apart."""
    if release >= PADDLE_3 or not x.dtype.is_floating_point:
        return _aligned(ops.equal if is_equal else ops.not_equal, x, y, axis)
    same = _aligned(lambda a, b: (a == b) | ((a - b).abs() < 1e-8), x, y, axis)
    return same if is_equal else ~same


define(f"equal(x y; axis:-i=-1 {RELEASE})", functools.partial(_compare, True))
define(f"not_equal(x y; axis:-i=-1 {RELEASE})", functools.partial(_compare, False))


@defines(f"round(x; decimals:i-=0 {RELEASE})")
def _round(x: Tensor, decimals: int, release: int) -> Tensor:
    """Before Paddle 3, halves go away from zero."""
    if release >= PADDLE_3 or not x.dtype.is_floating_point:
        return ops.round(x, decimals)
    return ops.where((x - x.trunc()).abs() == 0.5, x.trunc() + x.sign(), ops.round(x))


def _in_dtype_of(x: Tensor, number: Any) -> Any:
    """Paddle converts an op's numbers to the dtype of its input, so 0.5 becomes 0 for integers."""
    if x.dtype.is_differentiable:
        return number
    return number.astype(x.dtype) if isinstance(number, Tensor) else int(number)


@defines("scale(x scale|ScaleTensor:f=1.0; bias:f=0.0 bias_after_scale:b=True)")
def _scale(x: Tensor, scale: Any, bias: float, is_after: bool) -> Tensor:
    return ops.scale(x, _in_dtype_of(x, scale), _in_dtype_of(x, bias), is_after)


define("atan2(x/X1 y/X2)", ops.atan2)
define("add_n=sum(inputs/X*)", ops.add_n)
define(
    "pow(x; y/factor|FactorTensor:f=1.0)",
    lambda x, y: ops.pow(x, _in_dtype_of(x, y)).astype(x.dtype),
)
define("logit(x; eps:df=1e-6)", ops.logit)
define("lerp(x y weight)", ops.lerp)
define("increment(x; value/step:f=1.0)", lambda x, value: _scale(x, 1.0, value, True))
define("where(condition x y)", ops.where)
define("cast(x; dtype/out_dtype:t _in_dtype:-t)", ops.cast)
for _name, _close in [("isclose", ops.isclose), ("allclose", ops.allclose)]:
    define(
        f"{_name}(x/Input y/Other rtol|Rtol:ds=1e-5 atol|Atol:ds=1e-8; equal_nan:b=False)",
        lambda x, y, r, a, nan, close=_close: close(x, y, float(r), float(a), nan),
    )


@defines("clip(x min|Min:f max|Max:f)")
def _clip(x: Tensor, *bounds: Any) -> Tensor:
    # A missing bound is stored as the largest float32, which no integer can hold.
    low, high = (None if isinstance(n, float) and abs(n) > 1e38 else n for n in bounds)
    return ops.clip(x, low, high).astype(x.dtype)


for _name in ("relu", "silu", "softsign"):
    define(f"{_name}(x)", getattr(activation, _name))
define("relu6(x; threshold:-f=6.0)", lambda x, top: activation.hardtanh(x, 0.0, top))
define("logsigmoid(x)", activation.log_sigmoid)
define("tanh_shrink(x)", activation.tanhshrink)
define("mish(x; _lambda/threshold:f=20.0)", activation.mish)
define("gelu(x; approximate:b=False)", activation.gelu)
define(
    f"leaky_relu(x; negative_slope/alpha:df=0.02 {RELEASE})",
    # Before Paddle 2 it is the larger of the two lines, which differs for a slope above 1.
    lambda x, slope, release: (
        ops.maximum(x, x * slope)
        if slope > 1 and release < PADDLE_2
        else activation.leaky_relu(x, slope)
    ),
)
define("elu(x; alpha:f=1.0)", activation.elu)
define("celu(x; alpha:f=1.0)", activation.celu)
define("selu(x; scale:f=1.0507009873554805 alpha:f=1.6732632423543772)", activation.selu)
define("softplus(x; beta:df=1.0 threshold:df=20.0)", activation.softplus)
define("hardtanh=brelu(x; t_min:f=0.0 t_max:f=24.0)", activation.hardtanh)
define("hardsigmoid=hard_sigmoid(x; slope:f=0.2 offset:f=0.5)", activation.hardsigmoid)
define(
    f"hardshrink=hard_shrink(x; threshold:f=0.5 {RELEASE})",
    # Before Paddle 3, the threshold itself gives 0.
    lambda x, limit, release: (
        activation.hardshrink(x, limit)
        if release >= PADDLE_3
        else ops.where(x.abs() > limit, x, 0.0)
    ),
)
define("softshrink(x; threshold/lambda:f=0.5)", activation.softshrink)
define("thresholded_relu(x; threshold:f=1.0 value:f-=0.0)", activation.thresholded_relu)
define("maxout(x; groups:i axis:i=1)", activation.maxout)
define("stanh(x; scale_a:f=0.67 scale_b:f=1.7159)", lambda x, a, b: (x * a).tanh() * b)
define(
    "swish(x; beta:-f=1.0)", lambda x, b: activation.silu(x) if b == 1 else x * (x * b).sigmoid()
)


@defines("hardswish=hard_swish(x; threshold:-f=6.0 scale:-f=6.0 offset:-f=3.0)")
def _hardswish(x: Tensor, threshold: float, scale: float, offset: float) -> Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return activation.hardswish(x)
    return x * (x + offset).clip(0, threshold) / scale


@defines("prelu(x alpha; data_format:s='NCHW' mode:s='all')")
def _prelu(x: Tensor, alpha: Tensor, data_format: str, mode: str) -> Tensor:
    if mode == "element":
        return ops.where(x > 0, x, x * alpha)
    return activation.prelu(x, alpha.flatten(), data_format)


def _reduce(
    function: Any, x: Tensor, axis: Any, keepdim: bool, is_all: bool, dtype: Any = None
) -> Any:
    axes = None if is_all or (isinstance(axis, list) and not axis) else axis
    result = function(x if dtype is None else x.astype(dtype), axes, keepdim=keepdim)
    return result if dtype is None else result.astype(dtype)


_KEEP = "keepdim/keep_dim:b=False reduce_all:-b=False"
for _text, _function in [
    (f"mean=reduce_mean(x axis/dim:LI; {_KEEP})", ops.mean),
    (f"max=reduce_max(x axis/dim:LI; {_KEEP})", ops.max),
    (f"min=reduce_min(x axis/dim:LI; {_KEEP})", ops.min),
    (f"amax=reduce_amax(x; axis/dim:LI {_KEEP})", ops.amax),
    (f"amin=reduce_amin(x; axis/dim:LI {_KEEP})", ops.amin),
    (f"all=reduce_all(x; axis/dim:LI {_KEEP})", ops.all),
    (f"any=reduce_any(x; axis/dim:LI {_KEEP})", ops.any),
    ("prod=reduce_prod(x axis/dim:LI; keepdim/keep_dim:b=False reduce_all:b=False)", ops.prod),
    ("logsumexp(x; axis:I keepdim:b=False reduce_all:b=False)", ops.logsumexp),
    (
        f"frobenius_norm(x axis/dim:LI; {_KEEP})",
        lambda x, axes, keepdim: x.square().sum(axes, keepdim=keepdim).sqrt(),
    ),
]:
    define(_text, functools.partial(_reduce, _function))


@defines(f"sum=reduce_sum(x axis/dim:LI; {_KEEP} dtype/out_dtype:t {RELEASE})")
def _sum(x: Tensor, axis: Any, keepdim: bool, is_all: bool, dtype: Any, release: int) -> Any:
    """Before Paddle 2, a sum of int32 is int32."""
    dtype = dtype or (x.dtype if release < PADDLE_2 else None)
    return _reduce(ops.sum, x, axis, keepdim, is_all, dtype)


define("mean_all=mean(x)", ops.mean)
define(
    "p_norm(x; porder:f=2.0 axis:i=-1 _epsilon:f=1e-12 keepdim:b=False asvector:b=False)",
    lambda x, p, axis, keepdim, is_all: (
        ops.norm(x.flatten(), p, -1).reshape([1] * (x.ndim * keepdim))
        if is_all
        else ops.norm(x, p, axis, keepdim)
    ),
)
define(
    "norm(x; axis:i=1 epsilon:f=1e-10) Out Norm?",
    lambda x, axis, epsilon: x * (x.square().sum(axis, keepdim=True) + epsilon).rsqrt(),
)
define("cumprod(x; dim:i _exclusive:b-=False _reverse:b-=False)", ops.cumprod)
define(
    "median(x; axis:A- keepdim:b mode:s='avg') Out Index?",
    lambda x, a, *rest: ops.median(x, a[0] if a else None, *rest),
)


@defines("cumsum(x axis:i=-1; flatten:b=False exclusive:b=False reverse:b=False)")
def _cumsum(x: Tensor, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Tensor:
    x, axis = (x.flatten(), 0) if flatten else (x, axis)
    sums = x.flip(axis).cumsum(axis).flip(axis) if reverse else x.cumsum(axis)
    return (sums - x if exclusive else sums).astype(x.dtype)


for _name, _find in [("argmax", ops.argmax), ("argmin", ops.argmin)]:
    define(
        f"{_name}=arg_{_name[3:]}(x axis:l=-1; keepdims:b=False flatten:b=False dtype:t='int64')",
        lambda x, axis, keepdim, flatten, dtype, find=_find: find(
            x, None if flatten else axis, keepdim, dtype or "int64"
        ),
    )
define(
    "topk=top_k_v2|top_k(x k|K:i=1; axis:i=-1 largest:b=True sorted:b=True) Out Indices", ops.topk
)
define("kthvalue(x; k:li=1 axis:i=-1 keepdim:b=False) Out Indices", ops.kthvalue)
define(
    "searchsorted(sequence/SortedSequence values; out_int32:b=False right:b=False)",
    ops.searchsorted,
)
define("nonzero=where_index(condition)", ops.nonzero)


@defines("argsort(x; axis:i=-1 descending:b=False _stable:b=True) Out Indices")
def _argsort(x: Tensor, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    order = ops.argsort(x, axis, descending)
    return ops.take_along_axis(x, order, axis), order


@defines(
    "unique(x; _return_index:b=True _return_inverse:b=True _return_counts:b=True axis:I=[] "
    f"dtype:t='int64' _is_sorted:b-=True sorts/is_sorted:-b=True {RELEASE}) "
    "Out Indices Index Counts"
)
def _unique(x: Tensor, axis: list[int], dtype: str, is_sorted: bool, release: int) -> Any:
    if is_sorted and release >= PADDLE_2:
        return ops.unique(x, True, True, True, axis[0] if axis else None, dtype)
    values, inverse, counts = unique_as_met(x, dtype)
    return values, None, inverse, counts


define("matmul=matmul_v2(x y; transpose_x/trans_x:b=False transpose_y/trans_y:b=False)", ops.matmul)
define("mv(x vec)", ops.mv)
define("addmm(input x y; beta/Beta:f=1.0 alpha/Alpha:f=1.0)", ops.addmm)
define("einsum(x/Operands*; equation:s) Out InnerCache? XShape?", lambda x, e: ops.einsum(e, *x))


@defines("legacy_matmul=matmul(x y; transpose_X:b=False transpose_Y:b=False alpha:f=1.0)")
def _scaled_matmul(x: Tensor, y: Tensor, flips_x: bool, flips_y: bool, alpha: float) -> Tensor:
    product = ops.matmul(x, y, flips_x, flips_y)
    return product if alpha == 1 else product * alpha


@defines("matmul_with_flatten=mul(x y; x_num_col_dims:i=1 y_num_col_dims:i=1)")
def _mul(x: Tensor, y: Tensor, x_split: int, y_split: int) -> Tensor:
    product = ops.matmul(x.flatten(x_split), y.flatten(y_split).flatten(0, y_split - 1))
    sizes = [size_of(y, axis) for axis in range(y_split, y.ndim)]
    return product if len(sizes) == 1 else ops.unflatten(product, -1, sizes)
