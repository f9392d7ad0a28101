"""Writes to state, checks, and the ops that act only in training."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.nn.norm import channel_shape
from sampan.core.ops.shape import broadcast_like
from sampan.inference.convert.exporter import UNUSED, Node, emit, exporter, spells
from sampan.inference.convert.ops.effects import ERRORS
from sampan.static.ir.graph import Value


@spells("overwrite")
def _overwrite(target: Tensor, value: Tensor) -> Tensor | Value:
    if exporter().found(target) is UNUSED:
        return UNUSED
    is_whole = value.shape == target.shape and min(value.shape, default=0) >= 0
    return (value if is_whole else broadcast_like(value, target)).astype(target.dtype)


@spells("check")
def _check(token: Tensor, fails: Tensor, error: BaseException) -> Value:
    own = exporter()
    known = own.found(fails).constant
    if known is None or known._array().any():
        # A class of the user's may not exist where the file is opened.
        kind = next((each for each in type(error).__mro__ if each in ERRORS.values()), Exception)
        text = str(error.args[0] if len(error.args) == 1 else error)
        message = text if kind is type(error) else f"{type(error).__name__}: {text}"
        holds = own.operand(ops.logical_not(fails).reshape([1]))
        arguments = {"sampan_error": kind.__name__, "sampan_message": message}
        own.add(Node("assert", {"cond": holds, "data": [holds], **arguments}, []))
    return UNUSED


@spells("not_squeezed")
def _not_squeezed(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    for axis in axes:
        message = f"squeeze: axis {axis} has size 1, but the model was saved for other sizes."
        _check(x, ops.shape(x)[axis] == 1, ValueError(message))
    return x


@spells("idle_dropout")
def _idle_dropout(x: Tensor, p: float, upscales: bool) -> Any:
    return emit("dropout", x=x, p=p, mode="upscale_in_train" if upscales else "downgrade_in_infer")


@spells("dropout")
def _dropout(x: Tensor, key: Tensor, p: float, scale: float) -> Any:
    """As in Paddle, a model for inference keeps the expected value even if it asks to drop."""
    if scale == 1 or (p < 1 and scale == 1 / (1 - p)):
        return _idle_dropout(x, p, scale != 1)
    return _idle_dropout(x, p, False) * scale


@spells("frozen_batch_norm", "idle_batch_norm")
def _by_running_statistics(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    axis: int,
    epsilon: float,
    momentum: float = 0.9,
    is_frozen: bool = False,
) -> Any:
    y = emit(
        "batch_norm",
        x=x.moveaxis(axis, 1),
        mean=mean,
        variance=variance,
        scale=ops.ones_like(mean) if weight is None else weight,
        bias=ops.zeros_like(mean) if bias is None else bias,
        epsilon=epsilon,
        momentum=momentum,
        use_global_stats=is_frozen,
    )
    return y.moveaxis(1, axis)


@spells("batch_norm")
def _by_batch_statistics(x: Tensor, weight: Any, bias: Any, axis: int, epsilon: float) -> Any:
    others, shape = [each for each in range(x.ndim) if each != axis], channel_shape(x.ndim, axis)
    mean = x.mean(others, True)
    rough = x - mean
    # The first mean is rounded, which shows when it is large beside the spread.
    remainder = rough.mean(others, True)
    centered = rough - remainder
    variance = centered.square().mean(others, True)
    y = centered * (variance + epsilon).rsqrt()
    y = y if weight is None else y * weight.reshape(shape)
    moments = ops.stack([each.flatten() for each in (mean, remainder, variance)])
    return y if bias is None else y + bias.reshape(shape), moments


@spells("update_running_statistics")
def _update_running_statistics(
    mean: Tensor, variance: Tensor, moments: Tensor, like: Tensor, momentum: float
) -> list[Tensor]:
    has_spread = ops.numel(like) > ops.numel(mean)
    return [
        ops.where(has_spread, momentum * old + (1 - momentum) * moments[at].astype(old.dtype), old)
        for old, at in ((mean, 0), (variance, 2))
    ]
