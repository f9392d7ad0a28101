"""Normalization layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.nn.norm import channel_shape, layer_norm
from sampan.inference.convert.exporter import UNUSED, emit, exports
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    STRING,
    Attr,
    Output,
    import_op,
    imports,
)
from sampan.inference.convert.windows import data_format_of
from sampan.nn.functional import norm


def _import_batch_norm(x: Tensor, *rest: Any) -> Tensor:
    mean, variance, scale, bias, is_test, momentum, epsilon, layout, is_frozen = rest
    settings = not is_test, momentum, epsilon, data_format_of(x, layout), is_frozen or None
    return norm.batch_norm(x, mean, variance, scale, bias, *settings)


for _name in ("batch_norm", "sync_batch_norm"):
    import_op(
        _name,
        _import_batch_norm,
        inputs=["x", "mean", "variance", "scale", "bias"],
        attrs=[
            Attr("is_test", BOOL, True),
            Attr("momentum", FLOAT32, 0.9),
            Attr("epsilon", FLOAT32, 1e-5),
            Attr("data_format", STRING, "NCHW", legacy="data_layout"),
            Attr("use_global_stats", BOOL, False),
            Attr("trainable_statistics", BOOL, False, unused=True),
        ],
        outputs=[
            "Y",
            Output("MeanOut", intermediate=True),
            Output("VarianceOut", intermediate=True),
            Output("SavedMean", intermediate=True),
            Output("SavedVariance", intermediate=True),
            Output("ReserveSpace", intermediate=True),
        ],
    )


@exports("frozen_batch_norm", "idle_batch_norm")
def _export_frozen_batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    axis: int,
    epsilon: float,
    momentum: float = 0.9,
    is_frozen: bool = False,
) -> Any:
    y = emit(
        "batch_norm",
        x=x.moveaxis(axis, 1),
        mean=mean,
        variance=variance,
        scale=ops.ones_like(mean) if weight is None else weight,
        bias=ops.zeros_like(mean) if bias is None else bias,
        epsilon=epsilon,
        momentum=momentum,
        use_global_stats=is_frozen,
    )
    return y.moveaxis(1, axis)


@exports("batch_norm")
def _export_batch_norm(x: Tensor, weight: Any, bias: Any, axis: int, epsilon: float) -> Any:
    others, shape = [each for each in range(x.ndim) if each != axis], channel_shape(x.ndim, axis)
    mean = x.mean(others, True)
    rough = x - mean
    # The first mean is rounded, which shows when it is large beside the spread.
    remainder = rough.mean(others, True)
    centered = rough - remainder
    variance = centered.square().mean(others, True)
    y = centered * (variance + epsilon).rsqrt()
    y = y if weight is None else y * weight.reshape(shape)
    moments = ops.stack([each.flatten() for each in (mean, remainder, variance)])
    return y if bias is None else y + bias.reshape(shape), moments


import_op(
    "layer_norm",
    lambda x, scale, bias, epsilon, axis: layer_norm(
        x, scale, bias, tuple(x.shape[axis:]), epsilon
    )[0],
    inputs=["x", "scale", "bias"],
    attrs=[Attr("epsilon", FLOAT32, 1e-5), Attr("begin_norm_axis", INT32, 1)],
    outputs=["Y", Output("Mean", intermediate=True), Output("Variance", intermediate=True)],
)


@exports("layer_norm")
def _export_layer_norm(
    x: Tensor, weight: Any, bias: Any, shape: Sequence[int], epsilon: float
) -> Any:
    first = x.ndim - len(shape)
    rows = x if first else x.unsqueeze(0)
    y = emit(
        "layer_norm", x=rows, scale=weight, bias=bias, epsilon=epsilon, begin_norm_axis=first or 1
    )
    return y if first else y.squeeze(0), UNUSED


import_op(
    "group_norm",
    lambda x, scale, bias, epsilon, groups, layout: norm.group_norm(
        x, groups, epsilon, scale, bias, data_format_of(x, layout)
    ),
    inputs=["x", "scale", "bias"],
    attrs=[
        Attr("epsilon", FLOAT64, 1e-5, legacy_type=FLOAT32),
        Attr("groups", INT32),
        Attr("data_format", STRING, "NCHW", legacy="data_layout"),
    ],
    outputs=["Y", Output("Mean", intermediate=True), Output("Variance", intermediate=True)],
)
import_op(
    "instance_norm",
    lambda x, scale, bias, eps: norm.instance_norm(x, None, None, scale, bias, eps=eps),
    inputs=["x", "scale", "bias"],
    attrs=[Attr("epsilon", FLOAT32, 1e-5)],
    outputs=[
        "Y",
        Output("SavedMean", intermediate=True),
        Output("SavedVariance", intermediate=True),
    ],
)
import_op(
    "lrn",
    lambda x, n, alpha, beta, k, layout: norm.local_response_norm(
        x, n, alpha * n, beta, k, data_format_of(x, layout)
    ),
    inputs=["x"],
    attrs=[
        Attr("n", INT32, 5),
        Attr("alpha", FLOAT32, 1e-4),
        Attr("beta", FLOAT32, 0.75),
        Attr("k", FLOAT32, 2.0),
        Attr("data_format", STRING, "NCHW"),
    ],
    outputs=["Out", Output("MidOut", intermediate=True)],
)


@imports(
    "affine_channel", inputs=["x", "scale", "bias"], attrs=[Attr("data_layout", STRING, "NCHW")]
)
def _import_affine_channel(x: Tensor, scale: Tensor, bias: Tensor, layout: str) -> Tensor:
    spread = [] if data_format_of(x, layout).endswith("C") else [-1] * (x.ndim - 2)
    return x * scale.unsqueeze(spread) + bias.unsqueeze(spread)


@imports(
    "spectral_norm",
    inputs=["weight", "u", "v"],
    attrs=[Attr("dim", INT32, 0), Attr("power_iters", INT32, 1), Attr("eps", FLOAT32, 1e-12)],
)
def _import_spectral_norm(weight: Tensor, u: Tensor, v: Tensor, *settings: Any) -> Tensor:
    return norm.spectrally_normalized(weight, u, v, *settings)[0]


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("update_running_statistics")
def _export_update_running_statistics(
    mean: Tensor, variance: Tensor, moments: Tensor, like: Tensor, momentum: float
) -> list[Tensor]:
    has_spread = ops.numel(like) > ops.numel(mean)
    return [
        ops.where(has_spread, momentum * old + (1 - momentum) * moments[at].astype(old.dtype), old)
        for old, at in ((mean, 0), (variance, 2))
    ]
