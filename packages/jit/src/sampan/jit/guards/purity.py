"""The allow-list: code that depends on nothing but its arguments, and changes nothing else.

What is missing here costs speed and nothing more, since a function that can reach it runs eagerly.
"""

from __future__ import annotations

import builtins
import collections
import functools
import itertools
import math
import numbers
import operator
import types
from typing import Any

import numpy as np

from sampan import core
from sampan.core import DType, Tensor, dtypes, ops
from sampan.core.dispatch.op import Op
from sampan.core.places import Place, available_places
from sampan.core.pytree import PLAIN
from sampan.jit.trace_rules import is_framework

_OPS = (
    *("sampan.core.ops", "sampan.core.linalg", "sampan.core.fft", "sampan.nn.ops"),
    *("sampan.core.signal", "sampan.core.dispatch.modes"),
    *("sampan.core.conversion", "sampan.core.grad_mode", "sampan.core.shape"),
    *("sampan.nn.functional", "paddle._synonyms", "paddle._keywords", "paddle.nn.functional"),
)
# These call methods and read attributes of the objects that they get, so their names count.
_OBJECT_CODE = (
    *("sampan.nn.layers", "sampan.nn.layer", "sampan.nn.tree", "paddle._layer_methods"),
    *("sampan.nn.hooks", "sampan.vision.models", "sampan.distribution", "collections"),
    "sampan.nn.weight_only",
)
_INERT_BASES = frozenset({"abc", "typing", "enum", "argparse", "sampan.kernels._native"})
STATIC_FUNCTION_MODULE = "sampan.jit.static_function"
LISTED_MODULES = frozenset({*_OPS, *_OBJECT_CODE, *_INERT_BASES})
"""A test fails if one of these has moved."""


def _members(module: Any, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split()]


def _public(module: Any, but: str = "") -> list[Any]:
    skipped = but.split()
    return [x for name, x in vars(module).items() if name[0] != "_" and name not in skipped]


# `type` and `id` are left out because they tell a traced tensor from a real one.
_BUILTINS = """abs all any bin bool bytes callable chr complex dict divmod enumerate filter float
    format frozenset getattr hasattr hex int isinstance issubclass iter len list map max min next
    object ord pow range repr reversed round set slice sorted str sum super tuple zip"""
_NUMPY = """all any arange argmax argmin argsort around array array_equal asarray broadcast_to clip
    concatenate cumprod cumsum diag dot dtype expand_dims eye finfo full full_like hstack iinfo
    linspace max mean meshgrid min ndarray ones ones_like outer prod repeat reshape round sort
    squeeze stack sum tile transpose tril triu vstack where zeros zeros_like"""
_PURE = {
    id(each): each
    for each in (
        *_members(builtins, _BUILTINS),
        *(x for x in vars(builtins).values() if isinstance(x, type) and issubclass(x, Exception)),
        *_public(math),
        *_public(itertools),
        *_public(operator, but="attrgetter methodcaller"),
        *_members(numbers, "Number Complex Real Integral"),
        *_members(collections, "OrderedDict defaultdict deque"),
        *_members(functools, "partial reduce"),
        *_members(np, _NUMPY),
        *(x for x in vars(np).values() if isinstance(x, np.ufunc)),
        *np.sctypeDict.values(),
        *_members(core, "Tensor DType is_tensor get_default_dtype"),
        *_members(dtypes, "finfo iinfo"),
        *(types.SimpleNamespace, tuple.__new__, object.__new__, Ellipsis, NotImplemented),
    )
}

# What a traced tensor does as a real one would, besides ops.
_TENSOR_NAMES = """shape size dtype dim ndim ndimension element_size itemsize numpy tolist item
    stop_gradient requires_grad requires_grad_ trainable detach data type_as split_with_sizes bool
    uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 byte char short int long half
    float double"""
TENSOR_MEMBERS = frozenset(_TENSOR_NAMES.split())
_SPECIAL_ALLOWED = frozenset(
    {*dir(int), *dir(list), *dir(dict), "__call__", "__name__", "__matmul__", "__getattr__"}
) - {"__class__", "__dir__", "__getattribute__", "__getstate__", "__reduce__", "__reduce_ex__"}
# The ways out of the built-in types that traced code can make for itself.
_ESCAPES = frozenset(
    {"base", "cr_frame", "ctypes", "dump", "gi_code", "gi_frame", "mro", "setflags", "tofile"}
)


def _is_under(module: str | None, packages: tuple[str, ...]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def is_immutable(thing: Any) -> bool:
    """Return whether ``thing`` can neither change nor lead to anything that can."""
    kind = type(thing)
    is_scalar = issubclass(kind, (np.number, np.bool_)) and kind.__module__ == "numpy"
    return kind in PLAIN or is_scalar or issubclass(kind, (np.dtype, DType, Place))


def is_pure(thing: Any) -> bool:
    """Return whether ``thing`` is an op, or a listed function or type of Python's or NumPy's."""
    return id(thing) in _PURE or issubclass(type(thing), Op)


def is_trusted(module: str | None) -> bool:
    """Return whether this module's code has no effects but ops, and edits of its arguments."""
    return _is_under(module, _OPS + _OBJECT_CODE)


def handles_objects(module: str | None) -> bool:
    """Return whether this library module's code may use the attributes of what it is given."""
    return _is_under(module, _OBJECT_CODE) or (is_framework(module) and not _is_under(module, _OPS))


def is_inert_base(kind: type) -> bool:
    """Return whether inheriting from this library class adds no behavior that has effects."""
    return is_pure(kind) or kind.__module__ in _INERT_BASES


def module_of(member: Any) -> str | None:
    """Return the name of the module whose code a function, a property or an object runs."""
    member = member.fget if type(member) is property else member
    if type(member) is types.FunctionType:
        return member.__globals__.get("__name__") or "__main__"
    return (member if issubclass(type(member), type) else type(member)).__module__


def is_allowed_attribute(name: str) -> bool:
    """Return whether code may take this attribute from something that could be a tensor."""
    if name.startswith("__") and name.endswith("__"):
        return name in _SPECIAL_ALLOWED
    if name in ("place", "device"):
        return len(available_places()) == 1
    members = (vars(kind)[name] for kind in core.Parameter.__mro__ if name in vars(kind))
    if (member := next(members, None)) is None and not hasattr(Tensor, name):
        return name not in _ESCAPES
    member = getattr(member, "__wrapped__", member) if is_framework(module_of(member)) else member
    return name in TENSOR_MEMBERS or is_pure(member) or _is_under(module_of(member), _OPS)


def is_own_method(name: str) -> bool:
    """Return whether Sampan's code may use the member of Tensor that has this name."""
    return name.startswith("_") or name in TENSOR_MEMBERS or hasattr(ops, name)
