"""Special functions and complex numbers."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.inference.convert.attributes import static_ints
from sampan.inference.convert.exporter import emit, export_op, exports, with_control_flow
from sampan.inference.convert.schema import BOOL, INT32, Attr, Input, import_op
from sampan.static.control_flow import while_loop

for _name in ("angle", "as_complex", "as_real", "digamma", "erfinv", "imag", "lgamma", "real"):
    import_op(_name, getattr(ops, _name), inputs=["x"])
for _name in ("erfinv", "lgamma"):
    export_op(_name, lambda x, name=_name: emit(name, x=x))
export_op("angle", lambda x: emit("angle", x=x))
export_op("imag", lambda x: emit("imag", x=x) if x.dtype.is_complex else ops.zeros_like(x))
# The ProgramDesc of a later op has PIR's names for its slots.
for _name in ("gammaln", "i0", "i0e", "i1", "i1e", "standard_gamma"):
    import_op(_name, getattr(ops, _name), inputs=[Input("x", legacy="x")], outputs=["out"])
export_op("bessel", lambda x, order, scaled: emit(f"i{order}{'e' * scaled}", x=x))
export_op("standard_gamma", lambda key, x: emit("standard_gamma", x=x))
for _name in ("copysign", "gammaincc", "nextafter"):
    import_op(
        _name,
        getattr(ops, _name),
        inputs=[Input("x", legacy="x"), Input("y", legacy="y")],
        outputs=["out"],
    )


def _emit_broadcast(name: str, x: Tensor, y: Tensor, **attributes: Any) -> Any:
    """Add an op of Paddle's that does not broadcast in every release."""
    x, y = ops.broadcast_tensors([x, y])
    return emit(name, x=x, y=y, **attributes)


export_op("nextafter", lambda x, y: _emit_broadcast("nextafter", x, y))
export_op("copysign", lambda x, y: _emit_broadcast("copysign", x, y))
export_op(
    "incomplete_gamma",
    lambda x, y, lower: (
        (1 - _emit_broadcast("gammaincc", x.astype("float64"), y.astype("float64"))).astype(x.dtype)
        if lower
        else _emit_broadcast("gammaincc", x, y)
    ),
)
for _name in ("bitwise_left_shift", "bitwise_right_shift"):
    import_op(
        _name,
        getattr(ops, _name),
        inputs=[Input("x", legacy="x"), Input("y", legacy="y")],
        attrs=[Attr("is_arithmetic", BOOL, True)],
        outputs=["out"],
    )
for _name in ("bitwise_left_shift", "bitwise_right_shift"):
    export_op(
        _name, lambda x, y, flag, name=_name: _emit_broadcast(name, x, y, is_arithmetic=bool(flag))
    )
import_op(
    "polygamma",
    ops.polygamma,
    inputs=[Input("x", legacy="x")],
    attrs=[Attr("n", INT32)],
    outputs=["out"],
)
export_op(
    "polygamma",
    lambda x, n: emit("polygamma", x=x, n=n) if static_ints([n])[0] else emit("digamma", x=x),
)
import_op("complex", ops.complex, inputs=[Input("real", legacy="X"), Input("imag", legacy="Y")])
export_op("complex", lambda real, imag: emit("complex", real=real, imag=imag))
import_op("heaviside", ops.heaviside, legacy="elementwise_heaviside", inputs=["x", "y"])


# Ops of Sampan's that are exported as several of Paddle's, or as none.

export_op(
    "signbit",
    lambda x: ops.copysign(ops.ones_like(x), x) < 0 if x.dtype.is_floating_point else x < 0,
)


@exports("hypot")
def _export_hypot(x: Tensor, y: Tensor) -> Tensor:
    large = ops.maximum(x.abs(), y.abs())
    unit = ops.where(large > 0, large, 1.0)
    length = large * ((x / unit).square() + (y / unit).square()).sqrt()
    return ops.where(x.isinf() | y.isinf(), math.inf, length)


@exports("exponent")
def _export_exponent(x: Tensor) -> Tensor:
    is_ordinary = x.isfinite() & (x.abs() > 0)
    size = ops.where(is_ordinary, x.abs().astype("float64"), 0.5)
    # The logarithm is rounded, so near a power of two it may be off by one.
    power = size.log2().round().clip(max=1023)
    return (power + (size >= 2.0**power).astype("float64")).astype(x.dtype)


@exports("gcd")
@with_control_flow
def _export_gcd(x: Tensor, y: Tensor) -> Any:
    def step(a: Tensor, b: Tensor) -> list[Tensor]:
        return [ops.where(b > 0, b, a), a % b.clip(1)]

    pair = ops.broadcast_tensors([x.astype("int64").abs(), y.astype("int64").abs()])
    return while_loop(lambda _, b: (b > 0).any(), step, list(pair))[0].astype(x.dtype)
