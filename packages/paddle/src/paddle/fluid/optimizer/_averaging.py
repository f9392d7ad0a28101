"""Averages of parameters, under Paddle 1.8's signatures."""

from __future__ import annotations

from paddle.fluid._adapting import need_program
from paddle.static import _averaging
from sampan import optimizer
from sampan.core import Tensor

__all__ = ["ExponentialMovingAverage", "LookaheadOptimizer", "ModelAverage"]


class ExponentialMovingAverage(_averaging.ExponentialMovingAverage):
    """A running mean of the default program's parameters. Call `update` after ``minimize``."""

    def __init__(
        self, decay: float = 0.999, thres_steps: Tensor | None = None, name: str | None = None
    ) -> None:
        need_program()
        super().__init__(decay, thres_steps, name)


class ModelAverage(_averaging.ModelAverage):
    """The mean of the default program's parameters over a window. Make it after ``minimize``."""

    def __init__(
        self,
        average_window_rate: float,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        regularization: None = None,
        name: str | None = None,
    ) -> None:
        if regularization is not None:
            raise ValueError("ModelAverage: regularization belongs to the optimizer that trains.")
        need_program()
        super().__init__(average_window_rate, None, min_average_window, max_average_window, name)


class LookaheadOptimizer(optimizer.LookAhead):
    """Runs ``inner_optimizer``, and after every ``k`` steps keeps only ``alpha`` of their move."""

    _keeps_first_step = False

    def _slow_name(self, param: Tensor) -> str:
        return f"{param.name}@SLOW"
