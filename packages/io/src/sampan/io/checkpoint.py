"""Checkpoints: tensors, state dicts and any nest of them with plain data, as Paddle stores them."""

from __future__ import annotations

import collections
import contextlib
import os
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from sampan.core import DenseTensor, Tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.places import as_place
from sampan.core.tensor import placed
from sampan.io.array_bytes import Array, Reader, array_of, as_tensor
from sampan.io.atomic.save import PathLike, atomic_file
from sampan.io.atomic.snapshot import open_saved
from sampan.io.errors import CONSTRUCTOR_ERRORS, reporting_damage
from sampan.io.safe_pickle.constructors import NamedArray, portable_reduce, require_plain_data
from sampan.io.safe_pickle.containers import map_leaves
from sampan.io.safe_pickle.dry_run import check_loadable
from sampan.io.safe_pickle.unpickler import HOLDS_OBJECTS, by_name, unpickle
from sampan.io.safetensors import is_safetensors, read_safetensors, write_safetensors
from sampan.io.tensor_stream import Record, read_only_record, write_record

File: TypeAlias = "PathLike | BinaryIO"

NAME_TABLE, _SPLIT_TABLE = "StructuredToParameterName@@", "UnpackBigParamInfor@@"
# Protocols 2 and 3 cannot hold 4 GB in one piece.
_LARGEST_PIECE = 2**30 - 1
_TENSORS = (Tensor, DenseTensor)
_DICTS = (dict, collections.OrderedDict)
_ONLY_NUMPYS = ("uint32", "uint64", "float128", "complex256")


def _pickled_array(value: Any) -> Array:
    """Do `array_of`, with float8 as int8 bits, which is how Paddle pickles it."""
    array = array_of(value)
    return array.view(np.int8) if array.dtype.name.startswith("float8") else array


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, _TENSORS):
            return tuple, ((getattr(obj, "name", ""), _pickled_array(obj)),)
        if type(obj) is np.ndarray:
            # Unlike NumPy's own spelling, this one means the same in all its versions.
            return np.ndarray, ((0,), "b"), array_of(obj).__reduce__()[2]
        return portable_reduce(obj)


def _has_tensor(nest: Any) -> bool:
    items = nest.values() if isinstance(nest, dict) else nest
    return (
        any(map(_has_tensor, items))
        if isinstance(nest, (dict, list, tuple))
        else isinstance(nest, _TENSORS)
    )


def _is_state_dict(obj: Any) -> bool:
    return isinstance(obj, dict) and all(
        isinstance(value, _TENSORS) or (isinstance(value, dict) and not _has_tensor(value))
        for value in obj.values()
    )


def _split(state: dict[Any, Any]) -> dict[Any, Any]:
    pieces, table = {}, {}
    for key, value in state.items():
        if isinstance(value, np.ndarray) and value.nbytes > _LARGEST_PIECE:
            step, flat = _LARGEST_PIECE // value.itemsize, value.reshape(-1)
            starts = enumerate(range(0, flat.size, step))
            parts = {f"{key}@@.{number}": flat[at : at + step] for number, at in starts}
            table[key] = {"OriginShape": value.shape, "slices": list(parts)}
            pieces.update(parts)
        else:
            pieces[key] = value
    return {**pieces, _SPLIT_TABLE: table} if table else state


def check_protocol(protocol: Any) -> None:
    """Raise unless Paddle can read this pickle protocol."""
    if type(protocol) is not int or not 2 <= protocol <= 4:
        raise ValueError(f"save: the pickle protocol is {protocol!r}, but must be 2, 3 or 4.")


def write_pickle(file: BinaryIO, obj: Any, protocol: int) -> None:
    """Write ``obj`` as it is, but for cutting a dict's arrays that are too large."""
    _Pickler(file, protocol).dump(_split(obj) if protocol < 4 and isinstance(obj, dict) else obj)


@contextlib.contextmanager
def _opened(caller: str, target: File, open_path: Callable[[Any], Any]) -> Iterator[BinaryIO]:
    if not isinstance(target, (str, os.PathLike)):
        if not hasattr(target, "write" if caller == "save" else "read"):
            raise ValueError(f"{caller}: expected a path or a binary file, not {target!r:.80}.")
        yield target
    elif not os.path.basename(target) or os.path.isdir(target):
        raise ValueError(f"{caller}: {os.fspath(target)!r} names a folder, and not a file.")
    else:
        with open_path(target) as file:
            yield file


