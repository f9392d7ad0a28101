"""Adamax, NAdam, RAdam and Lamb."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace

from sampan.core import Tensor, ops
from sampan.core.ops.fused.optimizer import joint_norm
from sampan.optimizer._checkpoint import Slot, State
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.param_groups import Group, Parameters, WeightDecay
from sampan.optimizer.unfused import StepInputs, UnfusedOptimizer, moving_average, trust_ratio


def _moments(step: StepInputs, options: SimpleNamespace) -> State:
    return {
        "moment1": moving_average(step.state["moment1"], step.grad, options.beta1),
        "moment2": moving_average(step.state["moment2"], step.grad * step.grad, options.beta2),
    }


class Adamax(UnfusedOptimizer):
    """`Adam` that divides by a decaying maximum of the gradient's size."""

    _moment_acc_str, _inf_norm_acc_str, _beta1_pow_acc_str = "moment", "inf_norm", "beta1_pow_acc"

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._configure(beta1=beta1, beta2=beta2, epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, group: Group) -> dict[str, Slot]:
        power = Slot(self._settings(group).beta1, [1])
        return {"moment": Slot(), "inf_norm": Slot(), "beta1_pow_acc": power}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        mean = moving_average(step.state["moment"], step.grad, options.beta1)
        inf_norm = ops.maximum(
            step.grad.abs(), step.state["inf_norm"] * options.beta2 + options.epsilon
        )
        power = step.state["beta1_pow_acc"]
        new = {"moment": mean, "inf_norm": inf_norm, "beta1_pow_acc": power * options.beta1}
        return step.param - step.rate / (1 - power.reshape([])) * mean / inf_norm, new


class NAdam(UnfusedOptimizer):
    """`Adam` with Nesterov's momentum (Dozat, 2016), which warms up by ``momentum_decay``."""

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor = 0.002,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._configure(beta1=beta1, beta2=beta2, epsilon=epsilon, momentum_decay=momentum_decay)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, group: Group) -> dict[str, Slot]:
        products = dict.fromkeys(["momentum_decay_pow", "beta2_pow", "mu_product"], Slot(1.0))
        return {**products, "moment1": Slot(), "moment2": Slot()}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        new = _moments(step, options)
        new["momentum_decay_pow"] = step.state["momentum_decay_pow"] * 0.96
        new["beta2_pow"] = step.state["beta2_pow"] * options.beta2
        decay_pow = new["momentum_decay_pow"] ** options.momentum_decay
        mu = (1 - 0.5 * decay_pow) * options.beta1
        mu_next = (1 - 0.5 * 0.96**options.momentum_decay * decay_pow) * options.beta1
        product = new["mu_product"] = step.state["mu_product"] * mu
        mean = mu_next * new["moment1"] / (1 - product * mu_next)
        mean = mean + (1 - mu) * step.grad / (1 - product)
        root = (new["moment2"] / (1 - new["beta2_pow"])).sqrt()
        return step.param - step.rate * mean / (root + options.epsilon), new


class RAdam(UnfusedOptimizer):
    """`Adam` that trusts its second moment only as samples add up (Liu et al., 2020)."""

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._configure(beta1=beta1, beta2=beta2, epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, group: Group) -> dict[str, Slot]:
        products = dict.fromkeys(["beta1_pow", "beta2_pow", "rho"], Slot(1.0))
        return {**products, "moment1": Slot(), "moment2": Slot()}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        new = _moments(step, options)
        new["beta1_pow"] = step.state["beta1_pow"] * options.beta1
        power = new["beta2_pow"] = step.state["beta2_pow"] * options.beta2
        # This is t * power / (1 - power) at step t, which no slot counts.
        new["rho"] = (step.state["rho"] * (options.beta2 - power) + power) / (1 - power)
        rho_inf = 2 / (1 - options.beta2) - 1
        rho_t = rho_inf - 2 * new["rho"]
        rho_clipped = rho_t.clip(min=5)
        rectifier = (
            (rho_clipped - 4)
            * (rho_clipped - 2)
            * rho_inf
            / ((rho_inf - 4) * (rho_inf - 2) * rho_clipped)
        )
        scale = (rectifier.abs() * (1 - power)).sqrt() / (new["moment2"].sqrt() + options.epsilon)
        mean = new["moment1"] / (1 - new["beta1_pow"])
        return step.param - step.rate * mean * ops.where(rho_t > 5, scale, 1.0), new


class Lamb(UnfusedOptimizer):
    """`AdamW` whose step is as long, before the learning rate, as the parameter itself.

    ``exclude_from_weight_decay_fn`` takes a parameter and says whether it is spared
    ``lamb_weight_decay``. One without decay keeps Adam's length, unless ``always_adapt``.
    """

    _corrects_bias = True
    _moment1_acc_str, _moment2_acc_str = "moment1", "moment2"
    _beta1_pow_acc_str, _beta2_pow_acc_str = "beta1_pow_acc", "beta2_pow_acc"

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        self._configure(
            lamb_weight_decay=lamb_weight_decay,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            always_adapt=always_adapt,
        )
        self._multi_precision = bool(multi_precision)
        self._exclude_from_weight_decay_fn = exclude_from_weight_decay_fn
        super().__init__(learning_rate, parameters, None, grad_clip, name)

    def _decay(self, param: Tensor, group: Group) -> float:
        spares = group.get("exclude_from_weight_decay_fn", self._exclude_from_weight_decay_fn)
        return 0.0 if spares and spares(param) else self._settings(group).lamb_weight_decay

    def _slots(self, group: Group) -> dict[str, Slot]:
        options = self._settings(group)
        powers = {
            "beta1_pow_acc": Slot(options.beta1, [1]),
            "beta2_pow_acc": Slot(options.beta2, [1]),
        }
        return {"moment1": Slot(), "moment2": Slot(), **powers}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        new = _moments(step, options)
        mean, square = new["moment1"], new["moment2"]
        if self._corrects_bias:
            first, second = step.state["beta1_pow_acc"], step.state["beta2_pow_acc"]
            mean, square = mean / (1 - first.reshape([])), square / (1 - second.reshape([]))
            new.update(beta1_pow_acc=first * options.beta1, beta2_pow_acc=second * options.beta2)
        update = mean / (square.sqrt() + options.epsilon) + step.param * step.decay
        if not (step.decay or options.always_adapt):
            return step.param - step.rate * update, new
        return step.param - step.rate * trust_ratio(
            joint_norm([step.param]), joint_norm([update])
        ) * update, new
