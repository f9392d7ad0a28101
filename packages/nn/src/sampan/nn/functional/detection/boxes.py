"""Geometry and matching of boxes, each given by its corners ``[left, top, right, bottom]``.

Boxes that are not ``normalized`` count whole pixels, so a side is one longer than its corners say.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from sampan.core.conversion import to_tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, shapes_match
from sampan.core.dtypes import DType
from sampan.core.ops.binary import maximum, minimum
from sampan.core.ops.concat_split import concat
from sampan.core.ops.logic import where
from sampan.core.tensor import Tensor
from sampan.nn.ops.segment import checked_lengths, count_sequences

__all__: list[str] = []


def require_shape(name: str, spec: Spec | Tensor, shape: list[int]) -> None:
    """Raise unless an argument has ``shape``, where a size may be unknown."""
    if not shapes_match(spec.shape, shape):
        wanted = ", ".join("any" if size == UNKNOWN else str(size) for size in shape)
        raise ValueError(f"{name} has shape {list(spec.shape)}, but must be [{wanted}].")


def box_iou(a: Tensor, b: Tensor, normalized: bool = True) -> Tensor:
    """Return the intersection over the union of boxes that broadcast together."""
    extra = 0 if normalized else 1
    sides = minimum(a[..., 2:], b[..., 2:]) - maximum(a[..., :2], b[..., :2]) + extra
    shared = sides.clip(0).prod(-1)
    first, second = ((each[..., 2:] - each[..., :2] + extra).prod(-1) for each in (a, b))
    return shared / where(shared > 0, first + second - shared, 1.0)


def encode_boxes(
    boxes: Tensor, priors: Tensor, variance: Tensor | float, normalized: bool
) -> Tensor:
    """Return each box's shift and log scale from a prior, in units of ``variance``."""
    extra = 0 if normalized else 1
    sides = priors[..., 2:] - priors[..., :2] + extra
    shift = ((boxes[..., :2] + boxes[..., 2:]) / 2 - (priors[..., :2] + sides / 2)) / sides
    scale = ((boxes[..., 2:] - boxes[..., :2] + extra) / sides).abs().log()
    return concat([shift, scale], -1) / variance


