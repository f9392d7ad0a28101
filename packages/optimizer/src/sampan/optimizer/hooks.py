"""The step as Paddle divides it into methods, for the subclasses that override or call them.

They run in this order, once for each group: `_apply_optimize`, the clip,
`append_regularization_ops`, `_create_optimization_pass`, and within that `_create_accumulators`,
`_append_optimize_op` for each parameter, and `_finish_update`. Where the optimizer has groups,
these get a copy of the group, with their argument under "params". ``block`` is the parameters'
``block``, which `paddle` gives them.
"""

from __future__ import annotations

import collections
import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias, TypeVar

from sampan.core import DType, Tensor, no_grad, to_tensor
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.optimizer._checkpoint import MASTER, Slot
from sampan.optimizer.clip import Pair
from sampan.optimizer.fused_step import (
    Batch,
    FusedStepMixin,
    add_regularization,
    lr_multiplier,
    plain_l2,
)
from sampan.optimizer.param_groups import Group, flatten
from sampan.optimizer.regularizer import WeightDecayRegularizer
from sampan.optimizer.state import compute_dtype

Pairs: TypeAlias = list[Pair] | Group
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _contents(given: Any) -> Any:
    return given["params"] if isinstance(given, dict) else given


def _like(given: Any, contents: Any) -> Any:
    return {**given, "params": contents} if isinstance(given, dict) else contents


def group_index_kwargs(method: Callable[..., Any], index: int) -> dict[str, int]:
    """Return the keyword for a group's number, unless ``method`` is from before Paddle had it."""
    parameters = inspect.signature(method).parameters.values()
    takes = any(
        each.name == "param_group_idx" or each.kind is each.VAR_KEYWORD for each in parameters
    )
    return {"param_group_idx": index} if takes else {}


