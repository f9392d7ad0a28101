"""Loss scaling, which keeps small gradients from vanishing in half precision."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sampan.core import DType, Tensor, no_grad, ops, unique_name
from sampan.core.flags import mixes_precision
from sampan.core.ops.fused.optimizer import overwrite_all
from sampan.core.ops.selected_rows import map_values
from sampan.core.state import new_state
from sampan.optimizer import _checks
from sampan.optimizer.optimizer import Optimizer
from sampan.optimizer.param_groups import flatten

__all__ = ["GradScaler", "LossScale"]

_SETTINGS = ("incr_ratio", "decr_ratio", "incr_every_n_steps", "decr_every_n_nan_or_inf")
_COUNTS = ("incr_count", "decr_count")


def _new_scalar_state(name: str, value: float, dtype: DType) -> Tensor:
    return new_state(unique_name.generate(name), lambda: ops.full([1], value, dtype))


class LossScale:
    """A factor for the loss, which if ``is_dynamic`` follows what the gradients can bear.

    It grows by ``incr_ratio`` after ``incr_every_n_steps`` finite steps in a row, and shrinks by
    ``decr_ratio`` after ``decr_every_n_nan_or_inf`` overflows in a row.
    """

    def __init__(
        self,
        initial: float,
        incr_ratio: float,
        decr_ratio: float,
        incr_every_n_steps: int,
        decr_every_n_nan_or_inf: int,
        is_dynamic: bool,
    ) -> None:
        self.incr_ratio, self.decr_ratio, self.is_dynamic = incr_ratio, decr_ratio, is_dynamic
        self.incr_every_n_steps = incr_every_n_steps
        self.decr_every_n_nan_or_inf = decr_every_n_nan_or_inf
        self.initial = _checks.positive(self, "init_loss_scaling", initial)
        self.check()
        self.factor = _new_scalar_state("loss_scaling", initial, DType.FLOAT32)
        self.good_steps = _new_scalar_state("num_good_steps", 0, DType.INT32)
        self.bad_steps = _new_scalar_state("num_bad_steps", 0, DType.INT32)

    def check(self) -> None:
        """Raise unless the settings make sense."""
        _checks.require(self, "incr_ratio", self.incr_ratio, self.incr_ratio > 1, "above 1")
        _checks.fraction(self, "decr_ratio", self.decr_ratio)
        _checks.count(self, "incr_every_n_steps", self.incr_every_n_steps)
        _checks.count(self, "decr_every_n_nan_or_inf", self.decr_every_n_nan_or_inf)

    def scaled(self, loss: Tensor) -> Tensor:
        """Return ``loss`` times the factor, in float32 at least."""
        return (loss.astype(DType.FLOAT32) if loss.dtype.is_half else loss) * self.factor[0]

    def unscaled(self, grads: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Return the gradients over the factor, and whether all of them are finite."""
        are_finite = [ops.full([], True, DType.BOOL)]

        def divided(values: list[Tensor]) -> list[Tensor]:
            results = [(each / self.factor[0]).astype(each.dtype) for each in values]
            are_finite.extend(each.isfinite().all() for each in results)
            return results

        with no_grad():
            return map_values(divided, grads), ops.stack(are_finite).all()

    def update(self, was_finite: Tensor) -> None:
        """Count a step, and change the factor if it is due."""
        if not self.is_dynamic:
            return
        good = ops.where(was_finite, self.good_steps + 1, 0)
        bad = ops.where(was_finite, 0, self.bad_steps + 1)
        grows, shrinks = good >= self.incr_every_n_steps, bad >= self.decr_every_n_nan_or_inf
        grown, shrunk = self.factor * self.incr_ratio, self.factor * self.decr_ratio
        factor = ops.where(grows & grown.isfinite(), grown, self.factor)
        # An endless run of NaN would otherwise take it to zero, from which it could not grow.
        factor = ops.where(shrinks, shrunk.clip(min=min(self.initial, 1.0)), factor)
        overwrite_all(
            [self.factor, self.good_steps, self.bad_steps],
            [factor, ops.where(grows, 0, good), ops.where(shrinks, 0, bad)],
        )


def _accessors(name: str) -> tuple[Any, Any]:
    def get(self: GradScaler) -> Any:
        return getattr(self._loss_scale, name)

    def set(self: GradScaler, value: Any) -> None:
        self._configure({name: value})

    return get, set


