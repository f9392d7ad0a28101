"""Convolution, pooling, norms, resizing, embeddings, recurrence and losses."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import as_axis, as_ints
from sampan.core.ops.nn import pool
from sampan.core.ops.nn.dropout import dropout, idle_dropout
from sampan.core.ops.nn.embedding import embedding, one_hot
from sampan.core.ops.nn.norm import layer_norm
from sampan.core.ops.nn.softmax import log_softmax, softmax
from sampan.core.ops.nn.window import to_channels_first, to_channels_last
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import size_of
from sampan.core.random import next_key
from sampan.core.state import by_phase, idle
from sampan.inference.convert.releases import PADDLE_2, RELEASE, SAMPAN
from sampan.inference.convert.schema import define, defines
from sampan.nn.functional import norm, vision
from sampan.nn.functional.activation import softplus
from sampan.nn.functional.arguments import as_padding
from sampan.nn.functional.conv import convolve, convolve_transposed
from sampan.nn.functional.rnn import recur
from sampan.nn.ops import loss as losses


def _layout(x: Tensor, stored: str) -> str:
    """Return the format for the rank of ``x``. Files give that of another rank, or "AnyLayout"."""
    middle = "DHW"[5 - x.ndim :] if x.ndim > 3 else "L"
    return f"N{middle}C" if stored.endswith("C") and len(stored) > 2 else f"NC{middle}"


def _padding(amounts: list[int], algorithm: str) -> Any:
    return amounts if algorithm == "EXPLICIT" else algorithm


_WINDOW = (
    "strides:I paddings:I padding_algorithm:s='EXPLICIT' dilations:I=[1] groups:i=1 "
    "data_format:s='NCHW'"
)


@defines(
    *(f"{n}(input filter; {_WINDOW}) Output" for n in ("conv2d", "depthwise_conv2d", "conv3d"))
)
def _convolve(
    x: Tensor, weight: Tensor, stride: Any, pads: Any, algorithm: str, *rest: Any
) -> Tensor:
    dilation, groups, layout = rest
    geometry = stride, _padding(pads, algorithm), dilation, groups
    return convolve(x.ndim - 2, x, weight, None, *geometry, _layout(x, layout))


@defines(
    f"conv2d_transpose(x/Input filter output_size:LI=[]; output_padding:I=[] {_WINDOW}) Output",
    "depthwise_conv2d_transpose(x/Input filter output_size:LI=[]; output_padding:I=[] "
    f"{_WINDOW}) Output",
    f"conv3d_transpose(x/Input filter; output_size:I=[] output_padding:I=[] {_WINDOW}) Output",
)
def _transpose(x: Tensor, weight: Tensor, size: Any, extra: list[int], *rest: Any) -> Tensor:
    stride, pads, algorithm, dilation, groups, layout = rest
    size, extra = (size, [0]) if len(size) else (None, extra or [0])
    geometry = stride, _padding(pads, algorithm), extra, dilation, groups, size
    return convolve_transposed(x.ndim - 2, x, weight, None, *geometry, _layout(x, layout))


def _windows(
    x: Tensor, size: Any, stride: Any, pads: Any, is_whole: bool, adaptive: bool, ceil: bool
) -> Any:
    rank = x.ndim - 2
    sizes = (1,) * rank if is_whole else as_ints("pool", "the size", size)
    if is_whole or adaptive:
        return sizes, (), (), False, True
    return sizes, tuple(stride), as_padding("pool", pads, rank), ceil, False


def is_uneven(padding: Any) -> bool:
    """Return whether the two ends of an axis may be padded differently."""
    return padding is None or padding[::2] != padding[1::2]


def pool_padding(x: Tensor, size: Any, stride: Any, padding: Any) -> list[Any]:
    """Return a pair of widths for each axis of ``x``, which under SAME may be tensors."""
    if padding is not None:
        return [(0, 0), (0, 0), *zip(padding[::2], padding[1::2], strict=True)]
    pairs: list[Any] = [(0, 0), (0, 0)]
    for axis, (width, step) in enumerate(zip(size, stride, strict=True), 2):
        total = width - 1 - (size_of(x, axis) - 1) % step
        total = total.clip(0) if isinstance(total, Tensor) else max(total, 0)
        pairs.append((total // 2, total - total // 2))
    return pairs


_POOL = (
    "strides:LI paddings:LI padding_algorithm:s='EXPLICIT' global_pooling:b=False adaptive:b=False "
    "ceil_mode:b=False exclusive:b=True pooling_type:s data_format:s='NCHW' " + RELEASE
)


@defines(f"pool2d(x kernel_size/ksize:LI; {_POOL})", f"pool3d(x; kernel_size/ksize:LI {_POOL})")
def _pool(x: Tensor, size: Any, stride: Any, pads: Any, algorithm: str, *rest: Any) -> Tensor:
    *flags, exclusive, kind, layout, release = rest
    is_last = _layout(x, layout).endswith("C")
    x = to_channels_first(x) if is_last else x
    windows = _windows(x, size, stride, _padding(pads, algorithm), *flags)
    if kind == "max":
        y = pool.max_pool(x, *windows)
    else:
        exclusive = exclusive or windows[-1]
        # Before Paddle 2, the whole window counts.
        is_old = release < PADDLE_2 and not exclusive and (windows[3] or is_uneven(windows[2]))
        divisor = math.prod(size) if is_old else None
        if release == SAMPAN and not exclusive and is_uneven(windows[2]):
            # Sampan 0.1 counted all the padding, and Paddle only as much as comes first.
            x = pad_axes(x, pool_padding(x, *windows[:3]))
            windows = (*windows[:2], (0,) * (2 * len(size)), *windows[3:])
        y = pool.avg_pool(x, *windows, exclusive, divisor)
    return to_channels_last(y) if is_last else y


@defines(
    *(
        f"max_pool{rank}d_with_index(x; kernel_size/ksize:I strides:I paddings:I "
        "global_pooling:b=False adaptive:b=False ceil_mode:b-=False) Out Mask"
        for rank in (2, 3)
    )
)
def _pool_with_index(x: Tensor, *settings: Any) -> tuple[Tensor, Tensor]:
    windows = _windows(x, *settings)
    return pool.max_pool(x, *windows), pool.argmax_pool(x, *windows).astype("int32")


@defines(
    *(
        f"{name}(x mean variance scale bias; is_test:b=True momentum:f=0.9 epsilon:f=1e-5 "
        "data_format/data_layout:s='NCHW' use_global_stats:b=False _trainable_statistics:b=False) "
        "Y MeanOut? VarianceOut? SavedMean? SavedVariance? ReserveSpace?"
        for name in ("batch_norm", "sync_batch_norm")
    )
)
def _batch_norm(x: Tensor, *rest: Any) -> Tensor:
    mean, variance, scale, bias, is_test, momentum, epsilon, layout, is_frozen = rest
    settings = not is_test, momentum, epsilon, _layout(x, layout), is_frozen or None
    return norm.batch_norm(x, mean, variance, scale, bias, *settings)


define(
    "layer_norm(x scale bias; epsilon:f=1e-5 begin_norm_axis:i=1) Y Mean? Variance?",
    lambda x, scale, bias, epsilon, axis: layer_norm(
        x, scale, bias, tuple(x.shape[axis:]), epsilon
    )[0],
)
define(
    "group_norm(x scale bias; epsilon:df=1e-5 groups:i data_format/data_layout:s='NCHW') "
    "Y Mean? Variance?",
    lambda x, scale, bias, epsilon, groups, layout: norm.group_norm(
        x, groups, epsilon, scale, bias, _layout(x, layout)
    ),
)
define(
    "instance_norm(x scale bias; epsilon:f=1e-5) Y SavedMean? SavedVariance?",
    lambda x, scale, bias, eps: norm.instance_norm(x, None, None, scale, bias, eps=eps),
)
define(
    "lrn(x; n:i=5 alpha:f=1e-4 beta:f=0.75 k:f=2.0 data_format:s='NCHW') Out MidOut?",
    lambda x, n, alpha, beta, k, layout: norm.local_response_norm(
        x, n, alpha * n, beta, k, _layout(x, layout)
    ),
)


@defines("affine_channel(x scale bias; data_layout:s='NCHW')")
def _affine_channel(x: Tensor, scale: Tensor, bias: Tensor, layout: str) -> Tensor:
    spread = [] if _layout(x, layout).endswith("C") else [-1] * (x.ndim - 2)
    return x * scale.unsqueeze(spread) + bias.unsqueeze(spread)


define(
    "grid_sample=grid_sampler(x grid; mode:s='bilinear' padding_mode:s='zeros' "
    "align_corners:b=True) Output",
    vision.grid_sample,
)
define(
    "affine_grid(input/Theta output_shape|OutputShape:LI; align_corners:b=True) Output",
    vision.affine_grid,
)


@defines("embedding=lookup_table_v2(x/Ids weight/W; padding_idx:l=-1 _sparse:b-=False)")
def _embed(ids: Tensor, weight: Tensor, padding: int) -> Tensor:
    return embedding(ids, weight, None if padding < 0 else padding)


define(
    "lookup_table(x/Ids weight/W; padding_idx:l=-1)",
    lambda ids, weight, padding: _embed(ids.squeeze(-1), weight, padding),
)


@defines("one_hot=one_hot_v2(x num_classes/depth|depth_tensor:i; allow_out_of_range:-b=False)")
def _one_hot(x: Tensor, count: Any, is_lenient: bool) -> Tensor:
    if is_lenient:
        return (x.unsqueeze(-1) == ops.arange(count)).astype("float32")
    return one_hot(x, *as_ints("one_hot", "depth", count))


define(
    "legacy_one_hot=one_hot(x; depth|depth_tensor:i allow_out_of_range:b=False)",
    lambda x, *rest: _one_hot(x.squeeze(-1), *rest),
)
define("softmax(x; axis:i=-1)", lambda x, axis: softmax(x, as_axis("softmax", axis, x.ndim)))
define("log_softmax(x; axis:i=-1)", lambda x, at: log_softmax(x, as_axis("softmax", at, x.ndim)))


@defines(
    "dropout(x _seed_tensor/Seed p/dropout_prob:f=0.5; is_test:b=True "
    "mode/dropout_implementation:s='downgrade_in_infer' _seed:i=0 _fix_seed:b=False) Out Mask?"
)
def _dropout(x: Tensor, p: float, is_test: bool, mode: str) -> Tensor:
    is_upscaled = mode == "upscale_in_train"
    if is_test:
        return idle(idle_dropout, x, p, is_upscaled)
    scale = 1 / (1 - p) if is_upscaled and p < 1 else 1.0
    return by_phase(
        "dropout", lambda: dropout(x, next_key(), p, scale), lambda: _dropout(x, p, True, mode)
    )


@defines(
    "rnn(x/Input pre_state/PreState* weight_list/WeightList* sequence_length/SequenceLength "
    "_dropout_state_in/DropoutStateIn; dropout_prob:f=0.0 is_bidirec:b=False _input_size:i "
    "_hidden_size:i num_layers:i=1 mode:s _seed:i=0 is_test:b=True) "
    "Out DropoutState? State* Reserve?"
)
def _rnn(x: Tensor, states: list[Tensor], weights: list[Tensor], lengths: Any, *rest: Any) -> Any:
    """All the cells' two matrices come first in ``weights``, and then their two biases."""
    rate, is_both, layers, kind, is_test = rest
    directions, ends = 1 + is_both, list[list[Tensor]]()
    for layer in range(layers):
        x = _dropout(x, rate, is_test, "upscale_in_train") if layer and rate else x
        outputs = []
        for cell in range(layer * directions, (layer + 1) * directions):
            own = [*weights[2 * cell :][:2], *weights[2 * (layers * directions + cell) :][:2]]
            first = [state[cell] for state in states]
            output, *last = recur(x, first, own, lengths, kind, cell % directions == 1)
            outputs.append(output)
            ends.append(last)
        x = ops.concat(outputs, 2)
    return x, None, [ops.stack(column) for column in zip(*ends, strict=True)]


