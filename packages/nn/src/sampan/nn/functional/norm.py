"""Batch, layer, group, instance and RMS normalization.

``weight`` and ``bias`` scale and shift the result. Variances are the biased ones, and ``epsilon``
is added to them.
"""

from __future__ import annotations

from sampan.core import DType, Tensor, no_grad, ops
from sampan.core.arguments import (
    IntsLike,
    as_axis,
    as_int,
    as_ints,
    as_number,
    require_choice,
    require_tensors,
)
from sampan.core.dispatch.shape_inference import UNKNOWN, shapes_match
from sampan.core.dtypes import finfo
from sampan.core.ops.copy import row_major
from sampan.core.ops.fused.squares import is_fusible, unit_vectors
from sampan.core.ops.inplace import write_inplace
from sampan.core.ops.nn import norm as primitives
from sampan.core.ops.nn.rms_norm import accepts_weight, rms_norm_op
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import reshape_like
from sampan.core.state import by_phase, idle
from sampan.nn.ops.group_norm import group_norm_op

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "normalize",
    "rms_norm",
]

# Only the place of the channels matters, so each format serves every rank.
DATA_FORMATS = ("NCHW", "NHWC", "NC", "NCL", "NLC", "NCDHW", "NDHWC")


def _channel_axis(op: str, x: Tensor, data_format: str) -> int:
    require_tensors(op, x=x)
    require_choice(op, "data_format", data_format, DATA_FORMATS)
    if x.ndim < 2:
        raise ValueError(f"{op}: x has shape {x.shape}, but needs a batch and a channel axis.")
    return 1 if data_format[1] == "C" else x.ndim - 1


def _flat(parameter: Tensor | None) -> Tensor | None:
    return ops.flatten(parameter) if getattr(parameter, "ndim", 1) > 1 else parameter