def decode_boxes(
    codes: Tensor, priors: Tensor, variance: Tensor | float, normalized: bool
) -> Tensor:
    """Return the boxes that `encode_boxes` describes."""
    extra, codes = 0 if normalized else 1, codes * variance
    sides = priors[..., 2:] - priors[..., :2] + extra
    centers, halves = (
        codes[..., :2] * sides + priors[..., :2] + sides / 2,
        codes[..., 2:].exp() * sides / 2,
    )
    return concat([centers - halves, centers + halves - extra], -1)


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Encode each of ``[n, 4]`` boxes against each of ``[m, 4]`` priors, or decode ``[n, m, 4]``.

    In decoding, ``axis=1`` matches the priors with the first axis in place of the second. As in
    Paddle, the result has no gradient.
    """
    if code_type.lower() not in ("encode_center_size", "decode_center_size") or axis not in (0, 1):
        raise ValueError(
            f"box_coder: code_type is {code_type!r} and axis is {axis}, but they must be "
            "'encode_center_size' or 'decode_center_size', and 0 or 1."
        )
    encodes = code_type.lower().startswith("encode")
    require_shape("box_coder: prior_box", prior_box, [UNKNOWN, 4])
    require_shape("box_coder: target_box", target_box, [UNKNOWN] * (1 if encodes else 2) + [4])
    given = [1.0] * 4 if prior_box_var is None else prior_box_var
    variance = given if isinstance(given, Tensor) else to_tensor(given, prior_box.dtype)
    prior_box, variance, target_box = prior_box.detach(), variance.detach(), target_box.detach()
    if encodes:
        return encode_boxes(target_box.unsqueeze(1), prior_box, variance, box_normalized)
    if axis:
        prior_box, variance = prior_box.unsqueeze(-2), variance.unsqueeze(-2)
    return decode_boxes(target_box, prior_box, variance, box_normalized)


def _infer_priors(like: Spec, image: Spec, sides: tuple[float, ...], *_: object) -> Spec:
    require_shape("input", like, [UNKNOWN] * 4)
    require_shape("image", image, [UNKNOWN] * 4)
    return Spec([*like.shape[2:], len(sides) // 2, 4], like.dtype)


@op(infer=_infer_priors, constants=["like", "image"])
def prior_grid_op(
    xp: Xp,
    like: Array,
    image: Array,
    sides: tuple[float, ...],
    steps: tuple[float, ...],
    offset: float,
) -> Array:
    cells, pixels = xp.asarray(like.shape[:1:-1]), xp.asarray(image.shape[:1:-1])
    places = xp.stack(xp.meshgrid(xp.arange(like.shape[3]), xp.arange(like.shape[2])), -1)
    centers = (places[:, :, None] + offset) * (xp.asarray(steps) if all(steps) else pixels / cells)
    halves = xp.asarray(sides).reshape(-1, 2) / 2
    return xp.concatenate([(centers - halves) / pixels, (centers + halves) / pixels], -1)


def _listed(values: float | Sequence[float] | None) -> list[float]:
    return [float(each) for each in (values if isinstance(values, Sequence) else [values]) if each]


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: float | Sequence[float],
    max_sizes: float | Sequence[float] | None = None,
    aspect_ratios: float | Sequence[float] = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return SSD's prior boxes at each place of ``input``, ``[h, w, count, 4]``, and variances."""
    smallest, largest, ratios = _listed(min_sizes), _listed(max_sizes), [1.0]
    if len(largest) not in (0, len(smallest)) or len(steps) != 2:
        raise ValueError(
            f"prior_box: min_sizes is {min_sizes}, max_sizes is {max_sizes} and steps is {steps}, "
            "but the sizes must pair up, and there must be two steps."
        )
    for ratio in _listed(aspect_ratios):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sides: list[float] = []
    for at, size in enumerate(smallest):
        pairs = [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios]
        if largest:
            between = math.sqrt(size * largest[at])
            pairs.insert(1 if min_max_aspect_ratios_order else len(pairs), (between, between))
        sides += [side for pair in pairs for side in pair]
    boxes = prior_grid_op(input, image, tuple(sides), tuple(map(float, steps)), float(offset))
    return boxes.clip(0, 1) if clip else boxes, boxes * 0 + to_tensor(variance, boxes.dtype)


def _infer_matches(distances: Spec, offsets: Spec, threshold: float | None) -> list[Spec]:
    require_shape("the distances", distances, [UNKNOWN, UNKNOWN])
    shape = [count_sequences(offsets, distances), distances.shape[1]]
    return [Spec(shape, DType.INT64), Spec(shape, distances.dtype)]


@op(infer=_infer_matches, constants=["distances"])
def bipartite_match(
    xp: Xp, distances: Array, offsets: Array, threshold: float | None
) -> list[Array]:
    """Pair each sequence's rows with columns, the largest entry first.

    Return each column's row within the sequence, or -1, and that entry. With a ``threshold``, a
    column that is left over takes its best row if that reaches it.
    """
    shape = len(checked_lengths(xp, offsets, len(distances))), distances.shape[1]
    rows, entries = xp.full(shape, -1), xp.zeros(shape, distances.dtype)
    for at, table in enumerate(xp.split(distances, offsets.tolist())[1:-1]):
        free = table.copy()
        while free.size and free.max() > 1e-6:
            # Of equal entries, that of the first column wins.
            column, row = divmod(int(free.T.argmax()), len(free))
            rows[at, column], entries[at, column] = row, free[row, column]
            free[row], free[:, column] = 0, 0
        if threshold is not None and table.size:
            is_added = (rows[at] < 0) & (table.max(0) >= max(threshold, 1e-6))
            rows[at] = xp.where(is_added, table.argmax(0), rows[at])
            entries[at] = xp.where(is_added, table.max(0), entries[at])
    return [rows, entries]
