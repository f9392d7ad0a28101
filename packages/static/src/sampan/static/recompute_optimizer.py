"""Wraps an optimizer so that its backward pass recomputes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from sampan.static.backward import Named, append_backward
from sampan.static.ir.variable import Variable
from sampan.static.program import Program, program_guard
from sampan.static.static_mode import program_of

Pairs = list[tuple[Variable, Variable]]


class RecomputeOptimizer:
    """Keeps only the activations given to `_set_checkpoints`, and recomputes the others."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer
        self._checkpoints: list[Named] | None = None

    def _set_checkpoints(self, checkpoints: Sequence[Named]) -> None:
        """Choose the variables to keep. Paddle's name has the underscore."""
        if not isinstance(checkpoints, (list, tuple)):
            raise TypeError(f"checkpoints must be a list, not {type(checkpoints).__name__}.")
        self._checkpoints = list(checkpoints)

    def load(self, state_dict: Any) -> None:
        """Raise, as Paddle does. A program's state is loaded into its scope."""
        raise NotImplementedError("load function is not supported by Recompute Optimizer for now")

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Sequence[Named] | None = None,
        no_grad_set: Iterable[Named] | None = None,
        callbacks: Any = None,
    ) -> Pairs:
        """Append the backward pass, and return the parameters with their gradients."""
        if self._checkpoints is None:
            raise RuntimeError("RecomputeOptimizer: call _set_checkpoints first.")
        listed = self._optimizer._parameter_list
        own = [p for item in listed for p in (item["params"] if isinstance(item, dict) else [item])]
        parameters = parameter_list or own or None
        return append_backward(loss, parameters, no_grad_set, callbacks, self._checkpoints)

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """Append the wrapped optimizer's update, and return its operators."""
        return list(self._optimizer.apply_gradients(params_grads))

    def apply_optimize(
        self, loss: Variable, startup_program: Program | None, params_grads: Pairs
    ) -> list[Any]:
        """Do `apply_gradients` in the program of ``loss``."""
        with program_guard(program_of(loss), startup_program):
            return self.apply_gradients(params_grads)

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Sequence[Named] | None = None,
        no_grad_set: Iterable[Named] | None = None,
    ) -> tuple[list[Any], Pairs]:
        """Do `backward` and `apply_optimize`, and return what each did."""
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs
