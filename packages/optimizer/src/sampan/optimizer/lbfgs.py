"""The limited-memory BFGS method."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

from sampan.core import Tensor, enable_grad, no_grad, ops, to_tensor
from sampan.core.ops.fused.optimizer import overwrite_all
from sampan.core.ops.selected_rows import to_dense
from sampan.optimizer import _checks
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.fused_step import add_regularization
from sampan.optimizer.line_search import Point, strong_wolfe
from sampan.optimizer.optimizer import Optimizer
from sampan.optimizer.param_groups import Parameters, WeightDecay, flatten, require_parameters

Closure = Callable[[], Tensor]


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return ops.concat([tensor.detach().reshape([-1]) for tensor in tensors])


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_restored, value))
    return value if isinstance(value, (int, float, type(None))) else to_tensor(value)


class LBFGS(Optimizer):
    """Estimates the curvature from the last ``history_size`` steps. It runs in dynamic mode only.

    One `step` takes up to ``max_iter`` iterations and ``max_eval`` evaluations. It stops early once
    the gradient is within ``tolerance_grad``, or the move or the gain within ``tolerance_change``.
    ``line_search_fn="strong_wolfe"`` searches for each move's length, from ``learning_rate``.
    """

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self.max_iter = _checks.count(self, "max_iter", max_iter)
        self.max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad = _checks.real(self, "tolerance_grad", tolerance_grad)
        self.tolerance_change = _checks.real(self, "tolerance_change", tolerance_change)
        self.history_size = _checks.count(self, "history_size", history_size)
        self.line_search_fn = line_search_fn and _checks.choice(
            self, "line_search_fn", line_search_fn, ["strong_wolfe"]
        )
        self.state: dict[str, Any] = {"func_evals": 0, "n_iter": 0}

    def step(self, closure: Closure) -> Tensor:  # type: ignore[override]
        """Minimize ``closure``, and return its first result.

        It must clear the gradients, compute the loss, call ``backward`` and return the loss.
        """
        _checks.instance(self, "closure", closure, Callable, "a function")
        state, budget = self.state, self.state["func_evals"] + self.max_eval
        first, loss, grad = self._evaluate(closure)
        for remaining in reversed(range(self.max_iter)):
            if _largest(grad) <= self.tolerance_grad:
                break
            direction = self._direction(grad)
            distance = self.get_lr()
            if not state["n_iter"]:
                distance *= min(1.0, 1 / float(grad.abs().sum()))
            start = Point(0.0, loss, grad, float(grad.dot(direction)))
            state.update(n_iter=state["n_iter"] + 1, d=direction, alpha=0.0)
            state.update(prev_flat_grad=grad, prev_loss=loss)
            if not start.slope <= -self.tolerance_change:
                break
            origin, reach = _flat(self._trainable()), _largest(direction)
            probe = functools.partial(self._probe, closure, origin, direction)
            if self.line_search_fn:
                distance, loss, grad, _ = strong_wolfe(
                    probe, start, distance, max(self.tolerance_change / reach, 0)
                )
            elif remaining:
                _, loss, grad, _ = probe(distance)
            self._move_to(origin + direction * distance)
            state["alpha"] = distance
            progress = min(reach * distance, abs(loss - start.loss))
            if state["func_evals"] >= budget or progress <= self.tolerance_change:
                break
        return first

    def _trainable(self) -> list[Tensor]:
        return [
            p
            for p in dict.fromkeys(require_parameters(flatten(self._param_groups)))
            if not p.stop_gradient
        ]

    def _evaluate(self, closure: Closure) -> tuple[Tensor, float, Tensor]:
        """Return the closure's result, and the objective and its gradient with the penalties."""
        with enable_grad():
            result = closure()
        self.state["func_evals"] += 1
        loss, grads = float(result), []
        pairs = [(p, ops.zeros_like(p) if p.grad is None else p.grad) for p in self._trainable()]
        with no_grad():
            for param, grad in self._clipped(pairs, {}):
                if regularizer := getattr(param, "regularizer", None) or self.regularization:
                    loss += float(regularizer._penalty(param))
                    grad = add_regularization(param, grad, regularizer)
                grads.append(to_dense(grad))
        return result, loss, _flat(grads)

    def _move_to(self, position: Tensor) -> None:
        params = self._trainable()
        parts = position.split([int(param.size) for param in params])
        overwrite_all(params, [x.reshape(p.shape) for p, x in zip(params, parts, strict=True)])

    def _probe(self, closure: Closure, origin: Tensor, direction: Tensor, distance: float) -> Point:
        self._move_to(origin + direction * distance)
        _, loss, grad = self._evaluate(closure)
        return Point(distance, loss, grad, float(grad.dot(direction)))

    def _direction(self, grad: Tensor) -> Tensor:
        """Learn from the latest move, and return the estimate of Newton's step."""
        state = self.state
        if not state["n_iter"]:
            state.update(old_yk=[], old_sk=[], ro=[], H_diag=1.0)
            return -grad
        y, s = grad - state["prev_flat_grad"], state["d"] * state["alpha"]
        # Any other pair would leave the estimate without a minimum.
        if (curvature := y.dot(s)) > 1e-10:
            for key, latest in [("old_yk", y), ("old_sk", s), ("ro", 1 / curvature)]:
                state[key] = [*state[key], latest][-self.history_size :]
            state["H_diag"] = curvature / y.dot(y)
        history: list[tuple[Tensor, Tensor, Tensor]]
        history = list(zip(state["old_yk"], state["old_sk"], state["ro"], strict=True))
        direction, alphas = -grad, list[Tensor]()
        for y, s, rho in reversed(history):
            alphas.append(s.dot(direction) * rho)
            direction = direction - y * alphas[-1]
        direction = ops.multiply(direction, state["H_diag"])
        for y, s, rho in history:
            direction = direction + s * (alphas.pop() - y.dot(direction) * rho)
        return direction

    def apply_gradients(self, params_grads: Any) -> NoReturn:
        """Fail, as the method must evaluate the loss at points of its own choice."""
        raise NotImplementedError("LBFGS: call step with a closure, in dynamic mode.")

    def state_dict(self) -> dict[str, Any]:
        """Return the counters and the history, under "state"."""
        return {"state": dict(self.state)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in what `state_dict` returned."""
        saved = state_dict.get("state", {})
        _checks.require(self, "the state's keys", list(saved), "n_iter" in saved, "LBFGS's own")
        self.state = {key: _restored(value) for key, value in saved.items()}

    load_state_dict = set_state_dict