class HooksMixin(FusedStepMixin):
    """Updates one parameter at a time, through methods that a subclass may replace."""

    # Whether `_append_optimize_op` adds an L2 penalty itself, so that its gradient lacks that.
    _folds_l2 = False
    _has_own_slots = False

    @functools.cached_property
    def _auxiliary_vars(self) -> dict[str, Any]:
        return {}

    @functools.cached_property
    def _already_create_accumulater(self) -> set[str]:
        """The names that a subclass notes as it makes their state. Paddle 3 mends the spelling."""
        return set()

    @property
    def _already_create_accumulator(self) -> set[str]:
        return self._already_create_accumulater

    def _set_auxiliary_var(self, key: str, val: Any) -> None:
        self._auxiliary_vars[key] = val

    def _get_auxiliary_var(self, key: str) -> Any:
        return self._auxiliary_vars.get(key)

    def _is_overridden(self) -> bool:
        """Return whether a subclass, a patch or the instance has replaced any part of the step."""
        return (
            self._has_own_slots
            or not _DEFAULT_HOOKS.issuperset(_hooks_of(type(self)))
            or not _HOOK_NAMES.isdisjoint(vars(self))
        )

    def _step_through_hooks(self, params_grads: Pairs, index: int) -> Any:
        group = params_grads if isinstance(params_grads, dict) else {}
        with no_grad():
            pairs = [(param, grad) for param, grad in _contents(params_grads) if grad is not None]
            pairs = self._clipped(pairs, group)
            pairs = self.append_regularization_ops(pairs, self._shared_regularizer(group))
            rest = self._create_optimization_pass
            return rest(_like(params_grads, pairs), **group_index_kwargs(rest, index))

    def append_regularization_ops(
        self,
        parameters_and_grads: Iterable[Pair],
        regularization: WeightDecayRegularizer | None = None,
    ) -> list[Pair]:
        """Return the pairs with each parameter's own penalty, or else ``regularization``, added."""
        return [
            (param, self._create_regularization_of_grad(param, grad, regularization))
            for param, grad in parameters_and_grads
        ]

    def _create_regularization_of_grad(
        self, param: Tensor, grad: Tensor, regularization: WeightDecayRegularizer | None = None
    ) -> Tensor:
        regularizer = getattr(param, "regularizer", None) or regularization
        l2 = plain_l2(regularizer)
        if grad is None or regularizer is None or l2 == 0 or (l2 and self._folds_l2):
            return grad
        return add_regularization(param, grad, regularizer)

    def _create_optimization_pass(
        self, parameters_and_grads: Pairs, param_group_idx: int = 0
    ) -> list[Any]:
        given = parameters_and_grads
        pairs = [pair for pair in _contents(given) if not pair[0].stop_gradient]
        params = [param for param, _ in pairs]
        block = getattr(next(iter(params or flatten(self._param_groups)), None), "block", None)
        with no_grad():
            self._create_global_learning_rate()
            self._create_accumulators(block, _like(given, params))
            for pair in () if self._get_auxiliary_var("found_inf") else pairs:
                if pair[1] is not None:
                    self._append_optimize_op(block, _like(given, pair))
            self._finish_update(block, given)
        return []

    def _update_param_group(self, parameters: Group) -> Any:
        """Make a group's settings the optimizer's own, and return what it has under "params"."""
        for name in self._setting_names:
            setattr(self, f"_{name}", parameters.get(name, self._default_dict.get(name)))
        return parameters.get("params")

    def _entered(self, given: Any) -> Any:
        return self._update_param_group(given) if isinstance(given, dict) else given

    def _create_accumulators(self, block: Any, parameters: list[Tensor] | Group) -> None:
        for param in self._entered(parameters):
            self._require_floating(param)
            self._add_moments_pows(
                self._create_master_weight(param) if self._has_master(param) else param
            )

    def _add_moments_pows(self, p: Tensor) -> None:
        """Add the state of the rule that the class inherits."""
        for name, slot in self._slots({}).items():
            if name not in self._states.get(self._owner(p), ()):
                dtype, shape = slot.dtype or compute_dtype(p.dtype), slot.shape_for(p)
                self._add_accumulator(name, p, dtype=dtype, fill_value=slot.initial, shape=shape)

    def _append_optimize_op(self, block: Any, param_and_grad: Pair | Group) -> None:
        group = param_and_grad if isinstance(param_and_grad, dict) else {}
        param, grad = self._entered(param_and_grad)
        state = {name: self._get_accumulator_master(name, param) for name in self._slots({})}
        if self._has_master(param):
            state[MASTER] = self._create_master_weight(param)
        rate, dtype = self._create_param_lr((param, grad)), compute_dtype(param.dtype)
        rate = (
            rate.astype(dtype).reshape([]) if isinstance(rate, Tensor) else to_tensor(rate, dtype)
        )
        if (ratio := self._lr_ratio_of(param, {})) != 1:
            rate = rate * ratio
        regularizer = getattr(param, "regularizer", None) or self._shared_regularizer(group)
        l2 = (plain_l2(regularizer) or 0.0) if self._folds_l2 else 0.0
        self._apply(Batch([param], [grad], [state], rate, l2, self._decay(param, {})), {})

    def _finish_update(self, block: Any, parameters_and_grads: Pairs) -> None:
        """Run after the last parameter of a group. Sampan's own rules have nothing left to do."""

    def _create_global_learning_rate(self) -> None:
        """Run before a group's updates. The rate's tensor needs no preparing."""

    def _global_learning_rate(self, program: Any = None) -> Any:
        params = flatten(self._param_groups[:1])
        return self._rate(compute_dtype(params[0].dtype) if params else DType.FLOAT32)

    def _create_param_lr(self, param_and_grad: Pair) -> Any:
        rate, scale = self._global_learning_rate(), lr_multiplier(param_and_grad[0])
        return rate * scale if isinstance(scale, Tensor) or scale != 1 else rate

    def _owner(self, param: Tensor) -> Tensor:
        """Return the parameter that ``param`` is, or is the master weight of."""
        owner: Tensor = vars(param).get("_master_of", param)
        return owner

    def _add_accumulator(
        self,
        name: str,
        param: Tensor,
        dtype: DTypeLike | None = None,
        fill_value: float | Tensor = 0.0,
        shape: Sequence[int] | None = None,
        type: Any = None,
        device: Any = None,
    ) -> Tensor:
        """Return a parameter's state of that name, which starts as ``fill_value``.

        It lies where the parameter does: ``type`` and ``device`` are hints.
        """
        self._has_own_slots = True
        owner = self._owner(param)
        state = self._states.setdefault(owner, {})
        if name not in state:
            slot = Slot(fill_value, shape, as_dtype(dtype or param.dtype))
            state[name] = self._new_slot(owner, name, slot)
        elif list(state[name].shape) != (wanted := Slot(shape=shape).shape_for(param)):
            raise ValueError(
                f"{self.__class__.__name__}: the state {name} of {owner.name} has shape "
                f"{state[name].shape}, but must have shape {wanted}."
            )
        return state[name]

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        try:
            return self._states[self._owner(param)][name]
        except KeyError:
            raise ValueError(
                f"{type(self).__name__}: {param.name} has no accumulator {name}. Add it with "
                "_add_accumulator in _create_accumulators."
            ) from None

    def _get_accumulator_master(self, name: str, param: Tensor) -> Tensor:
        return self._get_accumulator(name, param)

    def _create_master_weight(self, param: Tensor) -> Tensor:
        self._has_own_slots = True
        state = self._states.setdefault(param, {})
        if MASTER not in state:
            state[MASTER] = self._new_master(param)
        vars(state[MASTER])["_master_of"] = param
        return state[MASTER]

    def _is_dtype_fp16_or_bf16(self, dtype: DTypeLike) -> bool:
        return as_dtype(dtype).is_half

    @property
    def _accumulators(self) -> Mapping[str, Mapping[str, Tensor]]:
        """The live tensors, by slot and by parameter's name. Edit those, as the dicts refuse."""
        slots: dict[str, dict[str, Tensor]] = collections.defaultdict(dict)
        for param, state in self._states.items():
            for name in state.keys() - {MASTER}:
                slots[name][state.get(MASTER, param).name] = state[name]
        return MappingProxyType({name: MappingProxyType(slots[name]) for name in sorted(slots)})

    @property
    def _master_weights(self) -> Mapping[str, Tensor]:
        states = self._states.items()
        return MappingProxyType({p.name: state[MASTER] for p, state in states if MASTER in state})


_HOOKS = (
    "append_regularization_ops",
    "_create_regularization_of_grad",
    "_create_optimization_pass",
    "_create_global_learning_rate",
    "_update_param_group",
    "_create_accumulators",
    "_add_moments_pows",
    "_add_accumulator",
    "_create_master_weight",
    "_append_optimize_op",
    "_get_accumulator",
    "_get_accumulator_master",
    "_create_param_lr",
    "_global_learning_rate",
    "_finish_update",
)
_HOOK_NAMES = frozenset(_HOOKS)
_hooks_of = operator.attrgetter(*_HOOKS)
_DEFAULT_HOOKS = set(_hooks_of(HooksMixin))


def keeps_step_fused(method: _Method) -> _Method:
    """Declare that an override changes no result, so that the step may stay fused."""
    _DEFAULT_HOOKS.add(method)
    return method
