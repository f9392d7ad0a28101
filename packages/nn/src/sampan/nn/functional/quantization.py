"""Simulated quantization, and the statistics that give its scales."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.copy import overwrite
from sampan.core.state import by_phase
from sampan.nn.ops.quantization import dequantize, quantize


def fake_quantize(x: Tensor, scale: Tensor, axis: int | None, bits: int) -> Tensor:
    """Round ``x`` to levels, with halves going away from zero, and return what they stand for."""
    return dequantize(quantize(x, scale, axis, bits, False), scale, axis, bits)


def abs_max(x: Tensor, axis: int | None) -> Tensor:
    """Return a vector of the largest magnitude at each index along ``axis``, or of the largest."""
    others = [at for at in range(x.ndim) if at != axis]
    sizes = x.detach().abs()
    return (sizes.max(others) if others else sizes).reshape([-1])


def moving_abs_max(x: Tensor, accum: Tensor, state: Tensor, rate: float) -> Tensor:
    """Add a batch to a decaying sum of maxima and to its weight, and return their ratio."""
    overwrite(accum, accum.detach() * rate + abs_max(x, None).astype(accum.dtype))
    overwrite(state, state.detach() * rate + 1)
    return (accum / state).detach()


def tracked(scale: Tensor, measure: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Return ``measure(*arguments)`` and store it in ``scale``, which a clone for testing reads."""

    def update() -> Tensor:
        overwrite(scale, (new := measure(*arguments)).reshape(scale.shape).astype(scale.dtype))
        return ops.clone(new)

    return by_phase("quantize", update, lambda: ops.clone(scale))
