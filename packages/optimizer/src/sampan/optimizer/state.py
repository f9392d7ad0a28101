"""The tensors that an optimizer keeps for each parameter, and their checkpoints."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from sampan.core import DType, Tensor, ops, unique_name
from sampan.core.ops.copy import overwrite
from sampan.core.places import using_device
from sampan.core.state import new_state
from sampan.optimizer import _checkpoint, _checks
from sampan.optimizer._checkpoint import MASTER, Slot, State
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.param_groups import Group, Parameters, ParamGroupsMixin, WeightDecay, flatten


def compute_dtype(dtype: DType) -> DType:
    """Return the dtype in which a parameter of ``dtype`` is updated."""
    return DType.FLOAT32 if dtype.is_half else dtype


class StateMixin(ParamGroupsMixin):
    """Keeps state by the parameters themselves, so that two of one name never share any."""

    _multi_precision = False

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        parameters: Parameters,
        weight_decay: WeightDecay,
        grad_clip: ClipGradBase | None,
        name: str | None,
    ) -> None:
        self._name = name
        self._states: dict[Tensor, State] = {}
        # Of the latest checkpoint: who expected state from it, and a key that nobody took.
        self._expecting_state: set[Tensor] = set()
        self._unclaimed: str | None = None
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)

    def _slots(self, group: Group) -> dict[str, Slot]:
        """Describe the state that each parameter of ``group`` has, under Paddle's names."""
        return {}

    def _may_add_slots(self) -> bool:
        """Return whether a subclass may keep state that `_slots` does not describe."""
        return False

    def _has_master(self, param: Tensor) -> bool:
        return self._multi_precision and param.dtype.is_half

    def _stem(self, param: Tensor, slot: str) -> str:
        """Return Paddle's name for a parameter's state, without the number at its end."""
        master = f"{MASTER}_0" if self._has_master(param) and slot != MASTER else None
        label = None if slot == MASTER else self._name
        return "_".join(filter(None, [param.name, master, label, slot]))

    def _start(self, param: Tensor, group: Group) -> State:
        """Give ``param`` the state of one that has never been updated."""
        slots = self._slots(group)
        state = {name: self._new_slot(param, name, slot) for name, slot in slots.items()}
        if self._has_master(param):
            state[MASTER] = self._new_master(param)
        self._require_floating(param)
        self._states[param] = state
        return state

    def _require_floating(self, param: Tensor) -> None:
        if not param.dtype.is_floating_point:
            raise TypeError(
                f"{type(self).__name__}: {param.name} has dtype {param.dtype.label}, but a "
                "parameter must be floating-point."
            )

    def _new_slot(self, param: Tensor, name: str, slot: Slot) -> Tensor:
        if param in self._expecting_state:
            self._report_missing(param, name)
        shape, dtype = slot.shape_for(param), slot.dtype or compute_dtype(param.dtype)
        return self._new_state(param, name, functools.partial(ops.full, shape, slot.initial, dtype))

    def _new_master(self, param: Tensor) -> Tensor:
        return self._new_state(param, MASTER, lambda: param.detach().astype(DType.FLOAT32))

    def _new_state(self, param: Tensor, slot: str, make: Callable[[], Tensor]) -> Tensor:
        with using_device(param.place):
            return new_state(unique_name.generate(self._stem(param, slot)), make)

    def _report_missing(self, param: Tensor, slot: str) -> None:
        """Speak up at a parameter's first step: until then, it may be one that is never used."""
        key = f"{self._stem(param, slot)}_0"
        if self._unclaimed is not None:
            raise _checkpoint.mismatch(key, self._unclaimed)
        if self._states.get(param, {}).keys() - {MASTER}:
            raise ValueError(f"set_state_dict: {key} is missing.")
        self._expecting_state.remove(param)
        warnings.warn(
            f"The optimizer's loaded state lacked {key}, so {param.name} starts afresh. That is "
            "right only if it had never been updated.",
            stacklevel=2,
        )

    def _all_parameters(self) -> list[Tensor]:
        return list(dict.fromkeys([*flatten(self._param_groups), *self._states]))

    def get_opti_var_name_list(self) -> list[str]:
        """Return the names of the tensors that the optimizer keeps."""
        return [tensor.name for own in self._states.values() for tensor in own.values()]

    def state_dict(self) -> dict[str, Any]:
        """Return the schedule's state and the live tensors, keyed by the parameters' names."""
        states = {param: self._states.get(param, {}) for param in self._all_parameters()}
        result = _checkpoint.write(states, self._stem)
        if isinstance(self._learning_rate, LRScheduler):
            result["LR_Scheduler"] = self._learning_rate.state_dict()
        return result

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in what `state_dict` returned, as tensors or arrays, or raise and change nothing.

        It must hold all the state that the optimizer has so far. Other keys are passed over.
        """
        _checks.instance("set_state_dict", "state_dict", state_dict, Mapping, "a dict")
        groups = self._groups()
        slots = {param: self._slots(groups.get(param, {})) for param in self._all_parameters()}
        reader = _checkpoint.Reader(state_dict, slots, self._stem)
        loaded = reader.read(self._states, self._has_master, self._may_add_slots())
        if isinstance(self._learning_rate, LRScheduler):
            self._learning_rate._resume(state_dict.get("LR_Scheduler"))
        for param, values in loaded.items():
            self._restore(param, values, slots[param])
        self._unclaimed = reader.unclaimed()
        is_fresh = not loaded and self._unclaimed is None
        self._expecting_state = set() if is_fresh else {p for p in slots if not p.stop_gradient}

    load_state_dict = set_state_dict

    def _restore(self, param: Tensor, values: State, slots: Mapping[str, Slot]) -> None:
        state, working = self._states.setdefault(param, {}), compute_dtype(param.dtype)
        if self._has_master(param):
            values.setdefault(MASTER, param.detach().astype(working))
        for name, value in values.items():
            if name not in state:
                dtype = (slots[name].dtype or working) if name in slots else value.dtype
                make = functools.partial(ops.zeros, value.shape, dtype)
                state[name] = self._new_state(param, name, make)
            overwrite(state[name], value.astype(state[name].dtype))
