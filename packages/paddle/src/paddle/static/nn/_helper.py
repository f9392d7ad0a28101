"""What the layer functions share."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops, unique_name
from sampan.core.arguments import IntsLike
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.dtypes import DTypeLike
from sampan.nn import functional as F
from sampan.nn.initializer import Initializer
from sampan.nn.parameters import ParamAttrLike, new_parameter
from sampan.static.static_mode import operator

__all__ = ["Helper", "activate"]


class Helper:
    """Makes one layer's parameters, named ``fc_0.w_0``, ``fc_0.b_0`` and so on."""

    def __init__(self, kind: str, name: str | None, dtype: DTypeLike) -> None:
        self.kind, self.name, self.dtype = kind, name or unique_name.generate(kind), dtype

    def weight(
        self, shape: IntsLike, attr: ParamAttrLike, initializer: Initializer | None = None
    ) -> Any:
        """Return a weight, or None if ``attr`` is False."""
        return new_parameter(self.name, shape, attr, self.dtype, False, initializer)

    def required_weight(
        self, shape: IntsLike, attr: ParamAttrLike, initializer: Initializer | None = None
    ) -> Tensor:
        """Return a weight that the layer cannot do without."""
        if attr is False:
            raise ValueError(f"{self.kind}: the weight's attr is False, but a weight is needed.")
        weight: Tensor = self.weight(shape, attr, initializer)
        return weight

    def bias(self, shape: IntsLike, attr: ParamAttrLike) -> Any:
        """Return a bias, or None if ``attr`` is False."""
        return new_parameter(self.name, shape, attr, self.dtype, True, None)

    def sizes(self, x: Tensor, start: int, stop: int | None = None) -> list[int]:
        """Return the sizes of ``x`` that the parameters' shapes depend on."""
        sizes = list(x.shape[start:stop])
        if not sizes or UNKNOWN in sizes:
            which = f"size of axis {start}" if stop else f"sizes from axis {start} on"
            raise ValueError(
                f"{self.kind}: the input has shape {x.shape}, but the {which} must be known, to "
                "shape the parameters."
            )
        return sizes

    def channels(self, x: Tensor, data_format: str) -> int:
        """Return the number of channels of ``x``."""
        axis = 1 if data_format.startswith("NC") else x.ndim - 1
        return self.sizes(x, axis, axis + 1)[0]


def activate(x: Tensor, act: str | None) -> Tensor:
    """Apply the activation that ``act`` names, if any."""
    if act is None:
        return x
    name = {"hard_sigmoid": "hardsigmoid", "hard_swish": "hardswish"}.get(act, act)
    function = getattr(F, name, None) or getattr(ops, name, None)
    if not callable(function):
        raise ValueError(f"There is no activation named {act!r}.")
    with operator(act):
        result: Tensor = function(x)
    return result
