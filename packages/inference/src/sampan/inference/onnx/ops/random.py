"""Random ops. The runtime draws the numbers, so Sampan's keys and seeds have no effect."""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.inference.onnx.emit import emit, scalar
from sampan.inference.onnx.exporter import (
    export_op,
    exports,
    literal,
)
from sampan.inference.onnx.sizes import (
    as_tensor,
    count_up,
    expand_to,
    sizes_of,
)

# A node, so that no draw is taken for a constant.
export_op("next_key", lambda: emit("Identity", literal([0, 0])))
export_op("derive_key", lambda key, _: key)


def _draw(op_type: str, like: Tensor, dtype: DType) -> Tensor:
    template = ops.zeros_like(like, "float64" if dtype is DType.FLOAT64 else "float32")
    return emit(op_type, template, like=template)


def _fractions(like: Tensor, dtype: DType = DType.FLOAT32) -> Tensor:
    return _draw("RandomUniformLike", like, dtype)


export_op("uniform", lambda _, like, low, high, dtype: _fractions(like, dtype) * (high - low) + low)
export_op("exponential", lambda _, like: -(-_fractions(like, like.dtype)).log1p())
export_op("bernoulli", lambda _, x: _fractions(x) < x.astype("float32"))
export_op("dropout", lambda x, _, p, scale: ops.where(_fractions(x) >= p, x * scale, 0.0))
export_op("randperm", lambda _, n, dtype: _fractions(count_up(n), DType.FLOAT64).argsort())


@exports("normal")
def _normal(_: Tensor, like: Tensor, mean: float, std: float, dtype: DType) -> Tensor:
    return _draw("RandomNormalLike", like, dtype) * std + mean


@exports("randint")
def _randint(_: Tensor, like: Tensor, low: Any, last: Any, dtype: DType) -> Tensor:
    first, end = as_tensor(low, DType.FLOAT64), as_tensor(last, DType.FLOAT64) + 1
    return (_fractions(like, DType.FLOAT64) * (end - first) + first).floor()


@exports("multinomial")
def _multinomial(_: Tensor, x: Tensor, count: Any, replacement: bool) -> Tensor:
    weights = x.astype("float64")
    if not replacement:
        waits = -_fractions(x, DType.FLOAT64).log() / weights
        return ops.topk(waits, scalar(count), largest=False)[1]
    totals = weights.cumsum(-1)
    draws = _fractions(expand_to(literal(0), [*sizes_of(x)[:-1], scalar(count)]), DType.FLOAT64)
    return ops.searchsorted(totals, draws * totals[..., -1:], False, True)
