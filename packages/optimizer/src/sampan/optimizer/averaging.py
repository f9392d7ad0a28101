"""Weight averaging: ModelAverage, the exponential moving average, and Lookahead."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from sampan.core import DType, Tensor, no_grad, ops, unique_name
from sampan.core.ops.fused.optimizer import overwrite_all
from sampan.core.state import new_state
from sampan.optimizer import _checks
from sampan.optimizer._checkpoint import Slot, State
from sampan.optimizer.clip import Pair
from sampan.optimizer.optimizer import Optimizer, updating, with_gradients
from sampan.optimizer.param_groups import Group, flatten
from sampan.optimizer.unfused import moving_average

__all__ = ["ExponentialMovingAverage", "LookAhead", "ModelAverage"]

_COUNT = Slot(0, [1], DType.INT64)


def _single(name: str, value: float, dtype: DType) -> Tensor:
    """Return state of shape [1] under Paddle's name, which takes a number only if it is reused."""
    name = unique_name.generate(name).removesuffix("_0")
    return new_state(name, lambda: ops.full([1], value, dtype))


class ParameterAverage(Optimizer):
    """Watches parameters, and can put their averages in their place for a while."""

    def __init__(self, parameters: Iterable[Tensor] | None, name: str | None) -> None:
        super().__init__(0.0, parameters, name=name)
        self._originals: dict[Tensor, Tensor] = {}

    def _accumulate(self, param: Tensor, state: State) -> State:
        """Return the slots that change as the average takes in ``param``."""
        raise NotImplementedError

    def _total(self, state: State) -> tuple[Tensor, Tensor]:
        """Return the weighted sum of a parameter's values, and the sum of the weights."""
        raise NotImplementedError

    def _averaged_parameters(self) -> list[Tensor]:
        params = dict.fromkeys(flatten(self._param_groups))
        return [param for param in params if getattr(param, "do_model_average", True) is not False]

    def step(self) -> None:
        """Take the parameters' present values into their averages."""
        params, changes = self._averaged_parameters(), []
        with updating(next(iter(params), None), None), no_grad():
            for param in params:
                state = self._states.get(param) or self._start(param, {})
                changes += [(state[slot], x) for slot, x in self._accumulate(param, state).items()]
            overwrite_all([old for old, _ in changes], [new for _, new in changes])

    def minimize(self, *args: Any, **kwargs: Any) -> tuple[list[Any], list[Pair]]:
        """Do `step`. An average has no use for the loss."""
        self.step()
        return [], []

    def _swap_in(self) -> None:
        averages = []
        with no_grad():
            for param, state in self._states.items():
                name = unique_name.generate(f"{param.name}_original")
                self._originals[param] = new_state(name, param.clone)
                total, weight = self._total(state)
                weight = weight.astype(total.dtype).reshape([])
                average = total / ops.where(weight > 0, weight, 1.0)
                averages.append(ops.where(weight > 0, average.astype(param.dtype), param))
        overwrite_all(list(self._states), averages)

    def _swap_out(self) -> None:
        overwrite_all(list(self._originals), list(self._originals.values()))
        self._originals = {}

    @contextlib.contextmanager
    def apply(self, executor: Any = None, need_restore: bool = True) -> Iterator[None]:
        """Replace the parameters with their averages, until the block ends if ``need_restore``.

        Programs need an ``executor`` for it.
        """
        self._replace(executor)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def _replace(self, executor: Any) -> None:
        self._swap_in()

    def restore(self, executor: Any = None) -> None:
        """Put back the values that `apply` replaced."""
        self._swap_out()


