"""The region proposals of two-stage detectors, and their levels in a feature pyramid (FPN).

With ``pixel_offset`` a box counts whole pixels, so a side is one longer than its corners say.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from sampan.core import Tensor, ops
from sampan.core.arguments import as_int
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    UNKNOWN,
    Spec,
    product,
    require_kind,
)
from sampan.core.dtypes import DType
from sampan.nn.functional.detection import nms
from sampan.nn.functional.detection.boxes import require_shape
from sampan.nn.ops.segment import checked_lengths, count_sequences, sequence_offsets

__all__: list[str] = []

# A proposal's side is at most this much, in the logarithm, larger than its anchor's.
_MAX_LOG_SCALE = math.log(1000 / 16)
_MAX_LEVELS = 64


def _infer_proposals(
    scores: Spec, deltas: Spec, sizes: Spec, anchors: Spec, variances: Spec, *_: object
) -> list[Spec]:
    require_kind(FLOATING, scores=scores, bbox_deltas=deltas, anchors=anchors, variances=variances)
    require_shape("scores", scores, [UNKNOWN] * 4)
    images, count, *cells = scores.shape
    require_shape("bbox_deltas", deltas, [images, product([count, 4]), *cells])
    require_shape("the images' sizes", sizes, [images, UNKNOWN])
    rows = [Spec([UNKNOWN, 4], deltas.dtype), Spec([UNKNOWN, 1], scores.dtype)]
    return [*rows, Spec([images], DType.INT64)]


def _decoded(xp: Xp, deltas: Array, anchors: Array, extra: int) -> Array:
    sides = anchors[:, 2:] - anchors[:, :2] + extra
    centers = deltas[:, :2] * sides + (anchors[:, :2] + sides / 2)
    halves = xp.exp(xp.minimum(deltas[:, 2:], _MAX_LOG_SCALE)) * sides / 2
    return xp.concatenate([centers - halves, centers + halves - extra], 1)


@op(infer=_infer_proposals, constants=["scores", "deltas", "sizes", "anchors", "variances"])
def generate_proposals_op(
    xp: Xp,
    scores: Array,
    deltas: Array,
    sizes: Array,
    anchors: Array,
    variances: Array,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
    is_scaled: bool,
) -> list[Array]:
    """Return the proposals, their scores, and how many each image has.

    If ``is_scaled``, the third column of ``sizes`` is the factor by which an image was resized,
    and ``min_size`` is in pixels of the original.
    """
    if sizes.shape[1] < 2 + is_scaled:
        raise ValueError(f"the images' sizes have shape {list(sizes.shape)}, too few columns.")
    # Paddle looks at these only in a run, so programs declare any sizes.
    if not anchors.size == variances.size == math.prod(deltas.shape[1:]):
        raise ValueError(
            f"anchors has shape {list(anchors.shape)} and variances has shape "
            f"{list(variances.shape)}, but both must be {[*scores.shape[2:], scores.shape[1], 4]}."
        )
    extra, anchors, variances = int(pixel_offset), anchors.reshape(-1, 4), variances.reshape(-1, 4)
    found = [xp.zeros((0, 5), deltas.dtype)]
    for table, shifts, size in zip(scores, deltas, sizes.astype(deltas.dtype), strict=True):
        ranks = -table.transpose(1, 2, 0).ravel()
        order, most = xp.arange(len(ranks)), pre_nms_top_n if pre_nms_top_n > 0 else len(ranks)
        if most < len(ranks):
            order = order[~(ranks > xp.partition(ranks, most - 1)[most - 1])]
        order = order[xp.argsort(ranks[order], kind="stable")[:most]]
        cells, kinds = xp.divmod(order, len(table))
        shifts = shifts.reshape(len(table), 4, table[0].size)[kinds, :, cells] * variances[order]
        boxes = _decoded(xp, shifts, anchors[order], extra)
        boxes = xp.maximum(xp.minimum(boxes, xp.tile(size[1::-1], 2) - extra), 0)
        sides = (boxes[:, 2:] - boxes[:, :2]) / (size[2] if is_scaled else 1) + extra
        rows = xp.concatenate([boxes, -ranks[order, None]], 1)[(sides >= max(min_size, 1)).all(1)]
        if nms_thresh > 0:
            settings = nms_thresh, eta, not pixel_offset, post_nms_top_n or -1, True
            group = xp.zeros(len(rows), xp.int8)
            rows = rows[nms.run_on_groups(xp, nms.greedy_nms, rows[:, :4], group, *settings)]
        # The heads that follow expect a proposal for every image.
        found.append(rows if len(rows) else xp.zeros((1, 5), deltas.dtype))
    joined = xp.concatenate(found)
    return [joined[:, :4], joined[:, 4:], xp.asarray(list(map(len, found[1:])), xp.int64)]


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Move each image's best anchors by their deltas, clip them, and suppress those that overlap.

    ``scores`` is ``[images, count, height, width]``, and ``anchors`` is ``[height, width, count,
    4]``. Return the boxes, their scores and, if asked, how many each image has. An image that has
    none gets one of zeros. Nothing has a gradient.
    """
    boxes, chances, counts = generate_proposals_op(
        *(scores, bbox_deltas, img_size, anchors, variances),
        as_int("generate_proposals", "pre_nms_top_n", pre_nms_top_n),
        as_int("generate_proposals", "post_nms_top_n", post_nms_top_n),
        *(float(nms_thresh), float(min_size), float(eta), bool(pixel_offset), False),
    )
    return boxes, chances, counts.astype("int32") if return_rois_num else None


