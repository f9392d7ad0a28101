"""Paddle's shorthands for sums and multiples."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import as_axis
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType
from sampan.core.inference import dims_match, elementwise, product, shapes_match
from sampan.core.ops.activations import relu, sigmoid, tanh
from sampan.core.ops.arithmetic import add, as_scalar
from sampan.core.ops.copying import astype, clone
from sampan.core.ops.inplace import become, in_place
from sampan.core.ops.softmax import softmax
from sampan.core.promotion import common

__all__ = ["add_n", "increment", "scale", "scale_"]


@op(infer=elementwise(), promote=common, constants=["scale", "bias"])
def _scale(xp: Xp, x: Array, scale: Array, bias: Array) -> Array:
    return x * scale + bias


@_scale.gradient("x")
def _(grad: Tensor, scale: Tensor) -> Tensor:
    return grad * scale


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": relu,
    "sigmoid": sigmoid,
    "softmax": lambda x: softmax(x, as_axis("scale", -1, x.ndim)),
    "tanh": tanh,
}


@method
def scale(
    x: Tensor,
    scale: Tensor | float = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``x * scale + bias`` or ``(x + bias) * scale`` in the dtype of ``x``.

    ``act`` names an activation to apply to that. ``scale`` takes no gradient.
    """
    factors = [as_scalar(scale), bias]
    if not x.dtype.is_differentiable:
        # Large integers survive only if the arithmetic stays in integers, or else in float64.
        factors = [int(n) if isinstance(n, float) and n.is_integer() else n for n in factors]
    is_exact = x.dtype.is_differentiable or all(isinstance(n, int) for n in factors)
    wide = x if is_exact else astype(x, DType.FLOAT64)
    result = (
        _scale(wide, *factors) if bias_after_scale else _scale(wide + factors[1], factors[0], 0)
    )
    result = astype(result, x.dtype)
    if act is None:
        return result
    if act not in _ACTIVATIONS:
        raise ValueError(f"scale: act is {act!r}, but must be one of {', '.join(_ACTIVATIONS)}.")
    return _ACTIVATIONS[act](result)


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return the sum of tensors of one shape, in which ``[]`` and ``[1]`` count as one."""
    tensors: list[Any] = list(inputs) if isinstance(inputs, (list, tuple)) else [inputs]
    if not tensors or not all(isinstance(each, Tensor) for each in tensors):
        raise TypeError(f"add_n: inputs is {inputs!r}, but must be one or more tensors.")
    first: Tensor = tensors[0]
    rest = tensors[1:]
    for each in rest:
        if not shapes_match(first._shape or (1,), each._shape or (1,)):
            raise ValueError(f"add_n: the shapes {first.shape} and {each.shape} must be equal.")
    return functools.reduce(add, rest, first) if rest else clone(first)


@method
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add ``value`` in place to a tensor of one element, and return it."""
    if not dims_match(product(x.shape), 1):
        raise ValueError(f"increment: x has shape {x.shape}, but must have one element.")
    return become("increment", x, scale(x, 1, value))


scale_ = in_place(scale)
