"""RoI pooling and deformable convolution."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import IntsLike, require_rank
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.core.ops.sizes import size_of
from sampan.nn.functional.arguments import as_per_axis
from sampan.nn.functional.detection import roi_ops
from sampan.nn.functional.sequence import take_rows
from sampan.nn.functional.vision import im2col
from sampan.nn.ops.grid_sample import grid_sample
from sampan.nn.ops.segment import sequence_offsets

__all__: list[str] = []


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: IntsLike,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """Average bilinear samples of each box in a grid. Each image has ``boxes_num`` of the boxes."""
    size = as_per_axis("roi_align", "output_size", output_size, 2)
    settings = float(spatial_scale), int(sampling_ratio), bool(aligned)
    return roi_ops.roi_align(x, boxes, sequence_offsets(boxes_num), size, *settings)


def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: IntsLike,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Take the maxima of each box in a grid of whole pixels, as in Fast R-CNN."""
    size = as_per_axis("roi_pool", "output_size", output_size, 2)
    best = roi_ops.roi_argmax(x, boxes, sequence_offsets(boxes_num), size, float(spatial_scale))
    return take_rows(x.flatten(), best, 0)


def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: IntsLike,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Average each box in a grid whose bins each read channels of their own, as in R-FCN."""
    size = as_per_axis("psroi_pool", "output_size", output_size, 2)
    return roi_ops.psroi_pool(x, boxes, sequence_offsets(boxes_num), size, float(spatial_scale))


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: IntsLike = 0,
    dilation: IntsLike = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve with each tap moved down and right by its ``offset``, and scaled by its ``mask``."""
    for each in (x, offset, weight):
        require_rank("deform_conv2d", each, [4])
    pads = as_per_axis("deform_conv2d", "padding", padding, 2, 0)
    sides = [size_of(x, 2), size_of(x, 3)]
    lines = [ops.arange(-pad, side + pad) for side, pad in zip(sides, pads, strict=True)]
    plane = ops.stack(ops.meshgrid(*lines)).unsqueeze(0).astype(x.dtype)
    usual = im2col("deform_conv2d", plane, weight.shape[2:], stride, dilation)
    wanted = [x.shape[0], deformable_groups * 2 * usual.shape[2], *usual.shape[3:]]
    if not shapes_match(offset.shape, wanted):
        raise ValueError(f"deform_conv2d: offset has shape {offset.shape}, but must be {wanted}.")

    # Each deformable group becomes an image, and its taps become rows of one grid.
    moves = ops.unflatten(offset, 1, [deformable_groups, -1, 2]).flatten(0, 1)
    rows, columns = (moves + usual.swapaxes(1, 2)).unbind(2)
    grid = ops.stack([(columns * 2 + 1) / sides[1] - 1, (rows * 2 + 1) / sides[0] - 1], -1)
    images = ops.unflatten(x, 1, [deformable_groups, -1]).flatten(0, 1)
    taps = grid_sample(images, grid.flatten(2, 3), "bilinear", "zeros", False)
    if mask is not None:
        taps = taps * ops.unflatten(mask, 1, [deformable_groups, 1, -1]).flatten(4).flatten(0, 1)
    patches = taps.reshape([size_of(x, 0), groups, -1, size_of(taps, 3)])
    y = ops.matmul(ops.unflatten(weight.flatten(1), 0, [groups, -1]), patches).flatten(1, 2)
    y = ops.unflatten(y, 2, [size_of(offset, 2), size_of(offset, 3)])
    return y if bias is None else y + bias.reshape([-1, 1, 1])
