"""Embeddings, softmax, dropout and the bilinear layer."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import as_axis, as_ints
from sampan.core.ops.nn.dropout import dropout, idle_dropout
from sampan.core.ops.nn.embedding import embedding, one_hot
from sampan.core.ops.nn.softmax import log_softmax, softmax
from sampan.core.ops.sizes import known_size
from sampan.core.random import next_key
from sampan.core.state import by_phase, idle
from sampan.inference.convert.attributes import as_scalar
from sampan.inference.convert.exporter import emit, export_op, exports
from sampan.inference.convert.ops.reduction import shifted_logsumexp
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


@imports(
    "embedding",
    legacy="lookup_table_v2",
    inputs=[Input("x", legacy="Ids"), Input("weight", legacy="W")],
    attrs=[Attr("padding_idx", INT64, -1), Attr("sparse", BOOL, False, pir_only=True, unused=True)],
)
def _import_embedding(ids: Tensor, weight: Tensor, padding: int) -> Tensor:
    return embedding(ids, weight, None if padding < 0 else padding)


@exports("embedding")
def _export_embedding(x: Tensor, weight: Tensor, padding: int | None, *_: Any) -> Any:
    if padding is not None and padding < 0:
        padding += known_size("embedding", weight, 0)
    padding = -1 if padding is None else padding
    return emit("embedding", x=x.astype("int64"), weight=weight, padding_idx=padding)


import_op(
    "lookup_table",
    lambda ids, weight, padding: _import_embedding(ids.squeeze(-1), weight, padding),
    inputs=[Input("x", legacy="Ids"), Input("weight", legacy="W")],
    attrs=[Attr("padding_idx", INT64, -1)],
)


@imports(
    "one_hot",
    legacy="one_hot_v2",
    inputs=["x", Attr("num_classes", INT32, legacy="depth", legacy_tensor="depth_tensor")],
    attrs=[Attr("allow_out_of_range", BOOL, False, legacy_only=True)],
)
def _import_one_hot(x: Tensor, count: Any, is_lenient: bool) -> Tensor:
    if is_lenient:
        return (x.unsqueeze(-1) == ops.arange(count)).astype("float32")
    return one_hot(x, *as_ints("one_hot", "depth", count))


@exports("one_hot")
def _export_one_hot(x: Tensor, count: Any) -> Any:
    classes = ops.arange(x.max() + 1 if count == -1 else as_scalar(count))
    return (x.unsqueeze(-1) == classes).astype("float32")


import_op(
    "legacy_one_hot",
    lambda x, *rest: _import_one_hot(x.squeeze(-1), *rest),
    legacy="one_hot",
    inputs=["x"],
    attrs=[
        Attr("depth", INT32, legacy_tensor="depth_tensor"),
        Attr("allow_out_of_range", BOOL, False),
    ],
)
import_op(
    "softmax",
    lambda x, axis: softmax(x, as_axis("softmax", axis, x.ndim)),
    inputs=["x"],
    attrs=[Attr("axis", INT32, -1)],
)
export_op("softmax", lambda x, axis: emit("softmax", x=x, axis=axis))
import_op(
    "log_softmax",
    lambda x, at: log_softmax(x, as_axis("softmax", at, x.ndim)),
    inputs=["x"],
    attrs=[Attr("axis", INT32, -1)],
)


@exports("log_softmax")
def _export_log_softmax(x: Tensor, axis: int) -> Tensor:
    """Paddle's op clips its result at -64."""
    if 0 in x.shape:
        return x
    peak, rest = shifted_logsumexp(x, (axis,) * bool(x.ndim))
    return x - peak - rest


@imports(
    "dropout",
    inputs=[
        "x",
        Input("seed_tensor", legacy="Seed", unused=True),
        Attr("p", FLOAT32, 0.5, legacy="dropout_prob"),
    ],
    attrs=[
        Attr("is_test", BOOL, True),
        Attr("mode", STRING, "downgrade_in_infer", legacy="dropout_implementation"),
        Attr("seed", INT32, 0, unused=True),
        Attr("fix_seed", BOOL, False, unused=True),
    ],
    outputs=["Out", Output("Mask", intermediate=True)],
)
def import_dropout(x: Tensor, p: float, is_test: bool, mode: str) -> Tensor:
    """Return dropout that a loaded layer turns on and off with its training mode."""
    is_upscaled = mode == "upscale_in_train"
    if is_test:
        return idle(idle_dropout, x, p, is_upscaled)
    scale = 1 / (1 - p) if is_upscaled and p < 1 else 1.0
    return by_phase(
        "dropout",
        lambda: dropout(x, next_key(), p, scale),
        lambda: import_dropout(x, p, True, mode),
    )


@exports("idle_dropout")
def _export_idle_dropout(x: Tensor, p: float, upscales: bool) -> Any:
    return emit("dropout", x=x, p=p, mode="upscale_in_train" if upscales else "downgrade_in_infer")


@exports("idle_rrelu")
def _export_idle_rrelu(x: Tensor, lower: float, upper: float) -> Any:
    return emit("rrelu", x=x, lower=lower, upper=upper)


@exports("dropout")
def _export_dropout(x: Tensor, key: Tensor, p: float, scale: float) -> Any:
    """As in Paddle, a model for inference keeps the expected value even if it asks to drop."""
    if scale == 1 or (p < 1 and scale == 1 / (1 - p)):
        return _export_idle_dropout(x, p, scale != 1)
    return _export_idle_dropout(x, p, False) * scale


@imports("bilinear", legacy="bilinear_tensor_product", inputs=["x", "y", "weight", "bias"])
def _import_bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = ops.einsum("bi,oij,bj->bo", x, weight, y)
    return product if bias is None else product + bias
