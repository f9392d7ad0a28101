"""Convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.nn.window import SAME, Padding, window_spans
from sampan.inference.onnx.emit import emit, scalar
from sampan.inference.onnx.exporter import (
    exports,
    result_spec,
)
from sampan.inference.onnx.ops.quantization import gemm_operands, matched_operands
from sampan.inference.onnx.sizes import (
    along,
    are_fixed,
    declared,
    larger,
    sizes_of,
)

Pairs = list[tuple[Any, Any]]


def padding_of(sizes: Sequence[Any], spans: Sequence[int], stride: Any, padding: Padding) -> Pairs:
    """Return the amounts before and after each spatial axis, which SAME takes from ``sizes``."""
    if padding is not SAME:
        return list(zip(map(scalar, padding[::2]), map(scalar, padding[1::2]), strict=True))
    totals = [
        larger(span - 1 - ((size - 1) % step if step > 1 else 0), 0)
        for size, span, step in zip(sizes, spans, stride, strict=True)
    ]
    return [(total // 2, total - total // 2) for total in totals]


def as_pads(pairs: Pairs) -> list[Any]:
    """Return amounts in ONNX's order, which has all the leading ones first."""
    return [pair[side] for side in (0, 1) for pair in pairs]


def _padded(x: Tensor, pairs: Pairs) -> Tensor:
    """Pad the spatial axes with zeros, or crop them where an amount is negative."""
    like = Spec([*x._dims[:2], *[UNKNOWN] * len(pairs)], x.dtype)
    return emit("Pad", x, as_pads([(0, 0), (0, 0), *pairs]), like=like)


def _settings(weight: Tensor, stride: Any, dilation: Any, groups: int) -> dict[str, Any]:
    window = {} if UNKNOWN in weight.shape[2:] else {"kernel_shape": weight.shape[2:]}
    return {"strides": stride, "dilations": dilation, "group": groups, **window}


@exports("convolution")
def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> Tensor:
    stride, padding, dilation, groups = geometry
    x, weight = matched_operands(x, weight)
    spans = window_spans(sizes_of(weight)[2:], dilation)
    pairs = padding_of(sizes_of(x)[2:], spans, stride, padding)
    settings = _settings(weight, stride, dilation, groups)
    if are_fixed(*(pads := as_pads(pairs))) and min(pads) >= 0:
        settings["pads"] = pads
    else:
        x = _padded(x, pairs)
    return emit("Conv", *gemm_operands(x, weight), *[bias] * (bias is not None), **settings)


def _transposed(
    x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any, sizes: Sequence[Any]
) -> Tensor:
    """Return the transposed convolution that has the spatial ``sizes``, or else the least."""
    stride, padding, dilation, groups = geometry
    x, weight = matched_operands(x, weight)
    spans, own = window_spans(sizes_of(weight)[2:], dilation), sizes_of(x)[2:]
    whole = [(n - 1) * step + span for n, step, span in zip(own, stride, spans, strict=True)]
    pairs = padding_of(own, spans, stride, padding)
    if sizes or padding is SAME:
        sizes = sizes or [n - sum(pair) for n, pair in zip(whole, pairs, strict=True)]
        rows = zip(padding_of(sizes, spans, stride, padding), whole, sizes, strict=True)
        pairs = [(before, n - before - size) for (before, _), n, size in rows]
    settings = _settings(weight, stride, dilation, groups)
    steps = zip(pairs, stride, strict=True)
    if are_fixed(*as_pads(pairs)) and all(a >= 0 and b > -step for (a, b), step in steps):
        settings["pads"] = [max(amount, 0) for amount in as_pads(pairs)]
        settings["output_padding"] = [max(-after, 0) for _, after in pairs]
        return emit("ConvTranspose", x, weight, *[bias] * (bias is not None), **settings)
    like = Spec([*result_spec().shape[:2], *declared(whole)], x.dtype)
    y = _padded(
        emit("ConvTranspose", x, weight, like=like, **settings), [(-a, -b) for a, b in pairs]
    )
    return y if bias is None else y + along(bias, 1, x.ndim)


@exports("convolution_transpose")
def _convolution_transpose(x: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> Tensor:
    *geometry, sizes = rest
    return _transposed(x, weight, bias, geometry, list(map(scalar, sizes or ())))


@exports("convolution_input_grad")
def _input_grad(y_grad: Tensor, x: Tensor, weight: Tensor, *geometry: Any) -> Tensor:
    return _transposed(y_grad, weight, None, geometry, sizes_of(x)[2:])