def save(
    obj: Any,
    path: File,
    protocol: int = 4,
    *,
    use_binary_format: bool = False,
    safetensors: bool = False,
    allowed_classes: Iterable[type] = (),
) -> None:
    """Save tensors and plain data to a path, whole or not at all, or write them to a file.

    ``use_binary_format`` stores one tensor as a stream, and ``safetensors`` a flat dict of them.
    What `load` could not read is refused. A class that would load as a stand-in gives a
    warning, unless it is in ``allowed_classes``.
    """
    check_protocol(protocol)
    if use_binary_format and not isinstance(obj, _TENSORS):
        raise ValueError(f"save: the binary format holds one tensor, not a {type(obj).__name__}.")
    if safetensors and not (
        isinstance(obj, Mapping)
        and all(isinstance(x, (*_TENSORS, np.ndarray)) for x in obj.values())
    ):
        raise ValueError("save: the safetensors format holds a flat dict of tensors, and no more.")
    stand_ins = check_loadable(obj, protocol)
    if needed := ", ".join(sorted(stand_ins - by_name(allowed_classes).keys())):
        warnings.warn(
            "save: some objects will load as stand-ins without methods, unless load is given "
            f"allowed_classes=[{needed}]. Give save the same list to silence this.",
            stacklevel=3,
        )
    with _opened("save", path, atomic_file) as file, using_mode(None):
        if stand_ins:
            file.write(pickle.dumps(HOLDS_OBJECTS, 2).removesuffix(b"q\x00.") + pickle.POP)
        if use_binary_format:
            write_record(
                file, Record(array_of(obj), obj.lod() if isinstance(obj, DenseTensor) else [])
            )
        elif safetensors:
            write_safetensors(file, {key: array_of(value) for key, value in obj.items()})
        elif _is_state_dict(obj):
            names = {key: value.name for key, value in obj.items() if isinstance(value, Tensor)}
            state = {k: _pickled_array(v) if isinstance(v, _TENSORS) else v for k, v in obj.items()}
            write_pickle(file, {**state, NAME_TABLE: names}, protocol)
        else:
            write_pickle(file, obj, protocol)


def _join(state: dict[Any, Any]) -> None:
    """Put cut arrays together again, freeing each piece as soon as it is copied."""
    for key, cut in require_plain_data(state.pop(_SPLIT_TABLE, {})).items():
        sizes = [require_plain_data(state[name]).size for name in dict.fromkeys(cut["slices"])]
        whole, end = np.empty(sum(sizes), state[cut["slices"][0]].dtype), 0
        for name, size in zip(cut["slices"], sizes, strict=True):
            whole[end : end + size], end = state.pop(name), end + size
        state[key] = whole.reshape(cut["OriginShape"])


def read_object(source: File, allowed_classes: Iterable[type] = (), values: bool = True) -> Any:
    """Return a file's contents, with arrays as they are stored and named ones as `NamedArray`."""
    label = os.fspath(source) if isinstance(source, (str, os.PathLike)) else "The file"
    with _opened("load", source, open_saved) as file, reporting_damage(label, *CONSTRUCTOR_ERRORS):
        reader = Reader(file)
        if is_safetensors(head := reader.peek(9)):
            return read_safetensors(reader)
        if head[0] == 0:
            return read_only_record(reader)
        obj = unpickle(reader, allowed_classes, values)
        if type(obj) in _DICTS:
            _join(obj)
        return map_leaves(obj, lambda leaf: leaf)


def _tensor(array: Array, name: Any) -> Any:
    if array.dtype.kind in "OSUMm" or array.dtype.name in _ONLY_NUMPYS:
        return array
    tensor = placed(as_tensor(array), as_place(None))
    if name and isinstance(name, str):
        tensor.name = name
    return tensor


def load(
    path: File,
    *,
    return_numpy: bool = False,
    keep_name_table: bool = False,
    allowed_classes: Iterable[type] = (),
) -> Any:
    """Return what `save` stored, in any format, with tensors or else NumPy arrays.

    No code that a pickle names is run, but that of ``allowed_classes``.
    """
    obj, kinds = read_object(path, allowed_classes), set[type]()

    def note(leaf: Any) -> Any:
        kinds.add(type(leaf))
        return leaf

    map_leaves(obj, note)
    table = obj.get(NAME_TABLE) if type(obj) in _DICTS else None
    names = {id(obj.get(key)): name for key, name in table.items()} if type(table) is dict else {}
    if table is not None and not keep_name_table:
        del obj[NAME_TABLE]

    def convert(leaf: Any) -> Any:
        if type(leaf) in (NamedArray, Record):
            return leaf.array if return_numpy else _tensor(leaf.array, getattr(leaf, "name", ""))
        # Beside named tensors, an array was an array when it was saved.
        is_tensor = type(leaf) is np.ndarray and not (NamedArray in kinds or return_numpy)
        return _tensor(leaf, names.get(id(leaf))) if is_tensor else leaf

    with using_mode(None):
        return map_leaves(obj, convert)
