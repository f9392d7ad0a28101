"""Turns a library into a module of functions."""

from __future__ import annotations

import inspect
import keyword
import os
import re
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sampan.core import ops
from sampan.core.ops.inplace import is_recorded, write_inplace
from sampan.extension._abi import Library
from sampan.extension._build import PathLike, build, get_build_directory
from sampan.extension._declarations import Declaration
from sampan.extension._operators import CustomOp, gradient_targets, map_tensors, tensors_of
from sampan.kernels import _native


def _op(
    library: Library, levels: Mapping[int, Declaration], level: int, is_checked: bool = True
) -> CustomOp:
    """Return the op at ``level``, with its gradient, and that one's, where they are declared."""
    own, backward = levels[level], levels.get(level + 1)
    targets = range(len(own.inputs)) if backward is None else gradient_targets(own, backward)
    op = CustomOp(
        library, own, [at for at in range(len(own.inputs)) if at not in targets], is_checked
    )
    if backward is not None:
        op.differentiate_by(_op(library, levels, level + 1))
    return op


def _parameter(name: str) -> inspect.Parameter:
    name = re.sub(r"\W|^(?=\d)", "_", name.lower())
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(f"{name}_" if keyword.iskeyword(name) else name, kind)


def _entry(library: Library, levels: Mapping[int, Declaration]) -> Callable[..., Any]:
    """Return the function that users call."""
    declared, checked = levels[0], _op(library, levels, 0)
    # As in Paddle, only a graph needs the functions of inference.
    eager = checked if min(declared.arities) >= 0 else _op(library, levels, 0, is_checked=False)
    signature = inspect.Signature(
        [_parameter(each[0]) for each in (*declared.inputs, *declared.attributes)]
    )

    def call(*args: Any, **kwargs: Any) -> Any:
        given, count = signature.bind(*args, **kwargs).args, len(declared.inputs)
        inputs: list[Any] = [
            [] if x is None and slot.is_list and slot.is_optional else x
            for slot, x in zip(declared.inputs, given, strict=False)
        ]
        settings = [
            each.convert(declared.name, x)
            for each, x in zip(declared.attributes, given[count:], strict=True)
        ]
        op, operands = eager if _native.get_mode() is None else checked, list(inputs)
        if is_recorded(*(x for each in inputs for x in tensors_of(each))):
            # The gradient may need the old values, which are about to be overwritten.
            for at in declared.in_place.values():
                operands[at] = map_tensors(inputs[at], ops.clone)
        results = op.grouped(op(*operands, *settings), inputs)
        for at, slot in enumerate(declared.outputs):
            if slot.name in declared.in_place:
                target = given[declared.in_place[slot.name]]
                for x, value in zip(tensors_of(target), tensors_of(results[at]), strict=True):
                    write_inplace(declared.name, x, value)
                results[at] = target
        return results[0] if len(results) == 1 else results

    call.__name__ = call.__qualname__ = declared.name
    vars(call)["__signature__"] = signature
    return call


def open_library(path: PathLike, name: str = "custom_ops") -> types.ModuleType:
    """Return a module with a function for each operator in a built library."""
    library, module = Library(path), types.ModuleType(name)
    by_name: dict[str, dict[int, Declaration]] = {}
    for number, fields in enumerate(library.request(name, [])):
        declared, levels = Declaration.parse(number, fields), by_name.setdefault(fields[0], {})
        if levels.setdefault(declared.level, declared) is not declared:
            raise ValueError(f"{os.fspath(path)} declares {declared.name} twice.")
    for op_name, levels in by_name.items():
        if sorted(levels) != list(range(len(levels))):
            raise ValueError(f"{levels[max(levels)].name} is the gradient of an undeclared op.")
        setattr(module, op_name, _entry(library, levels))
    module.__file__ = os.fspath(path)
    vars(module)["__all__"] = list(by_name)
    return module


def load(
    name: str,
    sources: Sequence[PathLike],
    extra_cxx_cflags: Iterable[str] | None = None,
    extra_cuda_cflags: Iterable[str] | None = None,
    extra_ldflags: Iterable[str] | None = None,
    extra_include_paths: Iterable[PathLike] | None = None,
    extra_library_paths: Iterable[PathLike] | None = None,
    build_directory: PathLike | None = None,
    verbose: bool = False,
) -> types.ModuleType:
    """Compile ``sources`` unless that build is cached, and return the module of their operators.

    ``extra_cuda_cflags`` is for ``.cu`` files, which are left out with a warning.
    """
    if not name.isidentifier():
        raise ValueError(f"load: name is {name!r}, but must be the name of a module.")
    linking = [*library_flags(extra_library_paths or ()), *(extra_ldflags or ())]
    folder = Path(build_directory or get_build_directory(), name)
    return open_library(
        build(sources, folder, extra_include_paths or (), extra_cxx_cflags or (), linking, verbose),
        name,
    )


def library_flags(folders: Iterable[PathLike]) -> list[str]:
    """Return the flags that find libraries in ``folders``, when linking and when loading."""
    return [flag + os.path.abspath(folder) for folder in folders for flag in ("-L", "-Wl,-rpath,")]
