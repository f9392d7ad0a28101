"""Saves and loads the variables of a program, which a scope holds."""

from __future__ import annotations

import errno
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sampan import io
from sampan.io.array_bytes import Array, array_of
from sampan.io.atomic.save import PathLike
from sampan.io.programs import PROGRAM_SUFFIXES
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.program import Program, default_main_program
from sampan.static.state import assign, assign_present, stored_values

Predicate = Callable[[Variable], bool]


def is_parameter(var: Variable) -> bool:
    """Return whether a variable is a parameter."""
    return isinstance(var, Parameter)


def is_persistable(var: Variable) -> bool:
    """Return whether a variable stays in the scope between runs."""
    return var.persistable


def checked_program(program: Any) -> Program:
    """Return the Program that an argument means: a compiled one's, or for None the default."""
    chosen = default_main_program() if program is None else getattr(program, "_program", program)
    if not isinstance(chosen, Program):
        raise TypeError(f"Expected a Program, not {type(program).__name__}.")
    return chosen


def _checked(listed: Sequence[Variable]) -> list[Variable]:
    for each in listed:
        if not isinstance(each, Variable):
            raise TypeError(f"Expected a list of Variables, but it holds {each!r:.80}.")
    return list(listed)


def chosen_variables(
    program: Any, listed: Sequence[Variable] | None, predicate: Predicate | None
) -> list[Variable]:
    """Return ``listed``, or else the variables that ``predicate`` picks, by default the state."""
    if listed is not None:
        return _checked(listed)
    return list(filter(predicate or is_persistable, checked_program(program).list_vars()))


def save_vars(
    executor: Any,
    dirname: PathLike,
    main_program: Program | None = None,
    vars: Sequence[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: str | None = None,
) -> None:
    """Save ``vars``, or those that ``predicate`` picks, in a file each or all in ``filename``."""
    names = [each.name for each in chosen_variables(main_program, vars, predicate)]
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
    chosen = chosen_variables(main_program, vars, predicate)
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
        return assign(chosen_variables(program, var_list, None), _pickled(prefix), prefix)
    if executor is None and os.path.exists(model_path):
        raise ValueError(
            f"load: {os.fspath(model_path)} is from save_vars, which needs an executor."
        )
    if not os.path.isdir(model_path):
        return assign(var_list or (), _streams(model_path, var_list), os.fspath(model_path))
    chosen = chosen_variables(program, var_list, None)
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
    assign_present(chosen_variables(program, None, is_persistable), state_dict)
