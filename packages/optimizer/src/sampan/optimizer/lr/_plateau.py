"""The schedule that watches a metric."""

from __future__ import annotations

import math

from sampan.core import Tensor
from sampan.core.arguments import as_number
from sampan.optimizer import _checks
from sampan.optimizer.lr._scheduler import LRScheduler


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by ``factor`` after over ``patience`` epochs without improvement.

    The metric improves if it passes the best so far by ``threshold``, downwards or with
    ``mode="max"`` upwards. That is a fraction of the best, or with ``threshold_mode="abs"`` an
    amount. After a cut, ``cooldown`` epochs are ignored. No cut goes below ``min_lr``, and one of
    at most ``epsilon`` is skipped.
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode = _checks.choice(self, "mode", str(mode).lower(), ["min", "max"])
        self.factor = _checks.fraction(self, "factor", factor)
        self.patience = _checks.real(self, "patience", patience, least=0)
        self.threshold = _checks.real(self, "threshold", threshold)
        self.threshold_mode = _checks.choice(
            self, "threshold_mode", str(threshold_mode).lower(), ["rel", "abs"]
        )
        self.cooldown = _checks.count(self, "cooldown", cooldown, least=0)
        self.min_lr = _checks.real(self, "min_lr", min_lr)
        self.epsilon = _checks.real(self, "epsilon", epsilon)
        super().__init__(learning_rate, 0, verbose)

    def _begin(self) -> None:
        self.best: float | None = None
        self.cooldown_counter = self.num_bad_epochs = 0

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def get_lr(self) -> float:
        return self.last_lr

    def step(self, metrics: float | Tensor, epoch: int | None = None) -> None:  # type: ignore[override]
        """Move to the next epoch, or to ``epoch``, at which the metric was ``metrics``."""
        value = float(as_number("ReduceOnPlateau", "metrics", metrics))
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        if self._improves(value):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            rate = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - rate > self.epsilon:
                self._adopt(rate)

    def _improves(self, value: float) -> bool:
        # Nothing compares as better than a NaN, and a fraction of infinity is no margin.
        if self.best is None or not math.isfinite(self.best):
            return True
        margin = self.threshold * (self.best if self.threshold_mode == "rel" else 1)
        return value < self.best - margin if self.mode == "min" else value > self.best + margin
