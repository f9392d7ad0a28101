"""The optimizers' update rules, which overwrite lists of parameters and their state.

Taking lists keeps the cost of dispatch off models with many small parameters. The coefficients
are inputs, each a number or a tensor with one element, so they may change at every step. ``l2``
adds that multiple of each parameter to its gradient.
"""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    require_fit,
    require_kind,
    require_scalars,
    shapes_match,
)
from sampan.core.dtypes import DType
from sampan.core.ops.copy import astype, upcast_half
from sampan.core.promotion import Operand
from sampan.core.tensor import Tensor

__all__: list[str] = []


def _widest(*operands: Operand) -> DType:
    dtypes = {operand.dtype for operand in operands if isinstance(operand, Spec)}
    return DType.FLOAT64 if DType.FLOAT64 in dtypes else DType.FLOAT32


def _convert_numbers(*operands: Operand) -> list[DType]:
    """Leave tensors as they are, since a converted copy could not be updated."""
    widest = _widest(*operands)
    return [operand.dtype if isinstance(operand, Spec) else widest for operand in operands]


def _require_like_params(params: Sequence[Spec], **lists: Sequence[Spec]) -> None:
    """Raise unless each of ``lists`` has a tensor like each parameter."""
    for param in params:
        if param.dtype not in (DType.FLOAT32, DType.FLOAT64):
            raise TypeError(f"a parameter is {param.dtype.label}, but must be float32 or float64.")
    for name, specs in lists.items():
        if len(specs) != len(params):
            raise ValueError(f"there are {len(params)} params but {len(specs)} {name}.")
        for param, spec in zip(params, specs, strict=True):
            if spec.dtype is not param.dtype or not shapes_match(spec.shape, param.shape):
                raise ValueError(
                    f"a parameter has shape {param.shape} and dtype {param.dtype.label}, but its "
                    f"entry in {name} has shape {spec.shape} and dtype {spec.dtype.label}."
                )


def _scalars(*arrays: Array) -> list[Array]:
    return [array.reshape(()) for array in arrays]


def _with_l2(grad: Array, param: Array, l2: Array) -> Array:
    # Zero times an infinite parameter would be NaN.
    return grad + l2 * param if l2 else grad


def _infer_sgd(params: list[Spec], grads: list[Spec], rate: Spec, l2: Spec) -> list[Spec]:
    _require_like_params(params, grads=grads)
    require_scalars(FLOATING, rate=rate, l2=l2)
    return []


@op(infer=_infer_sgd, promote=_convert_numbers, mutates=["params"])
def sgd_update(
    xp: Xp, params: Sequence[Array], grads: Sequence[Array], rate: Array, l2: Array
) -> None:
    """Move each parameter against its gradient."""
    rate, l2 = _scalars(rate, l2)
    for param, grad in zip(params, grads, strict=True):
        param -= rate * _with_l2(grad, param, l2)


def _infer_momentum(
    params: list[Spec],
    grads: list[Spec],
    velocities: list[Spec],
    rate: Spec,
    l2: Spec,
    momentum: Spec,
    nesterov: bool,
) -> list[Spec]:
    _require_like_params(params, grads=grads, velocities=velocities)
    require_scalars(FLOATING, rate=rate, l2=l2, momentum=momentum)
    return []


@op(infer=_infer_momentum, promote=_convert_numbers, mutates=["params", "velocities"])
def momentum_update(
    xp: Xp,
    params: Sequence[Array],
    grads: Sequence[Array],
    velocities: Sequence[Array],
    rate: Array,
    l2: Array,
    momentum: Array,
    nesterov: bool,
) -> None:
    """Add each gradient to a decaying velocity, and move the parameter against that."""
    rate, l2, momentum = _scalars(rate, l2, momentum)
    for param, grad, velocity in zip(params, grads, velocities, strict=True):
        grad = _with_l2(grad, param, l2)
        velocity[...] = momentum * velocity + grad
        param -= rate * (grad + momentum * velocity if nesterov else velocity)


