"""The functions on tensors. The module is also a function, which makes one."""

from __future__ import annotations

import sys
import types
from typing import TYPE_CHECKING, Any

from sampan.core import Tensor, is_tensor, ops, to_tensor
from sampan.core.dtypes import DTypeLike
from sampan.core.ops import *
from sampan.core.places import CUDAPinnedPlace, PlaceLike

if not TYPE_CHECKING:
    __all__ = ["Tensor", "is_tensor", "to_tensor", *ops.__all__]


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
