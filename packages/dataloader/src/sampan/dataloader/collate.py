"""Turns samples into a batch of arrays, and those into tensors."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sampan.core import DType, Tensor, to_tensor
from sampan.core.dlpack import from_dlpack

Array: TypeAlias = "np.ndarray[Any, Any]"
# Returns at least the given number of bytes.
Allocate: TypeAlias = "Callable[[int], Array]"

# From this size, stacking an array while it is in the cache repays a Python call for each.
_LARGE_SAMPLE_BYTES = 1 << 14
_TENSOR_DTYPES = frozenset(dtype.numpy for dtype in DType if not dtype.bits_as)


class _Row(NamedTuple):
    """Stands in a sample for an array that is in its batch already."""

    batch: Array
    position: int


class Stacker:
    """Moves each sample's large arrays into the batch at once, so the next reuses their memory."""

    def __init__(self, count: int, allocate: Allocate) -> None:
        self._count, self._allocate = count, allocate
        self.batches: dict[tuple[Any, ...], Array] = {}

    def absorb(self, value: Any, position: int, path: tuple[Any, ...] = ()) -> Any:
        """Return the sample at ``position`` for `collate`, with stand-ins for what was moved."""
        kind = type(value)
        if kind is tuple or kind is list:
            return [self.absorb(each, position, (*path, key)) for key, each in enumerate(value)]
        if kind is dict:
            return {key: self.absorb(each, position, (*path, key)) for key, each in value.items()}
        array = value._array() if kind is Tensor else value
        if type(array) is not np.ndarray or array.nbytes < _LARGE_SAMPLE_BYTES:
            return value
        if position == 0 and array.dtype in _TENSOR_DTYPES:
            memory = self._allocate(self._count * array.nbytes)
            self.batches[path] = np.ndarray((self._count, *array.shape), array.dtype, memory)
        batch = self.batches.get(path)
        if batch is None or batch.shape[1:] != array.shape or batch.dtype != array.dtype:
            return value
        batch[position] = array
        return _Row(batch, position)


def _ragged(path: str, what: str, values: Sequence[Any]) -> ValueError:
    odd = next(position for position, value in enumerate(values) if value != values[0])
    return ValueError(
        f"Cannot make a batch of sample{path}: its {what} is {values[0]} in the batch's first "
        f"sample and {values[odd]} at position {odd}. Make them equal, or pass a collate_fn."
    )


def _kind(value: Any) -> str:
    if isinstance(value, (np.ndarray, _Row, Tensor, numbers.Number, np.bool_)):
        return "numeric"
    if isinstance(value, (str, bytes)):
        return "text"
    if isinstance(value, Mapping):
        return "dict"
    return "list" if isinstance(value, Sequence) else type(value).__name__


def _stack(column: Sequence[Any], types: set[type], path: str) -> Array:
    if types == {_Row}:
        return column[0].batch  # type: ignore[no-any-return]
    if _Row in types:
        column = [each.batch[each.position] if type(each) is _Row else each for each in column]
    if any(issubclass(each, Tensor) for each in types):
        column = [each._array() if isinstance(each, Tensor) else each for each in column]
    try:
        return np.array(column)
    except ValueError:
        raise _ragged(path, "shape", [list(np.shape(each)) for each in column]) from None


def collate(column: Sequence[Any], path: str = "", keep_tensors: bool = False) -> Any:
    """Return the batch of the values that the samples have at ``path``."""
    first, types = column[0], set(map(type, column))
    kind = _kind(first)
    if len(types) > 1 and any(_kind(each) != kind for each in column):
        raise _ragged(path, "type", [_kind(each) for each in column])
    if kind == "numeric":
        array = _stack(column, types, path)
        return as_tensors(array, True) if keep_tensors and isinstance(first, Tensor) else array
    if kind == "text":
        return list(column)
    if kind == "list":
        if len(set(map(len, column))) > 1:
            raise _ragged(path, "length", [len(each) for each in column])
        fields = enumerate(zip(*column, strict=True))
        return [collate(field, f"{path}[{key}]", keep_tensors) for key, field in fields]
    if kind == "dict":
        if any(each.keys() != first.keys() for each in column):
            raise _ragged(path, "set of keys", [set(each) for each in column])
        return {
            key: collate([each[key] for each in column], f"{path}[{key!r}]", keep_tensors)
            for key in first
        }
    raise TypeError(
        f"Cannot make a batch of sample{path}: its type is {kind}, but must be an array, a tensor, "
        "a number, a string, a list or a dict. Pass a collate_fn for other types."
    )


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack the samples' arrays, tensors and numbers, field by field, and list their strings."""
    if len(batch) == 0:
        raise ValueError("default_collate_fn: the batch has no samples.")
    return collate(batch, keep_tensors=True)


def default_convert_fn(batch: Any) -> Any:
    """Return a sample that is a batch already, with its tuples as lists."""
    return map_arrays(lambda array: array, batch)


def map_arrays(function: Callable[[Any], Any], batch: Any) -> Any:
    """Apply ``function`` to the arrays and tensors in a nest, which becomes lists and dicts."""
    if isinstance(batch, (np.ndarray, Tensor)):
        return function(batch)
    if isinstance(batch, (list, tuple)):
        return [map_arrays(function, each) for each in batch]
    if isinstance(batch, Mapping):
        return {key: map_arrays(function, each) for key, each in batch.items()}
    return batch


def as_tensors(batch: Any, is_owned: bool) -> Any:
    """Turn a batch's numeric arrays into tensors: without a copy, if nobody else holds them."""

    def convert(array: Array | Tensor) -> Any:
        if isinstance(array, Tensor):
            return to_tensor(array)
        if is_owned and array.dtype in _TENSOR_DTYPES and array.flags.carray:
            return from_dlpack(array)
        return array if array.dtype.kind in "OSUMm" or array.dtype.names else to_tensor(array)

    return map_arrays(convert, batch)
