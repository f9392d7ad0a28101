"""The base class of schedules."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

from sampan.core import Tensor
from sampan.optimizer import _checks


class LRScheduler:
    """A learning rate that depends on ``last_epoch``, the number of calls to `step` so far.

    A subclass sets its own attributes, calls this constructor and defines `get_lr`.

    Args:
        learning_rate: The first rate, kept as ``base_lr``.
        last_epoch: The epoch to resume after. The constructor takes one step, to the next.
        verbose: Whether to print each new rate.

    >>> class Halving(paddle.optimizer.lr.LRScheduler):
    ...     def get_lr(self):
    ...         return self.base_lr / 2**self.last_epoch
    >>> schedule = Halving(1.0)
    >>> schedule.step()
    >>> schedule()
    0.5
    """

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.base_lr = self.last_lr = _checks.real(self, "learning_rate", learning_rate, least=0)
        self.last_epoch = last_epoch
        self.verbose = verbose
        self._begin()

    def _begin(self) -> None:
        self.step()

    def __call__(self) -> float:
        """Return the current learning rate."""
        return self.last_lr

    def get_lr(self) -> float:
        """Compute the learning rate of ``last_epoch``."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr.")

    def step(self, epoch: int | None = None) -> None:
        """Move to the next epoch, or to ``epoch``.

        `get_lr` may build on ``last_lr``, so a jump asks ``_get_closed_form_lr`` if there is one.
        """
        if epoch is not None:
            _checks.real(self, "epoch", epoch)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        compute = (
            self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        )
        self._adopt(compute())

    def _adopt(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {rate}.")

    def state_keys(self) -> None:
        """Set ``keys`` to the names of the attributes that `state_dict` saves."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """Return what changes as the schedule runs. The constructor's arguments are left out."""
        self.state_keys()
        state = {key: getattr(self, key) for key in self.keys if hasattr(self, key)}
        return {k: v.item() if isinstance(v, Tensor) else v for k, v in state.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restore what `state_dict` returned, or raise and change nothing."""
        vars(self).update(self._read(state_dict))

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Do `set_state_dict`, under its older name."""
        self.set_state_dict(state_dict)

    def _read(self, state_dict: Mapping[str, Any]) -> dict[str, Any]:
        """Return the checked values of this schedule's ``keys``."""
        _checks.instance(self, "the state", state_dict, Mapping, "a dict")
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise RuntimeError(
                f"{type(self).__name__}: the state has no {missing[0]}, only {list(state_dict)}."
            )
        state = {key: state_dict[key] for key in self.keys}
        for key in state.keys() & {"last_epoch", "last_lr"}:
            if getattr(state[key], "size", None) == 1:
                state[key] = state[key].item()
            _checks.instance(self, f"the state's {key}", state[key], numbers.Real, "a number")
        return state

    def _resume(self, state_dict: Mapping[str, Any] | None) -> None:
        """Take the schedule's part of an optimizer's state, which is None if there is none."""
        if state_dict is None:
            raise ValueError(
                "set_state_dict: LR_Scheduler is missing, but the optimizer's learning rate "
                f"follows a {type(self).__name__}."
            )
        self.set_state_dict(state_dict)


class RecursiveScheduler(LRScheduler):
    """Computes each rate from the one before, as in Paddle, so it goes on from a rate that was set.

    That happens when a subclass warms up first, or a checkpoint is resumed with a longer schedule.
    """

    def _begin(self) -> None:
        if self.last_epoch >= 0:
            self.last_lr = self._get_closed_form_lr()
        self.step()

    def _get_closed_form_lr(self) -> float:
        raise NotImplementedError