@defines(
    "cross_entropy_with_softmax=softmax_with_cross_entropy(input/Logits label; soft_label:b=False "
    "use_softmax:b=True _numeric_stable_mode:b=True ignore_index:i=-100 axis:i=-1) Softmax Loss"
)
def _cross_entropy(
    x: Tensor, label: Tensor, is_soft: bool, is_logits: bool, ignored: int, axis: int
) -> Any:
    axis = as_axis("cross_entropy", axis, x.ndim)
    logs = log_softmax(x, axis) if is_logits else x.log()
    chances = softmax(x, axis) if is_logits else x
    if is_soft:
        return chances, -(logs * label.detach()).sum(axis, keepdim=True)
    ids = label.squeeze(axis) if label.ndim == x.ndim else label
    return chances, -losses.pick_class(logs.moveaxis(axis, -1), ids, ignored).unsqueeze(axis)


define(
    "cross_entropy=cross_entropy|cross_entropy2(x label; soft_label:b=False ignore_index:i=-100) Y",
    lambda x, label, is_soft, ignored: _cross_entropy(x, label, is_soft, False, ignored, -1)[1],
)
define("bce_loss(input/X label)", losses.binary_cross_entropy)


@defines(
    "sigmoid_cross_entropy_with_logits(x label pos_weight/pos_weight; normalize:b=False "
    "ignore_index:i=-100)"
)
def _logistic_loss(x: Tensor, label: Tensor, weight: Any, normalize: bool, ignored: int) -> Tensor:
    label = label.detach()
    positive, counts = label if weight is None else label * weight.detach(), label != ignored
    loss = ops.where(counts, positive * softplus(-x) + (1 - label) * softplus(x), 0.0)
    return loss / counts.sum().clip(1) if normalize else loss


@defines("huber_loss(input/X label/Y; delta:f) Out Residual?")
def _huber_loss(x: Tensor, label: Tensor, delta: float) -> Tensor:
    gap = (x - label).abs()
    return ops.where(gap <= delta, gap * gap / 2, (gap - delta / 2) * delta)


define(
    "cos_sim(x y) Out XNorm? YNorm?",
    lambda x, y: (
        (x * y).flatten(1).sum(1) / x.flatten(1).norm(2, 1) / y.flatten(1).norm(2, 1)
    ).reshape([size_of(x, 0), 1]),
)
