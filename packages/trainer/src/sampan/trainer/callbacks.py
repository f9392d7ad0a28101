"""Code that `Model` runs around each batch, each epoch and each whole pass."""

from __future__ import annotations

import importlib
import math
import os
import sys
import time
import warnings
from typing import Any

import numpy as np

from sampan.core.ranks import launched_rank
from sampan.optimizer import lr

__all__ = [
    "Callback",
    "EarlyStopping",
    "LRScheduler",
    "ModelCheckpoint",
    "ProgBarLogger",
    "ReduceLROnPlateau",
    "VisualDL",
]

Logs = dict[str, Any]


class Callback:
    """The base of callbacks.

    ``logs`` has the latest loss, the metrics so far and ``batch_size``.
    """

    model: Any = None
    params: Logs

    def __init__(self) -> None:
        self.params = {}

    def set_params(self, params: Logs) -> None:
        """Take the settings of the pass, such as ``epochs``, ``steps`` and ``metrics``."""
        self.params = params

    def set_model(self, model: Any) -> None:
        """Take the model."""
        self.model = model

    def _on_phase(self, logs: Any = None) -> None:
        """Do nothing, unless a subclass says otherwise."""

    def _on_step(self, number: int, logs: Any = None) -> None:
        """Do nothing at an epoch or a step, unless a subclass says otherwise."""

    on_train_begin = on_eval_begin = on_predict_begin = _on_phase
    on_train_end = on_eval_end = on_predict_end = _on_phase
    on_epoch_begin = on_train_batch_begin = on_eval_batch_begin = on_predict_batch_begin = _on_step
    on_epoch_end = on_train_batch_end = on_eval_batch_end = on_predict_batch_end = _on_step


class ProgBarLogger(Callback):
    """Reports every ``log_freq`` steps: with ``verbose`` 1 on one line, and with 2 on a new one."""

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        self.log_freq, self.verbose = log_freq, verbose

    def _print(self, text: str, end: str = "\n") -> None:
        if self.verbose and launched_rank()[0] == 0:
            print(text, end=end, flush=True)

    def _begin(self, title: str, steps: int | None) -> None:
        self._steps, self._done, self._shown, self._samples = steps, 0, 0, 0
        self._start = time.monotonic()
        self._print(title)

    def _show(self, logs: Logs) -> None:
        self._shown, parts = (
            self._done,
            [f"step {self._done}" + f"/{self._steps}" * bool(self._steps)],
        )
        if self.verbose == 1 and self._steps:
            parts[0] += f" [{'=' * (30 * self._done // self._steps):.<30}]"
        for name in filter(logs.__contains__, self.params.get("metrics", ())):
            parts.append(f"{name}: {' '.join(f'{n:.4f}' for n in np.ravel(logs[name]))}")
        parts.append(f"{(time.monotonic() - self._start) / self._done * 1e3:.0f}ms/step")
        is_in_place = self.verbose == 1 and sys.stdout.isatty()
        self._print("\r" * is_in_place + " - ".join(parts), "" if is_in_place else "\n")

    def _step(self, step: int, logs: Any = None) -> None:
        self._done, self._samples = step + 1, self._samples + logs.get("batch_size", 0)
        if self._done % self.log_freq == 0 and (self.verbose == 2 or sys.stdout.isatty()):
            self._show(logs)

    def _end(self, logs: Logs) -> None:
        if self._shown < self._done:
            self._show(logs)
        self._print("", "\n" * (self.verbose == 1 and sys.stdout.isatty()))

    on_train_batch_end = on_eval_batch_end = on_predict_batch_end = _step  # type: ignore[assignment]

    def on_epoch_begin(self, number: int, logs: Any = None) -> None:
        """Announce the epoch."""
        self._begin(f"Epoch {number + 1}/{self.params['epochs']}", self.params["steps"])

    def on_epoch_end(self, number: int, logs: Any = None) -> None:
        """Report the last step."""
        self._end(logs)

    def on_eval_begin(self, logs: Any = None) -> None:
        """Announce the evaluation."""
        self._begin("Eval begin...", logs["steps"])

    def on_eval_end(self, logs: Any = None) -> None:
        """Report the last step, and the number of samples."""
        self._end(logs)
        self._print(f"Eval samples: {self._samples}")

    def on_predict_begin(self, logs: Any = None) -> None:
        """Announce the prediction."""
        self._begin("Predict begin...", logs["steps"])

    def on_predict_end(self, logs: Any = None) -> None:
        """Report the last step, and the number of samples."""
        self._end(logs)
        self._print(f"Predict samples: {self._samples}")


class ModelCheckpoint(Callback):
    """Saves in ``save_dir`` every ``save_freq`` epochs under the epoch's number, and as "final"."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        super().__init__()
        self.save_freq, self.save_dir = save_freq, save_dir

    def on_epoch_end(self, number: int, logs: Any = None) -> None:
        """Save, if it is time."""
        if self.save_dir and number % self.save_freq == 0:
            self.model.save(os.path.join(self.save_dir, str(number)))

    def on_train_end(self, logs: Any = None) -> None:
        """Save the final model."""
        if self.save_dir:
            self.model.save(os.path.join(self.save_dir, "final"))


class LRScheduler(Callback):
    """Advances the optimizer's schedule after each step, or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        super().__init__()
        if by_step and by_epoch:
            raise ValueError("LRScheduler: by_step and by_epoch cannot both be set.")
        self.by_step, self.by_epoch = by_step, by_epoch

    def _advance(self, is_due: bool) -> None:
        schedule = getattr(self.model._optimizer, "_learning_rate", None)
        if is_due and isinstance(schedule, lr.LRScheduler):
            schedule.step()

    def on_train_batch_end(self, number: int, logs: Any = None) -> None:
        """Advance, if by step."""
        self._advance(self.by_step)

    def on_epoch_end(self, number: int, logs: Any = None) -> None:
        """Advance, if by epoch."""
        self._advance(self.by_epoch)


