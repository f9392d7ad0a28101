"""ASGD, Rprop and LARS."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.fused.optimizer import joint_norm
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import Slot, State
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.param_groups import Group, Parameters, WeightDecay
from sampan.optimizer.unfused import StepInputs, UnfusedOptimizer, trust_ratio


class ASGD(UnfusedOptimizer):
    """Descends along the mean of the last ``batch_num`` gradients, all of which it keeps."""

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        self._configure(batch_num=batch_num)
        self._multi_precision = bool(multi_precision)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _checked(self, name: str, value: Any) -> Any:
        if name == "batch_num":
            return _checks.count(self, name, value)
        return super()._checked(name, value)

    def _slots(self, group: Group) -> dict[str, Slot]:
        kept = Slot(copies=self._settings(group).batch_num)
        return {"d": Slot(), "y": kept, "m": Slot(0, [1], DType.INT64)}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        kept, taken = step.state["y"], step.state["m"]
        oldest = taken % options.batch_num
        total = step.state["d"] - ops.index_select(kept, oldest).squeeze(0) + step.grad
        new = {"d": total, "y": ops.scatter(kept, oldest, step.grad.unsqueeze(0)), "m": taken + 1}
        count = new["m"].clip(max=options.batch_num).astype(total.dtype).reshape([])
        return step.param - step.rate / count * total, new


class Rprop(UnfusedOptimizer):
    """Moves each element against the sign of its gradient, by a step of its own.

    That starts at ``learning_rate`` and stays in ``learning_rate_range``. It is multiplied by
    ``etas[0]`` when the sign flips, and by ``etas[1]`` when it holds. It suits whole batches only.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor = 0.001,
        learning_rate_range: tuple[float, float] = (1e-5, 50),
        parameters: Parameters = None,
        etas: tuple[float, float] = (0.5, 1.2),
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        self._configure(learning_rate_range=learning_rate_range, etas=etas)
        self._multi_precision = bool(multi_precision)
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        least, most = learning_rate_range
        rate = self.get_lr()
        _checks.require(self, "learning_rate", rate, least <= rate <= most, f"in [{least}, {most}]")

    def _checked(self, name: str, value: Any) -> Any:
        if name not in self._setting_names:
            return super()._checked(name, value)
        _checks.require(self, name, value, len(value) == 2, "two numbers")
        low, high = (_checks.positive(self, name, each) for each in value)
        if name == "etas":
            _checks.require(self, name, value, low < 1 < high, "below 1 and then above 1")
        return low, high

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"prevs": Slot(), "learning_rates": Slot(self.get_lr())}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        agreement, sizes = step.grad.sign() * step.state["prevs"], step.state["learning_rates"]
        flipped, (shrink, grow) = agreement < 0, options.etas
        sizes = ops.where(flipped, sizes * shrink, ops.where(agreement > 0, sizes * grow, sizes))
        sizes, grad = sizes.clip(*options.learning_rate_range), ops.where(flipped, 0.0, step.grad)
        return step.param - grad.sign() * sizes, {"prevs": grad, "learning_rates": sizes}


class LarsMomentum(UnfusedOptimizer):
    """`Momentum` whose rate follows the ratio of a parameter's norm to its gradient's.

    ``lars_coeff`` scales that ratio, and ``lars_weight_decay`` counts as part of the gradient.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._configure(
            momentum=momentum, lars_coeff=lars_coeff, lars_weight_decay=lars_weight_decay
        )
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"velocity": Slot()}

    def _update_one(self, step: StepInputs, options: SimpleNamespace) -> tuple[Tensor, State]:
        param_norm, grad_norm = joint_norm([step.param]), joint_norm([step.grad])
        ratio = trust_ratio(
            param_norm * options.lars_coeff, grad_norm + param_norm * options.lars_weight_decay
        )
        rate = step.rate * ops.where(grad_norm > 0, ratio, 1.0)
        update = rate * (step.grad + step.param * options.lars_weight_decay)
        velocity = step.state["velocity"] * options.momentum + update
        return step.param - velocity, {"velocity": velocity}
