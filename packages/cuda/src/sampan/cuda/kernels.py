"""The kernels of softmax, losses, norms, embeddings and updates. Each has its op's parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.cuda.arrays import Array
from sampan.cuda.nvrtc import KERNELS, dense, faults, kernel, per_element, per_group


def _shares(xp: Any, x: Array, axis: int, takes_log: bool) -> Array:
    rows = dense(xp.moveaxis(xp.atleast_1d(x), axis, -1))
    y, size = xp.empty(rows.shape, "float32"), rows.shape[-1]
    per_group("softmax.cu", "softmax", x.size // size, rows, y, x.size // size, size, takes_log)
    return xp.moveaxis(y, -1, axis).reshape(x.shape)


@kernel
def softmax(xp: Any, x: Array, axis: int) -> Array:
    return _shares(xp, x, axis, False)


@kernel
def log_softmax(xp: Any, x: Array, axis: int) -> Array:
    return _shares(xp, x, axis, True)


def _counted(xp: Any, labels: Array, ignored: int) -> Array:
    return xp.maximum((labels != ignored).sum(), 1)


@kernel
def cross_entropy(xp: Any, x: Array, label: Array, ignored: int, mean: bool) -> list[Array]:
    labels = dense(label, "int64")
    losses, totals = xp.empty(label.shape, "float32"), xp.empty((2, *label.shape), "float32")
    arrays = dense(x), labels, losses, totals, faults(x)
    per_group(
        "softmax.cu", "cross_entropy", label.size, *arrays, label.size, x.shape[-1], int(ignored)
    )
    return [losses.sum() / _counted(xp, labels, ignored) if mean else losses, totals]


@kernel
def cross_entropy_grad(
    xp: Any, dy: Array, x: Array, label: Array, totals: Array, ignored: int, mean: bool
) -> Array:
    labels, dx = dense(label, "int64"), xp.empty(x.shape, "float32")
    shares = xp.broadcast_to(dy / _counted(xp, labels, ignored) if mean else dy, label.shape)
    # Totals in half precision would spoil the probabilities.
    arrays = dense(shares), dense(x), labels, dense(totals), dx
    per_element(
        "softmax.cu", "cross_entropy_grad", x.size, *arrays, label.size, x.shape[-1], int(ignored)
    )
    return dx


def _or_filled(xp: Any, vector: Array | None, size: int, value: float) -> Array:
    return xp.full(size, value, "float32") if vector is None else dense(vector)


def _normalize(
    xp: Any,
    x: Array,
    weight: Array,
    bias: Array,
    layout: Sequence[int],
    by_group: bool,
    epsilon: float,
) -> list[Array]:
    groups, size = layout[1], layout[1 if by_group else 2]
    y, moments = xp.empty(x.shape, "float32"), xp.empty((3, groups), "float32")
    arrays = dense(x), _or_filled(xp, weight, size, 1), _or_filled(xp, bias, size, 0), y, moments
    per_group("normalization.cu", "normalize", groups, *arrays, *layout, by_group, float(epsilon))
    return [y, moments]


def _normalize_grad(
    xp: Any,
    dy: Array,
    x: Array,
    weight: Array,
    moments: Array,
    layout: Sequence[int],
    by_group: bool,
    epsilon: float,
) -> list[Array]:
    file, groups, size = "normalization.cu", layout[1], layout[1 if by_group else 2]
    dy, x, moments, epsilon = dense(dy), dense(x), dense(moments), float(epsilon)
    grads = [xp.empty(shape, "float32") for shape in (x.shape, size, size)]
    weight = _or_filled(xp, weight, size, 1)
    per_group(
        file, "normalize_grad", groups, dy, x, weight, moments, *grads, *layout, by_group, epsilon
    )
    if not by_group:
        per_group(
            file,
            "layer_norm_parameters_grad",
            size,
            dy,
            x,
            moments,
            *grads[1:],
            groups,
            size,
            epsilon,
        )
    return grads


def _rows(x: Array, rank: int) -> tuple[int, int, int]:
    return 1, math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:])


def _channels(x: Array, axis: int) -> tuple[int, int, int]:
    return math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])


@kernel
def layer_norm(
    xp: Any, x: Array, weight: Array, bias: Array, shape: Sequence[int], epsilon: float
) -> list[Array]:
    return _normalize(xp, x, weight, bias, _rows(x, len(shape)), False, epsilon)


@kernel
def layer_norm_grad(
    xp: Any, dy: Array, x: Array, weight: Array, moments: Array, rank: int, epsilon: float
) -> list[Array]:
    return _normalize_grad(xp, dy, x, weight, moments, _rows(x, rank), False, epsilon)


@kernel
def batch_norm(
    xp: Any, x: Array, weight: Array, bias: Array, axis: int, epsilon: float
) -> list[Array]:
    y, moments = _normalize(xp, x, weight, bias, _channels(x, axis), True, epsilon)
    return [x.copy() if x.size == x.shape[axis] else y, moments]


@kernel
def batch_norm_grad(
    xp: Any, dy: Array, x: Array, weight: Array, moments: Array, axis: int, epsilon: float
) -> list[Array]:
    if x.size == x.shape[axis]:
        return [dy.copy(), xp.zeros(x.size, "float32"), xp.zeros(x.size, "float32")]
    return _normalize_grad(xp, dy, x, weight, moments, _channels(x, axis), True, epsilon)


def _by_ids(
    name: str, ids: Array, source: Array, target: Array, table: Array, padding: int | None
) -> Array:
    rows, width = table.shape
    arrays = dense(ids, "int64"), dense(source), target, faults(target)
    skipped = -1 if padding is None else int(padding) % rows
    per_element("embedding.cu", name, ids.size * width, *arrays, ids.size, rows, width, skipped)
    return target


@kernel
def embedding(xp: Any, ids: Array, table: Array, padding: int | None, _: bool) -> Array:
    y = xp.empty((*ids.shape, table.shape[1]), "float32")
    return _by_ids("embedding", ids, table, y, table, padding)


@kernel
def embedding_grad(xp: Any, dy: Array, ids: Array, like: Array, padding: int | None) -> Array:
    return _by_ids("embedding_grad", ids, dy, xp.zeros(like.shape, "float32"), like, padding)


def _update(
    name: str, lists: Sequence[Sequence[Array]], scalars: Sequence[Array], *flags: bool
) -> None:
    for arrays in zip(*lists, strict=True):
        count = arrays[0].size
        per_element("updates.cu", name, count, *arrays, *scalars, *map(bool, flags), count)


@kernel
def sgd_update(xp: Any, params: list[Array], grads: list[Array], *scalars: Array) -> None:
    _update("sgd_update", [params, grads], scalars)


@kernel
def momentum_update(xp: Any, *arguments: Any) -> None:
    _update("momentum_update", arguments[:3], arguments[3:6], arguments[6])


@kernel
def adam_update(xp: Any, *arguments: Any) -> None:
    *lists, peaks = arguments[:7]
    scalars, (amsgrad, epsilon_hat) = arguments[7:13], arguments[13:]
    _update("adam_update", [*lists, peaks if amsgrad else lists[3]], scalars, epsilon_hat)
    for powers, beta in zip(lists[4:], scalars[3:5], strict=True):
        for power in powers:
            power *= beta.reshape(())


# These edit in place, so a dense copy will not do.
for _name in ("sgd_update", "momentum_update", "adam_update"):
    KERNELS[_name] = KERNELS[_name]._replace(accepts=lambda xs: all(x.is_contiguous() for x in xs))