def layer_norm(
    x: Tensor,
    normalized_shape: IntsLike,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> Tensor:
    """Normalize over the last axes, whose sizes are ``normalized_shape``.

    ``weight`` and ``bias`` have that shape, or are flat.
    """
    shape = as_ints("layer_norm", "normalized_shape", normalized_shape)
    epsilon = as_number("layer_norm", "epsilon", epsilon)
    return primitives.layer_norm(x, _flat(weight), _flat(bias), shape, epsilon)[0]


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalize each channel, by the batch's statistics in training and else by the running ones.

    ``use_global_stats`` overrides ``training``: True always takes the running statistics, and
    False never. Using the batch's also updates the running ones in place, which keep the fraction
    ``momentum`` of their value.
    """
    axis = _channel_axis("batch_norm", x, data_format)

    def by_running() -> Tensor:
        operands = x, running_mean, running_var, weight, bias
        settings = axis, epsilon, momentum, bool(use_global_stats)
        return idle(primitives.idle_batch_norm, *operands, *settings)

    def by_batch() -> Tensor:
        y, moments = primitives.batch_norm(x, weight, bias, axis, epsilon)
        primitives.update_running_statistics(running_mean, running_var, moments, x, momentum)
        return y

    if not training if use_global_stats is None else use_global_stats:
        return by_running()
    return by_phase("batch_norm", by_batch, by_running)


def _normalize_groups(
    op: str,
    x: Tensor,
    groups: int,
    axis: int,
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
) -> Tensor:
    """Normalize ``groups`` sets of channels in each sample, or with 0 each channel."""
    dtypes = x.dtype, primitives.working_dtype(x)
    affine = []
    for name, vector in [("weight", weight), ("bias", bias)]:
        if vector is not None and not shapes_match(vector.shape, [x._shape[axis]]):
            raise ValueError(
                f"{op}: {name} has shape {vector.shape}, but needs one element for each channel "
                f"along axis {axis} of the shape {x.shape}."
            )
        affine.append(
            vector if vector is None or vector.dtype in dtypes else vector.astype(dtypes[1])
        )
    y = group_norm_op(x if axis == 1 else ops.moveaxis(x, axis, 1), *affine, groups, epsilon)[0]
    return (y if axis == 1 else row_major(ops.moveaxis(y, 1, axis))).astype(x.dtype)


def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-5,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalize each sample's channels in ``num_groups`` equal, consecutive groups."""
    axis = _channel_axis("group_norm", x, data_format)
    groups, channels = as_int("group_norm", "num_groups", num_groups), x._shape[axis]
    if groups < 1 or (channels != UNKNOWN and channels % groups):
        raise ValueError(
            f"group_norm: x has shape {x.shape}, whose {channels} channels are not divisible into "
            f"{groups} groups."
        )
    return _normalize_groups("group_norm", x, groups, axis, weight, bias, epsilon)


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-5,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalize each channel of each sample, or with ``use_input_stats=False`` by given statistics.

    As in Paddle, the running statistics are never updated, so ``momentum`` has nothing to act on.
    """
    axis = _channel_axis("instance_norm", x, data_format)
    if use_input_stats:
        return _normalize_groups("instance_norm", x, 0, axis, weight, bias, eps)
    if running_mean is None or running_var is None:
        raise ValueError("instance_norm: use_input_stats=False needs running_mean and running_var.")
    return primitives.frozen_batch_norm(x, running_mean, running_var, weight, bias, axis, eps)


def normalize(
    x: Tensor,
    p: float = 2,
    axis: int = 1,
    epsilon: float = 1e-12,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Divide ``x`` by its ``p``-norm along ``axis``, or by ``epsilon`` if that is larger.

    Args:
        x: A tensor.
        p: The norm's order.
        axis: The axis along which the vectors lie.
        epsilon: The least divisor.
        out: A tensor to write the result to as well.

    >>> paddle.nn.functional.normalize(paddle.to_tensor([[1.0, 3.0]]), p=1).tolist()
    [[0.25, 0.75]]
    """
    require_tensors("normalize", x=x)
    axis = as_axis("normalize", axis, x.ndim)
    if is_fusible(x, (axis,)) and p == 2 and isinstance(epsilon, (int, float)):
        result = unit_vectors(x, (axis,), float(epsilon))
    else:
        # The default epsilon is 0 in half precision.
        wide = x.astype(DType.FLOAT32) if x.dtype.is_half else x
        result = wide / ops.norm(wide, p, axis, keepdim=True).clip(epsilon)
        result = result.astype(x.dtype) if x.dtype.is_half else result
    return result if out is None else write_inplace("normalize", out, result)


def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Divide by ``(k + alpha * m) ** beta``, where m is the mean square of ``size`` channels."""
    axis = _channel_axis("local_response_norm", x, data_format)
    if size < 1:
        raise ValueError(f"local_response_norm: size is {size}, but must be at least 1.")
    pads = [(size // 2, (size - 1) // 2) if each == axis else (0, 0) for each in range(x.ndim)]
    squares = pad_axes(x.square(), pads).swapaxes(0, axis)
    total = ops.add_n([squares[at : at + 1 - size or None] for at in range(size)])
    return x * (total.swapaxes(0, axis) * (alpha / size) + k) ** -beta


def rms_norm(
    input: Tensor,
    normalized_shape: IntsLike,
    weight: Tensor | None = None,
    eps: float | None = None,
    name: str | None = None,
) -> Tensor:
    """Divide by the root mean square over the last axes. ``eps`` defaults to the dtype's."""
    shape = as_ints("rms_norm", "normalized_shape", normalized_shape)
    if not shape or not shapes_match(input.shape[-len(shape) :], shape):
        raise ValueError(f"rms_norm: input has shape {input.shape}, but must end in {list(shape)}.")
    wide = DType.FLOAT32 if input.dtype.is_half else input.dtype
    epsilon = float(finfo(wide).eps if eps is None else as_number("rms_norm", "eps", eps))
    if len(shape) == 1 and (weight is None or accepts_weight(input, weight)):
        return rms_norm_op(input, weight, epsilon)
    y = reshape_like(rms_norm_op(input.astype(wide).flatten(-len(shape)), None, epsilon), input)
    return (y if weight is None else y * weight).astype(input.dtype)


def spectrally_normalized(
    weight: Tensor, u: Tensor, v: Tensor, dim: int, steps: int, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Improve ``u`` and ``v`` by power iteration. Return ``weight`` over its norm, and them."""
    matrix = weight.moveaxis(dim, 0).reshape([weight.shape[dim], -1])
    with no_grad():
        for _ in range(steps):
            v = u @ matrix
            v = v / (v.norm() + eps)
            u = matrix @ v
            u = u / (u.norm() + eps)
    return weight / (u @ matrix @ v), u, v
