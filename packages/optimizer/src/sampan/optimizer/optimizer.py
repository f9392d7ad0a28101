"""The base class of optimizers: from gradients to a step, eagerly or in a program."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sampan.core import Tensor, no_grad
from sampan.core.dispatch.modes import overridable
from sampan.optimizer import _checks
from sampan.optimizer.clip import ClipGradBase, Pair
from sampan.optimizer.hooks import HooksMixin, Pairs, group_index_kwargs
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.param_groups import (
    Group,
    Parameters,
    WeightDecay,
    flatten,
    has_groups,
    require_parameters,
)

live_optimizers: weakref.WeakValueDictionary[int, Optimizer] = weakref.WeakValueDictionary()
"""Every optimizer that is still in use, by its ``id``."""


@overridable
def gradient_pairs(
    loss: Tensor, parameters: Sequence[Tensor] | None, no_grad_set: Iterable[Tensor | str]
) -> list[Pair]:
    """Return the gradients that ``loss`` has left, with their parameters."""
    skipped = {each if isinstance(each, str) else each.name for each in no_grad_set}
    return with_gradients(
        param for param in require_parameters(parameters) if param.name not in skipped
    )


@overridable
def updating(anchor: Tensor | None, startup_program: Any) -> AbstractContextManager[list[Any]]:
    """Return the context for updates. A program lists in it the operators that they become."""
    return nullcontext([])


def with_gradients(params: Iterable[Tensor]) -> list[Pair]:
    """Return each trainable parameter that has a gradient, with it."""
    return [(p, grad) for p in params if not p.stop_gradient if (grad := p.grad) is not None]


class Optimizer(HooksMixin):
    """Updates parameters from their gradients.

    A subclass may override Paddle's hooks, such as ``_create_accumulators`` and
    ``_append_optimize_op``. It then updates one parameter at a time.

    Half-precision parameters are updated in float32. With a subclass's ``multi_precision`` that
    copy is kept, so that small steps add up.

    Args:
        learning_rate: A number, a schedule or a tensor. A parameter's own
            ``optimize_attr["learning_rate"]`` scales it.
        parameters: A list of parameters, or of groups: dicts with the parameters under "params",
            and any of the optimizer's settings. As a group is added, its "learning_rate" (or 1) and
            its "weight_decay" are written over its parameters' own, so that rate is a scale too.
        weight_decay: A regularizer, or a number for `L2Decay`. A parameter's own ``regularizer``
            replaces it.
        grad_clip: Such as a `ClipGradByGlobalNorm`. Each group is clipped on its own.
        name: Becomes part of the keys of `state_dict`.

    >>> w = paddle.to_tensor([1.0], stop_gradient=False)
    >>> optimizer = paddle.optimizer.SGD(learning_rate=0.25, parameters=[w])
    >>> (w * w).backward()
    >>> optimizer.step()
    >>> optimizer.clear_grad()
    >>> w.tolist()
    [0.5]
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        live_optimizers[id(self)] = self

    def _may_add_slots(self) -> bool:
        return self._is_overridden() or type(self).step is not Optimizer.step

    def step(self) -> None:
        """Update each trainable parameter that has a gradient."""
        params, apply = require_parameters(flatten(self._param_groups)), self._apply_optimize
        if getattr(apply, "__func__", None) is _APPLY_OPTIMIZE:
            self.apply_gradients(self._pairs_to_apply(params))
            return
        pairs = with_gradients(params)
        with no_grad():
            for index, (group, members) in enumerate(self._by_group(pairs)):
                given = {**group, "params": members} if group else members
                apply(
                    loss=None,
                    startup_program=None,
                    params_grads=given,
                    **group_index_kwargs(apply, index),
                )

    def _pairs_to_apply(self, params: Collection[Tensor]) -> list[Pair]:
        return with_gradients(params)

    def _by_group(self, pairs: list[Pair]) -> list[tuple[Group, list[Pair]]]:
        """Sort pairs by group. Those in none come last, and take the optimizer's own settings."""
        if not has_groups(self._param_groups):
            return [({}, pairs)]
        group_of = self._groups()
        groups = [item for item in self._param_groups if isinstance(item, dict)]
        members: dict[int, list[Pair]] = {id(group): [] for group in [*groups, None]}
        for pair in pairs:
            members[id(group_of.get(pair[0]))].append(pair)
        loose = [(dict(self._default_dict), members[id(None)])] if members[id(None)] else []
        return [(group, members[id(group)]) for group in groups] + loose

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Set the gradients to zeros, or with ``set_to_zero=False`` to None."""
        for param in flatten(self._param_groups):
            param.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set the gradients to None, or with ``set_to_none=False`` to zeros."""
        self.clear_grad(not set_to_none)

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> list[Pair]:
        """Return the trainable parameters with their gradients.

        In dynamic mode, those are what ``loss.backward()`` left. A program gets a backward pass.

        ``parameters`` replaces the optimizer's, and ``no_grad_set`` has tensors or names to leave
        out. ``startup_program`` is where a static graph initializes the optimizer's state.
        """
        _checks.instance(self, "loss", loss, Tensor, "a Tensor")
        params = self._as_list(parameters or flatten(self._param_groups))
        return gradient_pairs(loss, params or None, no_grad_set or ())

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Any], list[Pair]]:
        """Apply the gradients that `backward` finds, and return the new ops and those pairs."""
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        with updating(loss, startup_program):
            return self._apply_optimize(
                loss, startup_program=startup_program, params_grads=pairs
            ), pairs

    def _apply_optimize(
        self,
        loss: Tensor | None,
        startup_program: Any,
        params_grads: Pairs,
        param_group_idx: int = 0,
    ) -> Any:
        if isinstance(params_grads, dict):
            return self._step_through_hooks(params_grads, param_group_idx)
        return self.apply_gradients(params_grads)

    def apply_gradients(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> list[Any]:
        """Clip the gradients, add weight decay and update the parameters, all by calling ops.

        Return the ops that were appended to a static graph, of which eager execution has none.
        """
        pairs = [(param, grad) for param, grad in params_grads if grad is not None]
        # A parameter that is listed twice takes two steps, as in Paddle, so not both at once.
        is_fused = len(dict(pairs)) == len(pairs) and not (
            self._is_overridden() or self._auxiliary_vars.get("found_inf")
        )
        with updating(pairs[0][1] if pairs else None, None) as appended:
            for index, (group, members) in enumerate(self._by_group(pairs)):
                if not is_fused:
                    self._step_through_hooks(
                        {**group, "params": members} if group else members, index
                    )
                elif members:
                    self._step_fused(members, group)
        return appended


_APPLY_OPTIMIZE = Optimizer._apply_optimize
