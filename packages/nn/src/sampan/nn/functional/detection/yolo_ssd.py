"""The heads and losses of the YOLOv3 and SSD detectors."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dispatch.shape_inference import dims_match
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.nn.embedding import one_hot
from sampan.core.ops.sizes import positions, size_of
from sampan.nn.functional.activation import softplus
from sampan.nn.functional.detection.boxes import bipartite_match, box_iou, encode_boxes
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.loss import cross_entropy

__all__: list[str] = []


def _by_anchor(caller: str, x: Tensor, anchors: int, classes: int) -> Tensor:
    """Return a head's output as ``[batch, anchors, height, width, 5 + classes]``."""
    if x.ndim != 4 or not dims_match(x.shape[1], anchors * (5 + classes)):
        raise ValueError(
            f"{caller}: x has shape {x.shape}, but {anchors} anchors and {classes} classes need "
            f"[batch, {anchors * (5 + classes)}, height, width]."
        )
    shape = [size_of(x, 0), anchors, 5 + classes, size_of(x, 2), size_of(x, 3)]
    return x.reshape(shape).transpose([0, 1, 3, 4, 2])


def _corners(centers: Tensor, sides: Tensor) -> Tensor:
    return ops.concat([centers - sides / 2, centers + sides / 2], -1)


def _grid(head: Tensor) -> Tensor:
    """Return the width and the height of the grid."""
    return ops.shape(head)[2:4].flip(0).astype(head.dtype)


def _predicted(head: Tensor, anchors: Tensor, downsample_ratio: int, scale_x_y: float) -> Tensor:
    """Return each cell's boxes, in fractions of the image."""
    cells = ops.stack(ops.broadcast_tensors([positions(head, 3), positions(head, 2)]), -1)[
        ..., 0, :
    ]
    within = head[..., :2].sigmoid() * scale_x_y - (scale_x_y - 1) / 2
    sides = head[..., 2:4].exp() * anchors.unsqueeze([1, 2]) / downsample_ratio
    return _corners((cells.astype(head.dtype) + within) / _grid(head), sides / _grid(head))


