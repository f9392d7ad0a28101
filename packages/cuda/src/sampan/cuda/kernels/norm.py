"""Layer and batch norm."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sampan.core.dtypes import DType
from sampan.cuda import nvrtc
from sampan.cuda.backend import UP_TO_FLOAT32, kernel
from sampan.cuda.elementwise import Input, apply, copy, dense, dense_floats, fill, number
from sampan.cuda.launcher import Launcher
from sampan.cuda.teams import Teams, form_teams
from sampan.cuda.views import View


def _rows(go: Launcher, x: View, rank: int, dtype: DType) -> View:
    return dense(go, x, dtype).reshape(-1, math.prod(x.shape[-rank:]))


@kernel(dtypes=UP_TO_FLOAT32)
def layer_norm(
    go: Launcher,
    x: View,
    weight: View | None,
    bias: View | None,
    shape: Sequence[int],
    epsilon: float,
) -> None:
    (y, moments), x = go.outputs, _rows(go, x, len(shape), x.dtype)
    teams, vectors = form_teams([x], [1]), (dense_floats(go, weight), dense_floats(go, bias))
    source = nvrtc.source("layer_norm.cu", T=x.dtype, kPack=teams.pack)
    teams.launch(go, source, "layer_norm", x, *vectors, y, moments, float(epsilon))


@kernel(dtypes=UP_TO_FLOAT32)
def layer_norm_grad(
    go: Launcher, dy: View, x: View, weight: View | None, moments: View, rank: int, epsilon: float
) -> None:
    dx, *grads = go.outputs
    dy, x, moments = _rows(go, dy, rank, x.dtype), _rows(go, x, rank, x.dtype), dense(go, moments)
    rows, columns = form_teams([dy, x], [1]), form_teams([x], [0], may_split=True, may_pack=False)
    source = nvrtc.source("layer_norm.cu", T=x.dtype, kPack=rows.pack)
    shape = columns.groups, columns.splits
    parts = grads if columns.splits == 1 else [go.scratch(shape, DType.FLOAT32) for _ in grads]
    teams = rows.struct, columns.struct, rows.blocks
    arrays = dy, x, dense_floats(go, weight), moments, dx, *parts
    go.launch(
        source, "layer_norm_grad", rows.blocks + columns.blocks, *teams, *arrays, float(epsilon)
    )
    if parts is not grads:
        form_teams(parts, [1], may_pack=False).launch(go, source, "sum_splits", *parts, *grads)


def _by_channel(go: Launcher, arrays: list[View], axis: int) -> tuple[Teams, str, View]:
    """Return the teams, their source, and room for two sums from each."""
    x = arrays[0]
    teams = form_teams(arrays, [each for each in range(x.ndim) if each != axis], may_split=True)
    source = nvrtc.source("batch_norm.cu", T=x.dtype, kPack=teams.pack)
    return teams, source, go.scratch([teams.groups, teams.splits, 2], DType.FLOAT64)


@kernel(dtypes=UP_TO_FLOAT32)
def batch_norm(
    go: Launcher, x: View, weight: View | None, bias: View | None, axis: int, epsilon: float
) -> None:
    (y, moments), x = go.outputs, dense(go, x)
    teams, source, parts = _by_channel(go, [x], axis)
    teams.launch(go, source, "batch_norm_sums", x, parts)
    vectors = dense_floats(go, weight), dense_floats(go, bias)
    teams.launch(go, source, "batch_norm", x, parts, *vectors, y, moments, float(epsilon))
    if x.size == x.shape[axis]:
        copy(go, y, x)


@kernel(dtypes=UP_TO_FLOAT32)
def batch_norm_grad(
    go: Launcher, dy: View, x: View, weight: View | None, moments: View, axis: int, epsilon: float
) -> None:
    if x.size == x.shape[axis]:
        copy(go, go.outputs[0], dy)
        for grad in go.outputs[1:]:
            fill(go, grad, 0)
        return
    dy, x, moments = dense(go, dy, x.dtype), dense(go, x), dense(go, moments)
    teams, source, parts = _by_channel(go, [x, dy], axis)
    teams.launch(go, source, "batch_norm_grad_sums", dy, x, moments, parts, float(epsilon))
    arrays = dy, x, dense_floats(go, weight), moments, parts, *go.outputs
    teams.launch(go, source, "batch_norm_grad", *arrays, float(epsilon))


@kernel(dtypes=UP_TO_FLOAT32)
def update_running_statistics(
    go: Launcher, mean: View, variance: View, moments: View, like: View, momentum: float
) -> None:
    if like.size > mean.size:
        apply(
            go,
            "running_statistics",
            [
                (mean, "kept * mean + taken * new_mean"),
                (variance, "kept * variance + taken * spread"),
            ],
            mean=mean,
            variance=variance,
            new_mean=moments.select(0),
            spread=moments.select(2),
            kept=number(momentum, DType.FLOAT32),
            taken=number(1 - momentum, DType.FLOAT32),
        )


@kernel(dtypes=UP_TO_FLOAT32)
def frozen_batch_norm(
    go: Launcher,
    x: View,
    mean: View,
    variance: View,
    weight: View | None,
    bias: View | None,
    axis: int,
    epsilon: float,
) -> None:
    def spread(vector: View | None, otherwise: float = 0) -> Input:
        if vector is None:
            return number(otherwise, DType.FLOAT32)
        return vector.select(slice(None), *[None] * (x.ndim - axis - 1))

    apply(
        go,
        "frozen_batch_norm",
        [(go.outputs[0], "(x - mean) * rsqrtf(variance + epsilon) * weight + bias")],
        x=x,
        mean=spread(mean),
        variance=spread(variance),
        weight=spread(weight, 1),
        bias=spread(bias),
        epsilon=number(epsilon, DType.FLOAT32),
    )
