"""Paddle's optimizer ops. Each returns new values, which a reader stores where the op says."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.fused import optimizer
from sampan.inference.convert.releases import PADDLE_2, RELEASE
from sampan.inference.convert.schema import define, defines

_STEP = "learning_rate/LearningRate"
_POWERS = "beta1_pow/Beta1Pow beta2_pow/Beta2Pow"
_MASTER = "master_param/MasterParam"
_BETAS = "beta1:f=0.9 beta2:f=0.999 epsilon:f=1e-8"


def _rate(rate: Tensor, param: Tensor, *half_precision_inputs: Tensor | None) -> Tensor:
    if any(each is not None for each in half_precision_inputs):
        raise ValueError("master weights and skipped steps are not offered in a loaded program.")
    return rate.reshape([]).astype(param.dtype)


def _blend(average: Tensor, value: Tensor, keep: float) -> Tensor:
    return average * keep + value * (1 - keep)


@defines(f"sgd(param {_STEP} grad {_MASTER}) ParamOut")
def _sgd(param: Tensor, rate: Tensor, grad: Tensor, master: Tensor | None) -> Tensor:
    optimizer.sgd_update([param := ops.clone(param)], [grad], _rate(rate, param, master), 0.0)
    return param


@defines(
    f"momentum(param grad velocity {_STEP} {_MASTER}; mu:f use_nesterov:b=False "
    "regularization_method:s='' regularization_coeff:f=0.0 rescale_grad:f=1.0) ParamOut VelocityOut"
)
def _momentum(param: Tensor, grad: Tensor, velocity: Tensor, rate: Tensor, *rest: Any) -> Any:
    master, mu, is_nesterov, method, coefficient, scale = rest
    param, velocity = ops.clone(param), ops.clone(velocity)
    l2, grads = coefficient * (method == "l2_decay"), [grad if scale == 1 else grad * scale]
    rate = _rate(rate, param, master)
    optimizer.momentum_update([param], grads, [velocity], rate, l2, mu, is_nesterov)
    return param, velocity


@defines(
    *(
        f"{name}(param grad {_STEP} moment1 moment2 moment2_max/Moment2Max {_POWERS} {_MASTER} "
        "skip_update/SkipUpdate beta1|Beta1Tensor:f=0.9 beta2|Beta2Tensor:f=0.999 "
        f"epsilon|EpsilonTensor:f=1e-8; {RELEASE} use_global_beta_pow:b=False "
        "amsgrad:b=False with_decay:b=False coeff:f=0.01 lr_ratio:f=1.0) "
        "ParamOut Moment1Out Moment2Out Moment2MaxOut Beta1PowOut Beta2PowOut"
        for name in ("adam", "adamw")
    )
)
def _adam(param: Tensor, grad: Tensor, rate: Tensor, *rest: Any) -> Any:
    """Paddle 1.8 adds epsilon before it corrects the bias."""
    *state, master, skip = rest[:7]
    *betas, release, shares_powers, amsgrad, decays, coefficient, ratio = rest[7:]
    rate = _rate(rate, param, master, skip) * ratio
    copies: list[Any] = [x if x is None else ops.clone(x) for x in (param, *state)]
    param, mean, square, peak, *powers = copies
    lists = [param], [grad], [mean], [square], powers[:1], powers[1:], [peak] * amsgrad
    optimizer.adam_update(
        *lists, rate, 0.0, coefficient * decays, *betas, amsgrad, release < PADDLE_2
    )
    return param, mean, square, peak, *(state[3:] if shares_powers else powers)


@defines(
    f"adamax(param grad {_STEP} moment inf_norm/InfNorm beta1_pow/Beta1Pow {_MASTER}; {_BETAS}) "
    "ParamOut MomentOut InfNormOut"
)
def _adamax(param: Tensor, grad: Tensor, rate: Tensor, *rest: Any) -> Any:
    mean, peak, power, master, beta1, beta2, epsilon = rest
    mean, peak = _blend(mean, grad, beta1), ops.maximum(grad.abs(), peak * beta2 + epsilon)
    return param - _rate(rate, param, master) / (1 - power.reshape([])) * mean / peak, mean, peak


@defines(f"adagrad(param grad moment {_STEP} {_MASTER}; epsilon:f=1e-6) ParamOut MomentOut")
def _adagrad(param: Tensor, grad: Tensor, total: Tensor, rate: Tensor, *rest: Any) -> Any:
    (master, epsilon), total = rest, total + grad * grad
    return param - _rate(rate, param, master) * grad / (total.sqrt() + epsilon), total


@defines(
    f"decayed_adagrad(param grad moment {_STEP}; decay:f=0.95 epsilon:f=1e-6) ParamOut MomentOut"
)
def _decayed_adagrad(param: Tensor, grad: Tensor, square: Tensor, rate: Tensor, *rest: Any) -> Any:
    keep, epsilon = rest
    square = _blend(square, grad * grad, keep)
    return param - _rate(rate, param) * grad / (square.sqrt() + epsilon), square


@defines(
    "adadelta(param grad avg_squared_grad/AvgSquaredGrad avg_squared_update/AvgSquaredUpdate "
    f"{_STEP} {_MASTER}; rho:f=0.95 epsilon:f=1e-6) ParamOut AvgSquaredGradOut AvgSquaredUpdateOut"
)
def _adadelta(param: Tensor, grad: Tensor, square: Tensor, moves: Tensor, *rest: Any) -> Any:
    rate, master, keep, epsilon = rest
    square = _blend(square, grad * grad, keep)
    slope = grad / (square + epsilon).sqrt()
    move = (moves + epsilon).sqrt() * slope
    moves = _blend(moves, move * move, keep)
    if rate is None:  # Paddle 1.8 has none, and its step follows the mean that includes it.
        return param - (moves + epsilon).sqrt() * slope, square, moves
    return param - _rate(rate, param, master) * move, square, moves


@defines(
    f"rmsprop(param mean_square/MeanSquare grad moment {_STEP} mean_grad/MeanGrad {_MASTER}; "
    "epsilon:f=1e-10 decay:f=0.9 momentum:f=0.0 centered:b=False) "
    "ParamOut MomentOut MeanSquareOut MeanGradOut"
)
def _rmsprop(param: Tensor, square: Tensor, grad: Tensor, velocity: Tensor, *rest: Any) -> Any:
    rate, mean, master, epsilon, keep, momentum, is_centered = rest
    spread = square = _blend(square, grad * grad, keep)
    if is_centered:
        mean = _blend(mean, grad, keep)
        spread = (square - mean * mean).clip(min=0)
    velocity = velocity * momentum + _rate(rate, param, master) * grad / (spread + epsilon).sqrt()
    return param - velocity, velocity, square, mean


def _norm_ratio(size: Tensor, move: Tensor) -> Tensor:
    return ops.where((size > 0) & (move > 0), size / move, 1.0)


@defines(
    f"lamb(param grad {_STEP} moment1 moment2 {_POWERS} {_MASTER} skip_update/SkipUpdate; "
    f"weight_decay:f {_BETAS} always_adapt:b=True {RELEASE}) "
    "ParamOut Moment1Out Moment2Out Beta1PowOut Beta2PowOut"
)
def _lamb(param: Tensor, grad: Tensor, rate: Tensor, *rest: Any) -> Any:
    """Paddle 1.8 does not correct the moments' bias."""
    mean, square, first, second, master, skip, decay, beta1, beta2, epsilon = rest[:10]
    always_adapts, release = rest[10:]
    mean, square = _blend(mean, grad, beta1), _blend(square, grad * grad, beta2)
    lag1, lag2 = (1 if release < PADDLE_2 else 1 - power.reshape([]) for power in (first, second))
    move = mean / lag1 / ((square / lag2).sqrt() + epsilon) + param * decay
    if decay or always_adapts:
        move = move * _norm_ratio(optimizer.joint_norm([param]), optimizer.joint_norm([move]))
    param = param - _rate(rate, param, master, skip) * move
    return param, mean, square, first * beta1, second * beta2


