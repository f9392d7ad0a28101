"""`paddle.save` and `paddle.load`, which also take programs and saved models."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any

from paddle._modes import in_dynamic_mode
from sampan import io
from sampan.core import DenseTensor, Tensor
from sampan.core.pytree import tree_leaves, tree_map
from sampan.io.array_bytes import array_of
from sampan.io.checkpoint import File
from sampan.io.programs import is_program
from sampan.io.safe_pickle.containers import map_leaves

__all__ = ["async_save", "clear_async_save_task_queue", "load", "save"]


def _with_values(obj: Any) -> Any:
    """Put the values in place of a program's variables."""
    from sampan.static import Variable

    if not any(isinstance(leaf, Variable) for leaf in tree_leaves(obj)):
        return obj
    return tree_map(lambda leaf: leaf.get_value() if isinstance(leaf, Variable) else leaf, obj)


def save(
    obj: Any,
    path: File,
    protocol: int = 4,
    *,
    use_binary_format: bool = False,
    safetensors: bool = False,
    pickle_protocol: int | None = None,
    allowed_classes: Iterable[type] = (),
) -> None:
    """Save tensors and plain data, or a Program, to a path or a file. A path gets all or nothing.

    Args:
        obj: What to save, such as a state dict.
        path: A path, or a binary file.
        protocol, pickle_protocol: The version of pickle, under either name.
        use_binary_format: Whether to store one tensor as a stream.
        safetensors: Whether to store a flat dict of tensors in that format.
        allowed_classes: Those that `load` will be given. Any other class that would load as a
            stand-in gives a warning.

    >>> paddle.save(paddle.nn.Linear(2, 3).state_dict(), "linear.pdparams")
    >>> list(paddle.load("linear.pdparams"))
    ['weight', 'bias']
    """
    if (static := sys.modules.get("sampan.static")) and isinstance(obj, static.Program):
        from sampan.inference import model_io, program_io

        is_desc = isinstance(path, (str, os.PathLike)) and os.fspath(path).endswith(".pdmodel")
        as_pir = False if is_desc and model_io.chosen_format() is None else model_io.uses_pir()
        data = program_io.serialize_program(obj, as_pir).program
        if not isinstance(path, (str, os.PathLike)):
            path.write(data)
            return
        with io.atomic_file(path) as file:
            file.write(data)
        return
    obj = obj if in_dynamic_mode() else _with_values(obj)
    options = {"use_binary_format": use_binary_format, "safetensors": safetensors}
    io.save(obj, path, pickle_protocol or protocol, allowed_classes=allowed_classes, **options)


@io.consistent
def _model_state(
    path: Any, model_filename: str | None, params_filename: str | None
) -> dict[str, Any]:
    """Return the weights of a saved model, under their keys in the layer if those were saved."""
    from sampan.inference import saved_model
    from sampan.static import checkpoint

    try:
        files = saved_model.locate(path, model_filename, params_filename)
    except FileNotFoundError as error:
        if not os.path.isdir(path):
            raise MissingFileError(
                error.errno, os.strerror(error.errno or 0), os.fspath(path)
            ) from None
        return {
            name: io.Record(x).tensor() for name, x in checkpoint.load_program_state(path).items()
        }
    weights = saved_model.read_weights(saved_model.read_program(files.program), files.weights)
    info = io.load(f"{files.weights}.info") if io.is_saved(f"{files.weights}.info") else {}
    return {info.get(name, {}).get("structured_name", name): x for name, x in weights.items()}


class MissingFileError(FileNotFoundError, ValueError):
    """There is nothing to load. Code written for Paddle catches ValueError."""


def load(
    path: File,
    *,
    model_filename: str | None = None,
    params_filename: str | None = None,
    keep_name_table: bool = False,
    return_numpy: bool = False,
    safetensors: bool = False,
    allowed_classes: Iterable[type] = (),
) -> Any:
    """Return what `save` stored, or the weights of the model that a prefix or a folder names.

    Args:
        path: A path, or a binary file.
        model_filename, params_filename: For a model's folder, the names of its files.
        keep_name_table: Whether a state dict keeps its table of the tensors' own names.
        return_numpy: Whether to give arrays in place of tensors.
        safetensors: A hint, since the contents tell the format.
        allowed_classes: The classes whose code a pickle may run. No other code that it names is.

    >>> paddle.save({"epoch": 3, "w": paddle.ones([2])}, "state.pdparams")
    >>> paddle.load("state.pdparams")["w"].tolist()
    [1.0, 1.0]
    """
    is_path = isinstance(path, (str, os.PathLike))
    if is_path and not io.is_saved(path):  # type: ignore[arg-type]
        loaded = _model_state(path, model_filename, params_filename)
        loaded = {key: array_of(x) if return_numpy else x for key, x in loaded.items()}
    elif (data := _program_in(path)) is not None:
        from sampan.inference import program_io

        return program_io.parse_program(data, path if is_path else "The file")
    else:
        options = {"return_numpy": return_numpy, "keep_name_table": keep_name_table}
        loaded = io.load(path, allowed_classes=allowed_classes, **options)
    if in_dynamic_mode():
        return loaded
    return map_leaves(loaded, lambda x: DenseTensor(x) if isinstance(x, Tensor) else x)


def _program_in(source: File) -> bytes | None:
    """Return the rest of a file if that is a program, and otherwise leave the file as it was."""
    if isinstance(source, (str, os.PathLike)):
        with io.open_saved(source) as file:
            return _program_in(file)
    if not (hasattr(source, "seekable") and source.seekable()):
        return None
    start, head = source.tell(), source.read(256)
    source.seek(start)
    return source.read() if is_program(head) else None


def async_save(
    obj: Any, path: File, protocol: int = 4, sync_other_task: bool = False, **configs: Any
) -> None:
    """Do `save`. The file is whole when this returns, so there is never a task to wait for."""
    save(obj, path, protocol, **configs)


def clear_async_save_task_queue() -> None:
    """Return at once, since `async_save` leaves nothing to do."""
