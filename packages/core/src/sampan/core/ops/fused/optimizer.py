"""The optimizers' update rules, which overwrite lists of parameters and their state.

Taking lists keeps the cost of dispatch off models with many small parameters. The coefficients
are inputs, each a number or a tensor with one element, so they may change at every step. ``l2``
adds that multiple of each parameter to its gradient.

Parameters in half precision are computed on in float32, which is also their state's dtype. If
``params`` are master weights instead, ``copies`` has their half-precision twins, which receive the
new values too, and the gradients are of that dtype.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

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


def _widened(params: Sequence[Spec]) -> list[Spec]:
    return [Spec(x.shape, DType.FLOAT32) if x.dtype.is_half else x for x in params]


def _require_gradients(params: list[Spec], grads: list[Spec], copies: list[Spec]) -> None:
    for param in params:
        if not (param.dtype.is_half or param.dtype in (DType.FLOAT32, DType.FLOAT64)):
            raise TypeError(f"a parameter is {param.dtype.label}, but must be floating-point.")
    dtypes = {x.dtype for x in copies or params}
    if any(dtype.is_half for dtype in dtypes) and len(dtypes) > 1:
        raise TypeError("the parameters in half precision must be apart from other dtypes.")
    if copies:
        if not copies[0].dtype.is_half:
            raise TypeError(f"copies has dtype {copies[0].dtype.label}, not half precision.")
        _require_like_params(_widened(copies), params=params)
    _require_like_params(copies or params, grads=grads)


def _require_like_params(params: Sequence[Spec], /, **lists: Sequence[Spec]) -> None:
    """Raise unless each of ``lists`` has a tensor like each parameter."""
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


def _each(
    xp: Xp, params: Sequence[Array], grads: Sequence[Array], copies: Sequence[Array], l2: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield each parameter, to be edited in float32 at least, and its gradient with the penalty."""
    for index, param in enumerate(params):
        wide = param.astype(xp.float32) if param.itemsize == 2 else param
        # Zero times an infinite parameter would be NaN.
        yield wide, grads[index] + l2 * wide if l2 else grads[index]
        if copies or wide is not param:
            (copies or params)[index][...] = wide


def _infer_sgd(
    params: list[Spec], grads: list[Spec], rate: Spec, l2: Spec, copies: list[Spec]
) -> list[Spec]:
    _require_gradients(params, grads, copies)
    require_scalars(FLOATING, rate=rate, l2=l2)
    return []


@op(infer=_infer_sgd, promote=_convert_numbers, mutates=["params", "copies"])
def sgd_update(
    xp: Xp,
    params: Sequence[Array],
    grads: Sequence[Array],
    rate: Array,
    l2: Array,
    copies: Sequence[Array] = (),
) -> None:
    """Move each parameter against its gradient."""
    rate, l2 = _scalars(rate, l2)
    for param, grad in _each(xp, params, grads, copies, l2):
        param -= rate * grad


def _infer_momentum(
    params: list[Spec],
    grads: list[Spec],
    velocities: list[Spec],
    rate: Spec,
    l2: Spec,
    momentum: Spec,
    nesterov: bool,
    copies: list[Spec],
) -> list[Spec]:
    _require_gradients(params, grads, copies)
    _require_like_params(_widened(params), velocities=velocities)
    require_scalars(FLOATING, rate=rate, l2=l2, momentum=momentum)
    return []


@op(infer=_infer_momentum, promote=_convert_numbers, mutates=["params", "velocities", "copies"])
def momentum_update(
    xp: Xp,
    params: Sequence[Array],
    grads: Sequence[Array],
    velocities: Sequence[Array],
    rate: Array,
    l2: Array,
    momentum: Array,
    nesterov: bool,
    copies: Sequence[Array] = (),
) -> None:
    """Add each gradient to a decaying velocity, and move the parameter against that."""
    rate, l2, momentum = _scalars(rate, l2, momentum)
    for (param, grad), velocity in zip(
        _each(xp, params, grads, copies, l2), velocities, strict=True
    ):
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
    copies: list[Spec],
) -> list[Spec]:
    _require_gradients(params, grads, copies)
    params = _widened(params)
    _require_like_params(params, means=means, squares=squares)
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
    mutates=["params", "means", "squares", "beta1_powers", "beta2_powers", "peaks", "copies"],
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
    copies: Sequence[Array] = (),
) -> None:
    """Take a step of Adam, after shrinking each parameter by ``rate * decay`` as AdamW does.

    The powers have shape [1] and start at the betas. ``peaks`` holds the running maxima of
    ``squares`` under ``amsgrad``, and is otherwise empty. With ``epsilon_hat``, ``epsilon`` joins
    the root before its bias is corrected, as in section 2 of Adam's paper.
    """
    rate, l2, decay, beta1, beta2, epsilon = _scalars(rate, l2, decay, beta1, beta2, epsilon)
    for index, (param, grad) in enumerate(_each(xp, params, grads, copies, l2)):
        mean, square = means[index], squares[index]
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
