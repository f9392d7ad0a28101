"""Paddle's own dtypes and random states in a pickle.

A ``paddle.dtype`` is stored as a number, which Paddle 2 takes from VarType and Paddle 3 from
DataType. Four numbers are in both, so the rest of the file must tell which release wrote it.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from typing import Any

from sampan.core.dtypes import DType, as_dtype
from sampan.core.random import GeneratorState
from sampan.io.errors import Malformed
from sampan.io.safe_pickle.constructors import Deferred

_NUMBERS = {
    2: {"bool": 0, "int16": 1, "int32": 2, "int64": 3, "float16": 4, "float32": 5, "float64": 6}
    | {"uint8": 20, "int8": 21, "bfloat16": 22, "complex64": 23, "complex128": 24},
    3: {"bool": 1, "uint8": 2, "int8": 3, "int16": 5, "int32": 7, "int64": 9, "float32": 10}
    | {"float64": 11, "complex64": 12, "complex128": 13, "float16": 15, "bfloat16": 16},
}
_DTYPES = {
    release: {number: as_dtype(name) for name, number in numbers.items()}
    for release, numbers in _NUMBERS.items()
}


class PaddleTypes:
    """Builds the objects of one file, and learns from them which release wrote it."""

    def __init__(self, release: int | None = None) -> None:
        self.release = release
        self.guesses: dict[DType, DType] = {}
        """Each dtype that was chosen for want of the release, with the other that it could be."""

    def find(self, module: str, name: str) -> Callable[[], Deferred] | None:
        """Return the constructor for a name in a pickle, if it is one of Paddle's."""
        builders: dict[str, Callable[[Any], Any]] = {
            "dtype": self._dtype,
            # A release calls its own numbering `dtype`, and the other's by its name.
            "DataType": lambda number: self._named(number, 3),
            "VarDesc.VarType": lambda number: self._named(number, 2),
            "GeneratorState": self._random_state,
        }
        build = builders.get(name) if module.partition(".")[0] == "paddle" else None
        return None if build is None else functools.partial(Deferred, build)

    def _named(self, number: Any, numbering: int) -> DType:
        self.release = self.release or 5 - numbering
        return _DTYPES[numbering][number]

    def _dtype(self, number: Any) -> DType:
        found = {release: known[number] for release, known in _DTYPES.items() if number in known}
        if not found:
            raise Malformed(f"it holds Paddle's dtype number {number!r:.20}, which Sampan lacks")
        if len(found) == 1:
            self.release = next(iter(found))
        if self.release is not None:
            return found[self.release]
        likely, other = (found[3], found[2]) if found[2] is DType.INT16 else (found[2], found[3])
        self.guesses[likely] = other
        return likely

    def _random_state(self, state: Any) -> GeneratorState:
        """Return a state that is fixed by Paddle's, whose own numbers Sampan does not draw."""
        _, seed, offset, *engine = state
        if engine:
            self.release = 3
            offset += zlib.crc32(bytes(list.copy(engine[0])))
        return GeneratorState(int.__index__(seed), int.__index__(offset))
