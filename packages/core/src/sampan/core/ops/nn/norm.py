"""Layer and batch normalization.

Both also return ``moments``, whose three rows hold each group's mean, what rounding took from that
mean, and its biased variance. The second keeps results accurate when the mean is far from zero.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import FLOATING, Spec, product, require_kind, shapes_match
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.copy import astype
from sampan.core.ops.creation import zeros_like
from sampan.core.ops.shape import flatten, reshape, reshape_like
from sampan.core.promotion import promote_types
from sampan.core.tensor import Tensor

__all__: list[str] = []


def working_dtype(x: Spec | Tensor) -> DType:
    """Return the dtype of the statistics of ``x``."""
    return promote_types(x.dtype, DType.FLOAT32)


def _require_vectors(x: Spec, size: int, epsilon: float, **vectors: Spec | None) -> None:
    """Validate the arguments that have ``size`` elements. Half precision may go with float32."""
    require_kind(FLOATING, x=x)
    if not epsilon >= 0:
        raise ValueError(f"epsilon is {epsilon}, but must not be negative.")
    for name, vector in vectors.items():
        if vector is not None and not shapes_match(vector.shape, [size]):
            raise ValueError(
                f"{name} has shape {vector.shape}, but x of shape {x.shape} needs [{size}]."
            )
        if vector is not None and vector.dtype not in (x.dtype, working_dtype(x)):
            raise ValueError(
                f"x is {x.dtype.label} and {name} is {vector.dtype.label}, but their dtypes must "
                "be equal. Convert one with astype."
            )


def _scale_and_shift(y: Array, weight: Array, bias: Array, shape: Sequence[int]) -> Array:
    y = y if weight is None else y * weight.reshape(shape)
    return y if bias is None else y + bias.reshape(shape)


def _standardize(xp: Xp, x: Array, axes: tuple[int, ...], epsilon: float) -> tuple[Array, Array]:
    """Return ``x`` with mean 0 and variance 1 over ``axes``, and its moments."""
    count = product([x.shape[axis] for axis in axes])

    def average(values: Array) -> Array:
        return (values.sum(axes, xp.float64, keepdims=True) / count).astype(x.dtype)

    mean = average(x)
    remainder = average(x - mean)
    centered = x - mean - remainder
    variance = average(centered * centered)
    moments = xp.stack([mean.ravel(), remainder.ravel(), variance.ravel()])
    return centered / xp.sqrt(variance + epsilon), moments


def _standardize_grad(
    dy: Tensor, x: Tensor, axes: Sequence[int], epsilon: float
) -> tuple[Tensor, Tensor]:
    """Return the gradient of ``x`` for that of its standardized form, and that form."""
    wide = astype(x, working_dtype(x))
    rough = wide - wide.mean(axes, keepdim=True)
    centered = rough - rough.mean(axes, keepdim=True)
    scale = ((centered * centered).mean(axes, keepdim=True) + epsilon).rsqrt()
    y = centered * scale
    dx = scale * (dy - dy.mean(axes, keepdim=True) - y * (dy * y).mean(axes, keepdim=True))
    return astype(dx, x.dtype), y


def gradient_specs(dy: Spec, moments: Spec, results: Sequence[Spec], size: int) -> list[Spec]:
    """Return the specs of the gradients of x, weight and bias, given the op's own ``results``."""
    y, statistics = results
    for name, given, wanted in [("dy", dy, y), ("moments", moments, statistics)]:
        if not shapes_match(given.shape, wanted.shape):
            raise ValueError(f"{name} has shape {given.shape}, but must have shape {wanted.shape}.")
    return [y, Spec([size], statistics.dtype), Spec([size], statistics.dtype)]


def _infer_layer_norm(
    x: Spec, weight: Spec | None, bias: Spec | None, shape: Sequence[int], epsilon: float
) -> list[Spec]:
    if not shape or not shapes_match(x.shape[-len(shape) :], shape):
        raise ValueError(
            f"x has shape {x.shape}, which does not end in normalized_shape, {list(shape)}."
        )
    _require_vectors(x, product(x.shape[-len(shape) :]), epsilon, weight=weight, bias=bias)
    return [x, Spec([3, product(x.shape[: -len(shape)])], working_dtype(x))]


