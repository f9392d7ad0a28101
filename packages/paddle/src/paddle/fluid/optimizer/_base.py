"""What Paddle 1.8's optimizers do differently from later ones, whatever their rule."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from paddle.fluid._adapting import operator
from paddle.fluid.dygraph.learning_rate_scheduler import LearningRateDecay
from sampan import optimizer, static
from sampan.core import DType, Tensor, ops, state, to_tensor, unique_name
from sampan.optimizer.clip import Pair
from sampan.optimizer.hooks import keeps_step_fused
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import updating
from sampan.optimizer.param_groups import Group

Rate: TypeAlias = float | Tensor | LRScheduler | LearningRateDecay


class Optimizer(optimizer.Optimizer):
    """Updates ``parameter_list``, or in a program every trainable parameter.

    ``learning_rate`` is a number, a variable, or a schedule from `fluid.dygraph`. A parameter's own
    regularizer replaces ``regularization``, and ``grad_clip`` replaces `set_gradient_clip`.
    """

    type = "optimize"
    is_fluid = True
    _learning_rate: Any

    def __init__(
        self,
        learning_rate: Rate,
        parameter_list: Iterable[Tensor] | None = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        **settings: Any,
    ) -> None:
        self._learning_rate_map: dict[static.Program, Tensor] = {}
        self._latest_rate: float | None = None
        rate = 0.0 if isinstance(learning_rate, LearningRateDecay) else learning_rate
        super().__init__(
            rate, parameters=parameter_list, grad_clip=grad_clip, name=name, **settings
        )
        self.regularization = self._as_regularizer(regularization)
        if isinstance(learning_rate, LearningRateDecay):
            self._learning_rate = learning_rate

    def _next_rate(self) -> float:
        if not isinstance(self._learning_rate, LearningRateDecay):
            return super()._next_rate()
        latest = self._latest_rate
        return float(self._learning_rate._peek()) if latest is None else latest

    def current_step_lr(self) -> float:
        """Return the learning rate of the latest step, or before any step that of the first."""
        return self.get_lr()

    @keeps_step_fused
    def _global_learning_rate(self, program: static.Program | None = None) -> Tensor | None:
        """Return the rate's variable, which a program has once an update was appended to it."""
        if isinstance(self._learning_rate, Tensor):
            return self._learning_rate
        is_variable = isinstance(self._learning_rate, float) and static.in_static_mode()
        if program is None and not is_variable:
            return self._rate(DType.FLOAT32).reshape([1])
        return self._learning_rate_map.get(program or static.default_main_program())

    @keeps_step_fused
    def _create_global_learning_rate(self) -> None:
        self._rate(DType.FLOAT32)

    def _rate(self, dtype: DType) -> Tensor:
        rate, program = self._learning_rate, static.default_main_program()
        if not (isinstance(rate, float) and static.in_static_mode()):
            return super()._rate(dtype)
        # Old scripts fetch this variable, set it in the scope, and find it in their checkpoints.
        if program not in self._learning_rate_map:
            self._learning_rate_map[program] = state.new_state(
                unique_name.generate("learning_rate"), lambda: ops.full([1], rate, dtype)
            )
        return self._learning_rate_map[program].astype(dtype).reshape([])

    def _step_batch(self, *args: Any, **kwargs: Any) -> None:
        with operator(self.type):
            super()._step_batch(*args, **kwargs)

    def backward(
        self,
        loss: Tensor,
        startup_program: static.Program | None = None,
        parameter_list: Iterable[Tensor | str] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
        callbacks: Sequence[Callable[..., Any]] | None = None,
    ) -> list[Pair]:
        """Return the trainable parameters with their gradients. A program gets a backward pass."""
        if callbacks:
            raise NotImplementedError("backward: callbacks are not supported.")
        return super().backward(loss, startup_program, parameter_list, no_grad_set)  # type: ignore[arg-type]

    def apply_gradients(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> list[Any]:
        """Clip, regularize and update, and return the ops that a program gained."""
        if isinstance(self._learning_rate, LearningRateDecay):
            if static.in_static_mode():
                raise TypeError(
                    f"{self._learning_rate.__class__.__name__} is for dygraph mode. A program "
                    "takes its schedule from fluid.layers."
                )
            self._latest_rate = float(self._learning_rate())
        return super().apply_gradients(params_grads)

    def apply_optimize(
        self, loss: Tensor, startup_program: static.Program | None, params_grads: Iterable[Pair]
    ) -> list[Any]:
        """Do `apply_gradients` in the program of ``loss``."""
        with updating(loss, startup_program):
            return list(self._apply_optimize(loss, startup_program, list(params_grads)))

    def minimize(
        self,
        loss: Tensor,
        startup_program: static.Program | None = None,
        parameter_list: Iterable[Tensor | str] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Any], list[Pair]]:
        """Do `backward` and `apply_optimize`, and return what each did."""
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program=startup_program, params_grads=pairs), pairs

    def state_dict(self) -> dict[str, Any]:
        """Return the schedule's state and the live tensors, keyed by the parameters' names."""
        result, schedule = super().state_dict(), self._learning_rate
        if isinstance(schedule, LearningRateDecay):
            result["LR_Scheduler"] = schedule.state_dict()
            if "step_num" in result["LR_Scheduler"]:
                result["global_step"] = ops.full([1], schedule.step_num, DType.INT32)
        return result

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in what `state_dict` returned."""
        super().set_state_dict(state_dict)
        if isinstance(self._learning_rate, LearningRateDecay):
            saved = dict(state_dict.get("LR_Scheduler", {}))
            if "global_step" in state_dict:  # All that earlier releases kept.
                saved.setdefault("step_num", int(to_tensor(state_dict["global_step"])))
            self._learning_rate.set_dict(saved)
            self._latest_rate = None

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Do `set_state_dict`, under its older name."""
        self.set_state_dict(state_dict)
