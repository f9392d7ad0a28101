"""The base of optimizers that have no fused kernel, and update with ordinary ops."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NamedTuple

from sampan.core import Tensor, no_grad, ops
from sampan.core.ops.fused.optimizer import overwrite_all
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import State
from sampan.optimizer.fused_step import Batch
from sampan.optimizer.optimizer import Optimizer
from sampan.optimizer.param_groups import Group


class StepInputs(NamedTuple):
    """What one parameter's update starts from. ``grad`` includes the weight decay."""

    param: Tensor
    grad: Tensor
    state: State
    rate: Tensor
    decay: float | Tensor


def moving_average(average: Tensor, value: Tensor, keep: float | Tensor) -> Tensor:
    """Return a running average after it takes in ``value``."""
    return average * keep + value * (1 - keep)


def trust_ratio(size: Tensor, move: Tensor) -> Tensor:
    """Return one norm over another, or 1 if either is zero."""
    is_known = (size > 0) & (move > 0)
    return ops.where(is_known, size, 1.0) / ops.where(is_known, move, 1.0)


class UnfusedOptimizer(Optimizer):
    """Computes every new value before it writes any, so an interrupt leaves no step half taken."""

    def _checked(self, name: str, value: Any) -> Any:
        if name not in self._setting_names or isinstance(value, (bool, Tensor)):
            return super()._checked(name, value)
        if name in ("beta1", "beta2"):
            return _checks.fraction(self, name, value)
        return _checks.real(self, name, value, least=0)

    def _settings(self, group: Group) -> SimpleNamespace:
        return SimpleNamespace(
            **{name: group.get(name, getattr(self, f"_{name}")) for name in self._setting_names}
        )

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        """Return the parameter's next value, and the slots that change."""
        raise NotImplementedError

    def _update(self, batch: Batch, group: Group) -> None:
        options = self._settings(group)
        targets: list[Tensor] = []
        values: list[Tensor] = []
        with no_grad():
            for param, grad, state in zip(batch.params, batch.grads, batch.states, strict=True):
                grad = grad + param * batch.l2 if batch.l2 else grad
                value, changed = self._update_one(
                    StepInputs(param, grad, state, batch.rate, batch.decay), options
                )
                targets += [param, *(state[slot] for slot in changed)]
                values += [value, *changed.values()]
        overwrite_all(targets, values)
