"""The other spellings of arguments that Paddle 3.3 accepts, most of them PyTorch's."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from sampan.core.ops.inplace import write_inplace
from sampan.core.tensor import Tensor

__all__ = ["call_respelled"]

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
    "indices_or_sections": ("num_or_indices",),
    "lambd": ("threshold",),
    "min_val": ("min",),
    "max_val": ("max",),
}
# Given ``dim``, PyTorch's functions of these names return something else.
_UNLIKE_PYTORCH = ("max", "min", "median", "nanmedian", "sort", "split", "unique")


def call_respelled(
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
