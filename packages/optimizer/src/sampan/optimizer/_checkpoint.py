"""An optimizer's state as a dict with Paddle's keys, such as ``linear_0.w_0_moment1_0``."""

from __future__ import annotations

import collections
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

# The keys that are not one slot's. Paddle 1.8 saves the last two.
_OTHER_KEYS = ("LR_Scheduler", "master_weights", "global_step", "StructuredToParameterName@@")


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


def _ordinals(params: Iterable[Tensor]) -> dict[Tensor, int]:
    """Count the earlier parameters of the same name. That number ends a parameter's keys."""
    counts: collections.Counter[str] = collections.Counter()
    result = {}
    for param in params:
        result[param] = counts[param.name]
        counts[param.name] += 1
    return result


def _master_key(param: Tensor, ordinal: int) -> str:
    return f"{param.name}@{ordinal}" if ordinal else param.name


def write(states: Mapping[Tensor, State], stem: Stem) -> dict[str, Any]:
    """Return the tensors by key, a slot at a time, and the master weights in a dict."""
    ordinals = _ordinals(states)
    slots = dict.fromkeys(slot for state in states.values() for slot in state if slot != MASTER)
    result: dict[str, Any] = {
        f"{stem(param, slot)}_{ordinals[param]}": state[slot]
        for slot in slots
        for param, state in states.items()
        if slot in state
    }
    masters = {
        _master_key(p, ordinals[p]): own[MASTER] for p, own in states.items() if MASTER in own
    }
    if masters:
        result["master_weights"] = masters
    return result


def mismatch(missing: str, unclaimed: str) -> ValueError:
    """Return the error for a dict that holds something other than the state it should."""
    return ValueError(
        f"set_state_dict: {missing} is missing, and no parameter takes {unclaimed}. This is not "
        "the optimizer's own state_dict, or the parameters have other names now. A model that is "
        "built again in one process keeps its names under unique_name.guard()."
    )


def _plain(stem: str) -> str:
    """Drop the mark of ``multi_precision``, so that state carries over to and from it."""
    return re.sub(rf"_{MASTER}_\d+", "", stem)


def _original(name: str) -> str:
    """Drop the marks of copies, which Sampan's first release did not write."""
    return re.sub(r"_deepcopy_\d+", "", name)


def _copy(key: str, value: Any, shape: list[int] | None) -> Tensor:
    try:
        tensor = to_tensor(value)
    except (TypeError, ValueError):
        raise TypeError(
            f"set_state_dict: {key} is {value!r:.100}, but must be a Tensor or an array of numbers."
        ) from None
    if shape is None or list(tensor.shape) == shape:
        return tensor
    if tensor.ndim == 0 and shape == [1]:
        return tensor.reshape(shape)
    raise ValueError(
        f"set_state_dict: {key} has shape {tensor.shape}, but must have shape {shape}."
    )


class Reader:
    """Shares out the entries of a saved state among the parameters that ``slots`` lists."""

    def __init__(
        self, saved: Mapping[str, Any], slots: Mapping[Tensor, Mapping[str, Slot]], stem: Stem
    ) -> None:
        self._saved, self._slots, self._stem = saved, slots, stem
        self._masters = saved.get("master_weights", {})
        _checks.instance("set_state_dict", "master_weights", self._masters, Mapping, "a dict")
        self._ordinals, self._has_found = _ordinals(slots), False
        self._name_counts = collections.Counter(param.name for param in slots)
        self._original_name_counts = collections.Counter(_original(param.name) for param in slots)
        self._keys: dict[str, dict[int, str]] = collections.defaultdict(dict)
        for key in map(str, saved):
            if match := re.fullmatch(r"(.+)_(\d+)", key):
                self._keys[_plain(match[1])][int(match[2])] = key

    def unclaimed(self) -> str | None:
        """Return a key that no parameter has taken: a slot's, or if they took none, any."""
        keys = [key for numbered in self._keys.values() for key in numbered.values()]
        if not self._has_found:
            keys += [key for key in map(str, self._saved) if key not in _OTHER_KEYS]
        return min(keys, default=None)

    def _claim(self, param: Tensor, stem: str) -> str | None:
        if self._name_counts[param.name] > 1:
            return self._keys.get(stem, {}).pop(self._ordinals[param], None)
        keys = self._keys.pop(stem, None)
        if not keys and self._original_name_counts[_original(param.name)] == 1:
            keys = self._keys.pop(_original(stem), None)
        # Paddle numbers the keys of a second optimizer on the same parameters from 1.
        return keys[min(keys)] if keys else None

    def _master(self, param: Tensor) -> State:
        keys = [_master_key(param, self._ordinals[param])]
        if self._original_name_counts[_original(param.name)] == 1:
            keys.append(_original(param.name))
        for key in keys:
            if key in self._masters:
                label, shape = f"the master weight of {param.name}", list(param.shape)
                return {MASTER: _copy(label, self._masters[key], shape).astype(DType.FLOAT32)}
        return {}

    def _own(self, param: Tensor, present: State) -> State:
        """Return the slots that ``param`` is known to have: all, or none if it has none yet."""
        shapes = {name: slot.shape_for(param) for name, slot in self._slots[param].items()}
        shapes |= {name: list(each.shape) for name, each in present.items() if name != MASTER}
        keys = {name: self._claim(param, _plain(self._stem(param, name))) for name in shapes}
        if present or any(keys.values()):
            for name in (name for name, key in keys.items() if key is None):
                raise self._lacking(param, name)
        return {name: _copy(k, self._saved[k], shapes[name]) for name, k in keys.items() if k}

    def _lacking(self, param: Tensor, slot: str) -> ValueError:
        key = f"{self._stem(param, slot)}_{self._ordinals[param]}"
        names = tuple(each.name for each in self._slots)
        strays = (k for k in map(str, self._saved) if not k.startswith(names + _OTHER_KEYS))
        stray = next(strays, None)
        return mismatch(key, stray) if stray else ValueError(f"set_state_dict: {key} is missing.")

    def _add_unknown(self, loaded: dict[Tensor, State]) -> None:
        """Give each entry that is left to the parameter with the longest name that begins it."""
        owners: dict[str, list[Tensor]] = collections.defaultdict(list)
        for param in self._slots:
            owners[_plain(self._stem(param, "?"))[:-1]].append(param)
        for stem in list(self._keys):
            end = max((end for end in range(len(stem)) if stem[:end] in owners), default=0)
            for param in owners.get(stem[:end], ()):
                if not stem.startswith("deepcopy_", end) and (key := self._claim(param, stem)):
                    loaded[param][stem[end:]] = _copy(key, self._saved[key], None)

    def read(
        self, states: Mapping[Tensor, State], has_master: Callable[[Tensor], bool], is_open: bool
    ) -> dict[Tensor, State]:
        """Return checked copies of the saved state, for each parameter that has any.

        If ``is_open``, that includes slots that the optimizer has not yet made.
        """
        loaded = {param: self._own(param, states.get(param, {})) for param in self._slots}
        if is_open:
            self._add_unknown(loaded)
        for param, state in loaded.items():
            if has_master(param) and (state or not self._slots[param]):
                state.update(self._master(param))
        loaded = {param: state for param, state in loaded.items() if state or states.get(param)}
        self._has_found = bool(loaded)
        if not loaded and self.unclaimed() is not None:
            for param, slots in self._slots.items():
                if slots and not param.stop_gradient:
                    raise self._lacking(param, next(iter(slots)))
        return loaded
