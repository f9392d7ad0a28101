"""Matrix products."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.ops.sizes import size_of
from sampan.inference.convert.exporter import emit, export_op
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    INT32,
    STRING,
    Attr,
    Input,
    Output,
    import_op,
    imports,
)
from sampan.nn import functional

import_op(
    "matmul",
    ops.matmul,
    legacy="matmul_v2",
    inputs=["x", "y"],
    attrs=[
        Attr("transpose_x", BOOL, False, legacy="trans_x"),
        Attr("transpose_y", BOOL, False, legacy="trans_y"),
    ],
)
export_op(
    "matmul",
    lambda x, y, tx, ty: emit(
        "matmul", x=x, y=y, transpose_x=tx and x.ndim > 1, transpose_y=ty and y.ndim > 1
    ),
)
import_op("bmm", ops.bmm, inputs=["x", "y"])
import_op("dot", ops.dot, inputs=["x", "y"])
import_op("mv", ops.mv, inputs=["x", "vec"])
import_op(
    "addmm",
    ops.addmm,
    inputs=["input", "x", "y"],
    attrs=[Attr("beta", FLOAT32, 1.0, legacy="Beta"), Attr("alpha", FLOAT32, 1.0, legacy="Alpha")],
)
import_op(
    "einsum",
    lambda x, e: ops.einsum(e, *x),
    inputs=[Input("x", legacy="Operands", is_list=True)],
    attrs=[Attr("equation", STRING)],
    outputs=["Out", Output("InnerCache", intermediate=True), Output("XShape", intermediate=True)],
)


@imports(
    "legacy_matmul",
    legacy="matmul",
    inputs=["x", "y"],
    attrs=[
        Attr("transpose_X", BOOL, False),
        Attr("transpose_Y", BOOL, False),
        Attr("alpha", FLOAT32, 1.0),
    ],
)
def _import_legacy_matmul(
    x: Tensor, y: Tensor, flips_x: bool, flips_y: bool, alpha: float
) -> Tensor:
    product = ops.matmul(x, y, flips_x, flips_y)
    return product if alpha == 1 else product * alpha


@imports(
    "matmul_with_flatten",
    legacy="mul",
    inputs=["x", "y"],
    attrs=[Attr("x_num_col_dims", INT32, 1), Attr("y_num_col_dims", INT32, 1)],
)
def _import_matmul_with_flatten(x: Tensor, y: Tensor, x_split: int, y_split: int) -> Tensor:
    product = ops.matmul(x.flatten(x_split), y.flatten(y_split).flatten(0, y_split - 1))
    sizes = [size_of(y, axis) for axis in range(y_split, y.ndim)]
    return product if len(sizes) == 1 else ops.unflatten(product, -1, sizes)


import_op(
    "baddbmm",
    ops.baddbmm,
    inputs=["input", "x", "y"],
    attrs=[Attr("beta", FLOAT32, 1.0), Attr("alpha", FLOAT32, 1.0)],
)


@imports(
    "fc",
    inputs=["input", "w", "bias"],
    attrs=[
        Attr("in_num_col_dims", INT32, 1),
        Attr("activation_type", STRING, ""),
        Attr("padding_weights", BOOL, False),
    ],
)
def _import_fc(
    x: Tensor, weight: Tensor, bias: Tensor | None, split: int, activation: str, is_padded: bool
) -> Tensor:
    """Paddle's predictor fuses these ops, and may save the result."""
    if is_padded or activation not in ("", "relu"):
        raise ValueError("padded weights, and activations other than relu, are not offered.")
    y = functional.linear(x.flatten(split), weight, None if bias is None else bias.flatten())
    return functional.relu(y) if activation else y


# Ops of Sampan's that are exported as several of Paddle's, or as none.

export_op("linear", lambda x, weight, bias: x @ weight if bias is None else x @ weight + bias)
