"""The functions on tensors. The module is also a function, which makes one.

Args:
    data, dtype: As in `to_tensor`.
    device: Where to put it, by default on the current device.
    requires_grad: The opposite of ``stop_gradient``.
    pin_memory: Whether to put it in pinned host memory.

>>> paddle.tensor([1.0, 2.0], requires_grad=True).stop_gradient
False
"""

from __future__ import annotations

import builtins
import functools
import sys
import types
from typing import TYPE_CHECKING, Any

from paddle import _keywords, _lazy, _methods, _synonyms, version
from paddle._synonyms import *
from sampan.core import Tensor, is_tensor, ops, to_tensor
from sampan.core.arguments import IntsLike
from sampan.core.dtypes import DTypeLike
from sampan.core.ops import *
from sampan.core.ops.random import uniform_
from sampan.core.places import CUDAPinnedPlace, PlaceLike, as_place, using_device

if not TYPE_CHECKING:
    __all__ = ["Tensor", "is_tensor", "to_tensor", *ops.__all__, *_synonyms.__all__]
    _keywords.respell(globals(), __all__)

if int(version.major) < 3:
    # Paddle 2 draws from [-1, 1) by default.
    ops.uniform.__defaults__ = (None, -1.0, 1.0, 0, None)
    uniform_.__defaults__ = (-1.0, 1.0, 0, None)

    def _in_columns(function: Any) -> Any:
        """Make a tuple of indices columns, as Paddle 2 gives them."""

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            found = function(*args, **kwargs)
            return tuple(x.unsqueeze(1) for x in found) if isinstance(found, tuple) else found

        setattr(Tensor, function.__name__, call)
        return call

    globals().update({name: _in_columns(globals()[name]) for name in ("nonzero", "where")})


def fill_constant(
    shape: IntsLike,
    dtype: DTypeLike,
    value: Tensor | builtins.complex | str,
    force_cpu: bool = False,
    out: Tensor | None = None,
    place: PlaceLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``full(shape, value, dtype)``, stored in ``out`` if given. ``force_cpu`` is a hint."""
    with using_device(as_place(place)):
        filled = ops.full(shape, value, dtype)
    return filled if out is None else ops.assign(filled, out)


class _CallableModule(types.ModuleType):
    def __call__(
        self,
        data: Any,
        dtype: DTypeLike | None = None,
        device: PlaceLike | None = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        """Return a new tensor with a copy of ``data``."""
        place = CUDAPinnedPlace() if pin_memory else device
        return to_tensor(data, dtype, place, stop_gradient=not requires_grad)


sys.modules[__name__].__class__ = _CallableModule

_ARRAYS = "array_length array_read array_write create_array create_tensor"

__getattr__, __dir__ = _lazy.attach(__name__, dict.fromkeys(_ARRAYS.split(), "paddle._arrays"))
