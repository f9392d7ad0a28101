"""Learning rates that a program computes from a count of its runs.

In dygraph mode each function returns the matching schedule of `fluid.dygraph`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle.fluid._adapting import builds, layer, operator
from paddle.fluid.dygraph import learning_rate_scheduler as dygraph
from sampan import static
from sampan.core import Tensor, ops, state
from sampan.core.ops.copy import overwrite

__all__ = [
    "autoincreased_step_counter",
    "cosine_decay",
    "exponential_decay",
    "inverse_time_decay",
    "linear_lr_warmup",
    "natural_exp_decay",
    "noam_decay",
    "piecewise_decay",
    "polynomial_decay",
]

Schedule = Tensor | dygraph.LearningRateDecay


def _counter(name: str, begin: int, advance: Callable[[Tensor], Any]) -> Tensor:
    """Return the program's counter of that name, which only the first to ask for it advances."""
    if not static.in_static_mode():
        raise RuntimeError(f"{name} counts the runs of a program, so it needs static mode.")
    block = static.default_main_program().global_block()
    if block.has_var(name):
        return block.var(name)
    counter = state.new_state(name, lambda: ops.full([1], begin - 1, "int64"))
    advance(counter)
    return counter


@layer("increment")
def autoincreased_step_counter(
    counter_name: str | None = None, begin: int = 1, step: int = 1
) -> Tensor:
    """Return an int64 variable that starts at ``begin - 1`` and gains ``step`` in each run."""
    return _counter(counter_name or "@STEP_COUNTER@", begin, lambda x: overwrite(x, x + step))


@layer("increment")
def _decay_step_counter(begin: int = 0) -> Tensor:
    """Return the float32 step that all of a program's schedules share. Testing leaves it alone."""

    def advance(counter: Tensor) -> None:
        def training() -> Tensor:
            overwrite(counter, counter + 1)
            return counter

        state.by_phase("increment", training, lambda: counter)

    return _counter("@LR_DECAY_COUNTER@", begin, advance).astype("float32")


@builds
def _in_this_mode(name: str, schedule: dygraph._Formula, begin: int = 0) -> Schedule:
    if not static.in_static_mode():
        return schedule
    step = _decay_step_counter(begin)
    with operator(name):
        return schedule._at(step)


def exponential_decay(
    learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Schedule:
    """Multiply the rate by ``decay_rate`` over every ``decay_steps``, at once if ``staircase``."""
    schedule = dygraph.ExponentialDecay(learning_rate, decay_steps, decay_rate, staircase)
    return _in_this_mode("exponential_decay", schedule)


def natural_exp_decay(
    learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Schedule:
    """Return ``learning_rate * exp(-decay_rate * step / decay_steps)``."""
    schedule = dygraph.NaturalExpDecay(learning_rate, decay_steps, decay_rate, staircase)
    return _in_this_mode("natural_exp_decay", schedule)


def inverse_time_decay(
    learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False
) -> Schedule:
    """Return ``learning_rate / (1 + decay_rate * step / decay_steps)``."""
    schedule = dygraph.InverseTimeDecay(learning_rate, decay_steps, decay_rate, staircase)
    return _in_this_mode("inverse_time_decay", schedule)


def polynomial_decay(
    learning_rate: float,
    decay_steps: int,
    end_learning_rate: float = 0.0001,
    power: float = 1.0,
    cycle: bool = False,
) -> Schedule:
    """Fall to ``end_learning_rate`` over ``decay_steps``, and with ``cycle`` start again."""
    schedule = dygraph.PolynomialDecay(learning_rate, decay_steps, end_learning_rate, power, cycle)
    return _in_this_mode("polynomial_decay", schedule)


def piecewise_decay(boundaries: Sequence[int], values: Sequence[float]) -> Schedule:
    """Return ``values[i]`` before the step ``boundaries[i]``, and the last value after them all."""
    return _in_this_mode("piecewise_decay", dygraph.PiecewiseDecay(boundaries, values, 0))


def noam_decay(d_model: float, warmup_steps: int, learning_rate: float = 1.0) -> Schedule:
    """Rise for ``warmup_steps``, then fall as the inverse root of the step."""
    schedule = dygraph.NoamDecay(d_model, warmup_steps, learning_rate=learning_rate)
    return _in_this_mode("noam_decay", schedule, begin=1)


def cosine_decay(learning_rate: float, step_each_epoch: int, epochs: int) -> Schedule:
    """Fall to zero along half a cosine, once in each epoch."""
    schedule = dygraph.CosineDecay(learning_rate, step_each_epoch, epochs)
    return _in_this_mode("cosine_decay", schedule)


def linear_lr_warmup(
    learning_rate: float | Schedule, warmup_steps: int, start_lr: float, end_lr: float
) -> Schedule:
    """Go from ``start_lr`` towards ``end_lr`` for ``warmup_steps``, then be ``learning_rate``."""
    schedule = dygraph.LinearLrWarmup(learning_rate, warmup_steps, start_lr, end_lr)
    return _in_this_mode("linear_lr_warmup", schedule)
