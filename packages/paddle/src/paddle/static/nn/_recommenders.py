"""The layers of click-through models.

Paddle passes counts and sums back in the place of some gradients, for a server to add up. A local
optimizer sees those too, so they are kept.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from paddle._refusals import refuse
from paddle.static.nn._helper import Helper, activate
from paddle.static.nn.common import embedding
from paddle.static.nn.control_flow import static_pylayer_op
from sampan.core import Tensor, no_grad, ops
from sampan.core.arguments import require_rank
from sampan.core.dtypes import DTypeLike
from sampan.core.ops.sizes import size_of
from sampan.nn import ParamAttr
from sampan.nn.initializer import Constant
from sampan.nn.parameters import ParamAttrLike
from sampan.static import Variable
from sampan.static.static_mode import operator


def sparse_embedding(
    input: Tensor,
    size: Sequence[int],
    padding_idx: int | None = None,
    is_test: bool = False,
    entry: Any = None,
    table_class: str = "MemorySparseTable",
    param_attr: ParamAttrLike = None,
    dtype: DTypeLike = "float32",
    slot: int | None = None,
) -> Tensor:
    """Look up a column of ids in a local table. The settings of a server's table are hints."""
    if entry is not None:
        refuse("sparse_embedding", "the entry rules of parameter servers")
    ids = input.squeeze(-1) if input.ndim > 1 and input.shape[-1] == 1 else input
    return embedding(ids, size, True, False, padding_idx, param_attr, dtype)


def continuous_value_model(input: Tensor, cvm: Tensor, use_cvm: bool = True) -> Tensor:
    """Turn the first two columns, shows and clicks, into log(shows + 1) and the log rate.

    Without ``use_cvm`` they are dropped. Their gradient is ``cvm``, with a row for each sample.
    """
    require_rank("continuous_value_model", input, [2])

    def backward(grad: Tensor) -> Tensor:
        counts = cvm.astype(grad.dtype)
        if levels := getattr(input, "lod_level", 0) and input._value.lod:  # type: ignore[attr-defined]
            counts = ops.repeat_interleave(counts, ops.diff(Variable(levels[0])), 0)
        return ops.concat([counts, grad[:, 2:] if use_cvm else grad], 1)

    with operator("cvm"):
        with no_grad():
            shows, clicks = ops.log1p(input[:, :2]).split(2, 1)
            y = ops.concat([shows, clicks - shows, input[:, 2:]], 1) if use_cvm else input[:, 2:]
        return static_pylayer_op([y], [input], backward)[0]


def data_norm(
    input: Tensor,
    act: str | None = None,
    epsilon: float = 1e-5,
    param_attr: Mapping[str, float] | None = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    slot_dim: int = -1,
    sync_stats: bool = False,
    summary_decay_rate: float = 0.9999999,
    enable_scale_and_shift: bool = False,
) -> Tensor:
    """Standardize channels by a count, a sum and a sum of squares, which are parameters.

    ``param_attr`` maps "batch_size", "batch_sum", "batch_square", "scale_w" and "bias" to first
    values. The names of averages, and the settings for several devices, are hints.
    """
    require_rank("data_norm", input, [2, 3, 4, 5])
    x, axis = input, 1 if data_layout == "NCHW" else input.ndim - 1
    if slot_dim > 0:
        refuse("data_norm", "slot_dim, which a parameter server's show counts feed")
    helper = Helper("data_norm", name, input.dtype)
    given = param_attr if isinstance(param_attr, Mapping) else {}

    def parameter(suffix: str, first: float) -> Tensor:
        value = given.get(suffix.replace("square_sum", "square"), first)
        attr = ParamAttr(f"{name or 'dn'}.{suffix}", Constant(float(value)))
        return helper.required_weight(helper.sizes(x, axis, axis + 1), attr)

    def backward(grad: Tensor) -> list[Tensor]:
        rows = ops.ones_like(mean) * size_of(input, 0)
        return [grad * scale, rows, input.sum(0), ops.square(input - mean).sum(0) + rows * epsilon]

    affine = [parameter("scale_w", 1.0), parameter("bias", 0.0)] if enable_scale_and_shift else []
    firsts = {"batch_size": 1e4, "batch_sum": 0.0, "batch_square_sum": 1e4}
    count, total, squares = (parameter(*pair) for pair in firsts.items())
    with operator("data_norm"):
        last = x.moveaxis(axis, -1) if x.ndim > 2 else x
        input = last.flatten(0, -2)
        with no_grad():
            mean, scale = total / count, ops.sqrt(count / squares)
            y = (input - mean) * scale
        (y,) = static_pylayer_op([y], [input, count, total, squares], backward)
        y = y * affine[0] + affine[1] if affine else y
        y = y.reshape(ops.shape(last)).moveaxis(-1, axis) if x.ndim > 2 else y
    return activate(y, act)
