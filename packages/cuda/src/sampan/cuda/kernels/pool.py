"""Pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core.ops.nn.pool import Windows
from sampan.core.ops.nn.window import padding_pairs
from sampan.cuda import nvrtc
from sampan.cuda.backend import UP_TO_FLOAT32, kernel
from sampan.cuda.elementwise import dense
from sampan.cuda.kernels.reduction import reduce
from sampan.cuda.launcher import Launcher, divisor
from sampan.cuda.library import UnsupportedError
from sampan.cuda.views import View

_LARGEST_INT = 2**31 - 1


def _geometry(sizes: Sequence[int], settings: Sequence[Any]) -> list[Any]:
    """Return the struct `Geometry` of pooling.cu."""
    windows = Windows(*settings[:5])
    counts = windows.counts(sizes)
    if windows.adaptive:
        axes = [(size, count, 1, 0, 0) for size, count in zip(sizes, counts, strict=True)]
        reach = max(size * count for size, count, *_ in axes)
    else:
        before = [
            pair[0] for pair in padding_pairs(sizes, windows.size, windows.stride, windows.padding)
        ]
        axes = list(zip(sizes, counts, windows.stride, windows.size, before, strict=True))
        reach = max(size + count * step + span + pad for size, count, step, span, pad in axes)
    if len(axes) > 3 or max(reach, math.prod(sizes)) > _LARGEST_INT:
        raise UnsupportedError("The kernels have three axes, and count a plane in 32 bits.")
    axes = [(1, 1, 1, 1, 0)] * (3 - len(axes)) + axes
    return [(*map(divisor, axis[:3]), *axis[3:]) for axis in axes]


def _launch(go: Launcher, name: str, x: View, *arguments: Any) -> None:
    source = nvrtc.source("pooling.cu", T=x.dtype)
    go.launch_threads(source, name, go.outputs[0].size, dense(go, x), *arguments)


@kernel(dtypes=UP_TO_FLOAT32)
def max_pool(go: Launcher, x: View, *settings: Any) -> None:
    (y,) = go.outputs
    _launch(go, "max_pool", x, y, None, y.size, _geometry(x.shape[2:], settings))


@kernel(dtypes=UP_TO_FLOAT32)
def argmax_pool(go: Launcher, x: View, *settings: Any) -> None:
    (places,) = go.outputs
    _launch(go, "max_pool", x, None, places, places.size, _geometry(x.shape[2:], settings))


def _average(
    go: Launcher, name: str, x: View, sizes: Sequence[int], settings: Sequence[Any]
) -> None:
    (y,), (is_exclusive, by) = go.outputs, settings[5:]
    _launch(go, name, x, y, y.size, _geometry(sizes, settings), bool(is_exclusive), float(by or 0))


@kernel(dtypes=UP_TO_FLOAT32)
def avg_pool(go: Launcher, x: View, *settings: Any) -> None:
    (y,), sizes = go.outputs, x.shape[2:]
    if Windows(*settings[:5]).adaptive and math.prod(y.shape[2:]) == 1:
        reduce(go, y, x, range(2, x.ndim), divisor=settings[6] or math.prod(sizes))
    else:
        _average(go, "avg_pool", x, sizes, settings)


@kernel(dtypes=UP_TO_FLOAT32)
def avg_pool_grad(go: Launcher, pooled: View, like: View, *settings: Any) -> None:
    _average(go, "avg_pool_grad", pooled, like.shape[2:], settings)
