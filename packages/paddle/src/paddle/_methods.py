"""The Tensor methods that Paddle has beyond those of the ops."""

from __future__ import annotations

import functools
import importlib
import itertools
import math
import types
from collections.abc import Callable
from typing import Any

from paddle import _keywords, _synonyms
from sampan.core import DType, Tensor, is_tensor, ops
from sampan.core.arguments import IntsLike, as_shape
from sampan.core.ops.assertions import reported_as
from sampan.core.ops.inplace import require_editable, write_inplace
from sampan.core.tensor import method

_NOT_METHODS = (
    "as_tensor",
    "asarray",
    "concatenate",
    "from_numpy",
    "ger",
    "positive",
    "range",
    "row_stack",
)
_CONVERSIONS = {
    **{dtype.label: dtype for dtype in DType},
    "byte": DType.UINT8,
    "char": DType.INT8,
    "short": DType.INT16,
    "int": DType.INT32,
    "long": DType.INT64,
    "half": DType.FLOAT16,
    "float": DType.FLOAT32,
    "double": DType.FLOAT64,
    "cfloat": DType.COMPLEX64,
    "cdouble": DType.COMPLEX128,
}
_LAZY = {
    "linalg": "cholesky cholesky_inverse cholesky_solve cond corrcoef cov eig eigvals eigvalsh "
    "householder_product inverse lstsq lu lu_unpack matrix_power multi_dot ormqr pca_lowrank pinv "
    "qr slogdet solve svd_lowrank",
    "signal": "istft stft",
    "sparse.creation": "to_sparse_coo to_sparse_csr",
}


def _device_name(x: Tensor) -> str:
    """The name of the device that holds the elements, such as "cpu" or "cuda:0".

    >>> paddle.ones([2]).cpu().device
    'cpu'
    """
    return "cpu" if x.place.is_cpu_place() else f"cuda:{x._device}"


_PROPERTIES: dict[str, Callable[[Tensor], Any]] = {
    "device": _device_name,
    "is_cuda": lambda x: x.place.is_gpu_place(),
    "itemsize": lambda x: x.dtype.itemsize,
    "layout": lambda x: "NCHW",
    "type": lambda x: getattr(
        importlib.import_module("paddle.base.core").VarDesc.VarType,
        "SELECTED_ROWS" if x.is_selected_rows() else "LOD_TENSOR",
    ),
    "grad_fn": lambda x: None if x.is_leaf else x._node,
}


class _Block:
    """Gives every tensor a ``block``, which initializers and optimizers' hooks are called with."""

    def __get__(self, x: Tensor | None, owner: type | None = None) -> Any:
        if x is None:
            return self
        from sampan.static import default_main_program

        return default_main_program().global_block()


def _converting(dtype: DType) -> Callable[[Tensor], Tensor]:
    def convert(x: Tensor) -> Tensor:
        """Return the tensor in the dtype of this name."""
        return x.astype(dtype)

    return convert


