"""Accumulates a program's gradients over several runs."""

from __future__ import annotations

import functools
from typing import Any

from sampan import static
from sampan.core import Tensor, ops, state, unique_name
from sampan.core.ops.copy import overwrite
from sampan.optimizer.optimizer import Optimizer, updating

__all__ = ["GradientMergeOptimizer"]


class GradientMergeOptimizer:
    """Steps once in ``k_steps`` runs, on their gradients' mean, or without ``avg`` their sum."""

    def __init__(self, inner_optimizer: Optimizer, k_steps: int = 1, avg: bool = True) -> None:
        if not static.in_static_mode():
            raise RuntimeError("GradientMergeOptimizer: in dynamic mode, step less often instead.")
        if not isinstance(k_steps, int) or k_steps < 1:
            raise ValueError(f"GradientMergeOptimizer: k_steps is {k_steps!r}, not a count.")
        self.inner_optimizer, self.k_steps, self.avg = inner_optimizer, k_steps, avg

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
    ) -> tuple[list[Any], list[Any]]:
        """Append the backward pass and the updates, and return those ops and the gradients."""
        pairs = self.inner_optimizer.backward(loss, startup_program, parameter_list, no_grad_set)
        with updating(loss, startup_program) as appended:
            name = unique_name.generate("gradient_merge_step")
            count, totals = state.new_state(name, lambda: ops.zeros([1], "int64")), []
            overwrite(count, count + 1)
            for param, grad in pairs:
                zeros = functools.partial(ops.zeros, param.shape, param.dtype)
                total = state.new_state(f"{param.name}@GRAD@GradientMerge", zeros)
                overwrite(total, total + grad)
                totals.append((param, total))

            def step() -> None:
                divisor = self.k_steps if self.avg else 1
                self.inner_optimizer.apply_gradients([(p, x / divisor) for p, x in totals])
                for _, each in totals:
                    overwrite(each, ops.zeros_like(each))

            static.cond(count % self.k_steps == 0, step)
        return appended, pairs
