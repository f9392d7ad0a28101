"""The base of optimizers that have no kernel of their own, and update with ordinary ops."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from sampan.core import Tensor, no_grad, ops
from sampan.core.dispatch.modes import current_mode, using_mode
from sampan.core.ops.copy import overwrite, upcast_half
from sampan.core.ops.fused.optimizer import overwrite_all
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import State
from sampan.optimizer.deferred import DeferredOps, is_worth_deferring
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
    """Prepares every write before it makes any, so an interrupt leaves no step half taken."""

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

    def _takes_half(self, group: Group) -> bool:
        return True

    def _changes(
        self, param: Tensor, step: StepInputs, l2: float, options: SimpleNamespace
    ) -> dict[Tensor, Tensor]:
        """Return the next values of a parameter, which ``step`` has widened, and of its state."""
        step = step._replace(grad=step.grad + step.param * l2) if l2 else step
        value, changed = self._update_one(step, options)
        return {param: value, **{step.state[slot]: new for slot, new in changed.items()}}

    def _update(self, batch: Batch, group: Group) -> None:
        options = self._settings(group)
        changes: dict[Tensor, Tensor] = {}
        writes: list[partial[Any]] = []
        with no_grad():
            for param, grad, state in zip(batch.params, batch.grads, batch.states, strict=True):
                rest = state, batch.rate, batch.decay
                if current_mode() is None and is_worth_deferring(param):
                    deferred = DeferredOps(param.shape)
                    step = StepInputs(deferred.upcast(param), deferred.upcast(grad), *rest)
                    with using_mode(deferred):
                        own = self._changes(param, step, batch.l2, options)
                    writes += deferred.writes(own)
                else:
                    step = StepInputs(upcast_half(param), upcast_half(grad), *rest)
                    changes |= self._changes(param, step, batch.l2, options)
                    changes[param] = changes[param].astype(param.dtype)
        writes.append(partial(overwrite_all, list(changes), list(changes.values())))
        # Python handles an interrupt between its own instructions, and this loop has none.
        list(map(partial.__call__, writes))
        for copy, master in zip(batch.copies, batch.params, strict=False):
            overwrite(copy, master.astype(copy.dtype))
