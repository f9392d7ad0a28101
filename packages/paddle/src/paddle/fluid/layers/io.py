"""Inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle import _lazy
from paddle.fluid._adapting import builds
from paddle.fluid.reader import PyReader
from sampan import static
from sampan.core import unique_name
from sampan.core.dtypes import DTypeLike

__all__ = ["create_py_reader_by_data", "data", "double_buffer", "py_reader", "read_file"]


@builds
def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: DTypeLike = "float32",
    lod_level: int = 0,
    type: None = None,
    stop_gradient: bool = True,
) -> static.Variable:
    """Declare an input, with a batch axis in front unless ``shape`` has an unknown size.

    Feeds are not checked against it.
    """
    if type is not None:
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


__getattr__, __dir__ = _lazy.attach(__name__)
