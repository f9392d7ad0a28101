"""Checks, prints, writes to state, and copies."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import size_of
from sampan.inference.onnx.emit import emit, vector
from sampan.inference.onnx.exporter import (
    export_op,
    exports,
    known,
    literal,
    result_spec,
)
from sampan.inference.onnx.sizes import reshape_exactly

export_op("refill", lambda old, new: new)
export_op("accumulate", lambda total, addend: total + addend.astype(total.dtype))


@exports("overwrite")
def _overwrite(target: Tensor, value: Tensor) -> Tensor:
    return value if value._dims == target._dims else broadcast_like(value, target)


def _zero_unless(fails: Tensor) -> Tensor:
    """Return 0, or stop the run. ONNX has no assertion, but runtimes refuse a bad index."""
    index = fails.any().astype("int64")
    if known(index) is not None and not known(index):
        return index
    # The table is not constant, or a runtime could find the index bad before any run.
    table = (index * 0).unsqueeze(0)
    return emit("Gather", table, index, like=index)


def _after(x: Tensor, zero: Tensor) -> Tensor:
    """Return ``x`` as a result that depends on ``zero``, so that no runtime drops its check."""
    if known(zero) is not None:
        return x
    line = x.unsqueeze(0)
    return emit("Gather", line, zero, like=x)


def after_checks(outputs: list[Tensor], tokens: Sequence[Tensor]) -> list[Tensor]:
    """Return a model's outputs, of which the first waits for the checks that edit ``tokens``."""
    return [*(functools.reduce(_after, tokens, x) for x in outputs[:1]), *outputs[1:]]


export_op("check", lambda token, fails, _: token + _zero_unless(fails))
export_op("checked", lambda x, is_valid, _: _after(x, _zero_unless(~is_valid)))


@exports("not_squeezed")
def _not_squeezed(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _after(x, _zero_unless(vector(size_of(x, axis) for axis in axes) == 1))


@exports("squeeze_output")
def _squeeze_output(x: Tensor, axes: frozenset[int], _: bool) -> Tensor:
    shape = ops.shape(x)
    stays = (shape != 1) | literal([axis not in axes for axis in range(x.ndim)], DType.BOOL)
    sizes = emit("Compress", shape, stays, like=Spec([UNKNOWN], DType.INT64))
    return reshape_exactly(x, sizes, result_spec())
