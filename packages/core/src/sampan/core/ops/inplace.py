"""Edits a tensor in place, and keeps its history and that of its views true.

An edit computes its result out of place, copies it into the tensor's memory and hands the tensor
the result's history. So in-place ops need no rules of their own.

Edits are counted, and a backward pass refuses a saved tensor that has had one. Other writes, such
as `set_value` and an optimizer's step, are not: as in Paddle, the pass reads the new values.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.core.conversion import to_tensor
from sampan.core.dispatch.shape_inference import can_broadcast
from sampan.core.grad_mode import is_grad_enabled
from sampan.core.ops.complex import as_complex, as_real
from sampan.core.ops.copy import astype, clone, overwrite
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.shape import flatten, reshape, reshape_like, squeeze, transpose, unsqueeze
from sampan.core.tensor import Tensor, method

__all__ = ["flatten_", "reshape_", "squeeze_", "transpose_", "unsqueeze_"]


def is_recorded(*values: object) -> bool:
    """Return whether an op on ``values`` would be recorded for autograd."""
    return is_grad_enabled() and any(
        isinstance(value, Tensor) and not value.stop_gradient and value.dtype.is_differentiable
        for value in values
    )


def _addresses(x: Tensor) -> np.ndarray[Any, Any]:
    x = _as_real_pairs(x.detach())
    grids = np.indices(x._shape, sparse=True)
    offsets = sum((grid * stride for grid, stride in zip(grids, x._strides, strict=True)), start=0)
    return np.asarray(x.data_ptr() + offsets * x.dtype.itemsize)


def _positions(view: Tensor, base: Tensor) -> Tensor:
    """Return the index of each element of ``view`` in the flattened ``base``."""
    addresses = _addresses(base).ravel()
    order = np.argsort(addresses)
    return to_tensor(order[np.searchsorted(addresses, _addresses(view), sorter=order)])


def _as_real_pairs(x: Tensor) -> Tensor:
    """Return ``x`` in real numbers, which lets a real view find its place in a complex base."""
    return as_real(x) if x.dtype.is_complex else x


def _from_real_pairs(reals: Tensor, x: Tensor) -> Tensor:
    return reshape_like(as_complex(reals.reshape([-1, 2])) if x.dtype.is_complex else reals, x)


@method
def _rederive(view: Tensor) -> None:
    """Take the view's history from its base again. Dispatch asks for this after an edit."""
    base = view._base
    assert base is not None
    reals = take_at(flatten(_as_real_pairs(base)), [_positions(view, base)], (0,))
    view._use_history_of(_from_real_pairs(reals, view.detach()))


def require_disjoint(name: str, x: Tensor) -> None:
    """Raise if elements of ``x`` may share an address, as overlapping windows do."""
    if not x._is_initialized() or x.is_contiguous():
        return
    reach = 1
    for stride, size in sorted(zip(map(abs, x._strides), x._shape, strict=True)):
        if size > 1 and stride < reach:
            raise ValueError(
                f"{name}: a view of shape {x.shape} and strides {x.strides} may overlap itself, so "
                "this edit of it is ambiguous. Edit its source, or a clone."
            )
        reach += (size - 1) * stride


def require_editable(name: str, x: Tensor) -> None:
    """Raise if recording an edit of ``x`` would cut a leaf off from its gradient."""
    if x.is_leaf and is_recorded(x):
        raise ValueError(
            f"{name}: a leaf tensor with stop_gradient=False cannot be edited inplace. Edit it "
            "under no_grad, or edit a clone."
        )


def inherit_history(name: str, x: Tensor, value: Tensor) -> None:
    """Record that the elements of ``x``, and so those in its base, now come from ``value``.

    A base that is a leaf and takes gradients stays one, as in Paddle.
    """
    require_editable(name, x)
    if (base := x._base) is not None and not (base.is_leaf and is_recorded(base)):
        edited = put_at(
            flatten(_as_real_pairs(base)), [_positions(x, base)], _as_real_pairs(value), (0,)
        )
        base._use_history_of(_from_real_pairs(edited, base))
    x._use_history_of(value)