def _infer_levels(rois: Spec, offsets: Spec, low: int, high: int, *_: object) -> list[Spec]:
    require_kind(FLOATING, fpn_rois=rois)
    require_shape("fpn_rois", rois, [UNKNOWN, 4])
    if not 0 <= high - low < _MAX_LEVELS:
        raise ValueError(
            f"min_level is {low} and max_level is {high}, but they must span from 1 to "
            f"{_MAX_LEVELS} levels."
        )
    each = Spec([UNKNOWN, 4], rois.dtype), Spec([count_sequences(offsets, rois)], DType.INT64)
    listed = [spec for spec in each for _ in range(low, high + 1)]
    return [*listed, Spec([rois.shape[0], 1], DType.INT32)]


@op(infer=_infer_levels, constants=["rois"])
def distribute_fpn_proposals_op(
    xp: Xp,
    rois: Array,
    offsets: Array,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> list[Array]:
    """Return each level's boxes, then each level's counts by image, then each box's new place."""
    if refer_scale <= 0:
        raise ValueError(f"refer_scale is {refer_scale}, but must be positive.")
    checked_lengths(xp, offsets, len(rois))
    sides = rois[:, 2:] - rois[:, :2]
    scales = xp.sqrt(xp.where((sides >= 0).all(1), (sides + int(pixel_offset)).prod(1), 0))
    levels = xp.floor(xp.log2(scales / refer_scale + 1e-6) + refer_level).clip(min_level, max_level)
    chosen = [xp.flatnonzero(levels == level) for level in range(min_level, max_level + 1)]
    return [
        *(rois[at] for at in chosen),
        *(xp.diff(xp.searchsorted(at, offsets)) for at in chosen),
        xp.argsort(xp.concatenate(chosen))[:, None],
    ]


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """Send a box whose side is ``refer_scale`` to ``refer_level``, and one twice that to the next.

    Return each level's boxes, the index that restores their order once they are concatenated, and
    each level's counts by image if ``rois_num`` gives those of ``fpn_rois``.
    """
    offsets = sequence_offsets(ops.shape(fpn_rois)[:1] if rois_num is None else rois_num)
    levels = [
        as_int("distribute_fpn_proposals", "each level and scale", each)
        for each in (min_level, max_level, refer_level, refer_scale)
    ]
    *listed, restore = distribute_fpn_proposals_op(fpn_rois, offsets, *levels, bool(pixel_offset))
    rois, counts = listed[: len(listed) // 2], listed[len(listed) // 2 :]
    return rois, restore, None if rois_num is None else [each.astype("int32") for each in counts]


def _infer_collected(
    rois: Sequence[Spec], scores: Sequence[Spec], offsets: Sequence[Spec], limit: int
) -> list[Spec]:
    if not len(rois) == len(scores) == len(offsets) > 0 or limit < 0:
        raise ValueError(
            f"there are {len(rois)} levels of boxes, {len(scores)} of scores and {len(offsets)} of "
            f"counts, and post_nms_top_n is {limit}. They must agree, and it must be 0 or more."
        )
    for boxes, chances, own in zip(rois, scores, offsets, strict=True):
        require_shape("a level's boxes", boxes, [UNKNOWN, 4])
        require_shape("a level's scores", chances, [boxes.shape[0], 1][: max(chances.ndim, 1)])
        require_shape("a level's offsets", own, offsets[0].shape)
    return [Spec([UNKNOWN, 4], rois[0].dtype), Spec([count_sequences(offsets[0])], DType.INT64)]


@op(infer=_infer_collected, constants=["rois", "scores"])
def collect_fpn_proposals(
    xp: Xp, rois: Sequence[Array], scores: Sequence[Array], offsets: Sequence[Array], limit: int
) -> list[Array]:
    """Return the ``limit`` best boxes of all levels and images, by image, and how many each has."""
    count = len(offsets[0]) - 1
    lengths = [checked_lengths(xp, own, len(x)) for own, x in zip(offsets, rois, strict=True)]
    images = xp.concatenate([xp.arange(count).repeat(each) for each in lengths])
    best = xp.argsort(-xp.concatenate([each.ravel() for each in scores]), kind="stable")[:limit]
    best = best[xp.argsort(images[best], kind="stable")]
    return [xp.concatenate(rois)[best], nms.count_per_image(xp, images[best], count)]
