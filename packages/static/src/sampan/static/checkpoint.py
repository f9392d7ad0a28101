"""Saves and loads the variables of a program, which a scope holds."""

from __future__ import annotations

import errno
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sampan import io
from sampan.core import Scope, Tensor, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.io.array_bytes import Array
from sampan.io.atomic.save import PathLike
from sampan.io.checkpoint import array_of
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.program import Program
from sampan.static.scope import global_scope
from sampan.static.static_mode import default_main_program

Predicate = Callable[[Variable], bool]


def is_parameter(var: Variable) -> bool:
    """Return whether a variable is a parameter."""
    return isinstance(var, Parameter)


def is_persistable(var: Variable) -> bool:
    """Return whether a variable stays in the scope between runs."""
    return var.persistable


def _program(program: Any) -> Program:
    chosen = default_main_program() if program is None else getattr(program, "_program", program)
    if not isinstance(chosen, Program):
        raise TypeError(f"Expected a Program, not {type(program).__name__}.")
    return chosen


def _checked(listed: Sequence[Variable]) -> list[Variable]:
    for each in listed:
        if not isinstance(each, Variable):
            raise TypeError(f"Expected a list of Variables, but it holds {each!r:.80}.")
    return list(listed)


def _chosen(
    program: Any, listed: Sequence[Variable] | None, predicate: Predicate | None
) -> list[Variable]:
    if listed is not None:
        return _checked(listed)
    return list(filter(predicate or is_persistable, _program(program).list_vars()))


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


def save_vars(
    executor: Any,
    dirname: PathLike,
    main_program: Program | None = None,
    vars: Sequence[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: str | None = None,
) -> None:
    """Save ``vars``, or those that ``predicate`` picks, in a file each or all in ``filename``."""
    names = [each.name for each in _chosen(main_program, vars, predicate)]
    io.write_variables(dirname, stored_values(names), filename)


def load_vars(
    executor: Any,
    dirname: PathLike,
    main_program: Program | None = None,
    vars: Sequence[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: str | None = None,
) -> None:
    """Load what `save_vars` saved: all of it, or on an error none."""
    chosen = _chosen(main_program, vars, predicate)
    records = io.read_variables(dirname, [each.name for each in chosen], filename)
    assign(chosen, records, os.fspath(dirname))


def _prefix(model_path: PathLike) -> str:
    text = os.fspath(model_path)
    suffixes = (".pdparams", ".pdopt", *PROGRAM_SUFFIXES)
    return next((text.removesuffix(each) for each in suffixes if text.endswith(each)), text)


@io.consistent
def _pickled(prefix: str) -> dict[str, Any]:
    state = {}
    for path in filter(io.is_saved, [f"{prefix}.pdparams", f"{prefix}.pdopt"]):
        if not isinstance(loaded := io.load(path, return_numpy=True), dict):
            raise ValueError(f"{path} holds a {type(loaded).__name__}, and not a program's state.")
        state.update(loaded)
    return state


@io.consistent
def _streams(path: PathLike, listed: Sequence[Variable] | None) -> dict[str, io.Record]:
    """Read what `save_vars` wrote. Without a list, a folder's other files are skipped."""
    names = None if listed is None else [each.name for each in _checked(listed)]
    if not os.path.isdir(path):
        if not io.is_saved(path):
            raise FileNotFoundError(errno.ENOENT, "There is no saved state", os.fspath(path))
        if names is None:
            raise ValueError(
                f"{os.fspath(path)} holds no names, so var_list must give its variables."
            )
        return io.read_combined(path, names)
    records = {} if names is None else io.read_variables(path, names)
    for name in io.list_saved(path) if names is None else ():
        with io.open_saved(path, name) as file:
            is_stream = not any(file.read(4))
        records.update(io.read_variables(path, [name]) if is_stream else {})
    return records


def load(
    program: Program,
    model_path: PathLike,
    executor: Any = None,
    var_list: Sequence[Variable] | None = None,
) -> None:
    """Load ``var_list``, or all state, from what `save` or `save_vars` saved.

    An error loads none.
    """
    prefix = _prefix(model_path)
    if io.is_saved(f"{prefix}.pdparams"):
        return assign(_chosen(program, var_list, None), _pickled(prefix), prefix)
    if executor is None and os.path.exists(model_path):
        raise ValueError(
            f"load: {os.fspath(model_path)} is from save_vars, which needs an executor."
        )
    if not os.path.isdir(model_path):
        return assign(var_list or (), _streams(model_path, var_list), os.fspath(model_path))
    chosen = _chosen(program, var_list, None)
    found = [each for each in chosen if var_list or io.is_saved(model_path, each.name)]
    if missing := [each.name for each in chosen if not io.is_saved(model_path, each.name)]:
        warnings.warn(f"load: {os.fspath(model_path)} has no value for {missing}.", stacklevel=2)
    assign(found, _streams(model_path, found), os.fspath(model_path))


def load_program_state(
    model_path: PathLike, var_list: Sequence[Variable] | None = None
) -> dict[str, Array]:
    """Return as arrays by name what `save` or `save_vars` saved."""
    prefix = _prefix(model_path)
    if io.is_saved(f"{prefix}.pdparams"):
        return _pickled(prefix)
    records = _streams(model_path, var_list)
    return {name: array_of(record.array) for name, record in records.items()}


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Give the program's variables the values that ``state_dict`` has: all, or on an error none."""
    state = _chosen(program, None, is_persistable)
    assign([each for each in state if each.name in state_dict], state_dict, "the state")
    if unused := sorted(state_dict.keys() - {each.name for each in state}):
        warnings.warn(f"set_program_state: the program has no use for {unused}.", stacklevel=2)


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


PROGRAM_SUFFIXES = (".json", ".pdmodel")
