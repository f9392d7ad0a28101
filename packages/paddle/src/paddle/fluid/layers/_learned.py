"""Layers that make their own parameters."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.fluid._adapting import activate, builds
from paddle.static import nn
from sampan.core import Tensor
from sampan.nn._parameters import ParamAttrLike

__all__ = ["fc"]


@builds
def fc(
    input: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    param_attr: ParamAttrLike | Sequence[ParamAttrLike] = None,
    bias_attr: ParamAttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Map the axes from ``num_flatten_dims`` on to ``size`` features, adding up several inputs."""
    return activate(nn.fc(input, size, num_flatten_dims, param_attr, bias_attr, None, name), act)
