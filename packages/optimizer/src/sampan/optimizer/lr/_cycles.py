"""Schedules that fall and rise."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

from sampan.optimizer import _checks
from sampan.optimizer.lr._scheduler import LRScheduler, RecursiveScheduler


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def _linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress


class CosineAnnealingDecay(RecursiveScheduler):
    """Follows a cosine down to ``eta_min`` over ``T_max`` epochs, and then up again."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max = _checks.count(self, "T_max", T_max)
        self.eta_min = _checks.real(self, "eta_min", eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch, period = self.last_epoch, self.T_max
        if epoch == 0:
            return self.base_lr
        if (epoch - 1) % (2 * period) == period:  # The last rate was the floor, which has no ratio.
            return self.last_lr + _cosine(0, self.base_lr - self.eta_min, 1 / period)
        ratio = _cosine(1, 0, epoch / period) / _cosine(1, 0, (epoch - 1) / period)
        return self.eta_min + (self.last_lr - self.eta_min) * ratio

    def _get_closed_form_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Follows a cosine down to ``eta_min`` over ``T_0`` epochs, and starts again from the top.

    Each period is ``T_mult`` times as long as the one before. ``step`` takes fractional epochs.
    """

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0 = _checks.count(self, "T_0", T_0)
        self.T_mult = _checks.count(self, "T_mult", T_mult)
        self.eta_min = _checks.real(self, "eta_min", eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def step(self, epoch: int | None = None) -> None:
        if epoch is not None:
            _checks.real(self, "epoch", epoch, least=0)
            _checks.require(self, "epoch", epoch, math.isfinite(epoch), "finite")
        super().step(epoch)

    def get_lr(self) -> float:
        self.T_i = self.T_0
        self.T_cur = self.last_epoch % self.T_0 if self.T_mult == 1 else self.last_epoch
        while self.T_cur >= self.T_i:
            self.T_cur -= self.T_i
            self.T_i *= self.T_mult
        return _cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)


class OneCycleLR(LRScheduler):
    """Rises to ``max_learning_rate``, and falls to ``end_learning_rate`` by ``total_steps``.

    It starts from the peak over ``divide_factor``, and rises for the fraction ``phase_pct`` of the
    steps. With ``three_phase`` it first falls for as long, back to the start. ``anneal_strategy``
    is "cos" or "linear".
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        peak = _checks.real(self, "max_learning_rate", max_learning_rate, least=0)
        start = peak / _checks.positive(self, "divide_factor", divide_factor)
        end = _checks.real(self, "end_learning_rate", end_learning_rate, least=0)
        self.total_steps = _checks.count(self, "total_steps", total_steps)
        rise = _checks.real(self, "phase_pct", phase_pct, least=0) * total_steps
        fits = phase_pct < 0.5 if three_phase else phase_pct <= 1
        _checks.require(
            self, "phase_pct", phase_pct, fits, "at most 1, or below 0.5 in three phases"
        )
        _checks.choice(self, "anneal_strategy", anneal_strategy, ["cos", "linear"])
        self.anneal_func = _cosine if anneal_strategy == "cos" else _linear
        middle = [(2 * rise - 2, start)] if three_phase else []
        # The epoch and the rate at the ends of each phase.
        self._corners = [(0.0, start), (rise - 1, peak), *middle, (total_steps - 1, end)]
        super().__init__(start, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch = self.last_epoch
        _checks.require(
            self, "the step", epoch, epoch <= self.total_steps, f"at most {self.total_steps}"
        )
        for (first, start), (last, end) in itertools.pairwise(self._corners):
            # As in Paddle, the last phase runs on for one step past its end.
            if first < last and min(epoch, self.total_steps - 1) <= last:
                return max(self.anneal_func(start, end, (epoch - first) / (last - first)), 0.0)
        return self._corners[-1][1]


class CyclicLR(LRScheduler):
    """Rises linearly for ``step_size_up`` epochs and falls for ``step_size_down``, over and over.

    In the ``mode`` "triangular2" the height halves with each cycle, and in "exp_range" it is scaled
    by ``exp_gamma ** epoch``. ``scale_fn`` replaces the mode. It takes the cycle's number, from 1,
    or with ``scale_mode="iterations"`` the epoch.
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.max_lr = _checks.real(self, "max_learning_rate", max_learning_rate, least=0)
        up = _checks.count(self, "step_size_up", step_size_up)
        down = (
            up if step_size_down is None else _checks.count(self, "step_size_down", step_size_down)
        )
        self.cycle_size, self._rise = up + down, up
        self.gamma = _checks.real(self, "exp_gamma", exp_gamma)
        self.scale_mode = _checks.choice(self, "scale_mode", scale_mode, ["cycle", "iterations"])
        self.mode, self.scale_fn = mode, scale_fn
        if scale_fn is None:
            _checks.choice(self, "mode", mode, ["triangular", "triangular2", "exp_range"])
        else:
            _checks.instance(self, "scale_fn", scale_fn, Callable, "a function")
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycles, epoch = divmod(self.last_epoch, self.cycle_size)
        height = min(epoch / self._rise, (self.cycle_size - epoch) / (self.cycle_size - self._rise))
        if self.scale_fn is not None:
            height *= self.scale_fn(cycles + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode == "triangular2":
            height *= 0.5**cycles
        elif self.mode == "exp_range":
            height *= self.gamma**self.last_epoch
        return _linear(self.base_lr, self.max_lr, height)