@op(infer=_infer_layer_norm, auxiliary=1, traits=Trait.AUTOCAST_FLOAT32 | Trait.AUTOCAST_MIXED)
def layer_norm(
    xp: Xp,
    x: Array,
    weight: Array | None,
    bias: Array | None,
    shape: tuple[int, ...],
    epsilon: float,
) -> list[Array]:
    """Normalize over the last axes, of sizes ``shape`` (-1 for any). The parameters are flat."""
    y, moments = _standardize(xp, x, tuple(range(-len(shape), 0)), epsilon)
    return [_scale_and_shift(y, weight, bias, x.shape[-len(shape) :]), moments]


@layer_norm.gradient("x", "weight", "bias")
def _(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    auxiliary: Tensor,
    shape: tuple[int, ...],
    epsilon: float,
) -> list[Tensor]:
    return layer_norm_grad_op(grad, x, weight, auxiliary, len(shape), epsilon)


def _infer_layer_norm_grad(
    dy: Spec, x: Spec, weight: Spec | None, moments: Spec, rank: int, epsilon: float
) -> list[Spec]:
    if not 1 <= rank <= x.ndim:
        raise ValueError(f"rank is {rank}, but x has shape {x.shape}.")
    results = _infer_layer_norm(x, weight, None, x.shape[-rank:], epsilon)
    return gradient_specs(dy, moments, results, product(x.shape[-rank:]))


@composite(infer=_infer_layer_norm_grad, constants=["moments"])
def layer_norm_grad_op(
    dy: Tensor, x: Tensor, weight: Tensor | None, moments: Tensor, rank: int, epsilon: float
) -> list[Tensor]:
    def rows(values: Tensor) -> Tensor:
        return flatten(flatten(values.unsqueeze(0), -rank), 0, -2)

    dy = astype(rows(dy), working_dtype(x))
    dx, y = _standardize_grad(dy if weight is None else dy * weight, rows(x), [1], epsilon)
    return [reshape_like(dx, x), (dy * y).sum(0), dy.sum(0)]


def _other_axes(ndim: int, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(ndim) if other != axis)


def channel_shape(ndim: int, axis: int) -> list[int]:
    """Return the shape in which a vector broadcasts along ``axis``."""
    return [-1] + [1] * (ndim - axis - 1)


def require_channels(x: Spec, axis: int, epsilon: float, **vectors: Spec | None) -> None:
    """Validate ``x``, and the arguments that have an element for each of its channels."""
    if x.ndim < 2:
        raise ValueError(f"x has shape {x.shape}, but needs a batch axis and a channel axis.")
    if not 0 <= axis < x.ndim:
        raise ValueError(f"axis is {axis}, but x has shape {x.shape}.")
    _require_vectors(x, x.shape[axis], epsilon, **vectors)


def _infer_batch_norm(
    x: Spec, weight: Spec | None, bias: Spec | None, axis: int, epsilon: float
) -> list[Spec]:
    require_channels(x, axis, epsilon, weight=weight, bias=bias)
    return [x, Spec([3, x.shape[axis]], working_dtype(x))]


@op(infer=_infer_batch_norm, auxiliary=1, traits=Trait.AUTOCAST_MIXED)
def batch_norm(
    xp: Xp, x: Array, weight: Array | None, bias: Array | None, axis: int, epsilon: float
) -> list[Array]:
    """Normalize each channel along ``axis`` by its own statistics.

    As in Paddle, ``x`` passes through unchanged if it has only one value for each channel.
    """
    y, moments = _standardize(xp, x, _other_axes(x.ndim, axis), epsilon)
    if x.size == x.shape[axis]:
        return [x, moments]
    return [_scale_and_shift(y, weight, bias, channel_shape(x.ndim, axis)), moments]


@batch_norm.gradient("x", "weight", "bias")
def _(
    grad: Tensor, x: Tensor, weight: Tensor | None, auxiliary: Tensor, axis: int, epsilon: float
) -> list[Tensor]:
    return batch_norm_grad_op(grad, x, weight, auxiliary, axis, epsilon)


def _infer_batch_norm_grad(
    dy: Spec, x: Spec, weight: Spec | None, moments: Spec, axis: int, epsilon: float
) -> list[Spec]:
    results = _infer_batch_norm(x, weight, None, axis, epsilon)
    return gradient_specs(dy, moments, results, x.shape[axis])


