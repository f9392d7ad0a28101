"""Compiles the sources in ``csrc/cuda`` with NVRTC when they are first used, and launches them."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sampan import kernels
from sampan.core.tensor import Tensor
from sampan.cuda.arrays import Array, fault_record
from sampan.cuda.library import library

SOURCES = Path(kernels.__file__).with_name("cuda")
OPTIONS = ("--std=c++17",)

# As in common.h. This many blocks fill any GPU, and kernels loop over the rest.
_THREADS, _MOST_BLOCKS = 128, 1 << 16


class Kernel(NamedTuple):
    """Stands in for an op's body, on inputs that are not empty and hold no float64 or complex."""

    run: Callable[..., Any]
    accepts: Callable[[Sequence[Tensor]], bool]


KERNELS: dict[str, Kernel] = {}


def kernel(run: Callable[..., Any]) -> Callable[..., Any]:
    """Make ``run`` the kernel of the op with its name."""
    KERNELS[run.__name__] = Kernel(run, lambda _: True)
    return run


def with_headers(text: str) -> str:
    """Return a source with its headers pasted in, so that CuPy's cache follows their changes."""
    return re.sub(r'#include "(.*)"', lambda found: source_of(found[1]), text)


@functools.cache
def source_of(file: str) -> str:
    """Return the whole text of a file in ``csrc/cuda``."""
    return with_headers((SOURCES / file).read_text(encoding="utf-8").replace("#pragma once", ""))


@functools.lru_cache(maxsize=1024)
def _module(source: str) -> Any:
    return library().RawModule(code=source, options=OPTIONS)


def numbers(values: Iterable[int]) -> Any:
    """Return integers as a struct that a kernel takes by value."""
    items = list(values)
    return np.array([(items,)], [("of", "int64", (len(items),))])


def _argument(given: Any) -> Any:
    return (
        np.int64(given)
        if isinstance(given, int)
        else np.float32(given)
        if isinstance(given, float)
        else given
    )


def launch(source: str, name: str, threads: int, *arguments: Any) -> None:
    """Start a kernel on about ``threads`` threads. Python's numbers go as int64 and float32."""
    if threads:
        blocks = min(-(-threads // _THREADS), _MOST_BLOCKS)
        _module(source).get_function(name)((blocks,), (_THREADS,), tuple(map(_argument, arguments)))


def per_element(file: str, name: str, count: int, *arguments: Any) -> None:
    """Start a kernel that has a thread for each of ``count`` elements."""
    launch(source_of(file), name, count, *arguments)


def per_group(file: str, name: str, count: int, *arguments: Any) -> None:
    """Start a kernel that has a block for each of ``count`` groups."""
    launch(source_of(file), name, count * _THREADS, *arguments)


def dense(array: Array, dtype: str = "float32") -> Array:
    """Return ``array`` as kernels take it."""
    return array.astype(dtype, "C", copy=False)


def faults(array: Array) -> Array:
    """Return the record of faults on the device of ``array``."""
    return fault_record(array.device.id)