@defines(
    f"lars_momentum(param grad velocity {_STEP} {_MASTER}; mu:f lars_coeff:f=0.001 "
    "lars_weight_decay:f=0.0005 epsilon:f=0.0) ParamOut VelocityOut"
)
def _lars(param: Tensor, grad: Tensor, velocity: Tensor, rate: Tensor, *rest: Any) -> Any:
    master, mu, trust, decay, epsilon = rest
    decay = decay[0] if isinstance(decay, list) else decay
    size, slope = optimizer.joint_norm([param]), optimizer.joint_norm([grad])
    local = ops.where(
        (size > 0) & (slope > 0), trust * size / (slope + decay * size + epsilon), 1.0
    )
    velocity = velocity * mu + _rate(rate, param, master) * local * (grad + decay * param)
    return param - velocity, velocity


@defines(
    "ftrl(param squared/SquaredAccumulator linear/LinearAccumulator grad "
    f"{_STEP}; l1:f=0.0 l2:f=0.0 lr_power:f=-0.5) ParamOut SquaredAccumOut LinearAccumOut"
)
def _ftrl(param: Tensor, before: Tensor, linear: Tensor, grad: Tensor, *rest: Any) -> Any:
    rate, (l1, l2, power) = _rate(rest[0], param), rest[1:]
    after = before + grad * grad
    stiffness = after**-power / rate
    linear = linear + grad - (stiffness - before**-power / rate) * param
    pulled = (linear.sign() * l1 - linear) / (stiffness + 2 * l2)
    return ops.where(linear.abs() > l1, pulled, 0.0), after, linear


define("squared_l2_norm(x)", lambda x: x.square().sum().reshape([1]))
# A loaded program's gradients are all dense.
define("merge_selected_rows=merge_selected_rows|get_tensor_from_selected_rows(x)", lambda x: x)
