"""Pooling. ``use_cudnn`` is a hint."""

from __future__ import annotations

import math
from typing import Any

from paddle.fluid._adapting import layer
from sampan.core import Tensor
from sampan.core.arguments import IntsLike, require_choice, require_rank
from sampan.nn import functional as F
from sampan.nn.functional.arguments import as_per_axis
from sampan.nn.functional.pooling import PaddingLike

__all__ = ["adaptive_pool2d", "adaptive_pool3d", "pool2d", "pool3d"]

_POOLS: dict[tuple[str, int], Any] = {
    ("max", 2): F.max_pool2d,
    ("avg", 2): F.avg_pool2d,
    ("max", 3): F.max_pool3d,
    ("avg", 3): F.avg_pool3d,
}


def _pool(
    rank: int,
    x: Tensor,
    kind: str,
    window: tuple[IntsLike, IntsLike, PaddingLike] | None,
    ceil_mode: bool,
    exclusive: bool,
    data_format: str,
) -> Tensor:
    """Pool over windows of a size, a stride and a padding, or for None over whole channels."""
    op = f"pool{rank}d"
    require_choice(op, "pool_type", kind, ("max", "avg"))
    require_rank(op, x, [rank + 2])
    if window is None:
        first = 2 if data_format.startswith("NC") else 1
        reduce = x.max if kind == "max" else x.mean
        return reduce(list(range(first, first + rank)), keepdim=True)
    options: dict[str, Any] = {"exclusive": exclusive} if kind == "avg" else {}
    if options and not exclusive and (ceil_mode or not isinstance(window[2], int)):
        # 1.8 counts the whole window, even where it reaches past the padding.
        options["divisor_override"] = math.prod(as_per_axis(op, "pool_size", window[0], rank))
    pooled: Tensor = _POOLS[kind, rank](
        x, *window, ceil_mode=ceil_mode, data_format=data_format, **options
    )
    return pooled


@layer()
def pool2d(
    input: Tensor,
    pool_size: IntsLike = -1,
    pool_type: str = "max",
    pool_stride: IntsLike = 1,
    pool_padding: PaddingLike = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
    exclusive: bool = True,
    data_format: str = "NCHW",
) -> Tensor:
    """Return the "max" or "avg" of each window of an image, or of each whole channel."""
    window = None if global_pooling else (pool_size, pool_stride, pool_padding)
    return _pool(2, input, pool_type, window, ceil_mode, exclusive, data_format)


@layer()
def pool3d(
    input: Tensor,
    pool_size: IntsLike = -1,
    pool_type: str = "max",
    pool_stride: IntsLike = 1,
    pool_padding: PaddingLike = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
    exclusive: bool = True,
    data_format: str = "NCDHW",
) -> Tensor:
    """Like `pool2d`, for volumes."""
    window = None if global_pooling else (pool_size, pool_stride, pool_padding)
    return _pool(3, input, pool_type, window, ceil_mode, exclusive, data_format)


def _adaptive_pool(
    op: str, pools: tuple[Any, Any], x: Tensor, size: IntsLike, kind: str, require_index: bool
) -> Any:
    require_choice(op, "pool_type", kind, ("max", "avg"))
    if kind == "max":
        return pools[0](x, size, require_index)
    if require_index:
        raise ValueError(f"{op}: require_index is True, but pool_type is 'avg'.")
    return pools[1](x, size)


@layer("pool2d")
def adaptive_pool2d(
    input: Tensor,
    pool_size: IntsLike,
    pool_type: str = "max",
    require_index: bool = False,
    name: str | None = None,
) -> Any:
    """Pool images down to ``pool_size``, and for ``require_index`` say where the maxima are."""
    pools = F.adaptive_max_pool2d, F.adaptive_avg_pool2d
    return _adaptive_pool("adaptive_pool2d", pools, input, pool_size, pool_type, require_index)


@layer("pool3d")
def adaptive_pool3d(
    input: Tensor,
    pool_size: IntsLike,
    pool_type: str = "max",
    require_index: bool = False,
    name: str | None = None,
) -> Any:
    """Like `adaptive_pool2d`, for volumes."""
    pools = F.adaptive_max_pool3d, F.adaptive_avg_pool3d
    return _adaptive_pool("adaptive_pool3d", pools, input, pool_size, pool_type, require_index)
