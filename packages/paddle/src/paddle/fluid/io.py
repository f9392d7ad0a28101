"""Paddle 1.8's ways to save, to load and to read data. Programs are written as ProgramDesc."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddle import _lazy
from paddle.fluid._adapting import builds
from paddle.fluid.reader import DataLoader, PyReader
from sampan import io
from sampan.dataloader import default_collate_fn
from sampan.dataloader.readers import *
from sampan.inference import model_io
from sampan.inference.convert.fluid_dialect import for_paddle_1
from sampan.inference.program_io import save as save_op
from sampan.io.atomic.save import PathLike
from sampan.static import Program, Variable, checkpoint, default_main_program
from sampan.static.checkpoint import (
    is_parameter,
    is_persistable,
    load,
    load_program_state,
    load_vars,
    set_program_state,
)
from sampan.static.checkpoint import save_vars as save_to_files
from sampan.static.state import stored_values

__all__ = [
    "get_program_parameter",
    "get_program_persistable_vars",
    "load",
    "load_inference_model",
    "load_params",
    "load_persistables",
    "load_program_state",
    "load_vars",
    "save",
    "save_inference_model",
    "save_params",
    "save_persistables",
    "save_vars",
    "set_program_state",
]


def is_belong_to_optimizer(var: Variable) -> bool:
    """Return whether a variable is state, but no parameter."""
    return is_persistable(var) and not is_parameter(var)


def get_program_parameter(program: Program) -> list[Variable]:
    """Return the parameters."""
    return list(filter(is_parameter, program.list_vars()))


def get_program_persistable_vars(program: Program) -> list[Variable]:
    """Return all the variables that stay in the scope between runs."""
    return list(filter(is_persistable, program.list_vars()))


def save_vars(
    executor: Any,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Sequence[Variable] | None = None,
    predicate: Any = None,
    filename: str | None = None,
) -> bytes | None:
    """Save ``vars``, or those that ``predicate`` picks, in a file each or all in ``filename``.

    With neither a folder nor a file, return that file's bytes.
    """
    if dirname is not None or filename is not None:
        save_to_files(executor, dirname or ".", main_program, vars, predicate, filename)
        return None
    with tempfile.TemporaryDirectory() as folder:
        save_to_files(executor, folder, main_program, vars, predicate, "params")
        return Path(folder, "params").read_bytes()


def _of_kind(
    function: Callable[..., Any], predicate: checkpoint.Predicate, kind: str
) -> Callable[..., Any]:
    def apply(
        executor: Any,
        dirname: PathLike | None,
        main_program: Program | None = None,
        filename: str | None = None,
    ) -> Any:
        return function(executor, dirname, main_program, None, predicate, filename)

    apply.__name__ = apply.__qualname__ = function.__name__.replace("vars", kind)
    apply.__doc__ = f"Call `{function.__name__}` on a program's {kind}."
    return apply


save_params = _of_kind(save_vars, is_parameter, "params")
load_params = _of_kind(load_vars, is_parameter, "params")
save_persistables = _of_kind(save_vars, is_persistable, "persistables")
load_persistables = _of_kind(load_vars, is_persistable, "persistables")


def save(program: Program, model_path: PathLike, pickle_protocol: int = 2) -> None:
    """Save together the parameters, the other state, and the program."""
    save_op(program, model_path, pickle_protocol, as_pir=False)


def save_inference_model(
    dirname: PathLike,
    feeded_var_names: str | Sequence[str],
    target_vars: Variable | Sequence[Variable],
    executor: Any,
    main_program: Program | None = None,
    model_filename: str | None = None,
    params_filename: str | None = None,
    export_for_deployment: bool = True,
    program_only: bool = False,
) -> list[str]:
    """Save what computes ``target_vars`` from the named inputs, and return the outputs' names.

    The weights get a file each, or ``params_filename``. ``export_for_deployment`` is a hint.
    """
    program = getattr(main_program, "_program", main_program) or default_main_program()
    names = [feeded_var_names] if isinstance(feeded_var_names, str) else feeded_var_names
    feeds = [program.global_block().var(name) for name in names]
    fetches = model_io.variables("save_inference_model", "target_vars", target_vars)
    serialized = model_io.serialize(program, feeds, fetches, as_pir=False)
    with io.atomic_files(dirname) as files:
        files.write(model_filename or "__model__", for_paddle_1(serialized.program))
        if not program_only:
            if model_filename and model_filename.endswith(".pdmodel"):
                model_io.remove_programs(
                    files, model_filename.removesuffix(".pdmodel"), [".pdmodel"]
                )
            weights = stored_values(serialized.state) | serialized.constants
            io.write_variables(files, weights, params_filename)
            if params_filename != "__params__":
                files.remove("__params__")  # An earlier save's would be found first.
    return [model_io.output_name(at) for at in range(len(fetches))]


@builds
def load_inference_model(
    dirname: PathLike | None,
    executor: Any,
    model_filename: Any = None,
    params_filename: Any = None,
    pserver_endpoints: None = None,
) -> list[Any]:
    """Return a saved program, the names of its inputs and its outputs.

    The scope gets its weights. Without a folder, the two files' bytes stand for their names.
    """
    if pserver_endpoints is not None:
        raise NotImplementedError("load_inference_model: parameter servers are not offered.")
    names = {"model_filename": model_filename, "params_filename": params_filename}
    if dirname is not None:
        return model_io.load_inference_model(dirname, executor, **names)
    if not all(isinstance(content, bytes) for content in names.values()):
        raise ValueError("load_inference_model: without a dirname, give the bytes of both files.")
    with tempfile.TemporaryDirectory() as folder:
        for name, content in names.items():
            Path(folder, name).write_bytes(content)
        return model_io.load_inference_model(folder, executor, **{name: name for name in names})


def get_parameter_value(para: Variable, executor: Any) -> Any:
    """Return what the scope holds for a parameter, as an array."""
    if not is_parameter(para):
        raise AssertionError(f"get_parameter_value: {para!r} is not a parameter.")
    return np.array(para.get_value())


def get_parameter_value_by_name(name: str, executor: Any, program: Program | None = None) -> Any:
    """Do `get_parameter_value` for a parameter of a program, by default the main one."""
    return get_parameter_value(
        (program or default_main_program()).global_block().var(name), executor
    )


__getattr__, __dir__ = _lazy.attach(__name__)
