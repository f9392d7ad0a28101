"""SGD and Momentum."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor
from sampan.core.ops.fused.optimizer import momentum_update, sgd_update
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import Slot
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.fused_step import Batch
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import Optimizer
from sampan.optimizer.param_groups import Group, Parameters, WeightDecay
from sampan.optimizer.regularizer import WeightDecayRegularizer


class SGD(Optimizer):
    """Subtracts ``learning_rate * grad``. `Optimizer` describes the arguments."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = bool(multi_precision)

    def _updates_rows(self, group: Group) -> bool:
        return True

    def _update(self, batch: Batch, group: Group) -> None:
        sgd_update(batch.params, batch.grads, batch.rate, batch.l2)


class Momentum(Optimizer):
    """Keeps ``velocity = momentum * velocity + grad``, and subtracts ``learning_rate * velocity``.

    With ``use_nesterov`` it looks a step ahead, along ``grad + momentum * velocity``.
    ``rescale_grad`` multiplies the gradients after clipping and before L2 decay.
    ``use_multi_tensor`` is a tuning hint, and does nothing: parameters are always updated together.
    `Optimizer` describes the other arguments.
    """

    _folds_l2 = True
    _velocity_acc_str = "velocity"
    _momentum: float
    _rescale_grad: float
    _use_nesterov: bool

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        self._configure(momentum=momentum, rescale_grad=rescale_grad, use_nesterov=use_nesterov)
        self._multi_precision = bool(multi_precision)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _checked(self, name: str, value: Any) -> Any:
        if name in ("momentum", "rescale_grad"):
            return _checks.real(self, name, value)
        return super()._checked(name, value)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"velocity": Slot()}

    def _assign_group_decay(self, param: Tensor, group: Group) -> None:
        """Leave the decay with the group, as Paddle's Momentum does."""
        vars(param)["regularizer"] = None

    def _shared_regularizer(self, group: Group) -> WeightDecayRegularizer | None:
        return self._as_regularizer(group.get("weight_decay", self.regularization))

    def _update(self, batch: Batch, group: Group) -> None:
        factor = group.get("rescale_grad", self._rescale_grad)
        momentum_update(
            batch.params,
            batch.grads if factor == 1 else [grad * factor for grad in batch.grads],
            batch.slot("velocity"),
            batch.rate,
            batch.l2,
            group.get("momentum", self._momentum),
            bool(group.get("use_nesterov", self._use_nesterov)),
        )
