"""The aliases of keyword arguments that Paddle 3.3 accepts, most of them PyTorch's."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Collection, Iterable
from typing import Any

from sampan.core import Tensor
from sampan.core.arguments import require_tensors
from sampan.core.dispatch.op import Op
from sampan.core.ops.inplace import write_inplace

# These take a shape as a list, or as several sizes.
_SHAPED = ("empty", "ones", "rand", "randn", "zeros")
# Each alias, and the parameters that it may stand for.
_ALIASES = {
    "input": ("x", "arr", "logit"),
    "x": ("input",),
    "tensor": ("x",),
    "tensors": ("x", "input", "inputs"),
    "other": ("y",),
    **dict.fromkeys(["mat2", "vec2", "exponent", "end"], ("y",)),
    **dict.fromkeys(["mat1", "batch1", "A"], ("x",)),
    **dict.fromkeys(["batch2", "B"], ("y",)),
    "target": ("label",),
    "dim": ("axis", "axes"),
    "dims": ("axis", "axes", "repeat_times", "perm"),
    "axis": ("dim",),
    "dim0": ("axis0",),
    "dim1": ("axis1",),
    "dim2": ("axis2",),
    "start_dim": ("start_axis",),
    "end_dim": ("stop_axis",),
    "keepdims": ("keepdim",),
    "size": ("shape",),
    "sizes": ("shape",),
    "eps": ("epsilon",),
    "ord": ("p",),
    "index": ("indices",),
    "src": ("values", "value", "y"),
    "source": ("value",),
    "steps": ("num",),
    **dict.fromkeys(["indices_or_sections", "num_or_sections"], ("num_or_indices",)),
    "lambd": ("threshold",),
    "min_val": ("min",),
    "max_val": ("max",),
}
# Given ``dim``, PyTorch's functions of these names return something else.
_UNLIKE_PYTORCH = ("max", "min", "median", "nanmedian", "sort", "split", "unique")


def _call_with_aliases(
    function: Callable[..., Any],
    names: Collection[str],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Call ``function``, whose parameters are ``names``, with keywords that are not all its own.

    Besides the aliases, ``out`` and ``inplace`` say where to store the result, and ``device`` and
    ``requires_grad`` set it up.
    """
    label, own, extra = function.__name__, {}, {}
    if "ddof" in kwargs and "unbiased" in names:
        return _call_for_numpy(function, args, **kwargs)
    for key, value in kwargs.items():
        name = (
            key
            if key in names
            else next((n for n in _ALIASES.get(key, ()) if n in names and n not in kwargs), None)
        )
        if name is not None and name not in own and not (key == "dim" and label in _UNLIKE_PYTORCH):
            own[name] = value
        elif key in ("out", "inplace", "device", "requires_grad", "pin_memory"):
            extra[key] = value
        else:
            raise TypeError(f"{label}() got an unexpected keyword argument {key!r}")
    result = function(*args, **own)
    if device := "gpu_pinned" if extra.get("pin_memory") else extra.get("device"):
        result = result.to(device)
    out = [*args, *own.values()][0] if extra.get("inplace") else extra.get("out")
    if isinstance(out, Tensor):
        result = _store(label, out, result)
    elif out is not None:
        result = tuple(_store(label, *pair) for pair in zip(out, result, strict=True))
    return result.requires_grad_() if extra.get("requires_grad") else result


def _call_for_numpy(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    ddof: int,
    axis: Any = None,
    dtype: Any = None,
    out: Tensor | None = None,
    keepdims: bool = False,
) -> Tensor:
    """Call `var` or `std` with the arguments that NumPy's functions pass to those methods."""
    if ddof not in (0, 1):
        raise ValueError(f"{function.__name__}: ddof is {ddof}, but must be 0 or 1.")
    (x,) = args
    result: Tensor = function(x if dtype is None else x.astype(dtype), axis, bool(ddof), keepdims)
    return result if out is None else _store(function.__name__, out, result)


def _store(label: str, out: Tensor, value: Tensor) -> Tensor:
    if out.shape != value.shape:
        out.data = value.detach().astype(out.dtype).clone()
    return write_inplace(label, out, value)


# Ops are not wrapped, which would slow every call.
Op.keyword_fallback = _call_with_aliases


@functools.cache
def respelled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return ``function``, able to take aliases. An op can already."""
    if type(function) is not types.FunctionType:
        return function
    code = function.__code__
    if code.co_flags & 0x08:  # It has **kwargs, so any name may be its own.
        return function
    names = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            if kwargs and not names.issuperset(kwargs):
                return _call_with_aliases(function, names, args, kwargs)
            return function(*args, **kwargs)
        except AttributeError:
            # Checking only now keeps good calls quick.
            given = dict(zip(inspect.signature(function).parameters, args, strict=False)) | kwargs
            wanted = function.__annotations__
            tensors = {name: x for name, x in given.items() if wanted.get(name) == "Tensor"}
            require_tensors(function.__name__, **tensors)
            raise

    def call_with_sizes(*args: Any, **kwargs: Any) -> Any:
        return (
            call(args, **kwargs)
            if len(args) > 1 and type(args[1]) is int
            else call(*args, **kwargs)
        )

    return functools.wraps(function)(call_with_sizes if function.__name__ in _SHAPED else call)


def respell(namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Replace the functions ``names`` of a module with their `respelled` forms."""
    for name in sorted(names, key=lambda name: getattr(namespace[name], "__name__", "") != name):
        namespace[name] = function = respelled(namespace[name])
        if type(function) is types.FunctionType:
            # Pickle looks a function up in its module, which for a wrapper is the wrapped one's.
            home = vars(sys.modules[function.__module__])
            if home.get(function.__qualname__) is not function:
                function.__module__, function.__qualname__ = namespace["__name__"], name