@composite(infer=_infer_batch_norm_grad, constants=["moments"])
def batch_norm_grad_op(
    dy: Tensor, x: Tensor, weight: Tensor | None, moments: Tensor, axis: int, epsilon: float
) -> list[Tensor]:
    dy, axes = astype(dy, working_dtype(x)), _other_axes(x.ndim, axis)
    if all(x._shape[other] == 1 for other in axes):
        return [dy, zeros_like(flatten(dy)), zeros_like(flatten(dy))]
    scaled = dy if weight is None else dy * reshape(weight, channel_shape(x.ndim, axis))
    dx, y = _standardize_grad(scaled, x, axes, epsilon)
    return [dx, (dy * y).sum(axes), dy.sum(axes)]


def _infer_update(
    mean: Spec, variance: Spec, moments: Spec, like: Spec, momentum: float
) -> list[Spec]:
    if not isinstance(momentum, numbers.Real):
        raise ValueError(f"momentum is {momentum!r}, but must be a number.")
    if moments.ndim != 2 or not shapes_match(moments.shape[:1], [3]):
        raise ValueError(f"moments has shape {moments.shape}, but must be [3, channels].")
    _require_vectors(like, moments.shape[1], 0, running_mean=mean, running_var=variance)
    return []


@op(infer=_infer_update, mutates=["running_mean", "running_var"])
def update_running_statistics(
    xp: Xp, running_mean: Array, running_var: Array, moments: Array, like: Array, momentum: float
) -> None:
    """Blend in the moments of the batch ``like``, if it has several values for each channel."""
    if like.size > running_mean.size:
        running_mean[...] = momentum * running_mean + (1 - momentum) * moments[0]
        running_var[...] = momentum * running_var + (1 - momentum) * moments[2]


def _infer_frozen(
    x: Spec,
    mean: Spec,
    variance: Spec,
    weight: Spec | None,
    bias: Spec | None,
    axis: int,
    epsilon: float,
) -> Spec:
    require_channels(
        x, axis, epsilon, weight=weight, bias=bias, running_mean=mean, running_var=variance
    )
    return x


@op(infer=_infer_frozen, constants=["running_mean", "running_var"], traits=Trait.AUTOCAST_MIXED)
def frozen_batch_norm(
    xp: Xp,
    x: Array,
    running_mean: Array,
    running_var: Array,
    weight: Array | None,
    bias: Array | None,
    axis: int,
    epsilon: float,
) -> Array:
    """Normalize each channel along ``axis`` by the given statistics."""
    shape = channel_shape(x.ndim, axis)
    y = (x - running_mean.reshape(shape)) / xp.sqrt(running_var + epsilon).reshape(shape)
    return _scale_and_shift(y, weight, bias, shape)


@frozen_batch_norm.gradient("x")
def _(
    grad: Tensor, running_var: Tensor, weight: Tensor | None, axis: int, epsilon: float
) -> Tensor:
    zeros = zeros_like(running_var)
    return frozen_batch_norm(grad, zeros, running_var, weight, None, axis, epsilon)


@frozen_batch_norm.gradient("weight")
def _(
    grad: Tensor, x: Tensor, running_mean: Tensor, running_var: Tensor, axis: int, epsilon: float
) -> Tensor:
    y = frozen_batch_norm(x, running_mean, running_var, None, None, axis, epsilon)
    return (astype(grad, working_dtype(x)) * y).sum(_other_axes(x.ndim, axis))


@frozen_batch_norm.gradient("bias")
def _(grad: Tensor, axis: int) -> Tensor:
    return astype(grad, working_dtype(grad)).sum(_other_axes(grad.ndim, axis))


@composite(
    infer=lambda *arguments: _infer_frozen(*arguments[:-2]),
    constants=["running_mean", "running_var"],
    traits=Trait.AUTOCAST_MIXED,
)
def idle_batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    axis: int,
    epsilon: float,
    momentum: float,
    is_frozen: bool,
) -> Tensor:
    """Return `frozen_batch_norm`. The last two arguments say what training would do."""
    return frozen_batch_norm(x, running_mean, running_var, weight, bias, axis, epsilon)
