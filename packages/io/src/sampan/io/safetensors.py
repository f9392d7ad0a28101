"""Flat dicts of arrays in the safetensors format."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from sampan.io.array_bytes import Array, Reader
from sampan.io.errors import Malformed

# The library maps the file, and what has been read counts as memory until it is closed.
_MOST_MAPPED = 1 << 26
# The library gives these only as bytes.
_RAW = {"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}
if np.__version__ < "2":
    _RAW["BF16"] = "bfloat16"


def is_safetensors(head: bytes) -> bool:
    """Return whether a file that starts with ``head`` has a length and then JSON."""
    return head[4:9] == b"\0\0\0\0{"


def _library() -> Any:
    importlib.import_module("ml_dtypes")  # Teaches NumPy bfloat16.
    return importlib.import_module("safetensors")


def _read_raw(path: str) -> dict[str, Array]:
    """Return the arrays whose dtypes the library cannot give."""
    with open(path, "rb") as file:
        return {
            name: np.frombuffer(each["data"], _RAW[each["dtype"]]).reshape(each["shape"])
            for name, each in _library().deserialize(file.read())
            if each["dtype"] in _RAW
        }


def _read_path(path: str) -> dict[str, Array]:
    library, arrays = _library(), dict[str, Array]()
    try:
        with library.safe_open(path, "np") as file:
            names = sorted(file.keys(), reverse=True)
            raw = {name for name in names if file.get_slice(name).get_dtype() in _RAW}
        if raw:
            arrays = _read_raw(path)
            names = [name for name in names if name not in raw]
        while names:
            with library.safe_open(path, "np") as file:
                mapped = 0
                while names and mapped < _MOST_MAPPED:
                    array = arrays[names[-1]] = file.get_tensor(names[-1])
                    mapped += array.nbytes
                    names.pop()
    except library.SafetensorError as error:
        raise Malformed(f"it is truncated or corrupt ({error})") from None
    return arrays


def read_safetensors(reader: Reader) -> dict[str, Array]:
    """Return the arrays in the rest of a file."""
    path = getattr(reader.file, "name", None)
    if isinstance(path, (str, os.PathLike)) and reader.file.tell() == 0:
        return _read_path(os.fspath(path))
    import tempfile

    with tempfile.NamedTemporaryFile() as copy:
        copy.write(reader.read(reader.left))
        copy.flush()
        return _read_path(copy.name)


def write_safetensors(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    """Write ``arrays``. A uint16 one is taken for bfloat16, as everywhere in Paddle."""
    if "__metadata__" in arrays:
        raise ValueError("save: the safetensors format keeps the key '__metadata__' for itself.")
    _library()
    plain = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    typed = {key: x.view("bfloat16") if x.dtype == np.uint16 else x for key, x in plain.items()}
    file.write(importlib.import_module("safetensors.numpy").save(typed))
