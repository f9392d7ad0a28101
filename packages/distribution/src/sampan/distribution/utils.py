"""Helpers that check and broadcast parameters, and draw noise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dtypes import finfo
from sampan.core.ops.assertions import checked

__all__: list[str] = []

Shape = Sequence[int]


def broadcast_all(*given: Any) -> list[Tensor]:
    """Return parameters as floating-point tensors of one shape and dtype."""
    made = [x if isinstance(x, Tensor) else to_tensor(x) for x in given]
    own = [
        t.dtype
        for x, t in zip(given, made, strict=True)
        if hasattr(x, "dtype") and t.dtype.is_differentiable
    ]
    dtype = own[0] if own else ops.zeros([]).dtype
    typed = [
        x.astype(dtype) if x is y else to_tensor(y, dtype) for x, y in zip(made, given, strict=True)
    ]
    # Each on its own, so that a parameter which a result does not use gets no gradient from it.
    like = ops.broadcast_tensors([x.detach() for x in typed])[0]
    return [x.expand_as(like) for x in typed]


def require_positive(name: str, x: Tensor) -> Tensor:
    """Return ``x``, whose elements must be above 0."""
    return checked(x, x > 0, f"{name} is {{}}, but must be positive.")


def require_probability(name: str, x: Tensor) -> Tensor:
    """Return ``x``, whose elements must be in [0, 1]."""
    return checked(x, (x >= 0) & (x <= 1), f"{name} is {{}}, but must be in [0, 1].")


def xlogy(x: Tensor, y: Tensor) -> Tensor:
    """Return ``x * log(y)``, which is 0 where both are."""
    return x * ops.where((x == 0) & (y == 0), 1, y).log()


def expand_sample_shape(x: Tensor, shape: Shape) -> Tensor:
    """Return ``x`` with new leading axes of ``shape``."""
    return x + ops.zeros([*shape, *[1] * x.ndim], x.dtype)


def uniform_noise(like: Tensor, shape: Shape) -> Tensor:
    """Draw uniformly from (0, 1), in ``shape`` and then that of ``like``."""
    return ops.rand_like(expand_sample_shape(like.detach(), shape)).clip(
        min=finfo(like.dtype).eps / 2
    )


def sum_rightmost(x: Tensor, count: int) -> Tensor:
    """Sum over the last ``count`` axes, which may be none."""
    return x.sum(list(range(-count, 0))) if count > 0 else x
