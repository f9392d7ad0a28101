"""Reads and writes the values that a scope holds for a program's variables."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from sampan import io
from sampan.core import Scope, Tensor, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.io.array_bytes import array_of
from sampan.static.ir.variable import Variable
from sampan.static.scope import global_scope


def assign(variables: Sequence[Variable], values: Mapping[str, Any], source: object) -> None:
    """Give each variable its value, or none of them if one is missing or does not fit."""
    tensors = {}
    for each in variables:
        if each.name not in values:
            raise RuntimeError(f"{source} has no value for the variable {each.name}.")
        value = values[each.name]
        with using_mode(None):
            tensor = value.tensor() if isinstance(value, io.Record) else to_tensor(array_of(value))
            # What is 0-D now had the shape [1] before Paddle 2.5.
            tensor = tensor.reshape(each.shape) if {*tensor.shape, *each.shape} == {1} else tensor
        if not shapes_match(tensor.shape, each.shape) or tensor.dtype is not each.dtype:
            raise RuntimeError(
                f"{each.name} is {each.dtype.label}{each.shape} in the program, but "
                f"{tensor.dtype.label}{tensor.shape} in {source}."
            )
        tensors[each.name] = tensor
    restore(tensors)


def assign_present(variables: Sequence[Variable], values: Mapping[str, Any]) -> None:
    """Assign the variables that have a value, and warn of the values that have no variable."""
    assign([each for each in variables if each.name in values], values, "the state")
    if unused := sorted(values.keys() - {each.name for each in variables}):
        warnings.warn(f"set_program_state: the program has no use for {unused}.", stacklevel=3)


def stored_values(names: Sequence[str], scope: Scope | None = None) -> dict[str, Tensor]:
    """Return what a scope, by default the global one, holds under ``names``."""
    slots = {name: (scope or global_scope()).find_var(name) for name in names}
    for name, slot in slots.items():
        if slot is None or not slot.is_initialized():
            raise RuntimeError(f"{name} is not initialized. Run the startup program first.")
    return {name: slot.get_tensor()._tensor for name, slot in slots.items() if slot}


def restore(tensors: Mapping[str, Tensor], scope: Scope | None = None) -> None:
    """Put tensors in a scope, which takes over their memory unless it has its own."""
    with using_mode(None):
        for name, tensor in tensors.items():
            held = (
                (scope or global_scope()).find_var(name) or (scope or global_scope()).var(name)
            ).get_tensor()
            held.set(tensor) if held._is_initialized() else held._tensor._use_memory_of(tensor)