def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Return the boxes in pixels and the class scores of a YOLOv3 head, zero under the threshold.

    ``img_size`` has each image's height and width. With ``iou_aware``, the first channels hold
    each anchor's predicted overlap, which has a share in the confidence. As in Paddle, the
    results have no gradient.
    """
    x, count = x.detach(), len(anchors) // 2
    head = _by_anchor("yolo_box", x[:, count:] if iou_aware else x, count, class_num)
    confidence = head[..., 4:5].sigmoid()
    if iou_aware:
        fit = x[:, :count].sigmoid().unsqueeze(-1)
        confidence = confidence ** (1 - iou_aware_factor) * fit**iou_aware_factor
    pixels = img_size.flip(1).tile([1, 2]).astype(x.dtype).unsqueeze([1, 2, 3])
    sides = to_tensor(anchors, x.dtype).reshape([count, 2])
    boxes = _predicted(head, sides, downsample_ratio, scale_x_y) * pixels
    if clip_bbox:
        boxes = ops.concat([boxes[..., :2].clip(0), ops.minimum(boxes, pixels - 1)[..., 2:]], -1)
    is_kept, scores = confidence >= conf_thresh, head[..., 5:].sigmoid() * confidence
    return ops.where(is_kept, boxes, 0.0).flatten(1, 3), ops.where(is_kept, scores, 0.0).flatten(
        1, 3
    )


def _log_loss(logit: Tensor, label: Tensor) -> Tensor:
    return softplus(logit) - logit * label


def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Return each image's loss for a YOLOv3 head, which has the anchors in ``anchor_mask``.

    ``gt_box`` is ``[batch, boxes, 4]``: centers and sides in fractions of the image, or zeros.
    """
    head, truth = _by_anchor("yolo_loss", x, len(anchor_mask), class_num), gt_box.detach()
    sizes = to_tensor(anchors, x.dtype).reshape([-1, 2])
    centers, sides, grid = truth[..., :2], truth[..., 2:], _grid(head)
    is_real, pixels = (sides > 1e-6).all(-1), sides * grid * downsample_ratio

    # Each true box belongs to the anchor most like it, which may be another head's.
    best = box_iou(_corners(pixels * 0, pixels).unsqueeze(2), _corners(sizes * 0, sizes)).argmax(-1)
    own = [list(anchor_mask).index(n) if n in anchor_mask else -1 for n in range(len(anchors) // 2)]
    anchor = take_rows(to_tensor(own), best)
    is_own = is_real & (anchor >= 0)
    cell = ops.minimum((centers * grid).floor(), grid - 1).clip(0)
    column, row = cell.astype("int64").unbind(-1)
    place = [positions(anchor, 0), ops.where(is_own, anchor, -1), row, column]
    picked = take_at(head, place, (0, 1, 2, 3))

    scales = ops.where(is_own.unsqueeze(-1), pixels / take_rows(sizes, best), 1.0).log()
    errors = _log_loss(picked[..., :2], centers * grid - cell) + (picked[..., 2:4] - scales).abs()
    smoothing = min(1 / class_num, 1 / 40) if use_label_smooth else 0
    labels = one_hot(ops.where(is_own, gt_label, 0), class_num).astype(x.dtype)
    classes = _log_loss(picked[..., 5:], labels * (1 - 2 * smoothing) + smoothing).sum(-1)
    score = ops.ones_like(classes) if gt_score is None else gt_score.detach()
    matched = ops.where(is_own, (errors.sum(-1) * (2 - sides.prod(-1)) + classes) * score, 0.0)

    # A cell's target is its box's score, 0 for background, or -1 if it is too close to call.
    guesses = _predicted(head.detach(), sizes[list(anchor_mask)], downsample_ratio, scale_x_y)
    fits = box_iou(guesses.unsqueeze(4), _corners(centers, sides).unsqueeze([1, 2, 3]))
    is_close = ((fits > ignore_thresh) & is_real.unsqueeze([1, 2, 3])).any(-1).astype(x.dtype)
    with_spare = ops.concat([-is_close, is_close[:, :1]], 1)
    target, logit = put_at(with_spare, place, score, (0, 1, 2, 3))[:, :-1], head[..., 4]
    background = ops.where(target > -0.5, softplus(logit), 0.0)
    presence = ops.where(target > 1e-5, softplus(-logit) * target, background)
    return matched.sum(1) + presence.sum([1, 2, 3])


def ssd_loss(
    location: Tensor,
    confidence: Tensor,
    boxes: Tensor,
    labels: Tensor,
    offsets: Tensor,
    priors: Tensor,
    variance: Tensor | float,
    background: int,
    threshold: float | None,
    negative_ratio: float,
    negative_overlap: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each image's loss of location and of class, and its number of matched priors.

    ``offsets`` divide the true ``boxes`` among the images. The class loss counts the matched priors
    and the hardest of the others.
    """
    match, fit = bipartite_match(box_iou(boxes.unsqueeze(1), priors), offsets, threshold)
    is_matched = match >= 0
    rows = ops.where(is_matched, match + offsets[:-1].unsqueeze(1), -1)
    wanted = take_rows(labels.flatten().astype("int64"), rows, background)
    losses = cross_entropy(confidence, wanted, -1, False)[0]
    is_candidate, count = ~is_matched & (fit < negative_overlap), is_matched.sum(1, keepdim=True)
    order = ops.argsort(ops.where(is_candidate, -losses.detach(), 1.0), 1, stable=True)
    is_hard = is_candidate & (ops.argsort(order, 1) < (count * negative_ratio).astype("int64"))
    chosen = ops.where(is_matched.unsqueeze(2), take_rows(boxes, rows, 0), priors)
    codes = encode_boxes(chosen, priors, variance, True).detach()
    gaps = (location - codes).abs()
    errors = ops.where(gaps < 1, gaps * gaps / 2, gaps - 0.5).sum(2)
    return (
        ops.where(is_matched, errors, 0.0).sum(1, keepdim=True),
        ops.where(is_matched | is_hard, losses, 0.0).sum(1, keepdim=True),
        count,
    )
