"""Rotary position embeddings (Su et al., 2021)."""

from __future__ import annotations

from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    can_broadcast,
    is_divisible,
    require_kind,
    require_same_dtype,
    shapes_match,
)
from sampan.core.ops.concat_split import chunk, concat, stack
from sampan.core.tensor import Tensor

__all__: list[str] = []


def _infer(x: Spec, sin: Spec, cos: Spec, *_: bool) -> Spec:
    require_kind(FLOATING, x=x)
    require_same_dtype(x=x, sin=sin, cos=cos)
    if not x.ndim or not is_divisible(x.shape[-1], 2):
        raise ValueError(f"x has shape {x.shape}, but its last size must be even.")
    for name, table in (("sin", sin), ("cos", cos)):
        if not (
            shapes_match(table.shape[-1:], x.shape[-1:]) and can_broadcast(table.shape, x.shape)
        ):
            raise ValueError(
                f"{name} has shape {table.shape}, but must broadcast to the shape of x, "
                f"{x.shape}, and have the same last size."
            )
    return x


def _quarter_turn(x: Tensor, interleaved: bool) -> Tensor:
    if interleaved:
        return stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    first, second = chunk(x, 2, -1)
    return concat([-second, first], -1)


@composite(infer=_infer)
def rotary_op(x: Tensor, sin: Tensor, cos: Tensor, interleaved: bool, transposed: bool) -> Tensor:
    """Rotate pairs of features, neighbors or half the size apart, or apply that map's transpose."""
    if transposed:
        return x * cos - _quarter_turn(x * sin, interleaved)
    return x * cos + _quarter_turn(x, interleaved) * sin


@rotary_op.gradient("x")
def _(grad: Tensor, sin: Tensor, cos: Tensor, interleaved: bool, transposed: bool) -> Tensor:
    return rotary_op(grad, sin, cos, interleaved, not transposed)


@rotary_op.gradient("sin")
def _(grad: Tensor, x: Tensor, interleaved: bool, transposed: bool) -> Tensor:
    kept, turned = (x, grad) if transposed else (grad, x)
    return kept * _quarter_turn(turned, interleaved)


@rotary_op.gradient("cos")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * x
