"""Losses."""

from __future__ import annotations

import functools
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import as_axis, require_choice
from sampan.core.ops.nn.softmax import log_softmax, softmax
from sampan.core.ops.sizes import size_of
from sampan.inference import lod
from sampan.inference.convert.exporter import UNUSED, emit, exports
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    INT32,
    INT64,
    STRING,
    Attr,
    Input,
    Output,
    import_op,
    imports,
)
from sampan.nn import functional
from sampan.nn.functional.activation import softplus
from sampan.nn.ops import loss as losses
from sampan.nn.ops.loss import pick_class


@imports(
    "cross_entropy_with_softmax",
    legacy="softmax_with_cross_entropy",
    inputs=[Input("input", legacy="Logits"), "label"],
    attrs=[
        Attr("soft_label", BOOL, False),
        Attr("use_softmax", BOOL, True),
        Attr("numeric_stable_mode", BOOL, True, unused=True),
        Attr("ignore_index", INT32, -100),
        Attr("axis", INT32, -1),
    ],
    outputs=["Softmax", "Loss"],
)
def _import_cross_entropy(
    x: Tensor, label: Tensor, is_soft: bool, is_logits: bool, ignored: int, axis: int
) -> Any:
    axis = as_axis("cross_entropy", axis, x.ndim)
    logs = log_softmax(x, axis) if is_logits else x.log()
    chances = softmax(x, axis) if is_logits else x
    if is_soft:
        return chances, -(logs * label.detach()).sum(axis, keepdim=True)
    ids = label.squeeze(axis) if label.ndim == x.ndim else label
    return chances, -losses.pick_class(logs.moveaxis(axis, -1), ids, ignored).unsqueeze(axis)


@exports("cross_entropy")
def _export_cross_entropy(logits: Tensor, label: Tensor, ignored: int, is_mean: bool) -> Any:
    losses = -pick_class(log_softmax(logits, logits.ndim - 1), label, ignored)
    return losses.sum() / (label != ignored).sum().clip(1) if is_mean else losses, UNUSED


import_op(
    "cross_entropy",
    lambda x, label, is_soft, ignored: _import_cross_entropy(x, label, is_soft, False, ignored, -1)[
        1
    ],
    legacy=["cross_entropy", "cross_entropy2"],
    inputs=["x", "label"],
    attrs=[Attr("soft_label", BOOL, False), Attr("ignore_index", INT32, -100)],
    outputs=["Y"],
)
import_op("bce_loss", losses.binary_cross_entropy, inputs=[Input("input", legacy="X"), "label"])


@exports("binary_cross_entropy")
def _export_binary_cross_entropy(x: Tensor, label: Tensor) -> Any:
    return emit("bce_loss", input=x, label=label)


@imports(
    "sigmoid_cross_entropy_with_logits",
    inputs=["x", "label", Input("pos_weight", legacy="pos_weight")],
    attrs=[Attr("normalize", BOOL, False), Attr("ignore_index", INT32, -100)],
)
def _import_logistic_loss(
    x: Tensor, label: Tensor, weight: Any, normalize: bool, ignored: int
) -> Tensor:
    label = label.detach()
    positive, counts = label if weight is None else label * weight.detach(), label != ignored
    loss = ops.where(counts, positive * softplus(-x) + (1 - label) * softplus(x), 0.0)
    return loss / counts.sum().clip(1) if normalize else loss


@imports(
    "huber_loss",
    inputs=[Input("input", legacy="X"), Input("label", legacy="Y")],
    attrs=[Attr("delta", FLOAT32)],
    outputs=["Out", Output("Residual", intermediate=True)],
)
def _import_huber_loss(x: Tensor, label: Tensor, delta: float) -> Tensor:
    gap = (x - label).abs()
    return ops.where(gap <= delta, gap * gap / 2, (gap - delta / 2) * delta)


import_op(
    "cos_sim",
    lambda x, y: (
        (x * y).flatten(1).sum(1) / x.flatten(1).norm(2, 1) / y.flatten(1).norm(2, 1)
    ).reshape([size_of(x, 0), 1]),
    inputs=["x", "y"],
    outputs=["Out", Output("XNorm", intermediate=True), Output("YNorm", intermediate=True)],
)


@imports(
    "kldiv_loss",
    inputs=["x", Input("label", legacy="Target")],
    attrs=[Attr("reduction", STRING, "mean"), Attr("log_target", BOOL, False)],
    outputs=["Loss"],
)
def _import_kldiv_loss(x: Tensor, label: Tensor, reduction: str, is_log: bool) -> Any:
    label = label.detach()
    if is_log:
        loss = label.exp() * (label - x)
    else:
        loss = ops.where(label > 0, label * (ops.where(label > 0, label, 1.0).log() - x), 0.0)
    if reduction == "batchmean":
        return loss.sum() / size_of(x, 0)
    require_choice("loss", "reduction", reduction, ("none", "sum", "mean"))
    return loss if reduction == "none" else loss.sum() if reduction == "sum" else loss.mean()


