"""Dropout of elements and of channels, and alpha dropout."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import (
    IntsLike,
    as_axes,
    as_number,
    require_choice,
    require_rank,
    require_tensors,
)
from sampan.core.ops.copy import clone
from sampan.core.ops.inplace import write_inplace
from sampan.core.ops.nn import dropout as primitives
from sampan.core.random import next_key
from sampan.core.state import by_phase, idle, keeps_idle_ops

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
]

_MODES = ("upscale_in_train", "downscale_in_infer")


def dropout(
    x: Tensor,
    p: float | Tensor = 0.5,
    axis: IntsLike | None = None,
    training: bool = True,
    inplace: bool | str = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero each element with probability ``p`` while training.

    As in Paddle, the result is ``x`` itself if ``p`` is 0, and outside training if ``axis`` is
    given and nothing would change.

    Args:
        x: A tensor.
        p: The probability of a zero.
        axis: The axes along which the choice varies. It is shared along the others.
        training: False zeroes nothing.
        inplace: Whether to store the result in ``x``.
        mode: To keep the expected value, "upscale_in_train" divides by ``1 - p`` in training, and
            "downscale_in_infer" multiplies by it outside training.

    >>> sorted(set(paddle.nn.functional.dropout(paddle.ones([100]), 0.5).tolist()))
    [0.0, 2.0]
    """
    if type(inplace) is str:  # Paddle 2 has the mode in this position.
        mode, inplace = inplace, False
    rate = p if type(p) is float else as_number("dropout", "p", p)
    if not 0 <= rate <= 1:
        raise ValueError(f"dropout: p is {rate}, but must be in the range [0, 1].")
    require_choice("dropout", "mode", mode, _MODES)
    upscales = mode == "upscale_in_train"
    if rate == 0:
        return x
    require_tensors("dropout", x=x)
    if upscales and not training and not keeps_idle_ops():
        return x if inplace or axis is not None else clone(x)
    scale = 1 / (1 - rate) if upscales and rate < 1 else 1.0

    def dropped() -> Tensor:
        if axis is None:
            return primitives.dropout(x, next_key(), rate, scale)
        ones = primitives.ones_along(x, as_axes("dropout", axis, x.ndim))
        return x * primitives.dropout(ones, next_key(), rate, scale)

    def expected() -> Tensor:
        if axis is None or not keeps_idle_ops():
            return idle(primitives.idle_dropout, x, rate, upscales)
        ones = primitives.ones_along(x, as_axes("dropout", axis, x.ndim))
        return x * idle(primitives.idle_dropout, ones, rate, upscales)

    result = by_phase("dropout", dropped, expected) if training else expected()
    return write_inplace("dropout", x, result) if inplace else result


def _drop_channels(
    op: str, x: Tensor, p: float, training: bool, data_format: str, formats: tuple[str, str]
) -> Tensor:
    require_choice(op, "data_format", data_format, formats)
    require_rank(op, x, [len(data_format)])
    return dropout(x, p, [0, data_format.index("C")], training)


def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Zero whole channels of each image with probability ``p``, and scale up the others."""
    return _drop_channels("dropout2d", x, p, training, data_format, ("NCHW", "NHWC"))


def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Zero whole channels of each volume with probability ``p``, and scale up the others."""
    return _drop_channels("dropout3d", x, p, training, data_format, ("NCDHW", "NDHWC"))


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero whole channels of each sequence with probability ``p``, and scale up the others."""
    require_rank("dropout1d", input, [2, 3])
    return dropout(input, p, list(range(input.ndim - 1)), training, inplace)


# What `selu` tends to from above.
_SELU_FLOOR = -1.7580993408473766


def _alpha_dropout(x: Tensor, p: float, training: bool, axis: list[int] | None) -> Tensor:
    def masked(mask: Tensor) -> Tensor:
        scale = ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5 if p < 1 else 0.0
        return (ops.where(mask != 0, x, _SELU_FLOOR) - _SELU_FLOOR * p) * scale

    def expected() -> Tensor:
        if not keeps_idle_ops():
            return x
        # Paddle has no op for it. Dropout's mask has ones only outside training.
        mask = dropout(ops.ones_like(x), p, axis, training=False)
        return ops.where(mask == 1, x, masked(mask))

    if not training:
        return expected()
    return by_phase("alpha_dropout", lambda: masked(dropout(ops.ones_like(x), p, axis)), lambda: x)


def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Drop elements to the floor of `selu`, keeping a mean of 0 and a variance of 1."""
    return _alpha_dropout(x, p, training, None)


def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Do `alpha_dropout` on whole channels."""
    return _alpha_dropout(x, p, training, [0, 1])