class GradScaler:
    """Scales the loss as `LossScale` describes, and skips the steps whose gradients overflow.

    Where precision is not mixed it is disabled, and passes losses and steps straight through.
    """

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**16,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        self._enable = enable and mixes_precision()
        periods = incr_every_n_steps, decr_every_n_nan_or_inf
        self._loss_scale = LossScale(
            init_loss_scaling, incr_ratio, decr_ratio, *periods, use_dynamic_loss_scaling
        )
        # Since the last update: whether each optimizer's gradients were finite, and who stepped.
        self._finite: dict[Optimizer, bool] = {}
        self._stepped: set[Optimizer] = set()
        # Whether the last step was skipped. PaddleNLP reads it after the update.
        self._cache_found_inf = False

    get_incr_ratio, set_incr_ratio = _accessors("incr_ratio")
    get_decr_ratio, set_decr_ratio = _accessors("decr_ratio")
    get_incr_every_n_steps, set_incr_every_n_steps = _accessors("incr_every_n_steps")
    get_decr_every_n_nan_or_inf, set_decr_every_n_nan_or_inf = _accessors("decr_every_n_nan_or_inf")

    def _configure(self, settings: Mapping[str, Any]) -> None:
        changed = copy.copy(self._loss_scale)
        vars(changed).update(settings)
        changed.check()
        self._loss_scale = changed

    @property
    def _scale(self) -> Tensor:
        return self._loss_scale.factor

    @property
    def _found_inf(self) -> bool:
        return not all(self._finite.values())

    def is_enable(self) -> bool:
        """Return whether losses are scaled."""
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        """Return whether the factor changes by itself."""
        return self._enable and self._loss_scale.is_dynamic

    def get_init_loss_scaling(self) -> float:
        """Return the factor that scaling started from."""
        return self._loss_scale.initial

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Start again from this factor."""
        initial = _checks.positive(self, "init_loss_scaling", new_init_loss_scaling)
        self._loss_scale.initial = initial
        self._scale.fill_(initial)

    def scale(self, var: Tensor) -> Tensor:
        """Return the loss to call ``backward`` on."""
        _checks.instance(self, "var", var, Tensor, "a Tensor")
        return self._loss_scale.scaled(var) if self._enable else var

    def unscale_(self, optimizer: Optimizer) -> None:
        """Bring the gradients back to their true size, as `step` does if this was not called."""
        if not self._enable:
            return
        if optimizer in self._finite:
            raise RuntimeError("GradScaler: these gradients were unscaled since the last update().")
        params = dict.fromkeys(flatten(optimizer._parameter_list))
        grads = [grad for param in params if (grad := param.grad) is not None]
        unscaled, are_finite = self._loss_scale.unscaled(grads)
        overwrite_all(grads, unscaled)
        self._finite[optimizer] = bool(are_finite)

    def step(self, optimizer: Optimizer) -> None:
        """Take the optimizer's step, unless a gradient overflowed."""
        if self._may_step(optimizer):
            optimizer.step()

    def _may_step(self, optimizer: Optimizer) -> bool:
        if not self._enable:
            return True
        if optimizer in self._stepped:
            raise RuntimeError("GradScaler: this optimizer has stepped since the last update().")
        if optimizer not in self._finite:
            self.unscale_(optimizer)
        is_finite = self._finite[optimizer]
        self._cache_found_inf = not is_finite
        if self._loss_scale.is_dynamic:
            self._stepped.add(optimizer)
        else:  # A fixed factor needs no update, so scripts leave it out.
            del self._finite[optimizer]
        return is_finite

    def update(self) -> None:
        """End the step, and adjust the factor."""
        if self._finite:
            self._loss_scale.update(ops.full([], not self._found_inf, DType.BOOL))
        self._finite, self._stepped = {}, set()

    def minimize(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Do `step` and `update`, by way of the optimizer's ``minimize``."""
        result = optimizer.minimize(*args, **kwargs) if self._may_step(optimizer) else (None, None)
        self.update()
        return result

    def state_dict(self) -> dict[str, Any]:
        """Return the factor, its counts and its settings, or nothing if the scaler is disabled."""
        own = self._loss_scale
        state = {
            "scale": own.factor.numpy(),
            **{name: getattr(own, name) for name in _SETTINGS},
            "incr_count": own.good_steps.item(),
            "decr_count": own.bad_steps.item(),
            "use_dynamic_loss_scaling": own.is_dynamic,
        }
        return state if self._enable else {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restore what `state_dict` returned, or raise and change nothing."""
        if missing := [key for key in self.state_dict() if key not in state_dict]:
            raise RuntimeError(
                f"GradScaler: the state has no {missing[0]}. A disabled scaler saves nothing."
            )
        if self._enable:
            factor = _checks.positive(self, "scale", np.asarray(state_dict["scale"]).item())
            good, bad = (_checks.count(self, key, state_dict[key], 0) for key in _COUNTS)
            settings = {name: state_dict[name] for name in _SETTINGS}
            self._configure({**settings, "is_dynamic": state_dict["use_dynamic_loss_scaling"]})
            self._scale.fill_(factor)
            self._loss_scale.good_steps.fill_(good)
            self._loss_scale.bad_steps.fill_(bad)

    set_state_dict = load_state_dict
