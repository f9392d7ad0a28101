"""Paddle's optimizer ops. Each returns new values, which a reader stores where the op says."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.copy import upcast_half
from sampan.core.ops.fused import optimizer
from sampan.inference.convert.exporter import emit, exporter, exports
from sampan.inference.convert.releases import PADDLE_2, RELEASE
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    STRING,
    Attr,
    Input,
    Parameter,
    import_op,
    imports,
)


def _rate(rate: Tensor, param: Tensor, *half_precision_inputs: Tensor | None) -> Tensor:
    if any(each is not None for each in half_precision_inputs):
        raise ValueError("master weights and skipped steps are not offered in a loaded program.")
    return rate.reshape([]).astype(param.dtype)


def _step_rate(rate: Tensor, param: Tensor, *half_precision_inputs: Tensor | None) -> Tensor:
    """Return the rate for a fused update, which computes on half precision in float32."""
    return _rate(rate, upcast_half(param), *half_precision_inputs)


_RATE = Input("learning_rate", legacy="LearningRate")
_MASTER = Input("master_param", legacy="MasterParam")


@imports("sgd", inputs=["param", _RATE, "grad", _MASTER], outputs=["ParamOut"])
def _import_sgd(param: Tensor, rate: Tensor, grad: Tensor, master: Tensor | None) -> Tensor:
    optimizer.sgd_update([param := ops.clone(param)], [grad], _step_rate(rate, param, master), 0.0)
    return param


def _number(x: Tensor) -> float | None:
    constant = exporter().lookup(x).constant
    return None if constant is None else float(constant._array().item())


def _with_l2(grad: Tensor, param: Tensor, l2: Tensor) -> Tensor:
    return grad if _number(l2) == 0 else grad + param * l2.astype(param.dtype)


@exports("sgd_update")
def _export_sgd_update(
    params: list[Tensor], grads: list[Tensor], rate: Tensor, l2: Tensor, copies: list[Tensor]
) -> list[Tensor]:
    return [
        emit("sgd", param=param, learning_rate=rate, grad=_with_l2(grad, param, l2))
        for param, grad in zip(params, grads, strict=True)
    ]


@imports(
    "momentum",
    inputs=["param", "grad", "velocity", _RATE, _MASTER],
    attrs=[
        Attr("mu", FLOAT32),
        Attr("use_nesterov", BOOL, False),
        Attr("regularization_method", STRING, ""),
        Attr("regularization_coeff", FLOAT32, 0.0),
        Attr("rescale_grad", FLOAT32, 1.0),
    ],
    outputs=["ParamOut", "VelocityOut"],
)
def _import_momentum(
    param: Tensor, grad: Tensor, velocity: Tensor, rate: Tensor, *rest: Any
) -> Any:
    master, mu, is_nesterov, method, coefficient, scale = rest
    param, velocity = ops.clone(param), ops.clone(velocity)
    l2, grads = coefficient * (method == "l2_decay"), [grad if scale == 1 else grad * scale]
    rate = _step_rate(rate, param, master)
    optimizer.momentum_update([param], grads, [velocity], rate, l2, mu, is_nesterov)
    return param, velocity


def _by_slot(rows: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    return [x for column in zip(*rows, strict=True) for x in column]


@exports("momentum_update")
def _export_momentum_update(params: list[Tensor], grads: list[Tensor], *rest: Any) -> list[Tensor]:
    velocities, rate, l2, momentum, is_nesterov = rest[:5]
    if (mu := _number(momentum)) is None:
        raise ValueError("Momentum cannot be saved with a momentum that is a variable.")
    shared = {"learning_rate": rate, "mu": mu, "use_nesterov": is_nesterov}
    return _by_slot(
        [
            emit("momentum", param=param, grad=_with_l2(grad, param, l2), velocity=each, **shared)
            for param, grad, each in zip(params, grads, velocities, strict=True)
        ]
    )


_ADAM_INPUTS: list[str | Parameter] = [
    "param",
    "grad",
    Input("learning_rate", legacy="LearningRate"),
    "moment1",
    "moment2",
    Input("moment2_max", legacy="Moment2Max"),
    Input("beta1_pow", legacy="Beta1Pow"),
    Input("beta2_pow", legacy="Beta2Pow"),
    Input("master_param", legacy="MasterParam"),
    Input("skip_update", legacy="SkipUpdate"),
    Attr("beta1", FLOAT32, 0.9, legacy_tensor="Beta1Tensor"),
    Attr("beta2", FLOAT32, 0.999, legacy_tensor="Beta2Tensor"),
    Attr("epsilon", FLOAT32, 1e-8, legacy_tensor="EpsilonTensor"),
]


def _import_adam(param: Tensor, grad: Tensor, rate: Tensor, *rest: Any) -> Any:
    """Paddle 1.8 adds epsilon before it corrects the bias."""
    *state, master, skip = rest[:7]
    *betas, release, shares_powers, amsgrad, decays, coefficient, ratio = rest[7:]
    rate = _step_rate(rate, param, master, skip) * ratio
    copies: list[Any] = [x if x is None else ops.clone(x) for x in (param, *state)]
    param, mean, square, peak, *powers = copies
    lists = [param], [grad], [mean], [square], powers[:1], powers[1:], [peak] * amsgrad
    optimizer.adam_update(
        *lists, rate, 0.0, coefficient * decays, *betas, amsgrad, release < PADDLE_2
    )
    return param, mean, square, peak, *(state[3:] if shares_powers else powers)


for _name in ("adam", "adamw"):
    import_op(
        _name,
        _import_adam,
        inputs=_ADAM_INPUTS,
        attrs=[
            RELEASE,
            Attr("use_global_beta_pow", BOOL, False),
            Attr("amsgrad", BOOL, False),
            Attr("with_decay", BOOL, False),
            Attr("coeff", FLOAT32, 0.01),
            Attr("lr_ratio", FLOAT32, 1.0),
        ],
        outputs=[
            "ParamOut",
            "Moment1Out",
            "Moment2Out",
            "Moment2MaxOut",
            "Beta1PowOut",
            "Beta2PowOut",
        ],
    )


@exports("adam_update")
def _export_adam_update(params: list[Tensor], grads: list[Tensor], *rest: Any) -> list[Tensor]:
    means, squares, firsts, seconds, peaks, rate, l2, decay = rest[:8]
    beta1, beta2, epsilon = (each.reshape([1]) for each in rest[8:11])
    amsgrad, epsilon_hat = rest[11:13]
    rows = []
    for at, param in enumerate(params):
        *moved, peak, first, second = emit(
            "adam",
            param=param if _number(decay) == 0 else param * (1 - rate * decay).reshape([]),
            grad=_with_l2(grads[at], param, l2),
            learning_rate=rate,
            moment1=means[at],
            moment2=squares[at],
            moment2_max=peaks[at] if amsgrad else None,
            beta1_pow=firsts[at],
            beta2_pow=seconds[at],
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon / (1 - seconds[at]).sqrt() if epsilon_hat else epsilon,
            amsgrad=amsgrad,
        )
        rows.append([*moved, first, second, *[peak] * amsgrad])
    return _by_slot(rows)


_BETAS = [
    Attr("beta1", FLOAT32, 0.9),
    Attr("beta2", FLOAT32, 0.999),
    Attr("epsilon", FLOAT32, 1e-8),
]


def _moving_average(average: Tensor, value: Tensor, keep: float) -> Tensor:
    return average * keep + value * (1 - keep)


@imports(
    "adamax",
    inputs=[
        "param",
        "grad",
        _RATE,
        "moment",
        Input("inf_norm", legacy="InfNorm"),
        Input("beta1_pow", legacy="Beta1Pow"),
        _MASTER,
    ],
    attrs=_BETAS,
    outputs=["ParamOut", "MomentOut", "InfNormOut"],
)
def _import_adamax(param: Tensor, grad: Tensor, rate: Tensor, *rest: Any) -> Any:
    mean, peak, power, master, beta1, beta2, epsilon = rest
    mean, peak = _moving_average(mean, grad, beta1), ops.maximum(grad.abs(), peak * beta2 + epsilon)
    return param - _rate(rate, param, master) / (1 - power.reshape([])) * mean / peak, mean, peak


@imports(
    "adagrad",
    inputs=["param", "grad", "moment", _RATE, _MASTER],
    attrs=[Attr("epsilon", FLOAT32, 1e-6)],
    outputs=["ParamOut", "MomentOut"],
)
def _import_adagrad(param: Tensor, grad: Tensor, total: Tensor, rate: Tensor, *rest: Any) -> Any:
    (master, epsilon), total = rest, total + grad * grad
    return param - _rate(rate, param, master) * grad / (total.sqrt() + epsilon), total


@imports(
    "decayed_adagrad",
    inputs=["param", "grad", "moment", _RATE],
    attrs=[Attr("decay", FLOAT32, 0.95), Attr("epsilon", FLOAT32, 1e-6)],
    outputs=["ParamOut", "MomentOut"],
)
def _import_decayed_adagrad(
    param: Tensor, grad: Tensor, square: Tensor, rate: Tensor, *rest: Any
) -> Any:
    keep, epsilon = rest
    square = _moving_average(square, grad * grad, keep)
    return param - _rate(rate, param) * grad / (square.sqrt() + epsilon), square


@imports(
    "adadelta",
    inputs=[
        "param",
        "grad",
        Input("avg_squared_grad", legacy="AvgSquaredGrad"),
        Input("avg_squared_update", legacy="AvgSquaredUpdate"),
        _RATE,
        _MASTER,
    ],
    attrs=[Attr("rho", FLOAT32, 0.95), Attr("epsilon", FLOAT32, 1e-6)],
    outputs=["ParamOut", "AvgSquaredGradOut", "AvgSquaredUpdateOut"],
)
def _import_adadelta(param: Tensor, grad: Tensor, square: Tensor, moves: Tensor, *rest: Any) -> Any:
    rate, master, keep, epsilon = rest
    square = _moving_average(square, grad * grad, keep)
    slope = grad / (square + epsilon).sqrt()
    move = (moves + epsilon).sqrt() * slope
    moves = _moving_average(moves, move * move, keep)
    if rate is None:  # Paddle 1.8 has none, and its step follows the mean that includes it.
        return param - (moves + epsilon).sqrt() * slope, square, moves
    return param - _rate(rate, param, master) * move, square, moves


@imports(
    "rmsprop",
    inputs=[
        "param",
        Input("mean_square", legacy="MeanSquare"),
        "grad",
        "moment",
        _RATE,
        Input("mean_grad", legacy="MeanGrad"),
        _MASTER,
    ],
    attrs=[
        Attr("epsilon", FLOAT32, 1e-10),
        Attr("decay", FLOAT32, 0.9),
        Attr("momentum", FLOAT32, 0.0),
        Attr("centered", BOOL, False),
    ],
    outputs=["ParamOut", "MomentOut", "MeanSquareOut", "MeanGradOut"],
)
def _import_rmsprop(
    param: Tensor, square: Tensor, grad: Tensor, velocity: Tensor, *rest: Any
) -> Any:
    rate, mean, master, epsilon, keep, momentum, is_centered = rest
    spread = square = _moving_average(square, grad * grad, keep)
    if is_centered:
        mean = _moving_average(mean, grad, keep)
        spread = (square - mean * mean).clip(min=0)
    velocity = velocity * momentum + _rate(rate, param, master) * grad / (spread + epsilon).sqrt()
    return param - velocity, velocity, square, mean


def _norm_ratio(size: Tensor, move: Tensor) -> Tensor:
    return ops.where((size > 0) & (move > 0), size / move, 1.0)


@imports(
    "lamb",
    inputs=[
        "param",
        "grad",
        _RATE,
        "moment1",
        "moment2",
        Input("beta1_pow", legacy="Beta1Pow"),
        Input("beta2_pow", legacy="Beta2Pow"),
        _MASTER,
        Input("skip_update", legacy="SkipUpdate"),
    ],
    attrs=[Attr("weight_decay", FLOAT32), *_BETAS, Attr("always_adapt", BOOL, True), RELEASE],
    outputs=["ParamOut", "Moment1Out", "Moment2Out", "Beta1PowOut", "Beta2PowOut"],
)
def _import_lamb(param: Tensor, grad: Tensor, rate: Tensor, *rest: Any) -> Any:
    """Paddle 1.8 does not correct the moments' bias."""
    mean, square, first, second, master, skip, decay, beta1, beta2, epsilon = rest[:10]
    always_adapts, release = rest[10:]
    mean, square = _moving_average(mean, grad, beta1), _moving_average(square, grad * grad, beta2)
    lag1, lag2 = (1 if release < PADDLE_2 else 1 - power.reshape([]) for power in (first, second))
    move = mean / lag1 / ((square / lag2).sqrt() + epsilon) + param * decay
    if decay or always_adapts:
        move = move * _norm_ratio(optimizer.joint_norm([param]), optimizer.joint_norm([move]))
    param = param - _rate(rate, param, master, skip) * move
    return param, mean, square, first * beta1, second * beta2


