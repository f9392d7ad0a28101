"""Adam, and its form with decoupled weight decay."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor
from sampan.core.ops.updates import adam_update
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import Slot
from sampan.optimizer._optimizer import Batch, Group, Optimizer, Parameters, WeightDecay
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.lr import LRScheduler


class Adam(Optimizer):
    """Steps by a running mean of the gradient over the root of a running mean of its square.

    The two means decay by ``beta1`` and ``beta2``, and ``epsilon`` is added to the root. Each of
    the three may be a tensor, which is read at every step. ``amsgrad`` divides by the largest root
    so far. ``lazy_mode`` concerns sparse gradients alone, so it leaves dense ones as they are.
    ``use_multi_tensor`` is a tuning hint, and does nothing: parameters are always updated together.
    `Optimizer` describes the other arguments.
    """

    _epsilon_hat = False

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._beta1 = self._checked("beta1", beta1)
        self._beta2 = self._checked("beta2", beta2)
        self._epsilon = self._checked("epsilon", epsilon)
        self._amsgrad = amsgrad
        self._multi_precision = bool(multi_precision)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _checked(self, name: str, value: Any) -> Any:
        if name in ("beta1", "beta2") and not isinstance(value, Tensor):
            return _checks.fraction(self, name, value)
        if name == "epsilon" and not isinstance(value, Tensor):
            return _checks.real(self, name, value, least=0)
        return super()._checked(name, value)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {
            "moment1": Slot(),
            "moment2": Slot(),
            **({"moment2_max": Slot()} if group.get("amsgrad", self._amsgrad) else {}),
            "beta1_pow_acc": Slot(group.get("beta1", self._beta1), [1]),
            "beta2_pow_acc": Slot(group.get("beta2", self._beta2), [1]),
        }

    def _update(self, batch: Batch, group: Group) -> None:
        amsgrad = bool(group.get("amsgrad", self._amsgrad))
        adam_update(
            batch.params,
            batch.grads,
            batch.slot("moment1"),
            batch.slot("moment2"),
            batch.slot("beta1_pow_acc"),
            batch.slot("beta2_pow_acc"),
            batch.slot("moment2_max") if amsgrad else [],
            batch.rate,
            batch.l2,
            batch.decay,
            group.get("beta1", self._beta1),
            group.get("beta2", self._beta2),
            group.get("epsilon", self._epsilon),
            amsgrad,
            self._epsilon_hat,
        )


class AdamW(Adam):
    """`Adam` that first shrinks each parameter by ``learning_rate * weight_decay``.

    ``apply_decay_param_fun`` takes a parameter's name and says whether it shrinks. ``lr_ratio``
    takes a parameter and returns a scale for its learning rate. A parameter's own ``regularizer``
    still adds to its gradient. ``use_lowprecision_moment`` is a hint for saving memory, and does
    nothing: moments are float32 at least.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters = None,
        weight_decay: float | Tensor = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._weight_decay = self._checked("weight_decay", weight_decay)
        self._lr_ratio = self._checked("lr_ratio", lr_ratio)
        self._apply_decay_param_fun = self._checked("apply_decay_param_fun", apply_decay_param_fun)
        super().__init__(
            learning_rate,
            beta1,
            beta2,
            epsilon,
            parameters,
            grad_clip=grad_clip,
            lazy_mode=lazy_mode,
            multi_precision=multi_precision,
            amsgrad=amsgrad,
            name=name,
        )

    def _checked(self, name: str, value: Any) -> Any:
        if name == "weight_decay":
            return value if isinstance(value, Tensor) else _checks.real(self, name, value)
        if name in ("lr_ratio", "apply_decay_param_fun") and value is not None:
            return _checks.instance(self, name, value, Callable, "a function")
        return super()._checked(name, value)

    def _group_regularizer(self, group: Group) -> None:
        return None

    def _rate_scale(self, param: Tensor, group: Group) -> float:
        scale, ratio = super()._rate_scale(param, group), group.get("lr_ratio", self._lr_ratio)
        return scale if ratio is None else scale * float(ratio(param))

    def _decay(self, param: Tensor, group: Group) -> float | Tensor:
        applies = group.get("apply_decay_param_fun", self._apply_decay_param_fun)
        decay: float | Tensor = group.get("weight_decay", self._weight_decay)
        return decay if applies is None or applies(param.name) else 0.0
