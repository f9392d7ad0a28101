"""Decoupled weight decay for any optimizer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from paddle import _lazy
from paddle.fluid.optimizer import Optimizer
from sampan.core import Tensor, no_grad
from sampan.core.ops.copy import overwrite
from sampan.optimizer.clip import Pair
from sampan.optimizer.optimizer import updating

__all__ = ["extend_with_decoupled_weight_decay"]


def extend_with_decoupled_weight_decay(base_optimizer: Any) -> type[Optimizer]:
    """Return a subclass that first takes the share ``weight_decay`` off each parameter."""
    if not (isinstance(base_optimizer, type) and issubclass(base_optimizer, Optimizer)):
        raise TypeError(f"base_optimizer is {base_optimizer!r}, but must be a class of optimizers.")

    class OptimizerWithDecoupledWeightDecay(base_optimizer):  # type: ignore[misc]
        def __init__(
            self,
            weight_decay: Tensor | float,
            apply_decay_param_fun: Callable[[str], bool] | None = None,
            **kwargs: Any,
        ) -> None:
            super().__init__(**kwargs)
            self._decoupled = weight_decay, apply_decay_param_fun

        def apply_optimize(
            self, loss: Tensor, startup_program: Any, params_grads: Iterable[Pair]
        ) -> Any:
            pairs, (share, chooses) = list(params_grads), self._decoupled
            with updating(loss, startup_program) as appended, no_grad():
                for param, grad in pairs:
                    if grad is not None and (chooses is None or chooses(param.name)):
                        overwrite(param, param - param * share)
            return appended + super().apply_optimize(loss, startup_program, pairs)

    return OptimizerWithDecoupledWeightDecay


__getattr__, __dir__ = _lazy.attach(__name__)
