"""Saves and loads programs and their state."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

from sampan.inference import model_io, program_io, saved_model
from sampan.inference.model_io import save_inference_model
from sampan.inference.program_io import save as save_op
from sampan.io import atomic_file, open_saved, read_combined, write_combined
from sampan.io.atomic.save import PathLike
from sampan.static import Program, Variable
from sampan.static.checkpoint import (
    is_persistable,
    load,
    load_program_state,
    load_vars,
    save_vars,
    set_program_state,
)
from sampan.static.state import assign, stored_values
from sampan.static.static_mode import program_of

__all__ = [
    "deserialize_persistables",
    "deserialize_program",
    "load",
    "load_from_file",
    "load_inference_model",
    "load_program_state",
    "normalize_program",
    "save",
    "save_inference_model",
    "save_to_file",
    "serialize_persistables",
    "serialize_program",
    "set_program_state",
]

Variables = Variable | Sequence[Variable]


def save(
    program: Program, model_path: PathLike, protocol: int = 4, *, pickle_protocol: int | None = None
) -> None:
    """Save together the parameters, the other state, and the program."""
    save_op(program, model_path, protocol if pickle_protocol is None else pickle_protocol)


def load_inference_model(
    path_prefix: PathLike | None,
    executor: Any = None,
    *,
    model_filename: Any = None,
    params_filename: Any = None,
) -> list[Any]:
    """Return a saved program, the names of its inputs and its outputs. The scope gets its weights.

    Without a path, the two other arguments are the contents of the files.
    """
    if path_prefix is not None:
        files = saved_model.locate(path_prefix, model_filename, params_filename)
        return model_io.as_loaded(saved_model.SavedModel.read(files))
    program = saved_model.parse(model_filename)
    weights = saved_model.read_weights(program, params_filename or b"")
    return model_io.as_loaded(saved_model.SavedModel(program, weights))


def _serialized(
    feed_vars: Variables, fetch_vars: Variables, program: Program | None
) -> model_io.Serialized:
    feeds = model_io.variables("serialize", "feed_vars", feed_vars)
    fetches = model_io.variables("serialize", "fetch_vars", fetch_vars)
    return model_io.serialize(
        program or program_of(fetches[0]), feeds, fetches, model_io.uses_pir()
    )


def serialize_program(
    feed_vars: Variables, fetch_vars: Variables, *, program: Program | None = None
) -> bytes:
    """Return the program file that `save_inference_model` would write."""
    return _serialized(feed_vars, fetch_vars, program).program


def serialize_persistables(
    feed_vars: Variables,
    fetch_vars: Variables,
    executor: Any = None,
    *,
    program: Program | None = None,
) -> bytes:
    """Return the file of weights that `save_inference_model` would write."""
    serialized, file = _serialized(feed_vars, fetch_vars, program), io.BytesIO()
    write_combined(file, stored_values(serialized.state) | serialized.constants)
    return file.getvalue()


def deserialize_program(data: bytes) -> Program:
    """Undo `serialize_program`, or `Program.serialize_to_string`."""
    return program_io.parse_program(data)


def deserialize_persistables(program: Program, data: bytes, executor: Any = None) -> None:
    """Undo `serialize_persistables`, into the scope."""
    chosen = list(filter(is_persistable, program.list_vars()))
    assign(chosen, read_combined(data, [each.name for each in chosen]), "the data")


def normalize_program(
    program: Program,
    feed_vars: Variables,
    fetch_vars: Variables,
    *,
    skip_prune_program: bool = False,
) -> Program:
    """Return a clone for testing with only what computes ``fetch_vars`` from ``feed_vars``."""
    if not isinstance(program, Program):
        raise TypeError(f"normalize_program: expected a Program, not {type(program).__name__}.")
    names = [each.name for each in model_io.variables("normalize_program", "feed_vars", feed_vars)]
    fetches = model_io.variables("normalize_program", "fetch_vars", fetch_vars)
    clone = program.clone(for_test=True)
    return clone if skip_prune_program else clone._prune_with_input(names, fetches)


def save_to_file(path: PathLike, content: bytes) -> None:
    """Write bytes to a file, all or none."""
    if not isinstance(content, bytes):
        raise ValueError(f"save_to_file: content must be bytes, not {type(content).__name__}.")
    with atomic_file(path) as file:
        file.write(content)


def load_from_file(path: PathLike) -> bytes:
    """Return a file's bytes."""
    with open_saved(path) as file:
        return file.read()
