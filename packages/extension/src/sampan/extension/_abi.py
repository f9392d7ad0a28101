"""The host's side of ``include/sampan/abi.h``."""

from __future__ import annotations

import array
import ctypes
import itertools
import os
import struct
import threading
from collections.abc import Iterator
from typing import Any

from sampan.core import DType, Tensor, ops

ABI_VERSION = 1

_NONE, _BOOL, _INT, _FLOAT, _DTYPE, _TEXT, _LIST, _TENSOR = range(8)
_DTYPES = [dtype for dtype in DType if not dtype.is_float8]
_Endpoint = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)

_lent: dict[int, Tensor] = {}
_handles = itertools.count(1)
# By thread, since one that C++ started has no Python state between two requests.
_replies: dict[int, array.array[int]] = {}


def _words(value: Any) -> list[int]:
    if isinstance(value, Tensor):
        if not value.place.is_cpu_place():
            raise ValueError(f"a tensor is on {value.place}, but C++ operators run on the CPU.")
        if value.dtype.is_float8:
            raise ValueError(f"a tensor is {value.dtype.label}, which C++ operators do not take.")
        dense = _lent[handle := next(_handles)] = value.contiguous()
        return [
            _TENSOR,
            handle,
            dense.data_ptr(),
            _DTYPES.index(dense.dtype),
            dense.ndim,
            *dense.shape,
        ]
    if isinstance(value, (list, tuple)):
        return [_LIST, len(value), *(word for item in value for word in _words(item))]
    if isinstance(value, str):
        return [_TEXT, len(data := value.encode(errors="replace")), *data]
    if isinstance(value, float):
        return [_FLOAT, *struct.unpack("q", struct.pack("d", value))]
    if isinstance(value, DType):
        return [_DTYPE, _DTYPES.index(value)]
    return [_NONE] if value is None else [_BOOL if isinstance(value, bool) else _INT, value]


def _pack(value: Any) -> array.array[int]:
    words = _words(value)
    return array.array("q", [len(words) + 1, *words])


def _read(words: Iterator[int]) -> Any:
    if (kind := next(words)) == _NONE:
        return None
    word = next(words)
    if kind == _LIST:
        return [_read(words) for _ in range(word)]
    if kind == _TEXT:
        return bytes(itertools.islice(words, word)).decode(errors="replace")
    if kind == _FLOAT:
        return struct.unpack("d", struct.pack("q", word))[0]
    if kind == _TENSOR:
        return _lent[word].detach()
    return _DTYPES[word] if kind == _DTYPE else bool(word) if kind == _BOOL else word


def _unpack(address: int) -> Any:
    count = ctypes.c_int64.from_address(address).value
    words = iter((ctypes.c_int64 * count).from_address(address)[1:])
    value = _read(words)
    for handle in words:
        del _lent[handle]
    return value


def _serve(address: int) -> int:
    try:
        name, *arguments = _unpack(address)
        reply = _pack([True, getattr(ops, name)(*arguments)])
    except BaseException as error:  # Nothing can be raised through C++.
        reply = _pack([False, f"{type(error).__name__}: {error}"])
    _replies[threading.get_ident()] = reply
    return reply.buffer_info()[0]


_HOST = _Endpoint(_serve)


class Library:
    """A shared library of operators."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._library = library = ctypes.CDLL(os.path.abspath(path))
        found = library.sampan_abi_version() if hasattr(library, "sampan_abi_version") else None
        if found != ABI_VERSION:
            built = f"for version {found} of the ABI" if found else "against other headers"
            raise ImportError(
                f"{os.fspath(path)} was built {built}, but this Sampan has version {ABI_VERSION}. "
                "Build it again."
            )
        self._request = _Endpoint(("sampan_request", library))
        library.sampan_attach(_HOST)

    def request(self, caller: str, request: list[Any]) -> Any:
        """Return the library's answer, or raise the exception that it met."""
        message = _pack(request)
        succeeded, answer = _unpack(self._request(message.buffer_info()[0]))
        if not succeeded:
            raise RuntimeError(f"{caller}: {answer}")
        return answer
