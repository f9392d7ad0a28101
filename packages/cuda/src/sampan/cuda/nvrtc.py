"""Compiles kernels with NVRTC when they are first used. CuPy keeps the results on disk."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import Any

from sampan import kernels
from sampan.core.dtypes import DType
from sampan.cuda.library import library

SOURCES = Path(kernels.__file__).with_name("cuda")
OPTIONS = ("--std=c++17",)

C_TYPES = {
    DType.BOOL: "bool",
    DType.UINT8: "unsigned char",
    DType.INT8: "signed char",
    DType.INT16: "short",
    DType.INT32: "int",
    DType.INT64: "Index",
    DType.FLOAT8_E4M3FN: "Float8<3>",
    DType.FLOAT8_E5M2: "Float8<2>",
    DType.FLOAT16: "Half",
    DType.BFLOAT16: "BFloat16",
    DType.FLOAT32: "float",
    DType.FLOAT64: "double",
}


def source(file: str, **constants: DType | int) -> str:
    """Return the source that gives a file in ``csrc/cuda`` its types and constants."""
    lines = [
        f"using {name} = {C_TYPES[value]};"
        if isinstance(value, DType)
        else f"constexpr int {name} = {int(value)};"
        for name, value in constants.items()
    ]
    return "\n".join([*lines, f'#include "{file}"', ""])


def _with_headers(text: str) -> str:
    return re.sub(r'#include "(.*)"', lambda found: _file(found[1]), text)


@functools.cache
def _file(name: str) -> str:
    return _with_headers((SOURCES / name).read_text(encoding="utf-8").replace("#pragma once", ""))


def whole(text: str) -> str:
    """Return a source with its headers pasted in, so that CuPy's cache follows their changes."""
    return _file("common.h") + _with_headers(text)


@functools.cache
def _module(text: str, device: int) -> Any:
    return library(device).RawModule(code=whole(text), options=OPTIONS)


@functools.cache
def function(text: str, name: str, device: int) -> Any:
    """Return a kernel, whose ``ptr`` is the driver's handle. It is never unloaded."""
    library(device)
    return _module(text, device).get_function(name).kernel