class VisualDL(Callback):
    """Logs the loss and metrics of each training step and each evaluation, for VisualDL's board."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir, self.epoch, self.train_step = log_dir, 0, 0
        self.writer: Any = None
        self._is_training = False

    def _write(self, mode: str, step: int, logs: Logs) -> None:
        if launched_rank()[0] != 0:
            return
        if self.writer is None:
            self.writer = importlib.import_module("visualdl").LogWriter(self.log_dir)
        for name in filter(logs.__contains__, self.params.get("metrics", ())):
            self.writer.add_scalar(f"{mode}/{name}", float(np.ravel(logs[name])[0]), step)

    def _close(self) -> None:
        if self.writer is not None:
            self.writer.close()
        self.writer = None

    def on_train_begin(self, logs: Any = None) -> None:
        """Count the steps from the start."""
        self._is_training, self.train_step = True, 0

    def on_epoch_begin(self, number: int, logs: Any = None) -> None:
        """Note the epoch, under which its evaluation is logged."""
        self.epoch = number

    def on_train_batch_end(self, number: int, logs: Any = None) -> None:
        """Log the step."""
        self.train_step += 1
        self._write("train", self.train_step, logs)

    def on_eval_end(self, logs: Any = None) -> None:
        """Log the evaluation."""
        self._write("eval", self.epoch, logs)
        if not self._is_training:
            self._close()

    def on_train_end(self, logs: Any = None) -> None:
        """Close the log."""
        self._is_training = False
        self._close()


class _Monitor(Callback):
    """Follows the best value of a score in each evaluation."""

    def __init__(
        self, monitor: str, mode: str, patience: int, verbose: int, min_delta: float
    ) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            raise ValueError(
                f"{type(self).__name__}: mode is {mode!r}, not 'auto', 'min' or 'max'."
            )
        self.monitor, self.patience, self.verbose, self.min_delta = (
            monitor,
            patience,
            verbose,
            abs(min_delta),
        )
        rises = any(word in monitor for word in ("acc", "auc", "precision", "recall"))
        self._sign = 1 if mode == "max" or (mode == "auto" and rises) else -1

    def on_train_begin(self, logs: Any = None) -> None:
        self.best_value, self.wait = -self._sign * math.inf, 0

    def _has_score(self, logs: Logs) -> bool:
        if self.monitor not in logs:
            message = f"There is no score named {self.monitor!r} among {list(logs)}."
            warnings.warn(message, stacklevel=2)
        return self.monitor in logs

    def _has_improved(self, logs: Logs) -> bool:
        """Count an evaluation."""
        value = float(np.ravel(logs[self.monitor])[0])
        is_better = self._sign * (value - self.best_value) > self.min_delta
        self.best_value, self.wait = (value, 0) if is_better else (self.best_value, self.wait + 1)
        return is_better


class EarlyStopping(_Monitor):
    """Stops after ``patience`` evaluations without a new best, which it saves as "best_model".

    As in Paddle, a ``patience`` of 0 stops at the first evaluation.
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        self.baseline, self.save_best_model = baseline, save_best_model

    def on_train_begin(self, logs: Any = None) -> None:
        """Start from the baseline."""
        super().on_train_begin(logs)
        self.best_value = self.best_value if self.baseline is None else self.baseline

    def on_eval_end(self, logs: Any = None) -> None:
        """Save or stop."""
        if not self._has_score(logs):
            return
        if self._has_improved(logs) and self.save_best_model and self.params.get("save_dir"):
            self.model.save(os.path.join(self.params["save_dir"], "best_model"))
        if self.wait >= self.patience:
            self.model.stop_training = True
            if self.verbose:
                print(f"Stopping early: the best {self.monitor} was {self.best_value:.4g}.")


class ReduceLROnPlateau(_Monitor):
    """Scales the learning rate by ``factor`` after ``patience`` evaluations with no new best."""

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        if not 0 < factor < 1:
            raise ValueError(f"ReduceLROnPlateau: factor is {factor}, but must be between 0 and 1.")
        self.factor, self.cooldown, self.min_lr, self._cooldown_counter = (
            factor,
            cooldown,
            min_lr,
            0,
        )

    def on_eval_end(self, logs: Any = None) -> None:
        """Reduce the rate, if it is time."""
        if not self._has_score(logs):
            return
        if self._cooldown_counter:
            self._cooldown_counter, self.wait = self._cooldown_counter - 1, 0
        if self._has_improved(logs) or self._cooldown_counter:
            return
        optimizer = self.model._optimizer
        if self.wait >= self.patience and optimizer.get_lr() > self.min_lr:
            optimizer.set_lr(max(optimizer.get_lr() * self.factor, self.min_lr))
            self._cooldown_counter, self.wait = self.cooldown, 0
            if self.verbose:
                print(f"The learning rate falls to {optimizer.get_lr():.4g}.")
