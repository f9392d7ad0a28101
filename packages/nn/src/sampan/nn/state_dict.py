"""Copies a state dict into a layer's tensors: all that fit, or on an error none."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from sampan.core import Tensor, to_tensor
from sampan.core.ops.copy import overwrite


class StateError(TypeError, AssertionError):
    """A value that a tensor cannot take. Code written for Paddle catches AssertionError."""


def _as_tensor(key: str, value: Any, target: Tensor) -> Tensor:
    if not isinstance(value, Tensor) and not hasattr(value, "__array__"):
        raise StateError(
            f"set_state_dict: {key} is a {type(value).__name__}, but must be a Tensor or an array."
        )
    try:
        tensor = value if isinstance(value, Tensor) else to_tensor(value)
    except (TypeError, ValueError):
        found = str(np.asarray(value).dtype)
    else:
        if tensor.dtype is target.dtype:
            return tensor
        found = tensor.dtype.label
        if found == target.dtype.bits_as:  # A pickle holds float8 as int8.
            return tensor.view(target.dtype)
    raise StateError(
        f"set_state_dict: {key} has dtype {found}, but the layer's has dtype {target.dtype.label}."
    )


def load_state(
    targets: Mapping[str, Tensor], state: Mapping[str, Any], use_structured_name: bool
) -> tuple[list[str], list[str]]:
    """Load ``state`` into ``targets``, and return the keys left unfilled and those left unused."""
    if not isinstance(state, Mapping):
        raise TypeError(f"set_state_dict: state_dict must be a dict, not {type(state).__name__}.")
    missing, used, writes = [], set(), []
    for path, target in targets.items():
        key = path if use_structured_name else target.name
        if key not in state:
            # PaddleNLP and PaddleX take a warning for an error unless it has these words.
            reason = f"{key} is not found in the provided dict"
        elif (value := _as_tensor(key, state[key], target)).shape != target.shape:
            reason = f"it has shape {value.shape}, but the layer's has shape {target.shape}"
        else:
            used.add(key)
            # The value may be one of the layer's own tensors, and be overwritten before its turn.
            writes.append((target, value.detach().clone() if value is state[key] else value))
            continue
        missing.append(key)
        warnings.warn(f"Skip loading for {path}: {reason}.", stacklevel=3)
    for target, value in writes:
        overwrite(target, value)
    return missing, [key for key in state if key not in used]
