"""Losses, and the layers that are little more than a formula."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.nn.softmax import softmax
from sampan.core.ops.shape import positions, size_of
from sampan.inference.convert.schema import defines
from sampan.nn.ops.loss import pick_class


@defines("kldiv_loss(x label/Target; reduction:s='mean' log_target:b=False) Loss")
def _divergence(x: Tensor, label: Tensor, reduction: str, is_log: bool) -> Any:
    label = label.detach()
    if is_log:
        loss = label.exp() * (label - x)
    else:
        loss = ops.where(label > 0, label * (ops.where(label > 0, label, 1.0).log() - x), 0.0)
    if reduction == "batchmean":
        return loss.sum() / size_of(x, 0)
    return loss if reduction == "none" else {"sum": loss.sum, "mean": loss.mean}[reduction]()


@defines("nll_loss(input/X label weight; ignore_index:l=-100 reduction:s='mean') Out Total_weight?")
def _nll_loss(x: Tensor, label: Tensor, weight: Any, ignored: int, reduction: str) -> Tensor:
    shares = (label != ignored).astype(x.dtype)
    if weight is not None:
        shares = shares * weight.detach()[ops.where(label != ignored, label, 0)]
    loss = -pick_class(x.moveaxis(1, -1), label, ignored) * shares
    if reduction == "mean":
        return loss.sum() / ops.where(shares.sum() == 0, 1.0, shares.sum())
    return loss.sum() if reduction == "sum" else loss


@defines("log_loss(input/Predicted label/Labels; epsilon:f=1e-4) Loss")
def _log_loss(x: Tensor, label: Tensor, epsilon: float) -> Tensor:
    label = label.detach()
    return -label * ops.log(x + epsilon) - (1 - label) * ops.log(1 - x + epsilon)


@defines("label_smooth(label/X prior_dist/PriorDist; epsilon:f=0.0)")
def _label_smooth(x: Tensor, prior: Tensor | None, epsilon: float) -> Tensor:
    return (1 - epsilon) * x + epsilon * (1 / size_of(x, -1) if prior is None else prior.detach())


@defines("bilinear=bilinear_tensor_product(x y weight bias)")
def _bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = ops.einsum("bi,oij,bj->bo", x, weight, y)
    return product if bias is None else product + bias


@defines("rrelu(x; lower:f=0.125 upper:f=0.3333333 is_test:b=True) Out Noise?")
def _rrelu(x: Tensor, low: float, high: float, is_test: bool) -> Tensor:
    slope = (low + high) / 2 if is_test else ops.rand_like(x) * (high - low) + low
    return ops.where(x >= 0, x, x * slope)


@defines("gumbel_softmax(x; temperature:f=1.0 hard:b=False axis:i=-1)")
def _gumbel_softmax(x: Tensor, temperature: float, is_hard: bool, axis: int) -> Tensor:
    noise = -(-ops.rand_like(x).clip(1e-20).log()).log()
    soft = softmax((x + noise) / temperature, axis % x.ndim)
    if not is_hard:
        return soft
    hard = positions(x, axis % x.ndim) == soft.argmax(axis, True)
    return hard.astype(x.dtype) + (soft - soft.detach())