@imports(
    "nll_loss",
    inputs=[Input("input", legacy="X"), "label", "weight"],
    attrs=[Attr("ignore_index", INT64, -100), Attr("reduction", STRING, "mean")],
    outputs=["Out", Output("Total_weight", intermediate=True)],
)
def _import_nll_loss(x: Tensor, label: Tensor, weight: Any, ignored: int, reduction: str) -> Tensor:
    shares = (label != ignored).astype(x.dtype)
    if weight is not None:
        shares = shares * weight.detach()[ops.where(label != ignored, label, 0)]
    loss = -pick_class(x.moveaxis(1, -1), label, ignored) * shares
    if reduction == "mean":
        return loss.sum() / ops.where(shares.sum() == 0, 1.0, shares.sum())
    return loss.sum() if reduction == "sum" else loss


@imports(
    "log_loss",
    inputs=[Input("input", legacy="Predicted"), Input("label", legacy="Labels")],
    attrs=[Attr("epsilon", FLOAT32, 1e-4)],
    outputs=["Loss"],
)
def _import_log_loss(x: Tensor, label: Tensor, epsilon: float) -> Tensor:
    label = label.detach()
    return -label * ops.log(x + epsilon) - (1 - label) * ops.log(1 - x + epsilon)


@imports(
    "label_smooth",
    inputs=[Input("label", legacy="X"), Input("prior_dist", legacy="PriorDist")],
    attrs=[Attr("epsilon", FLOAT32, 0.0)],
)
def _import_label_smooth(x: Tensor, prior: Tensor | None, epsilon: float) -> Tensor:
    return (1 - epsilon) * x + epsilon * (1 / size_of(x, -1) if prior is None else prior.detach())


@imports(
    "warpctc",
    inputs=[
        "logits",
        "label",
        Input("logits_length", legacy="LogitsLength"),
        Input("labels_length", legacy="LabelLength"),
    ],
    attrs=[Attr("blank", INT32, 0), Attr("norm_by_times", BOOL, False)],
    outputs=["Loss", Output("WarpCTCGrad", intermediate=True)],
)
def _import_warpctc(
    x: Tensor, label: Tensor, steps: Any, lengths: Any, blank: int, by_times: bool
) -> Tensor:
    """Without lengths, a LoD divides the rows."""
    if steps is None:
        x, steps = lod.sequence_pad(x, ops.zeros([1], x.dtype))
        label, lengths = lod.sequence_pad(label, ops.zeros([1], label.dtype))
        x, label = x.swapaxes(0, 1), label.flatten(1)
    return functional.ctc_loss(x, label, steps, lengths, blank, "none", by_times).unsqueeze(1)


@exports("ctc_loss")
def _export_ctc_loss(x: Tensor, label: Tensor, steps: Tensor, lengths: Tensor, blank: int) -> Any:
    sizes = {"logits_length": steps, "labels_length": lengths}
    return emit("warpctc", logits=x, label=label.astype("int32"), blank=blank, **sizes).squeeze(1)


import_op(
    "warprnnt",
    functools.partial(functional.rnnt_loss, reduction="none"),
    inputs=[
        Input(name, legacy=name) for name in ("input", "label", "input_lengths", "label_lengths")
    ],
    attrs=[Attr("blank", INT32, 0), Attr("fastemit_lambda", FLOAT32, 0.0)],
    outputs=["loss", Output("warprnntgrad", intermediate=True)],
)


@imports(
    "hsigmoid_loss",
    legacy="hierarchical_sigmoid",
    inputs=[
        "x",
        "label",
        "w",
        "bias",
        Input("path", legacy="PathTable"),
        Input("code", legacy="PathCode"),
    ],
    attrs=[Attr("num_classes", INT32, 2), Attr("is_sparse", BOOL, False, unused=True)],
    outputs=["Out", Output("PreOut", intermediate=True), Output("W_Out", intermediate=True)],
)
def _import_hsigmoid_loss(
    x: Tensor, label: Tensor, weight: Tensor, bias: Any, path: Any, code: Any, classes: int
) -> Tensor:
    return functional.hsigmoid_loss(x, label, classes, weight, bias, path, code)


@imports(
    "margin_cross_entropy",
    inputs=["logits", "label"],
    attrs=[
        Attr("return_softmax", BOOL, False, unused=True),
        Attr("ring_id", INT32, 0, unused=True),
        Attr("rank", INT32, 0, unused=True),
        Attr("nranks", INT32, 1),
        Attr("margin1", FLOAT32, 1.0),
        Attr("margin2", FLOAT32, 0.5),
        Attr("margin3", FLOAT32, 0.0),
        Attr("scale", FLOAT32, 64.0),
    ],
    outputs=["Softmax", "Loss"],
)
def _import_margin_cross_entropy(x: Tensor, label: Tensor, ranks: int, *margins: Any) -> Any:
    if ranks > 1:
        raise ValueError("classes that are divided among ranks are not offered.")
    function: Any = functional.margin_cross_entropy
    return tuple(function(x, label, *margins, return_softmax=True, reduction=None))[::-1]


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("pick_class")
def _export_pick_class(x: Tensor, label: Tensor, ignored: int) -> Tensor:
    counts = label != ignored
    picked = ops.take_along_axis(
        x, ops.where(counts, label.astype("int64"), 0).unsqueeze(-1), -1
    ).squeeze(-1)
    return ops.where(counts, picked, 0.0)
