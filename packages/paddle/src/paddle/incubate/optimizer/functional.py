"""Quasi-Newton minimization of a function of one vector (Nocedal and Wright, 2006)."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from typing import Any

from paddle import _lazy
from paddle._modes import in_dynamic_mode
from paddle._refusals import refuse
from sampan import autograd
from sampan.core import Tensor, enable_grad, no_grad, ops, to_tensor
from sampan.core.arguments import require_choice, require_rank
from sampan.core.linalg import eigvalsh
from sampan.optimizer.line_search import Point, strong_wolfe

__all__ = ["minimize_bfgs", "minimize_lbfgs"]

Objective = Callable[[Tensor], Tensor]


def _first_estimate(x: Tensor, given: Tensor | None, line_search_fn: str, dtype: str) -> Any:
    """Check the arguments that both methods share, and return the given inverse Hessian."""
    if not in_dynamic_mode():
        refuse("minimize", "quasi-Newton minimization inside a program")
    require_rank("minimize", x, [1])
    require_choice("minimize", "dtype", dtype, ("float32", "float64"))
    if line_search_fn != "strong_wolfe":
        raise NotImplementedError(f"line_search_fn is {line_search_fn!r}, not 'strong_wolfe'.")
    if given is None:
        return None
    if not ops.allclose(given, given.t()) or eigvalsh(given).min() <= 0:
        raise ValueError("initial_inverse_hessian_estimate must be symmetric positive definite.")
    return given.astype(dtype)


def _descend(
    objective: Objective,
    x: Tensor,
    precondition: Callable[[Tensor], Tensor],
    learn: Callable[[Tensor, Tensor], None],
    max_iters: int,
    tolerances: tuple[float, float],
    first_step: float,
) -> tuple[Tensor, ...]:
    """Return whether it converged, the number of calls, the position, its value and gradient."""
    calls = 0

    def probe(origin: Tensor, direction: Tensor, distance: float) -> Point:
        nonlocal calls
        calls += 1
        moved = (origin + distance * direction).detach().requires_grad_()
        with enable_grad():
            value = objective(moved)
        (grad,) = autograd.grad(value, moved)
        return Point(distance, float(value), grad, float(grad @ direction))

    with no_grad():
        here = probe(x, ops.zeros_like(x), 0.0)
        is_done = bool(here.grad.abs().max() < tolerances[0])
        for _ in range(max_iters):
            if is_done:
                break
            direction = -precondition(here.grad)
            start = here._replace(distance=0.0, slope=float(here.grad @ direction))
            line = functools.partial(probe, x, direction)
            there = strong_wolfe(line, start, first_step, tolerances[1])
            step, change = there.distance * direction, there.grad - here.grad
            if step @ change > 0:
                learn(step, change)
            x, here = x + step, there
            is_done = bool(here.grad.abs().max() < tolerances[0])
            is_done |= bool(direction.abs().max() < tolerances[1])
            if not there.distance:
                break
    return to_tensor([is_done]), to_tensor([calls]), x, to_tensor(here.loss, x.dtype), here.grad


def minimize_bfgs(
    objective_func: Objective,
    initial_position: Tensor,
    max_iters: int = 50,
    tolerance_grad: float = 1e-7,
    tolerance_change: float = 1e-9,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return what `minimize_lbfgs` does, and then the estimate of the inverse Hessian."""
    x = initial_position
    inverse = _first_estimate(x, initial_inverse_hessian_estimate, line_search_fn, dtype)
    identity = ops.eye(len(x), dtype=dtype)
    inverse = identity if inverse is None else inverse

    def learn(step: Tensor, change: Tensor) -> None:
        nonlocal inverse
        scaled = step / (step @ change)
        turn = identity - ops.outer(scaled, change)
        inverse = turn @ inverse @ turn.t() + ops.outer(scaled, step)

    limits = max_iters, (tolerance_grad, tolerance_change), initial_step_length
    found = _descend(objective_func, x.astype(dtype), lambda grad: inverse @ grad, learn, *limits)
    return *found, inverse


def minimize_lbfgs(
    objective_func: Objective,
    initial_position: Tensor,
    history_size: int = 100,
    max_iters: int = 50,
    tolerance_grad: float = 1e-8,
    tolerance_change: float = 1e-8,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return whether it converged, the number of calls, the position, its value and gradient.

    ``max_line_search_iters`` is a hint: a search has the limit of `paddle.optimizer.LBFGS`.
    """
    x = initial_position
    first = _first_estimate(x, initial_inverse_hessian_estimate, line_search_fn, dtype)
    history = collections.deque[tuple[Tensor, Tensor]](maxlen=history_size)

    def precondition(vector: Tensor) -> Tensor:
        weights = []
        for step, change in reversed(history):
            weights.append(step @ vector / (step @ change))
            vector = vector - weights[-1] * change
        vector = vector if first is None else first @ vector
        for step, change in history:
            vector = vector + (weights.pop() - change @ vector / (step @ change)) * step
        return vector

    limits = max_iters, (tolerance_grad, tolerance_change), initial_step_length
    return _descend(
        objective_func, x.astype(dtype), precondition, lambda *pair: history.append(pair), *limits
    )


__getattr__, __dir__ = _lazy.attach(__name__)
