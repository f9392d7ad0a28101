"""Schedules that lower the learning rate as epochs pass."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sampan.optimizer import _checks
from sampan.optimizer.lr._scheduler import LRScheduler


class PiecewiseDecay(LRScheduler):
    """``values[i]`` before the epoch ``boundaries[i]``, and the last value after them all."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        _checks.require(self, "boundaries", boundaries, len(boundaries) > 0, "one epoch or more")
        _checks.require(
            self, "values", values, len(values) > len(boundaries), "longer than boundaries"
        )
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        pieces = zip(self.boundaries, self.values, strict=False)
        return next((value for end, value in pieces if self.last_epoch < end), self.values[-1])


class NaturalExpDecay(LRScheduler):
    """``learning_rate * exp(-gamma * epoch)``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = _checks.positive(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(LRScheduler):
    """``learning_rate / (1 + gamma * epoch)``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = _checks.real(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class ExponentialDecay(LRScheduler):
    """``learning_rate * gamma ** epoch``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = _checks.fraction(self, "gamma", _checks.positive(self, "gamma", gamma))
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class PolynomialDecay(LRScheduler):
    """Falls to ``end_lr`` over ``decay_steps``, as the remaining fraction to the ``power``.

    With ``cycle``, each time that the end is passed it moves ``decay_steps`` further on.
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps = _checks.count(self, "decay_steps", decay_steps)
        self.end_lr = _checks.real(self, "end_lr", end_lr)
        self.power = _checks.positive(self, "power", power)
        self.cycle = cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycles = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        remaining = max(1 - self.last_epoch / (cycles * self.decay_steps), 0)
        return (self.base_lr - self.end_lr) * math.pow(remaining, self.power) + self.end_lr


class StepDecay(LRScheduler):
    """Multiplies the learning rate by ``gamma`` every ``step_size`` epochs."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.step_size = _checks.count(self, "step_size", step_size)
        self.gamma = _checks.fraction(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class MultiStepDecay(LRScheduler):
    """Multiplies the learning rate by ``gamma`` at each of the epochs ``milestones``."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.milestones = _checks.instance(self, "milestones", milestones, Sequence, "a list")
        rises = all(a < b for a, b in itertools.pairwise(milestones))
        _checks.require(self, "milestones", milestones, rises, "increasing")
        self.gamma = _checks.fraction(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect_right(self.milestones, self.last_epoch)


class LambdaDecay(LRScheduler):
    """``learning_rate * lr_lambda(epoch)``."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda = _checks.instance(self, "lr_lambda", lr_lambda, Callable, "a function")
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)

    def _resume(self, state_dict: Mapping[str, Any] | None) -> None:
        # Paddle lets a checkpoint leave this one schedule out.
        if state_dict is not None:
            self.set_state_dict(state_dict)


class MultiplicativeDecay(LRScheduler):
    """Multiplies the learning rate by ``lr_lambda(epoch)`` at each epoch after the first."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda = _checks.instance(self, "lr_lambda", lr_lambda, Callable, "a function")
        # The latest epoch and the product up to it, so that a step costs one call.
        self._product = 0, 1.0
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch, product = self._product if self._product[0] <= self.last_epoch else (0, 1.0)
        factors = map(self.lr_lambda, range(epoch + 1, self.last_epoch + 1))
        self._product = max(self.last_epoch, 0), math.prod(factors, start=product)
        return self.base_lr * self._product[1]