def _infer_adam(
    params: list[Spec],
    grads: list[Spec],
    means: list[Spec],
    squares: list[Spec],
    beta1_powers: list[Spec],
    beta2_powers: list[Spec],
    peaks: list[Spec],
    rate: Spec,
    l2: Spec,
    decay: Spec,
    beta1: Spec,
    beta2: Spec,
    epsilon: Spec,
    amsgrad: bool,
    epsilon_hat: bool,
) -> list[Spec]:
    _require_like_params(params, grads=grads, means=means, squares=squares)
    _require_like_params(params if amsgrad else [], peaks=peaks)
    singles = [Spec([1], param.dtype) for param in params]
    _require_like_params(singles, beta1_powers=beta1_powers, beta2_powers=beta2_powers)
    require_scalars(
        FLOATING, rate=rate, l2=l2, decay=decay, beta1=beta1, beta2=beta2, epsilon=epsilon
    )
    return []


@op(
    infer=_infer_adam,
    promote=_convert_numbers,
    mutates=["params", "means", "squares", "beta1_powers", "beta2_powers", "peaks"],
)
def adam_update(
    xp: Xp,
    params: Sequence[Array],
    grads: Sequence[Array],
    means: Sequence[Array],
    squares: Sequence[Array],
    beta1_powers: Sequence[Array],
    beta2_powers: Sequence[Array],
    peaks: Sequence[Array],
    rate: Array,
    l2: Array,
    decay: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    amsgrad: bool,
    epsilon_hat: bool = False,
) -> None:
    """Take a step of Adam, after shrinking each parameter by ``rate * decay`` as AdamW does.

    The powers have shape [1] and start at the betas. ``peaks`` holds the running maxima of
    ``squares`` under ``amsgrad``, and is otherwise empty. With ``epsilon_hat``, ``epsilon`` joins
    the root before its bias is corrected, as in section 2 of Adam's paper.
    """
    rate, l2, decay, beta1, beta2, epsilon = _scalars(rate, l2, decay, beta1, beta2, epsilon)
    for index, param in enumerate(params):
        grad, mean, square = _with_l2(grads[index], param, l2), means[index], squares[index]
        mean[...] = beta1 * mean + (1 - beta1) * grad
        square[...] = beta2 * square + (1 - beta2) * grad * grad
        if amsgrad:
            square = xp.maximum(peaks[index], square, out=peaks[index])
        correction = xp.sqrt(1 - beta2_powers[index][0])
        step = rate * correction / (1 - beta1_powers[index][0])
        param *= 1 - rate * decay
        param -= step * (mean / (xp.sqrt(square) + epsilon * (1 if epsilon_hat else correction)))
        beta1_powers[index][0] *= beta1
        beta2_powers[index][0] *= beta2


def _infer_overwrite_all(targets: list[Spec], values: list[Spec]) -> list[Spec]:
    if len(targets) != len(values):
        raise ValueError(f"there are {len(targets)} targets but {len(values)} values.")
    for target, value in zip(targets, values, strict=True):
        require_fit(value, target)
    return []


@op(infer=_infer_overwrite_all, mutates=["targets"], transfers=True)
def overwrite_all(xp: Xp, targets: Sequence[Array], values: Sequence[Array]) -> None:
    """Write each value over its target, as the last act of a rule that other ops compute."""
    for target, value in zip(targets, values, strict=True):
        target[...] = value


def _infer_joint_norm(tensors: list[Spec]) -> Spec:
    for spec in tensors:
        require_kind(FLOATING, **{"a tensor": spec})
    return Spec([], _widest(*tensors))


@op(infer=_infer_joint_norm, constants=["tensors"])
def joint_norm(xp: Xp, tensors: Sequence[Array]) -> Array:
    """Return the Euclidean norm of all the elements of ``tensors``, in float32 at least."""
    return xp.sqrt(sum(xp.square(tensor, dtype=xp.float64).sum() for tensor in tensors))


def _infer_scale_all(tensors: list[Spec], factor: Spec) -> list[Spec]:
    if factor.ndim or not factor.dtype.is_floating_point:
        raise ValueError(f"factor is {factor}, but must be a floating-point number.")
    return tensors


@composite(infer=_infer_scale_all)
def scale_all(tensors: Sequence[Tensor], factor: Tensor) -> list[Tensor]:
    """Multiply each tensor by ``factor`` in float32 at least, which on a GPU is one launch."""
    return [astype(upcast_half(x) * factor, x.dtype) for x in tensors]
