"""SGD and Momentum."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from sampan.core import DType, Tensor
from sampan.core.backends.base import HOST
from sampan.core.dispatch.modes import current_mode
from sampan.core.ops.fused.optimizer import momentum_update, sgd_update
from sampan.core.ops.selected_rows import Rows, UnmergedRows, sparse_sgd_update
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import Slot
from sampan.optimizer.clip import ClipGradBase, Pair
from sampan.optimizer.fused_step import Batch
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import Optimizer, with_gradients
from sampan.optimizer.param_groups import Group, Parameters, WeightDecay, has_groups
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

    def _takes_half(self, group: Group) -> bool:
        return True

    def _update(self, batch: Batch, group: Group) -> None:
        sgd_update(batch.params, batch.grads, batch.rate, batch.l2, batch.copies)

    def _pairs_to_apply(self, params: Collection[Tensor]) -> list[Pair]:
        """Leave sparse gradients unmerged, if nothing but the update will see them."""
        unmerged = {
            param: grad
            for param in params
            if isinstance(grad := getattr(param._node, "grad", None), UnmergedRows)
            and getattr(param, "regularizer", None) is None
        }
        if not (unmerged and self._is_plain()):
            return with_gradients(params)
        sparse = [(p, unmerged[p]) for p in params if p in unmerged and not p.stop_gradient]
        return with_gradients(param for param in params if param not in unmerged) + sparse

    def _is_plain(self) -> bool:
        return (
            type(self) is SGD
            and getattr(self.apply_gradients, "__func__", None) is _APPLY_GRADIENTS
            and self._grad_clip is self.regularization is current_mode() is None
            and not (has_groups(self._param_groups) or self._is_overridden())
        )

    def _apply_rows(self, batch: Batch, rows: Rows, group: Group) -> None:
        (param,) = batch.params
        # A graph keeps to the ops that Paddle's files can express.
        is_eager = current_mode() is None and param._device == HOST
        if type(self) is SGD and is_eager and param.dtype is DType.FLOAT32:
            sparse_sgd_update(param, rows.ids, rows.values, batch.rate)
        else:
            super()._apply_rows(batch, rows, group)


_APPLY_GRADIENTS = SGD.apply_gradients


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

    def _takes_half(self, group: Group) -> bool:
        return bool(group.get("rescale_grad", self._rescale_grad) == 1)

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
            batch.copies,
        )
