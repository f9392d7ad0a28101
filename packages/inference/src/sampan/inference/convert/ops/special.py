"""Special functions, complex numbers, scans and statistics."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.inference.convert.schema import define, defines

for _name in ("angle", "as_complex", "as_real", "digamma", "erfinv", "imag", "lgamma", "real"):
    define(f"{_name}(x)", getattr(ops, _name))
# The ProgramDesc of a later op has PIR's names for its slots.
for _name in ("gammaln", "i0", "i0e", "i1", "i1e", "standard_gamma"):
    define(f"{_name}(x/x) out", getattr(ops, _name))
for _name in ("copysign", "gammaincc", "nextafter"):
    define(f"{_name}(x/x y/y) out", getattr(ops, _name))
for _name in ("bitwise_left_shift", "bitwise_right_shift"):
    define(f"{_name}(x/x y/y; is_arithmetic:b=True) out", getattr(ops, _name))
_SCAN = "(x/x; axis:i=-1 dtype:t='int64') out indices"
define(f"cummax{_SCAN}", lambda *given: tuple(ops.cummax(*given)))
define(f"cummin{_SCAN}", lambda *given: tuple(ops.cummin(*given)))
define("polygamma(x/x; n:i) out", ops.polygamma)
define("binomial(count/count prob/prob) out", ops.binomial)
define("complex(real/X imag/Y)", ops.complex)
define("heaviside=elementwise_heaviside(x y)", ops.heaviside)

define("bincount(x weights minlength:i=0)", ops.bincount)
define(
    "histogram(input/X weight; bins:l=100 min:fi=0 max:fi=0 density:b=False)",
    lambda x, weight, bins, low, high, density: ops.histogram(x, bins, low, high, weight, density),
)
define("mode(x; axis:i=-1 keepdim:b=False) Out Indices", lambda *given: tuple(ops.mode(*given)))
define(
    "unique_consecutive(x; _return_inverse:b=True _return_counts:b=True axis:I=[] dtype:t='int64') "
    "Out Index Counts",
    lambda x, axis, dtype: ops.unique_consecutive(x, True, True, axis[0] if axis else None, dtype),
)


@defines("nanmedian(x; axis:A=[] keepdim:b=True mode:s='avg') Out MedianIndex?")
def _nanmedian(x: Tensor, axes: list[int], keepdim: bool, mode: str) -> Any:
    return ops.nanmedian(x, axes[0] if len(axes) == 1 else axes or None, keepdim, mode)


@defines("logcumsumexp(x; axis:i=-1 flatten:b=False exclusive:b=False reverse:b=False)")
def _logcumsumexp(x: Tensor, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Tensor:
    if exclusive or reverse:
        raise ValueError("an exclusive or reversed logcumsumexp cannot be translated.")
    return ops.logcumsumexp(x, None if flatten else axis)
