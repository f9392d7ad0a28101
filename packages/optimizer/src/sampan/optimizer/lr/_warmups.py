"""Schedules that raise the learning rate at first."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from sampan.optimizer import _checks
from sampan.optimizer.lr._scheduler import LRScheduler, RecursiveScheduler


class NoamDecay(LRScheduler):
    """Rises linearly for ``warmup_steps``, then is ``learning_rate / sqrt(d_model * epoch)``."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.d_model = _checks.positive(self, "d_model", d_model)
        self.warmup_steps = _checks.positive(self, "warmup_steps", warmup_steps)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        warmed = min(self.last_epoch / self.warmup_steps, 1)
        size = self.d_model * max(self.last_epoch, self.warmup_steps)
        return self.base_lr * warmed / math.sqrt(size)


class LinearWarmup(LRScheduler):
    """Rises from ``start_lr`` towards ``end_lr`` for ``warmup_steps``, then is ``learning_rate``.

    That may be a schedule, whose epochs count from the end of the warm-up.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.learning_rate = (
            learning_rate
            if isinstance(learning_rate, LRScheduler)
            else _checks.real(self, "learning_rate", learning_rate)
        )
        self.warmup_steps = _checks.count(self, "warmup_steps", warmup_steps)
        self.start_lr = _checks.real(self, "start_lr", start_lr, least=0)
        self.end_lr = _checks.real(self, "end_lr", end_lr, least=start_lr)
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            rise = (self.end_lr - self.start_lr) * self.last_epoch / self.warmup_steps
            return self.start_lr + rise
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state["LinearWarmup_LR"] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        own = self._read(state_dict)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict.get("LinearWarmup_LR", {}))
        vars(self).update(own)


class LinearLR(RecursiveScheduler):
    """``learning_rate`` times a factor that moves linearly between two over ``total_steps``."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.total_steps = _checks.positive(self, "total_steps", total_steps)
        self.start_factor = _checks.positive(self, "start_factor", start_factor)
        self.end_factor = _checks.real(self, "end_factor", end_factor, least=0)
        _checks.require(self, "start_factor", start_factor, start_factor <= 1, "at most 1")
        _checks.require(self, "end_factor", end_factor, end_factor <= 1, "at most 1")
        super().__init__(learning_rate, last_epoch, verbose)

    def _factor(self, epoch: int) -> float:
        progress = min(epoch / self.total_steps, 1)
        return self.start_factor + (self.end_factor - self.start_factor) * progress

    def get_lr(self) -> float:
        if self.last_epoch == 0:
            return self._get_closed_form_lr()
        if self.last_epoch > self.total_steps:
            return self.last_lr
        return self.last_lr * self._factor(self.last_epoch) / self._factor(self.last_epoch - 1)

    def _get_closed_form_lr(self) -> float:
        return self.base_lr * self._factor(self.last_epoch)
