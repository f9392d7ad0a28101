"""Layers that resize, sample, normalize and rearrange images."""

from __future__ import annotations

from numbers import Real

from paddle.fluid._adapting import activate, as_sizes, builds, layer, operator
from sampan.core import Tensor
from sampan.core.arguments import IntsLike, as_ints, require_choice, require_rank
from sampan.core.ops.nn.window import to_channels_first, to_channels_last
from sampan.core.ops.sizes import size_of
from sampan.nn import functional as F
from sampan.nn.functional.arguments import is_channels_last
from sampan.nn.ops import interpolate

__all__ = [
    "affine_channel",
    "affine_grid",
    "grid_sampler",
    "image_resize",
    "lrn",
    "resize_bilinear",
    "resize_nearest",
    "resize_trilinear",
]

# Each with the number of axes that it resizes.
_METHODS = {
    "NEAREST": ("nearest", 2),
    "LINEAR": ("linear", 1),
    "BILINEAR": ("linear", 2),
    "BICUBIC": ("cubic", 2),
    "TRILINEAR": ("linear", 3),
}


@builds
def image_resize(
    input: Tensor,
    out_shape: IntsLike | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    resample: str = "BILINEAR",
    actual_shape: IntsLike | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """Resize to ``actual_shape``, or else to ``out_shape``, or else by ``scale``."""
    op = "image_resize"
    require_choice(op, "resample", resample, tuple(_METHODS))
    method, rank = _METHODS[resample]
    require_rank(op, input, [rank + 2])
    if align_corners not in (True, False) or align_mode not in (0, 1):
        raise ValueError(
            f"{op}: align_corners is {align_corners!r} and align_mode is {align_mode!r}, but they "
            "must be a bool, and 0 or 1."
        )
    is_last = is_channels_last(op, data_format, rank)
    wanted = as_sizes(out_shape if actual_shape is None else actual_shape, rank)
    with operator(f"{resample.lower()}_interp"):
        x = to_channels_first(input) if is_last else input
        if wanted is None:
            if not isinstance(scale, Tensor) and not (isinstance(scale, Real) and scale > 0):
                raise ValueError(
                    f"{op}: scale is {scale!r}, but without out_shape it must be over 0."
                )
            scaled = [size_of(x, axis) * scale for axis in range(2, x.ndim)]
            wanted = [n.astype("int64") if isinstance(n, Tensor) else int(n) for n in scaled]
        if len(sizes := as_ints(op, "out_shape", wanted)) != rank:
            raise ValueError(
                f"{op}: out_shape has {len(sizes)} sizes, but {resample} needs {rank}."
            )
        alignment = interpolate.alignment_of(method, align_corners, align_mode)
        y = interpolate.interpolate(x, sizes, (), method, alignment)
        return to_channels_last(y) if is_last else y


def resize_bilinear(
    input: Tensor,
    out_shape: IntsLike | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    actual_shape: IntsLike | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """Apply `image_resize` with linear interpolation in two dimensions."""
    settings = actual_shape, align_corners, align_mode, data_format
    return image_resize(input, out_shape, scale, name, "BILINEAR", *settings)


def resize_trilinear(
    input: Tensor,
    out_shape: IntsLike | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    actual_shape: IntsLike | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCDHW",
) -> Tensor:
    """Apply `image_resize` with linear interpolation in three dimensions."""
    settings = actual_shape, align_corners, align_mode, data_format
    return image_resize(input, out_shape, scale, name, "TRILINEAR", *settings)


def resize_nearest(
    input: Tensor,
    out_shape: IntsLike | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    actual_shape: IntsLike | None = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Tensor:
    """Apply `image_resize` with the nearest pixel."""
    settings = actual_shape, align_corners, 1, data_format
    return image_resize(input, out_shape, scale, name, "NEAREST", *settings)


@layer()
def grid_sampler(x: Tensor, grid: Tensor, name: str | None = None) -> Tensor:
    """Return ``x`` at the places in ``grid``, interpolated linearly and zero outside."""
    return F.grid_sample(x, grid)


@layer()
def affine_grid(theta: Tensor, out_shape: IntsLike, name: str | None = None) -> Tensor:
    """Return the grids with which `grid_sampler` applies the affine maps ``theta``."""
    return F.affine_grid(theta, as_sizes(out_shape, 4))


@builds
def affine_channel(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    data_layout: str = "NCHW",
    name: str | None = None,
    act: str | None = None,
) -> Tensor:
    """Multiply each channel by its ``scale``, and add its ``bias``."""
    spread = [-1] * (x.ndim - 2 if data_layout == "NCHW" else 0)
    with operator("affine_channel"):
        y = x * scale.unsqueeze(spread) + bias.unsqueeze(spread)
    return activate(y, act)


@layer()
def lrn(
    input: Tensor,
    n: int = 5,
    k: float = 1.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Divide by ``(k + alpha * s) ** beta``, where s is the sum of squares of ``n`` channels."""
    if input.ndim != 4 or n < 1 or n % 2 == 0:
        raise ValueError(
            f"lrn: input has shape {input.shape} and n is {n}, but input must have 4 axes, and n "
            "must be positive and odd."
        )
    return F.local_response_norm(input, n, alpha * n, beta, k, data_format)
