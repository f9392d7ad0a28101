"""Constants, ranges and random numbers."""

from __future__ import annotations

import numpy as np

from sampan.core.dtypes import DType
from sampan.cuda.backend import REAL, kernel
from sampan.cuda.elementwise import apply, fill, number, wide_dtype
from sampan.cuda.launcher import Launcher
from sampan.cuda.nvrtc import C_TYPES
from sampan.cuda.views import View

_SEED = "const Word seed = seed_of(first, second);"


@kernel("full", "full_like", dtypes=REAL)
def full(go: Launcher, _: object, value: float, dtype: DType) -> None:
    fill(go, go.outputs[0], value)


@kernel(dtypes=REAL)
def ones_along(go: Launcher, like: View, axes: tuple[int, ...]) -> None:
    fill(go, go.outputs[0], 1)


@kernel()
def arange(go: Launcher, start: float, end: float, step: float, dtype: DType) -> None:
    exact = DType.INT64 if isinstance(start + step, int) else DType.FLOAT64
    results = [(go.outputs[0], "start + step * index")]
    apply(go, "arange", results, start=number(start, exact), step=number(step, exact))


def _random(go: Launcher, name: str, key: View, code: str, **inputs: View | np.generic) -> None:
    """Launch ``code``, which defines ``drawn`` from ``seed`` and ``index``."""
    inputs |= {"first": key.select(0), "second": key.select(1)}
    apply(go, name, [(go.outputs[0], "drawn")], code, setup=_SEED, shape=None, **inputs)


@kernel(dtypes=REAL)
def uniform(go: Launcher, key: View, like: View, low: float, high: float, dtype: DType) -> None:
    own, wide = C_TYPES[dtype], C_TYPES[wide_dtype(dtype)]
    # Rounding can reach the end that is excluded.
    code = f"""const {wide} exact = low + span * unit_uniform<{wide}>(random_bits(seed, index));
const {wide} drawn = widen(narrow<{own}>(exact)) == widen(narrow<{own}>(high)) ? low : exact;"""
    numbers = {"low": low, "high": high, "span": high - low}
    _random(go, "uniform", key, code, **{name: number(n, dtype) for name, n in numbers.items()})


@kernel(dtypes=REAL)
def normal(go: Launcher, key: View, like: View, mean: float, std: float, dtype: DType) -> None:
    wide = C_TYPES[wide_dtype(dtype)]
    code = f"const {wide} drawn = mean + spread * unit_normal<{wide}>(seed, index);"
    _random(go, "normal", key, code, mean=number(mean, dtype), spread=number(std, dtype))


@kernel(dtypes=REAL)
def dropout(go: Launcher, x: View, key: View, p: float, scale: float) -> None:
    code = "const auto drawn = dropout_keeps(seed, index, threshold) ? x * scale : 0;"
    threshold = np.int64(p * 2**24)
    _random(go, "dropout", key, code, x=x, scale=number(scale, x.dtype), threshold=threshold)
