"""Schedules as functions of a tensor that counts steps, so that a program can hold them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sampan.core import Tensor, ops
from sampan.optimizer import _checks

__all__ = [
    "cosine",
    "exponential",
    "inverse_time",
    "natural_exp",
    "noam",
    "piecewise",
    "polynomial",
    "warmup",
]


def _periods(caller: str, step: Tensor, decay_steps: float, staircase: bool) -> Tensor:
    periods = step / _checks.positive(caller, "decay_steps", decay_steps)
    return periods.floor() if staircase else periods


def exponential(
    step: Tensor, rate: float, decay_steps: float, decay_rate: float, staircase: bool
) -> Tensor:
    """Return ``rate * decay_rate ** (step / decay_steps)``. ``staircase`` rounds that down."""
    return decay_rate ** _periods("exponential_decay", step, decay_steps, staircase) * rate


def natural_exp(
    step: Tensor, rate: float, decay_steps: float, decay_rate: float, staircase: bool
) -> Tensor:
    """Return ``rate * exp(-decay_rate * step / decay_steps)``."""
    return (_periods("natural_exp_decay", step, decay_steps, staircase) * -decay_rate).exp() * rate


def inverse_time(
    step: Tensor, rate: float, decay_steps: float, decay_rate: float, staircase: bool
) -> Tensor:
    """Return ``rate / (1 + decay_rate * step / decay_steps)``."""
    return rate / (_periods("inverse_time_decay", step, decay_steps, staircase) * decay_rate + 1)


def polynomial(
    step: Tensor, rate: float, decay_steps: float, end: float, power: float, cycle: bool
) -> Tensor:
    """Fall from ``rate`` to ``end``, which ``cycle`` moves on each time that it is passed."""
    done = _periods("polynomial_decay", step, decay_steps, staircase=False)
    done = done / done.ceil().clip(min=1) if cycle else done.clip(max=1)
    return (1 - done) ** power * (rate - end) + end


def piecewise(step: Tensor, boundaries: Sequence[float], values: Sequence[float]) -> Tensor:
    """Return ``values[i]`` before ``boundaries[i]``, and the last value after them all."""
    fits = len(values) == len(boundaries) + 1
    _checks.require("piecewise_decay", "values", values, fits, "one longer than boundaries")
    rate = ops.full_like(step, float(values[-1]))
    for boundary, value in reversed(list(zip(boundaries, values, strict=False))):
        rate = ops.where(step < float(boundary), float(value), rate)
    return rate


def noam(step: Tensor, d_model: float, warmup_steps: float, rate: float) -> Tensor:
    """Rise in a line for ``warmup_steps``, then fall as the inverse root of ``step``."""
    return ops.minimum(step.rsqrt(), step * warmup_steps**-1.5) * rate / math.sqrt(d_model)


def cosine(step: Tensor, rate: float, step_each_epoch: float, epochs: float) -> Tensor:
    """Fall to zero along half a cosine, once in each epoch."""
    epoch = (step / _checks.positive("cosine_decay", "step_each_epoch", step_each_epoch)).floor()
    angle = epoch * (math.pi / _checks.positive("cosine_decay", "epochs", epochs))
    return (angle.cos() + 1) * 0.5 * rate


def warmup(step: Tensor, rate: float | Tensor, steps: float, start: float, end: float) -> Tensor:
    """Go in a line from ``start`` towards ``end`` for ``steps``, and be ``rate`` from then on."""
    ramp = step * ((end - start) / steps if steps else 0.0) + start
    return ops.where(step < steps, ramp, rate)
