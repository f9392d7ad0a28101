"""Regression losses, which compare an input with a label element by element.

Unlike the cross-entropies, these give the label a gradient, as in Paddle.
"""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import as_number
from sampan.nn.functional.loss.reduction import reduce_losses, require_same_shape
from sampan.nn.ops import loss

__all__ = ["l1_loss", "mse_loss", "smooth_l1_loss", "square_error_cost"]


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """Return ``(input - label) ** 2``."""
    return ops.square(ops.subtract(input, label))


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared error. The two tensors broadcast together."""
    return reduce_losses("mse_loss", square_error_cost(input, label), reduction)


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the absolute error. The two tensors broadcast together."""
    return reduce_losses("l1_loss", ops.abs(ops.subtract(input, label)), reduction)


def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return Huber's loss: half the squared error up to ``delta``, and linear beyond.

    ``is_huber=False`` divides it by ``delta``, so that the linear part has slope 1.
    """
    require_same_shape("smooth_l1_loss", input, label)
    delta = as_number("smooth_l1_loss", "delta", delta)
    if not delta >= 0:
        raise ValueError(f"smooth_l1_loss: delta is {delta}, but must not be negative.")
    each = loss.huber_loss(input, label, float(delta))
    if not is_huber:
        each = each / delta if delta else ops.abs(input - label)
    return reduce_losses("smooth_l1_loss", each, reduction)
