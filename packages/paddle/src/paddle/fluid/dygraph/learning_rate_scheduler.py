"""Paddle 1.8's schedules for dygraph mode. Most move on by themselves at each ``minimize``."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dtypes import DTypeLike
from sampan.optimizer import lr
from sampan.optimizer.lr import formulas

__all__ = [
    "CosineDecay",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LambdaDecay",
    "LearningRateDecay",
    "LinearLrWarmup",
    "MultiStepDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceLROnPlateau",
    "StepDecay",
]


class LearningRateDecay:
    """A rate that depends on ``step_num``, which starts at ``begin`` and gains ``step`` per call.

    A subclass defines `step` to return the rate.
    """

    def __init__(self, begin: int = 0, step: int = 1, dtype: DTypeLike = "float32") -> None:
        self.step_num, self.step_size, self.dtype = begin, step, dtype

    def __call__(self) -> Tensor:
        """Return the rate, and move on."""
        rate = self._peek()
        self.step_num += self.step_size
        return rate

    def _peek(self) -> Tensor:
        rate = self.step()
        return rate if isinstance(rate, Tensor) else self.create_lr_var(rate)

    def step(self) -> Tensor | float:
        """Return the rate at ``step_num``."""
        raise NotImplementedError(f"{type(self).__name__} must define step.")

    def create_lr_var(self, lr: float) -> Tensor:
        """Return a number as a tensor of shape [1]."""
        return ops.full([1], float(lr), self.dtype)

    def _fields(self) -> dict[str, tuple[object, str]]:
        """Return the owner and the attribute that each key of the state stands for."""
        return {"step_num": (self, "step_num")}

    def state_dict(self) -> dict[str, Any]:
        """Return what changes as the schedule runs."""
        return {key: getattr(*field) for key, field in self._fields().items()}

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restore what `state_dict` returned, or raise and change nothing."""
        fields = self._fields()
        if missing := [key for key in fields if key not in state_dict]:
            raise RuntimeError(
                f"{type(self).__name__}: the state has no {missing[0]}, only {list(state_dict)}."
            )
        for key, field in fields.items():
            setattr(*field, state_dict[key])


class _Formula(LearningRateDecay):
    def _at(self, step: Tensor) -> Tensor:
        """Return the rate at a step, which may be a program's variable."""
        raise NotImplementedError

    def step(self) -> Tensor:
        return self._at(self.create_lr_var(self.step_num))


class _Periodic(_Formula):
    _formula: Callable[..., Tensor]

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.decay_steps = learning_rate, decay_steps
        self.decay_rate, self.staircase = decay_rate, staircase

    def _at(self, step: Tensor) -> Tensor:
        return self._formula(
            step, self.learning_rate, self.decay_steps, self.decay_rate, self.staircase
        )


class ExponentialDecay(_Periodic):
    """Multiplies the rate by ``decay_rate`` over every ``decay_steps``."""

    _formula = staticmethod(formulas.exponential)


class NaturalExpDecay(_Periodic):
    """``learning_rate * exp(-decay_rate * step / decay_steps)``."""

    _formula = staticmethod(formulas.natural_exp)


class InverseTimeDecay(_Periodic):
    """``learning_rate / (1 + decay_rate * step / decay_steps)``."""

    _formula = staticmethod(formulas.inverse_time)


class PolynomialDecay(_Formula):
    """Falls to ``end_learning_rate`` over ``decay_steps``, and with ``cycle`` starts again."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.decay_steps = learning_rate, decay_steps
        self.end_learning_rate, self.power, self.cycle = end_learning_rate, power, cycle

    def _at(self, step: Tensor) -> Tensor:
        start, end = self.learning_rate, self.end_learning_rate
        return formulas.polynomial(step, start, self.decay_steps, end, self.power, self.cycle)


class PiecewiseDecay(_Formula):
    """``values[i]`` before the step ``boundaries[i]``, and the last value after them all."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        begin: int,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.boundaries, self.values = boundaries, values

    def _at(self, step: Tensor) -> Tensor:
        return formulas.piecewise(step, self.boundaries, self.values)


class NoamDecay(_Formula):
    """Rises for ``warmup_steps``, then falls as the inverse root of the step."""

    def __init__(
        self,
        d_model: float,
        warmup_steps: int,
        begin: int = 1,
        step: int = 1,
        dtype: DTypeLike = "float32",
        learning_rate: float = 1.0,
    ) -> None:
        super().__init__(begin, step, dtype)
        self.d_model, self.warmup_steps, self.learning_rate = d_model, warmup_steps, learning_rate

    def _at(self, step: Tensor) -> Tensor:
        return formulas.noam(step, self.d_model, self.warmup_steps, self.learning_rate)


