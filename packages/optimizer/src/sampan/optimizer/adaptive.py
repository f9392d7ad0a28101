"""Adagrad, Adadelta, RMSProp and FTRL, which adapt each element's learning rate."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from sampan.core import Tensor, ops
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import Slot, State
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.param_groups import Group, Parameters, WeightDecay
from sampan.optimizer.unfused import StepInputs, UnfusedOptimizer, moving_average

# Keeps an element that has had no gradient from dividing zero by zero.
_TINY = 1e-30


class Adagrad(UnfusedOptimizer):
    """Divides the gradient by ``epsilon`` plus the root of the sum of its squares so far.

    That sum starts at ``initial_accumulator_value``. `Optimizer` describes the other arguments.
    """

    _moment_acc_str = "moment"

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        self._configure(epsilon=epsilon, initial_accumulator_value=initial_accumulator_value)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"moment": Slot(self._settings(group).initial_accumulator_value)}

    def _updates_rows(self, group: Group) -> bool:
        return True

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        total = step.state["moment"] + step.grad * step.grad
        return step.param - step.rate * step.grad / (total.sqrt() + options.epsilon), {
            "moment": total
        }


class DecayedAdagrad(UnfusedOptimizer):
    """`Adagrad` with a running mean of the squares, which keeps ``decay`` of its past."""

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        decay: float = 0.95,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._configure(rho=decay, epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"moment": Slot()}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        square = moving_average(step.state["moment"], step.grad * step.grad, options.rho)
        return step.param - step.rate * step.grad / (square.sqrt() + options.epsilon), {
            "moment": square
        }


class Adadelta(UnfusedOptimizer):
    """Scales the gradient by the ratio of the recent size of steps to that of gradients.

    Both running means keep ``rho`` of their past. `Optimizer` describes the other arguments.
    """

    _counts_own_step = False
    _avg_squared_grad_acc_str = "_avg_squared_grad"
    _avg_squared_update_acc_str = "_avg_squared_update"

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._configure(epsilon=epsilon, rho=rho)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"_avg_squared_grad": Slot(), "_avg_squared_update": Slot()}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        square = moving_average(step.state["_avg_squared_grad"], step.grad * step.grad, options.rho)
        mean_square_update, slope = (
            step.state["_avg_squared_update"],
            step.grad / (square + options.epsilon).sqrt(),
        )
        update = (mean_square_update + options.epsilon).sqrt() * slope
        mean_square_update = moving_average(mean_square_update, update * update, options.rho)
        if self._counts_own_step:
            update = (mean_square_update + options.epsilon).sqrt() * slope
        return step.param - step.rate * update, {
            "_avg_squared_grad": square,
            "_avg_squared_update": mean_square_update,
        }


class RMSProp(UnfusedOptimizer):
    """Divides the gradient by the root of ``epsilon`` plus a running mean of its square.

    The mean keeps ``rho`` of its past, and with ``centered`` it is a variance. Each step adds
    ``momentum`` times the one before. `Optimizer` describes the other arguments.
    """

    _momentum_acc_str, _mean_grad_acc_str = "momentum", "mean_grad"
    _mean_square_acc_str = "mean_square"

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._configure(rho=rho, epsilon=epsilon, momentum=momentum, centered=centered)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"momentum": Slot(), "mean_square": Slot(), "mean_grad": Slot()}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        mean_square = moving_average(step.state["mean_square"], step.grad * step.grad, options.rho)
        new = {"mean_square": mean_square}
        if options.centered:
            mean = new["mean_grad"] = moving_average(
                step.state["mean_grad"], step.grad, options.rho
            )
            # Rounding can take the variance of a steady gradient below zero.
            mean_square = (mean_square - mean * mean).clip(min=0)
        update = step.rate * step.grad / (mean_square + options.epsilon).sqrt()
        if isinstance(options.momentum, Tensor) or options.momentum:
            update = step.state["momentum"] * options.momentum + update
        return step.param - update, new | {"momentum": update}


class Ftrl(UnfusedOptimizer):
    """Follow the regularized leader (McMahan et al., 2013), whose ``l1`` makes weights exactly 0.

    An element's rate is scaled by the sum of its squared gradients to the ``lr_power``.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        l1: float = 0.0,
        l2: float = 0.0,
        lr_power: float = -0.5,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._configure(l1=l1, l2=l2, lr_power=lr_power)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _checked(self, name: str, value: Any) -> Any:
        if name == "lr_power":
            return _checks.real(self, name, value)
        return super()._checked(name, value)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"squared": Slot(), "linear": Slot()}

    def _updates_rows(self, group: Group) -> bool:
        return True

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        before = step.state["squared"]
        after = before + step.grad * step.grad
        inverse_lr = after**-options.lr_power / step.rate
        sigma = inverse_lr - before**-options.lr_power / step.rate
        linear = step.state["linear"] + step.grad - sigma * step.param
        shrunk = (linear.sign() * options.l1 - linear) / ops.maximum(
            inverse_lr + 2 * options.l2, _TINY
        )
        param = ops.where(linear.abs() > options.l1, shrunk, 0.0)
        return param, {"squared": after, "linear": linear}
