"""An optimizer's state as a dict with Paddle's keys, such as ``linear_0.w_0_moment1_0``."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from sampan.core import DType, Tensor, to_tensor
from sampan.optimizer import _checks

State: TypeAlias = dict[str, Tensor]
"""One parameter's tensors, by the names of their slots."""

Stem: TypeAlias = Callable[[Tensor, str], str]
"""Gives the key of a parameter's slot, without the number at its end."""

MASTER = "fp32_master"
"""The slot of a half-precision parameter's float32 copy."""


class Slot(NamedTuple):
    """A tensor that an optimizer keeps for each parameter, by default in its shape and dtype."""

    initial: float | Tensor = 0.0
    shape: Sequence[int] | None = None
    dtype: DType | None = None
    # The size of an extra axis in front.
    copies: int | None = None

    def shape_for(self, param: Tensor) -> list[int]:
        """Return the tensor's shape."""
        shape = param.shape if self.shape is None else self.shape
        return [*shape] if self.copies is None else [self.copies, *shape]


def _require_distinct_names(caller: str, params: Iterable[Tensor]) -> None:
    names = set()
    for param in params:
        if param.name in names:
            raise ValueError(
                f"{caller}: two parameters are named {param.name}, so their states cannot be told "
                "apart. Rename one."
            )
        names.add(param.name)


def write(states: Mapping[Tensor, State], stem: Stem) -> dict[str, Any]:
    """Return the tensors by key, a slot at a time, and the master weights in a dict."""
    _require_distinct_names("state_dict", (param for param, state in states.items() if state))
    slots = dict.fromkeys(slot for state in states.values() for slot in state if slot != MASTER)
    result: dict[str, Any] = {
        f"{stem(param, slot)}_0": state[slot]
        for slot in slots
        for param, state in states.items()
        if slot in state
    }
    if masters := {param.name: state[MASTER] for param, state in states.items() if MASTER in state}:
        result["master_weights"] = masters
    return result


def _plain(stem: str) -> str:
    """Drop the mark of ``multi_precision``, so that state carries over to and from it."""
    return re.sub(rf"_{MASTER}_\d+", "", stem)


def _copy(key: str, value: Any, shape: list[int]) -> Tensor:
    try:
        tensor = to_tensor(value)
    except (TypeError, ValueError):
        raise TypeError(
            f"set_state_dict: {key} is {value!r:.100}, but must be a Tensor or an array of numbers."
        ) from None
    if list(tensor.shape) != shape and not (tensor.ndim == 0 and shape == [1]):
        raise ValueError(
            f"set_state_dict: {key} has shape {tensor.shape}, but must have shape {shape}."
        )
    return tensor


def read(
    saved: Mapping[str, Any],
    slots: Mapping[Tensor, Mapping[str, Slot]],
    stem: Stem,
    has_master: Callable[[Tensor], bool],
) -> dict[Tensor, State]:
    """Return checked copies of the saved state, for each parameter that has any."""
    _require_distinct_names("set_state_dict", (param for param in slots if slots[param]))
    # Paddle numbers the keys of a second optimizer on the same parameters from 1.
    matches = (re.fullmatch(r"(.+)_\d+", key) for key in sorted(map(str, saved), reverse=True))
    unclaimed = {_plain(match[1]): match[0] for match in matches if match}
    masters = saved.get("master_weights", {})
    _checks.instance("set_state_dict", "master_weights", masters, Mapping, "a dict")
    loaded, absent = {}, []
    for param, own in slots.items():
        keys = {name: unclaimed.pop(_plain(stem(param, name)), None) for name in own}
        state = {
            name: _copy(key, saved[key], own[name].shape_for(param))
            for name, key in keys.items()
            if key is not None
        }
        missing = [f"{stem(param, name)}_0" for name in own if name not in state]
        if has_master(param) and param.name in masters:
            key = f"the master weight of {param.name}"
            state[MASTER] = _copy(key, masters[param.name], list(param.shape))
        if state and missing:
            raise ValueError(f"set_state_dict: {missing[0]} is missing.")
        if state:
            loaded[param] = state
        elif not param.stop_gradient:
            absent += missing
    if absent and unclaimed:
        raise ValueError(
            f"set_state_dict: {absent[0]} is missing, and no parameter takes "
            f"{min(unclaimed.values())}. The state is of another kind of optimizer, or the "
            "parameters have other names now. A model that is built again in one process keeps "
            "its names under unique_name.guard()."
        )
    return loaded
