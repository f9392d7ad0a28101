"""Weight normalization for the layers of a program."""

from __future__ import annotations

from typing import Any, ClassVar

from sampan import static
from sampan.core import Tensor, ops
from sampan.core.arguments import as_axis
from sampan.core.state import Make
from sampan.nn import ParamAttr
from sampan.nn.initializer import Initializer

__all__ = ["WeightNormParamAttr"]


class WeightNormParamAttr(ParamAttr):
    """Makes a weight ``g * v / norm(v)``, with a ``g`` and a norm for each index of ``dim``."""

    params_with_weight_norm: ClassVar[list[Tensor]] = []

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = False,
        need_clip: bool = True,
    ) -> None:
        super().__init__(
            name, initializer, learning_rate, regularizer, trainable, do_model_average, need_clip
        )
        self.dim = dim

    def _norm(self, v: Tensor) -> Tensor:
        kept = None if self.dim is None else as_axis("WeightNormParamAttr", self.dim, v.ndim, "dim")
        axes = [axis for axis in range(v.ndim) if axis != kept]
        return ops.square(v).sum(axes, keepdim=True).sqrt() if axes else v.abs()

    def _create(self, name: str, make: Make) -> Any:
        if not static.in_static_mode():
            raise RuntimeError("WeightNormParamAttr serves programs. Use nn.utils.weight_norm.")
        v = super()._create(f"{name}_v", make)
        weight = super()._create(f"{name}_g", lambda: self._norm(v)) / self._norm(v) * v
        self.params_with_weight_norm.append(weight)
        return weight
