"""Inputs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle import _lazy
from paddle.base.core import VarDesc
from paddle.fluid._adapting import builds
from paddle.fluid.reader import PyReader
from paddle.static._py_func import py_func
from sampan import io, static
from sampan.core import Tensor, ops, unique_name
from sampan.core.dispatch.modes import using_mode
from sampan.core.dtypes import DTypeLike

__all__ = ["create_py_reader_by_data", "data", "double_buffer", "load", "py_reader", "read_file"]


@builds
def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: DTypeLike = "float32",
    lod_level: int = 0,
    type: Any = None,
    stop_gradient: bool = True,
) -> static.Variable:
    """Declare an input, with a batch axis in front unless ``shape`` has an unknown size.

    Feeds are not checked against it.

    Args:
        name: Its key in a feed.
        shape: A list of sizes, with -1 for an unknown one.
        append_batch_size: False adds no batch axis.
        dtype: A dtype or its name.
        lod_level: How many levels of sequences the rows form.
        type: Only the default, a dense tensor, is offered.
        stop_gradient: Whether it takes no gradient.

    >>> paddle.enable_static()
    >>> list(paddle.fluid.layers.data("features", [13]).shape)
    [-1, 13]
    >>> paddle.disable_static()
    """
    if type not in (None, VarDesc.VarType.LOD_TENSOR):
        raise ValueError(f"data: type is {type!r}, but only tensors can be fed. Leave it out.")
    if append_batch_size and all(size is not None and size >= 0 for size in shape):
        shape = [-1, *shape]
    variable = static.data(name, shape, dtype, lod_level)
    variable.need_check_feed, variable.stop_gradient = False, stop_gradient
    return variable


def create_py_reader_by_data(
    capacity: int,
    feed_list: Sequence[static.Variable],
    name: str | None = None,
    use_double_buffer: bool = True,
) -> PyReader:
    """Return a loader that feeds these variables in each run, once it is started."""
    return PyReader(feed_list, capacity, use_double_buffer, iterable=False)


def py_reader(
    capacity: int,
    shapes: Sequence[Sequence[int | None]],
    dtypes: Sequence[DTypeLike],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> PyReader:
    """Return such a loader with variables of its own, which `read_file` gives."""
    fields = zip(shapes, dtypes, lod_levels or [0] * len(shapes), strict=True)
    variables = [
        data(unique_name.generate(name or "py_reader"), shape, False, dtype, levels)
        for shape, dtype, levels in fields
    ]
    return create_py_reader_by_data(capacity, variables, name, use_double_buffer)


def read_file(reader: PyReader) -> Any:
    """Return the variable that a loader feeds, or a list of several."""
    variables = reader._variables
    return variables[0] if len(variables) == 1 else list(variables)


def double_buffer(reader: PyReader, place: Any = None, name: str | None = None) -> PyReader:
    """Return ``reader``. Buffering is a hint."""
    return reader


@builds
def load(out: Tensor, file_path: str, load_as_fp16: bool | None = None) -> None:
    """Have each run read into ``out`` a file that `save_vars` wrote. It must exist already."""
    folder, name = os.path.split(os.path.abspath(file_path))

    def read() -> Any:
        array = io.read_variables(folder, [name])[name].tensor().numpy()
        return array.astype("float16") if load_as_fp16 else array

    with using_mode(None):
        first = read()
    ops.assign(py_func(read, [], ops.empty(first.shape, first.dtype)), out)


__getattr__, __dir__ = _lazy.attach(__name__)
