"""The update rules that are not written in other ops. Each returns the new values in order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.inference.convert.exporter import emit, exporter, spells


def _number(x: Tensor) -> float | None:
    constant = exporter().found(x).constant
    return None if constant is None else float(constant._array().item())


def _with_l2(grad: Tensor, param: Tensor, l2: Tensor) -> Tensor:
    return grad if _number(l2) == 0 else grad + param * l2.astype(param.dtype)


def _by_slot(rows: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    return [x for column in zip(*rows, strict=True) for x in column]


@spells("sgd_update")
def _sgd(params: list[Tensor], grads: list[Tensor], rate: Tensor, l2: Tensor) -> list[Tensor]:
    return [
        emit("sgd", param=param, learning_rate=rate, grad=_with_l2(grad, param, l2))
        for param, grad in zip(params, grads, strict=True)
    ]


@spells("momentum_update")
def _momentum(params: list[Tensor], grads: list[Tensor], *rest: Any) -> list[Tensor]:
    velocities, rate, l2, momentum, is_nesterov = rest
    if (mu := _number(momentum)) is None:
        raise ValueError("Momentum cannot be saved with a momentum that is a variable.")
    shared = {"learning_rate": rate, "mu": mu, "use_nesterov": is_nesterov}
    return _by_slot(
        [
            emit("momentum", param=param, grad=_with_l2(grad, param, l2), velocity=each, **shared)
            for param, grad, each in zip(params, grads, velocities, strict=True)
        ]
    )


@spells("adam_update")
def _adam(params: list[Tensor], grads: list[Tensor], *rest: Any) -> list[Tensor]:
    means, squares, firsts, seconds, peaks, rate, l2, decay = rest[:8]
    beta1, beta2, epsilon = (each.reshape([1]) for each in rest[8:11])
    amsgrad, epsilon_hat = rest[11:]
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


@spells("overwrite_all")
def _overwrite_all(targets: list[Tensor], values: list[Tensor]) -> list[Tensor]:
    return [
        value if value.shape == target.shape else value.expand(target.shape)
        for target, value in zip(targets, values, strict=True)
    ]


@spells("embedding_grad")
def _sum_rows(dy: Tensor, ids: Tensor, like: Tensor, padding: int | None) -> Tensor:
    """Merges a sparse gradient's rows, which happens after the backward pass."""
    ids, dy = ids.astype("int64").reshape([-1, 1]), dy.reshape([-1, like.shape[1]])
    if padding is not None:
        dy = ops.where(ids == padding % like.shape[0], 0.0, dy)
    return ops.scatter_nd_add(ops.zeros_like(like), ids, dy)


@spells("overwrite_rows")
def _overwrite_rows(tables: list[Tensor], ids: Tensor, values: list[Tensor]) -> list[Tensor]:
    return [ops.scatter(table, ids, value) for table, value in zip(tables, values, strict=True)]


@spells("joint_norm")
def _joint_norm(tensors: list[Tensor]) -> Tensor:
    dtype = "float64" if any(x.dtype.label == "float64" for x in tensors) else "float32"
    return ops.add_n([x.astype("float64").square().sum() for x in tensors]).sqrt().astype(dtype)