class ModelAverage(ParameterAverage):
    """The plain mean over the window that is filling and the one before it.

    A window closes at ``average_window_rate`` times the number of steps so far, though no sooner
    than ``min_average_window`` steps and no later than ``max_average_window``.
    """

    def __init__(
        self,
        average_window_rate: float,
        parameters: Iterable[Tensor] | None = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        super().__init__(parameters, name)
        self.average_window = _checks.real(self, "average_window_rate", average_window_rate, 0)
        self.min_average_window = _checks.count(self, "min_average_window", min_average_window, 0)
        self.max_average_window = _checks.count(
            self, "max_average_window", max_average_window, min_average_window
        )

    def _slots(self, group: Group) -> dict[str, Slot]:
        counts = ["num_accumulates", "old_num_accumulates", "num_updates"]
        return dict.fromkeys(["sum_1", "sum_2", "sum_3"], Slot()) | dict.fromkeys(counts, _COUNT)

    def _accumulate(self, param: Tensor, state: State) -> State:
        steps, filled = state["num_updates"] + 1, state["num_accumulates"] + 1
        length = (steps.astype(DType.FLOAT64) * self.average_window).floor()
        closes = (filled >= length.clip(self.min_average_window, self.max_average_window))[0]
        # Setting a long sum aside now and then keeps it from swallowing small terms.
        spills = (steps % 16384 == 0)[0] | closes
        recent = state["sum_1"] + param
        window = state["sum_2"] + ops.where(spills, recent, 0.0)
        return {
            "sum_1": ops.where(spills, 0.0, recent),
            "sum_2": ops.where(closes, 0.0, window),
            "sum_3": ops.where(closes, window, state["sum_3"]),
            "num_accumulates": ops.where(closes, 0, filled),
            "old_num_accumulates": ops.where(closes, filled, state["old_num_accumulates"]),
            "num_updates": steps,
        }

    def _total(self, state: State) -> tuple[Tensor, Tensor]:
        count = state["num_accumulates"] + state["old_num_accumulates"]
        return state["sum_1"] + state["sum_2"] + state["sum_3"], count


class ExponentialMovingAverage(ParameterAverage):
    """A running mean that keeps ``decay`` of its past, corrected for having started at zero.

    Given the tensor ``thres_steps``, it keeps at most ``(1 + thres_steps) / (10 + thres_steps)``.
    """

    def __init__(
        self,
        decay: float = 0.999,
        thres_steps: Tensor | None = None,
        name: str | None = None,
        parameters: Iterable[Tensor] | None = None,
    ) -> None:
        super().__init__(parameters, name)
        self._kept, self._thres_steps = _checks.fraction(self, "decay", decay), thres_steps
        self._counter = _single("@EMA_STEP_COUNTER@", 0, DType.INT64)
        self._share = _single("scheduled_ema_decay_rate", decay, DType.FLOAT32)

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"ema": Slot()}

    def step(self) -> None:
        """Take the parameters' present values into their averages."""
        with updating(self._counter, None), no_grad():
            share = self._share
            if self._thres_steps is not None:
                steps = self._thres_steps.astype(DType.FLOAT32).reshape([1])
                share = ((steps + 1) / (steps + 10)).clip(max=self._kept)
            overwrite_all([self._counter, self._share], [self._counter + 1, share.clone()])
        super().step()

    def update(self) -> None:
        """Do `step`."""
        self.step()

    def _accumulate(self, param: Tensor, state: State) -> State:
        return {"ema": moving_average(state["ema"], param, self._share.reshape([]))}

    def _total(self, state: State) -> tuple[Tensor, Tensor]:
        return state["ema"], 1 - self._share.astype(DType.FLOAT64) ** self._counter


class LookAhead(Optimizer):
    """Runs ``inner_optimizer``, and after every ``k`` steps keeps only ``alpha`` of their move."""

    # Paddle 3 measures the first move from where the first step ends, and so keeps all of that.
    _keeps_first_step = True

    def __init__(
        self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None
    ) -> None:
        self.inner_optimizer = _checks.instance(
            self, "inner_optimizer", inner_optimizer, Optimizer, "an optimizer"
        )
        self.alpha, self.k = _checks.real(self, "alpha", alpha, 0), _checks.count(self, "k", k)
        _checks.require(self, "alpha", alpha, alpha <= 1, "at most 1")
        super().__init__(self.alpha, flatten(inner_optimizer._parameter_list), name=name)
        self._counter: Tensor | None = None

    def _slots(self, group: Group) -> dict[str, Slot]:
        return {"slow": Slot()}

    def _slow_name(self, param: Tensor) -> str:
        return unique_name.generate(self._stem(param, "slow"))

    def step(self) -> None:
        """Take a step of the inner optimizer, and pull back if it is the k-th."""
        pairs = with_gradients(flatten(self._param_groups))
        self._look_ahead(pairs, self.inner_optimizer.step)

    def apply_gradients(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> list[Any]:
        """Do `step` with these gradients."""
        pairs = [(param, grad) for param, grad in params_grads if grad is not None]
        return self._look_ahead(pairs, lambda: self.inner_optimizer.apply_gradients(pairs))

    def _look_ahead(self, pairs: list[Pair], inner_step: Callable[[], object]) -> list[Any]:
        with updating(pairs[0][1] if pairs else None, None) as appended, no_grad():
            if self._counter is None:
                self._counter = _single("lookahead_step", 0, DType.INT32)
            for param, _ in pairs:
                if param not in self._states:
                    self._states[param] = {"slow": new_state(self._slow_name(param), param.clone)}
            inner_step()
            count = self._counter + 1
            targets, values, pulls = [self._counter], [count], (count % self.k == 0)[0]
            for param, _ in pairs:
                slow = self._states[param]["slow"]
                targets += [slow, param]
                if self._keeps_first_step:
                    slow = ops.where((count == 1)[0], param, slow)
                between = ops.lerp(slow, param, self.alpha)
                values += [ops.where(pulls, between, slow), ops.where(pulls, between, param)]
            overwrite_all(targets, values)
        return appended

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in the slow weights, and go on from them. The inner optimizer has its own state."""
        super().set_state_dict(state_dict)
        self._keeps_first_step = self._keeps_first_step and not self._states