class CosineDecay(_Formula):
    """Falls to zero along half a cosine, once in each epoch."""

    def __init__(
        self,
        learning_rate: float,
        step_each_epoch: int,
        epochs: int,
        begin: int = 0,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.step_each_epoch = learning_rate, step_each_epoch
        self.epochs = epochs

    def _at(self, step: Tensor) -> Tensor:
        return formulas.cosine(step, self.learning_rate, self.step_each_epoch, self.epochs)


class LinearLrWarmup(_Formula):
    """Goes from ``start_lr`` towards ``end_lr`` for ``warmup_steps``, then is ``learning_rate``."""

    def __init__(
        self,
        learning_rate: float | Tensor | LearningRateDecay,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        begin: int = 1,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.start_lr, self.end_lr = start_lr, end_lr

    def __call__(self) -> Tensor:
        """Return the rate, and move on together with the schedule that follows the warm-up."""
        rate = super().__call__()
        if isinstance(self.learning_rate, LearningRateDecay):
            self.learning_rate()
        return rate

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restore what `state_dict` returned, and move the later schedule as many steps."""
        before, later = self.step_num, self.learning_rate
        super().set_dict(state_dict)
        if isinstance(later, LearningRateDecay):
            later.step_num += (self.step_num - before) // self.step_size * later.step_size

    def _at(self, step: Tensor) -> Tensor:
        later = self.learning_rate
        rate = later._peek() if isinstance(later, LearningRateDecay) else later
        return formulas.warmup(step, rate, self.warmup_steps, self.start_lr, self.end_lr)


class _Driven(LearningRateDecay):
    """Follows one of today's schedules, which the script moves on."""

    def __init__(self, schedule: lr.LRScheduler, dtype: DTypeLike = "float32") -> None:
        super().__init__(step=0, dtype=dtype)
        self._schedule = schedule

    @property
    def learning_rate(self) -> float:
        return self._schedule()

    def _peek(self) -> Tensor:
        return self.create_lr_var(self.learning_rate)

    def _fields(self) -> dict[str, tuple[object, str]]:
        own = self._schedule
        return {"epoch_num": (own, "last_epoch"), "learning_rate": (own, "last_lr")}


class _ByEpoch(_Driven):
    def epoch(self, epoch: int | None = None) -> None:
        """Move to the next epoch, or to ``epoch``."""
        self._schedule.step(epoch)

    def get_lr(self) -> float:
        """Return the rate of this epoch."""
        return self.learning_rate


class StepDecay(_ByEpoch):
    """Multiplies the rate by ``decay_rate`` after every ``step_size`` calls of `epoch`."""

    def __init__(self, learning_rate: float, step_size: int, decay_rate: float = 0.1) -> None:
        super().__init__(lr.StepDecay(learning_rate, step_size, decay_rate))


class MultiStepDecay(_ByEpoch):
    """Multiplies the rate by ``decay_rate`` at each epoch in ``milestones``."""

    def __init__(
        self, learning_rate: float, milestones: Sequence[int], decay_rate: float = 0.1
    ) -> None:
        super().__init__(lr.MultiStepDecay(learning_rate, milestones, decay_rate))


class LambdaDecay(_ByEpoch):
    """``learning_rate * lr_lambda(epoch)``."""

    def __init__(self, learning_rate: float, lr_lambda: Callable[[int], float]) -> None:
        super().__init__(lr.LambdaDecay(learning_rate, lr_lambda))


class ReduceLROnPlateau(_Driven):
    """Multiplies the rate by ``decay_rate`` after over ``patience`` epochs without improvement."""

    _schedule: lr.ReduceOnPlateau

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        decay_rate: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        eps: float = 1e-8,
        dtype: DTypeLike = "float32",
    ) -> None:
        settings = mode, decay_rate, patience, threshold, threshold_mode, cooldown, min_lr, eps
        super().__init__(lr.ReduceOnPlateau(learning_rate, *settings, verbose), dtype)

    def step(self, loss: Tensor) -> None:  # type: ignore[override]
        """End an epoch, whose loss was ``loss``."""
        self._schedule.step(loss)

    def _fields(self) -> dict[str, tuple[object, str]]:
        own = self._schedule
        return {
            "cooldown_counter": (own, "cooldown_counter"),
            "best_loss": (own, "best"),
            "num_bad_epochs": (own, "num_bad_epochs"),
            **super()._fields(),
        }