def write_inplace(name: str, x: Tensor, value: Tensor) -> Tensor:
    """Give ``x`` the elements and the history of ``value``, and return it."""
    if value._shape != x._shape:
        raise ValueError(f"{name}: the result has shape {value.shape}, but x has shape {x.shape}.")
    if value.dtype.kind > x.dtype.kind:
        raise TypeError(
            f"{name}: the result has dtype {value.dtype.label}, which x cannot hold in "
            f"{x.dtype.label}."
        )
    value = astype(value, x.dtype)
    if has_history := is_recorded(x, value):
        require_editable(name, x)
        require_disjoint(name, x)
    x._back_up_saved()
    overwrite(x, value)
    x._count_edit()
    if has_history:
        inherit_history(name, x, value)
    return x


def _as_inplace_method(
    function: Callable[..., Tensor], edit: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    functools.update_wrapper(edit, function, assigned=["__module__"], updated=[])
    edit.__name__ = edit.__qualname__ = f"{function.__name__}_"
    edit.__doc__ = f"Do `{function.__name__}` in place, and return the edited tensor."
    return method(edit)


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Return the form of ``function`` that stores its result in its first argument.

    It is named with a trailing underscore, and is also a method of Tensor.
    """

    def edit(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if is_recorded(x, *args, *kwargs.values()):
            # The rules may need the old values, which are about to be overwritten.
            old = clone(x)
            return write_inplace(
                edit.__name__, x, function(old, *(old if a is x else a for a in args), **kwargs)
            )
        return write_inplace(edit.__name__, x, function(x, *args, **kwargs))

    return _as_inplace_method(function, edit)


def in_place_view(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Like `in_place`, for a function that changes only the shape and the strides."""

    def edit(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        require_editable(edit.__name__, x)
        view = function(x, *args, **kwargs)
        if is_recorded(x):
            x._use_history_of(view)
        x._use_layout_of(view)
        return x

    return _as_inplace_method(function, edit)


flatten_ = in_place_view(flatten)
reshape_ = in_place_view(reshape)
squeeze_ = in_place_view(squeeze)
transpose_ = in_place_view(transpose)
unsqueeze_ = in_place_view(unsqueeze)


@method
def set_value(x: Tensor, value: Any) -> None:
    """Overwrite the elements with those of a tensor or an array, without recording it.

    A later backward pass through a graph that saved ``x`` reads the new values.

    Args:
        value: A tensor or an array of the same shape and dtype.

    >>> x = paddle.zeros([2])
    >>> x.set_value(paddle.ones([2]))
    >>> x.tolist()
    [1.0, 1.0]
    """
    source = value if isinstance(value, Tensor) else to_tensor(value)
    if source._shape != x._shape:
        raise ValueError(
            f"set_value: {x.name} has shape {x.shape}, but the value has shape {source.shape}."
        )
    if source.dtype is not x.dtype:
        raise ValueError(
            f"set_value: {x.name} has dtype {x.dtype.label}, but the value has dtype "
            f"{source.dtype.label}. Convert it with astype."
        )
    overwrite(x, source)


@method
def copy_(x: Tensor, other: Tensor, blocking: bool = True) -> Tensor:
    """Overwrite the elements with those of ``other``, broadcast and converted to fit.

    As in Paddle, this is not recorded, like `set_value`. ``blocking`` is a hint.
    """
    if not isinstance(other, Tensor):
        raise TypeError(f"copy_: other must be a Tensor, not {type(other).__name__}.")
    if not can_broadcast(other._shape, x._shape):
        raise ValueError(f"copy_: other has shape {other.shape}, which does not fit {x.shape}.")
    overwrite(x, astype(other.detach(), x.dtype))
    return x