def _loading(module: str, name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return getattr(importlib.import_module(f"paddle.{module}"), name)(*args, **kwargs)

    call.__doc__ = f"Do `paddle.{module}.{name}`."
    return call


@method
def type_as(x: Tensor, other: Tensor) -> Tensor:
    """Return ``x`` in the dtype of ``other``."""
    return x.astype(other.dtype)


@method
def stride(x: Tensor, dim: int | None = None) -> Any:
    """Return the strides, or the one of ``dim``."""
    return x.strides if dim is None else x.strides[dim]


@method
def get_device(x: Tensor) -> int:
    """Return the number of the GPU, or -1."""
    return x._device


@method
def split_with_sizes(x: Tensor, split_sizes: IntsLike, dim: int = 0) -> list[Tensor]:
    """Do `split`, giving views."""
    ends = [0, *itertools.accumulate(part.shape[dim] for part in ops.split(x, split_sizes, dim))]
    return [ops.slice(x, [dim], [start], [end]) for start, end in itertools.pairwise(ends)]


@method
def apply(x: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """Return ``func(x)``."""
    return func(x)


@method
def apply_(x: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """Store ``func(x)`` in ``x``, and return it."""
    return write_inplace("apply_", x, func(x.clone()))


@method
def resize_(x: Tensor, shape: IntsLike, fill_zero: bool = False, name: str | None = None) -> Tensor:
    """Keep as many of the first elements as fit ``shape``. New ones are always zeros."""
    sizes = as_shape("resize_", shape)
    flat = ops.concat(
        [x.detach().flatten(), ops.zeros([max(math.prod(sizes) - x.size, 0)], x.dtype)]
    )
    x.data = flat[: math.prod(sizes)].reshape(sizes)
    return x


@method
def set_(
    x: Tensor,
    source: Tensor | None = None,
    shape: IntsLike | None = None,
    stride: IntsLike | None = None,
    offset: int = 0,
    name: str | None = None,
) -> Tensor:
    """Make ``x`` a view, without history, of the memory that ``source`` lies in, or else empty.

    The arguments are those of `as_strided`. By default the layout is that of ``source``, and a
    new ``shape`` is in row-major order.
    """
    require_editable("set_", x)
    if source is None:
        view = x.new_zeros([0])
    elif not isinstance(source, Tensor) or source.dtype is not x.dtype:
        found = source.dtype.label if isinstance(source, Tensor) else type(source).__name__
        raise ValueError(f"set_: source must be a Tensor of {x.dtype.label}, not {found}.")
    else:
        sizes = source._shape if shape is None else as_shape("set_", shape)
        dense = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        usual = source._strides if shape is None else dense
        with reported_as("set_", ValueError):
            view = ops.as_strided(
                source.detach(), sizes, usual if stride is None else stride, offset
            )
    stops = x.stop_gradient
    x.detach_().data, x.stop_gradient = view, stops
    return x


@method
def _copy_to(x: Tensor, place: Any, blocking: bool = True) -> Tensor:
    return x.to(place)


@method
def _to(x: Tensor, device: Any = None, dtype: Any = None, blocking: bool | None = None) -> Tensor:
    """Do `to` in place."""
    x.data = x.detach().to(device=device, dtype=dtype)
    return x


@method
def _md5sum(x: Tensor) -> str:
    import hashlib

    return hashlib.md5(x.numpy().tobytes(), usedforsecurity=False).hexdigest()


@method
def _numel(x: Tensor) -> int:
    return int(x.size)


@method
def _share_buffer_to(x: Tensor, other: Tensor) -> None:
    other.data = x.detach()


@method
def reconstruct_from_(x: Tensor, other: Tensor) -> None:
    """Share the memory of ``other``, and take its shape and dtype."""
    x.data = other.detach()


@method
def _grad_ivar(x: Tensor) -> Tensor | None:
    return x.grad


def _attach() -> None:
    for name in {*_synonyms.__all__} - {*_NOT_METHODS}:
        method(getattr(_synonyms, name), name)
    for name, same in {"clamp_": "clip_", "mul_": "multiply_", "get_strides": "stride"}.items():
        method(getattr(Tensor, same), name)
    method(is_tensor)
    method(Tensor._clear_dataptr, "_clear_data", "_clear")
    for name, dtype in _CONVERSIONS.items():
        method(_converting(dtype), name)
    for module, names in _LAZY.items():
        for name in names.split():
            method(_loading(module, name), name)
    for name, read in _PROPERTIES.items():
        setattr(Tensor, name, property(read))
    setattr(Tensor, "block", _Block())  # noqa: B010 (The class does not declare it.)
    # Sparse tensors, and a sparse embedding's gradient, answer otherwise.
    for kind in ("dense", "dist", "selected_rows", "sparse", "sparse_coo", "sparse_csr"):
        method(functools.partialmethod(lambda _, answer: answer, kind == "dense"), f"is_{kind}")  # type: ignore[type-var]
    for name, member in list(vars(Tensor).items()):
        if name[0] != "_" and type(member) is types.FunctionType and member.__defaults__:
            setattr(Tensor, name, _keywords.respelled(member))


_attach()
