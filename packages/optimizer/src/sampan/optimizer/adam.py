"""Adam and AdamW."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.fused.optimizer import adam_update, overwrite_all
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import MASTER, Slot
from sampan.optimizer.clip import ClipGradBase, Pair
from sampan.optimizer.fused_step import Batch
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import Optimizer
from sampan.optimizer.param_groups import Group, Parameters, WeightDecay


class Adam(Optimizer):
    """Steps by a running mean of the gradient over the root of a running mean of its square.

    Args:
        learning_rate, parameters, weight_decay, grad_clip, name: As in `Optimizer`.
        beta1, beta2: How much of each mean a step keeps. A tensor is read at every step.
        epsilon: Added to the root. It may be a tensor too.
        lazy_mode: Whether the rows that a sparse gradient lacks keep their values and means.
        multi_precision: Whether to keep float32 copies of half-precision parameters.
        use_multi_tensor: A hint. Parameters are always updated together.
        amsgrad: Whether to divide by the largest root so far.

    >>> w = paddle.to_tensor([1.0], stop_gradient=False)
    >>> adam = paddle.optimizer.Adam(learning_rate=0.1, parameters=[w])
    >>> (w * w).backward()
    >>> adam.step()
    >>> round(w.item(), 3)
    0.9
    """

    _epsilon_hat = False
    _advances_sparse_powers = True
    _beta1: float | Tensor
    _beta2: float | Tensor
    _epsilon: float | Tensor
    _lazy_mode: bool
    _amsgrad: bool
    _moment1_acc_str, _moment2_acc_str, _moment2_acc_max_str = "moment1", "moment2", "moment2_max"
    _beta1_pow_acc_str, _beta2_pow_acc_str = "beta1_pow_acc", "beta2_pow_acc"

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
        self._configure(
            beta1=beta1, beta2=beta2, epsilon=epsilon, lazy_mode=lazy_mode, amsgrad=amsgrad
        )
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

    def _updates_rows(self, group: Group) -> bool:
        return bool(group.get("lazy_mode", self._lazy_mode))

    def _takes_half(self, group: Group) -> bool:
        return True

    def _update(self, batch: Batch, group: Group) -> None:
        amsgrad = bool(group.get("amsgrad", self._amsgrad))
        betas = group.get("beta1", self._beta1), group.get("beta2", self._beta2)
        firsts, seconds = batch.slot("beta1_pow_acc"), batch.slot("beta2_pow_acc")
        if batch.is_sparse and self._advances_sparse_powers and not batch.l2:
            # For a sparse gradient, every Paddle advances the powers before it uses them.
            kept = [*firsts, *seconds]
            ahead = [power * beta for power, beta in zip(kept, betas, strict=True)]
            firsts, seconds = ([ops.clone(power)] for power in ahead)
            overwrite_all(kept, ahead)
        adam_update(
            batch.params,
            batch.grads,
            batch.slot("moment1"),
            batch.slot("moment2"),
            firsts,
            seconds,
            batch.slot("moment2_max") if amsgrad else [],
            batch.rate,
            batch.l2,
            batch.decay,
            betas[0],
            betas[1],
            group.get("epsilon", self._epsilon),
            amsgrad,
            self._epsilon_hat,
            batch.copies,
        )


class AdamW(Adam):
    """`Adam` that first shrinks each parameter by ``learning_rate * weight_decay``.

    ``apply_decay_param_fun`` takes a parameter's name and says whether it shrinks. ``lr_ratio``
    takes a parameter and returns a scale for its learning rate. A parameter's own ``regularizer``
    still adds to its gradient. ``use_lowprecision_moment`` is a hint for saving memory, and does
    nothing: moments are float32 at least.
    """

    _advances_sparse_powers = False
    _just_decayed: Tensor | None = None
    _weight_decay: float | Tensor
    _lr_ratio: Callable[[Tensor], float] | None
    _apply_decay_param_fun: Callable[[str], bool] | None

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
        rule = "a bool. Paddle 2 has lr_ratio in its position, so pass the rest by keyword"
        _checks.instance(self, "use_lowprecision_moment", use_lowprecision_moment, int, rule)
        self._configure(
            weight_decay=weight_decay,
            lr_ratio=lr_ratio,
            apply_decay_param_fun=apply_decay_param_fun,
        )
        # Subclasses that do the decay themselves note here whom it reaches.
        self._params_name: set[str] = set()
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

    def _assign_group_decay(self, param: Tensor, group: Group) -> None:
        """Leave the parameter its own regularizer, since this decay is no penalty."""

    def _lr_ratio_of(self, param: Tensor, group: Group) -> float:
        ratio = group.get("lr_ratio", self._lr_ratio)
        return 1.0 if ratio is None else float(ratio(param))

    def _append_decoupled_weight_decay(self, block: Any, param_and_grad: Pair | Group) -> None:
        """Shrink a parameter ahead of its update, as subclasses written until Paddle 2.3 do."""
        param, grad = self._entered(param_and_grad)
        shrunk = 1 - self._create_param_lr((param, grad)) * self._decay(param, {})
        target = self._states[param].get(MASTER, param)
        overwrite_all([target], [(target * shrunk).astype(target.dtype)])
        self._just_decayed = param

    def _decay(self, param: Tensor, group: Group) -> float | Tensor:
        if param is self._just_decayed:
            self._just_decayed = None
            return 0.0
        applies = group.get("apply_decay_param_fun", self._apply_decay_param_fun)
        decay: float | Tensor = group.get("weight_decay", self._weight_decay)
        return decay if applies is None or applies(param.name) else 0.0
