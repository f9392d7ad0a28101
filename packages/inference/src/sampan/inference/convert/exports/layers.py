"""Convolution, pooling, norms, resizing, embeddings, recurrence, losses and detection."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.nn.norm import channel_shape
from sampan.core.ops.nn.softmax import log_softmax
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import positions, reshape_like, size_of
from sampan.inference.convert.exporter import UNUSED, UnsupportedExportError, emit, spells
from sampan.inference.convert.exports._sizes import fixed, number, numbers
from sampan.inference.convert.ops.layers import is_uneven, pool_padding
from sampan.nn.ops.loss import pick_class


def _flat(x: Tensor) -> Tensor:
    """Paddle has no windows in one dimension, so such a tensor gets a height of 1."""
    return x.unsqueeze(2) if x.ndim == 3 else x


def _as_given(y: Tensor, x: Tensor) -> Tensor:
    return y.squeeze(2) if x.ndim == 3 else y


def _per_axis(values: Sequence[Any], neutral: int = 1) -> list[Any]:
    return [neutral] * (len(values) == 1) + list(values)


def _geometry(x: Tensor, stride: Sequence[int], padding: Sequence[int] | None) -> dict[str, Any]:
    rank = max(x.ndim - 2, 2)
    amounts = [0] * (2 * rank - len(padding or ())) + fixed(padding or ())
    return {
        "strides": _per_axis(fixed(stride)) or [1] * rank,
        "paddings": amounts[::2] if amounts[::2] == amounts[1::2] else amounts,
        "padding_algorithm": "SAME" if padding is None else "EXPLICIT",
        "data_format": "NCHW" if rank == 2 else "NCDHW",
    }


def _biased(y: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
    y = _as_given(y, x)
    return y if bias is None else y + bias.reshape(channel_shape(x.ndim, 1))


@spells("convolution")
def _convolution(
    x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, gaps: Any, groups: int
) -> Tensor:
    if padding is None and max(gaps) > 1:
        raise UnsupportedExportError  # Under SAME, Paddle drops the dilation.
    name = (
        "conv3d"
        if x.ndim == 5
        else "depthwise_conv2d"
        if 1 < groups == weight.shape[0] == x.shape[1]
        else "conv2d"
    )
    window = {**_geometry(x, stride, padding), "dilations": _per_axis(gaps), "groups": groups}
    return _biased(emit(name, input=_flat(x), filter=_flat(weight), **window), x, bias)


@spells("convolution_transpose")
def _transposed(
    x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, *rest: Any
) -> Tensor:
    gaps, groups, size = rest
    if padding is not None and min(padding) < 0:
        # Less than no padding is Paddle's output_padding.
        extra = _per_axis([max(-amount, 0) for amount in padding[1::2]], 0)
        padding = [max(amount, 0) for amount in padding]
    else:
        extra = []
    window = {**_geometry(x, stride, padding), "dilations": _per_axis(gaps), "groups": groups}
    sizes = {"output_size": _per_axis(fixed(size or ())), "output_padding": extra}
    name = f"conv{max(x.ndim - 2, 2)}d_transpose"
    return _biased(emit(name, x=_flat(x), filter=_flat(weight), **sizes, **window), x, bias)


def _pool(
    x: Tensor, size: Any, stride: Any, padding: Any, ceil: bool, adaptive: bool, **kind: Any
) -> Tensor:
    window = {**_geometry(x, stride, padding), "kernel_size": _per_axis(fixed(size))}
    name = f"pool{max(x.ndim - 2, 2)}d"
    return _as_given(emit(name, x=_flat(x), ceil_mode=ceil, adaptive=adaptive, **window, **kind), x)


@spells("avg_pool")
def _average(x: Tensor, *settings: Any) -> Any:
    *window, exclusive, divisor = settings
    size, stride, padding, ceil, adaptive = window
    if divisor is not None and (ceil or adaptive):
        raise UnsupportedExportError
    if not adaptive and is_uneven(padding) and (divisor is not None or not exclusive):
        # Paddle and Sampan 0.1 count such padding differently, so it is written out.
        pairs, unpadded = pool_padding(x, size, stride, padding), (0,) * (2 * len(size))
        y = _average(pad_axes(x, pairs), size, stride, unpadded, ceil, False, False, divisor)
        for axis, (width, step) in enumerate(zip(size, stride, strict=True), 2):
            if divisor is None:
                before, after = pairs[axis]
                left = size_of(x, axis) + before - positions(y, axis) * step
                had, has = ((left + n).clip(1, width).astype(y.dtype) for n in (after, before))
                y = y * (had / has)
        return y
    if divisor is None:
        return _pool(x, *window, pooling_type="avg", exclusive=exclusive)
    return _pool(x, *window, pooling_type="avg", exclusive=False) * (math.prod(window[0]) / divisor)


def _with_index(x: Tensor, size: Any, stride: Any, padding: Any, ceil: bool, adaptive: bool) -> Any:
    window = _geometry(x, stride, padding)
    if ceil or padding is None or len(window["paddings"]) > len(window["strides"]):
        raise UnsupportedExportError
    sizes = {
        "kernel_size": _per_axis(fixed(size)),
        "strides": window["strides"],
        "paddings": window["paddings"],
    }
    name = f"max_pool{max(x.ndim - 2, 2)}d_with_index"
    return [_as_given(y, x) for y in emit(name, x=_flat(x), adaptive=adaptive, **sizes)]


@spells("pick_pooled")
def _pick_pooled(x: Tensor, indices: Tensor) -> Tensor:
    return take_at(x.flatten(2), [positions(indices, 0), positions(indices, 1), indices], (0, 1, 2))


@spells("unpool")
def _unpool(values: Tensor, indices: Tensor, like: Tensor) -> Tensor:
    places = [positions(indices, 0), positions(indices, 1), indices]
    blank = ops.zeros_like(like, values.dtype).flatten(2)
    return reshape_like(
        put_at(blank, places, ops.where(indices < 0, 0.0, values), (0, 1, 2), True), like
    )


@spells("interpolate")
def _interpolate(
    x: Tensor, sizes: Sequence[Any], scales: Sequence[float], mode: str, alignment: str
) -> Any:
    if mode == "nearest" and x.ndim == 3:
        stretched = _interpolate(
            x.unsqueeze(2), _per_axis(sizes), _per_axis(scales), mode, alignment
        )
        return stretched.squeeze(2)
    prefix = {"linear": ["", "bi", "tri"][x.ndim - 3], "cubic": "bi", "nearest": ""}[mode]
    given = numbers(sizes, "int32")
    if isinstance(given, Tensor):
        target = {"out_size": given}
    else:
        target = dict(zip(["out_w", "out_h", "out_d"], given[::-1], strict=False))
    settings = {"align_corners": alignment == "corners", "align_mode": int(alignment == "origin")}
    return emit(f"{prefix}{mode}_interp", x=x, scale=list(scales), **target, **settings)


@spells("layer_norm")
def _layer_norm(x: Tensor, weight: Any, bias: Any, shape: Sequence[int], epsilon: float) -> Any:
    first = x.ndim - len(shape)
    rows = x if first else x.unsqueeze(0)
    y = emit(
        "layer_norm", x=rows, scale=weight, bias=bias, epsilon=epsilon, begin_norm_axis=first or 1
    )
    return y if first else y.squeeze(0), UNUSED


@spells("pick_class")
def _pick_class(x: Tensor, label: Tensor, ignored: int) -> Tensor:
    counts = label != ignored
    picked = ops.take_along_axis(
        x, ops.where(counts, label.astype("int64"), 0).unsqueeze(-1), -1
    ).squeeze(-1)
    return ops.where(counts, picked, 0.0)


@spells("cross_entropy")
def _cross_entropy(logits: Tensor, label: Tensor, ignored: int, is_mean: bool) -> Any:
    losses = -pick_class(log_softmax(logits, logits.ndim - 1), label, ignored)
    return losses.sum() / (label != ignored).sum().clip(1) if is_mean else losses, UNUSED


@spells("multiclass_nms")
def _multiclass_nms(boxes: Tensor, scores: Tensor, *settings: Any) -> Any:
    names = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta background_label"
    given = dict(zip(names.split(), settings, strict=True))
    rows, index, counts = emit("multiclass_nms3", bboxes=boxes, scores=scores, **given)
    return rows, index.flatten().astype("int64"), counts.astype("int64")


@spells("suppress")
def _suppress(boxes: Tensor, scores: Tensor, groups: Any, threshold: float) -> Any:
    if groups is not None:
        # Boxes that lie apart by group cannot suppress those of another.
        boxes = boxes + (groups.astype(boxes.dtype) * (boxes.max() - boxes.min() + 1)).unsqueeze(1)
    order = ops.argsort(-scores)
    return order[emit("nms", x=boxes[order], threshold=threshold)]


@spells("prior_grid")
def _prior_grid(
    like: Tensor, image: Tensor, sides: Sequence[float], steps: Sequence[float], offset: float
) -> Tensor:
    cells, pixels = (ops.shape(x)[2:].flip(0).astype(like.dtype) for x in (like, image))
    rows, columns = ops.meshgrid(*(ops.arange(size_of(like, axis)) for axis in (2, 3)))
    places = ops.stack([columns, rows], -1).unsqueeze(2).astype(like.dtype) + offset
    centres = places * (to_tensor(steps, like.dtype) if all(steps) else pixels / cells)
    halves = to_tensor(sides, like.dtype).reshape([-1, 2]) / 2
    return ops.concat([(centres - halves) / pixels, (centres + halves) / pixels], -1)


@spells("max_pool")
def _(x: Tensor, *window: Any) -> Any:
    # Paddle's plain op averages when it is adaptive, whatever its type says.
    return _with_index(x, *window)[0] if window[-1] else _pool(x, *window, pooling_type="max")


@spells("argmax_pool")
def _(x: Tensor, *window: Any) -> Any:
    return _with_index(x, *window)[1]


@spells("embedding")
def _(x: Tensor, weight: Tensor, padding: int | None, *_: Any) -> Any:
    padding = -1 if padding is None else padding % weight.shape[0]
    return emit("embedding", x=x.astype("int64"), weight=weight, padding_idx=padding)


@spells("one_hot")
def _(x: Tensor, count: Any) -> Any:
    classes = ops.arange(x.max() + 1 if count == -1 else number(count))
    return (x.unsqueeze(-1) == classes).astype("float32")


@spells("binary_cross_entropy")
def _(x: Tensor, label: Tensor) -> Any:
    return emit("bce_loss", input=x, label=label)


@spells("roi_align")
def _(x: Tensor, boxes: Tensor, offsets: Tensor, size: Any, *settings: Any) -> Any:
    return emit(
        "roi_align",
        x=x,
        boxes=boxes,
        boxes_num=ops.diff(offsets).astype("int32"),
        pooled_height=size[0],
        pooled_width=size[1],
        **dict(zip(["spatial_scale", "sampling_ratio", "aligned"], settings, strict=True)),
    )
