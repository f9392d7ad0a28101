"""Resizing, and sampling at the places of a grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from sampan.core import Tensor
from sampan.core.arguments import IntsLike, as_ints, as_number
from sampan.core.functional._checks import require_choice, require_rank
from sampan.core.ops import grids, interpolation
from sampan.core.ops.copying import standalone
from sampan.core.ops.pooling import avg_pool
from sampan.core.ops.sizes import scaled_size
from sampan.core.ops.windows import is_channels_last, to_channels_first, to_channels_last

__all__ = ["affine_grid", "grid_sample", "interpolate", "upsample"]

ScaleLike: TypeAlias = "float | Tensor | Sequence[float | Tensor]"

# Each of Paddle's modes, with the op's mode and the ranks that it takes.
_MODES = {
    "nearest": ("nearest", (3, 4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
    "area": ("area", (3, 4, 5)),
}


def _as_scales(scale_factor: ScaleLike, rank: int) -> tuple[float, ...]:
    given = scale_factor.tolist() if hasattr(scale_factor, "tolist") else scale_factor
    listed = given if isinstance(given, (list, tuple)) else [given]
    scales = [float(as_number("interpolate", "scale_factor", each)) for each in listed]
    return tuple(scales * rank if len(scales) == 1 else scales)


def interpolate(
    x: Tensor,
    size: IntsLike | None = None,
    scale_factor: ScaleLike | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize the one to three spatial axes of ``x`` to ``size``, or by ``scale_factor``.

    ``mode`` is "nearest", "linear", "bilinear", "trilinear", "bicubic" or "area". The outer edges
    of input and output coincide, or with ``align_corners`` the centres of their outer elements. For
    the linear modes, ``align_mode=1`` only makes the first elements coincide.
    ``recompute_scale_factor`` takes the ratios from the rounded sizes.
    """
    mode = mode.lower()
    require_choice("interpolate", "mode", mode, _MODES)
    method, ranks = _MODES[mode]
    require_rank(f"interpolate in mode {mode!r}", x, ranks)
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: exactly one of size and scale_factor must be given.")
    if align_mode not in (0, 1):
        raise ValueError(f"interpolate: align_mode is {align_mode!r}, but must be 0 or 1.")
    if align_corners and method == "nearest":
        raise ValueError(f"interpolate: align_corners cannot be set in mode {mode!r}.")
    if antialias:
        raise NotImplementedError("interpolate: antialias is not offered.")
    rank = x.ndim - 2
    is_last = is_channels_last("interpolate", data_format.upper(), rank) if data_format else False
    x = to_channels_first(x) if is_last else x

    scales = () if scale_factor is None else _as_scales(scale_factor, rank)
    if len(scales) == rank and (recompute_scale_factor or method == "area"):
        size = [scaled_size(x, axis, scale) for axis, scale in enumerate(scales, 2)]
        scales = ()
    sizes = () if size is None else as_ints("interpolate", "size", size)
    sizes *= rank if isinstance(size, int) else 1
    if method == "area" and len(sizes) == rank:
        resized = avg_pool(x, sizes, (), (), False, True, True, None)
    else:
        alignment = interpolation.alignment_of(method, align_corners, align_mode)
        resized = interpolation.interpolate(x, sizes, scales, method, alignment)
    return to_channels_last(resized) if is_last else resized


def upsample(
    x: Tensor,
    size: IntsLike | None = None,
    scale_factor: ScaleLike | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Resize ``x`` as `interpolate` does."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return ``x`` at the places in ``grid``, whose last axis is (x, y) or (x, y, z) in [-1, 1].

    ``mode`` is "bilinear" or "nearest". Outside ``x`` there are "zeros", its "border", or its
    "reflection".
    """
    return standalone(grids.grid_sample(x, grid, mode, padding_mode, align_corners), x)


def affine_grid(
    theta: Tensor, out_shape: IntsLike, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """Return the grids with which `grid_sample` applies the affine maps ``theta``."""
    if not isinstance(out_shape, (Tensor, list, tuple)):
        raise TypeError(f"affine_grid: out_shape is {out_shape!r}, but must list sizes.")
    return grids.affine_grid(theta, list(out_shape)[2:], align_corners)