@imports(
    "lars_momentum",
    inputs=["param", "grad", "velocity", _RATE, _MASTER],
    attrs=[
        Attr("mu", FLOAT32),
        Attr("lars_coeff", FLOAT32, 0.001),
        Attr("lars_weight_decay", FLOAT32, 0.0005),
        Attr("epsilon", FLOAT32, 0.0),
    ],
    outputs=["ParamOut", "VelocityOut"],
)
def _import_lars_momentum(
    param: Tensor, grad: Tensor, velocity: Tensor, rate: Tensor, *rest: Any
) -> Any:
    master, mu, trust, decay, epsilon = rest
    decay = decay[0] if isinstance(decay, list) else decay
    size, slope = optimizer.joint_norm([param]), optimizer.joint_norm([grad])
    local = ops.where(
        (size > 0) & (slope > 0), trust * size / (slope + decay * size + epsilon), 1.0
    )
    velocity = velocity * mu + _rate(rate, param, master) * local * (grad + decay * param)
    return param - velocity, velocity


@imports(
    "ftrl",
    inputs=[
        "param",
        Input("squared", legacy="SquaredAccumulator"),
        Input("linear", legacy="LinearAccumulator"),
        "grad",
        _RATE,
    ],
    attrs=[Attr("l1", FLOAT32, 0.0), Attr("l2", FLOAT32, 0.0), Attr("lr_power", FLOAT32, -0.5)],
    outputs=["ParamOut", "SquaredAccumOut", "LinearAccumOut"],
)
def _import_ftrl(param: Tensor, before: Tensor, linear: Tensor, grad: Tensor, *rest: Any) -> Any:
    rate, (l1, l2, power) = _rate(rest[0], param), rest[1:]
    after = before + grad * grad
    stiffness = after**-power / rate
    linear = linear + grad - (stiffness - before**-power / rate) * param
    pulled = (linear.sign() * l1 - linear) / (stiffness + 2 * l2)
    return ops.where(linear.abs() > l1, pulled, 0.0), after, linear


import_op("squared_l2_norm", lambda x: x.square().sum().reshape([1]), inputs=["x"])
# A loaded program's gradients are all dense.
import_op(
    "merge_selected_rows",
    lambda x: x,
    legacy=["merge_selected_rows", "get_tensor_from_selected_rows"],
    inputs=["x"],
)


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("overwrite_all")
def _export_overwrite_all(targets: list[Tensor], values: list[Tensor]) -> list[Tensor]:
    return [
        value if value.shape == target.shape else value.expand(target.shape)
        for target, value in zip(targets, values, strict=True)
    ]


@exports("embedding_grad")
def _export_embedding_grad(dy: Tensor, ids: Tensor, like: Tensor, padding: int | None) -> Tensor:
    """Merges a sparse gradient's rows, which happens after the backward pass."""
    ids, dy = ids.astype("int64").reshape([-1, 1]), dy.reshape([-1, like.shape[1]])
    if padding is not None:
        dy = ops.where(ids == padding % like.shape[0], 0.0, dy)
    return ops.scatter_nd_add(ops.zeros_like(like), ids, dy)


@exports("overwrite_rows")
def _export_overwrite_rows(tables: list[Tensor], ids: Tensor, values: list[Tensor]) -> list[Tensor]:
    return [ops.scatter(table, ids, value) for table, value in zip(tables, values, strict=True)]


@exports("joint_norm")
def _export_joint_norm(tensors: list[Tensor]) -> Tensor:
    dtype = "float64" if any(x.dtype.label == "float64" for x in tensors) else "float32"
    return ops.add_n([x.astype("float64").square().sum() for x in tensors]).sqrt().astype(dtype)
