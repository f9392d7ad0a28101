"""Functions that Paddle fuses for GPUs."""

from __future__ import annotations

from paddle import _lazy
from paddle._refusals import not_offered
from paddle.incubate.nn._transformer_functions import (
    fused_bias_dropout_residual_layer_norm,
    fused_feedforward,
    fused_multi_head_attention,
)
from sampan.core import Tensor, ops
from sampan.core.arguments import require_choice
from sampan.nn import functional as F
from sampan.nn.functional import swiglu
from sampan.nn.functional.attention import rotary_embedding, rotary_tables

__all__ = [
    "fused_bias_act",
    "fused_bias_dropout_residual_layer_norm",
    "fused_dropout_add",
    "fused_feedforward",
    "fused_layer_norm",
    "fused_linear",
    "fused_linear_activation",
    "fused_matmul_bias",
    "fused_multi_head_attention",
    "fused_rms_norm",
    "fused_rms_norm_ext",
    "fused_rotary_position_embedding",
    "swiglu",
]

_COMPUTE_DTYPES = {"default": None, "fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}

# PaddleNLP and PaddleOCR import these, and call them only to serve or to train on many GPUs.
_SERVING = "the GPU kernels for serving"
block_multihead_attention = not_offered("block_multihead_attention", _SERVING)
fused_multi_transformer = not_offered("fused_multi_transformer", _SERVING)
masked_multihead_attention = not_offered("masked_multihead_attention", _SERVING)
variable_length_memory_efficient_attention = not_offered(
    "variable_length_memory_efficient_attention", _SERVING
)
cal_aux_loss = not_offered("cal_aux_loss", "the GPU kernels for mixtures of experts")


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """Do `linear`, with the weight transposed if asked."""
    return F.linear(x, weight.t() if transpose_weight else weight, bias)


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """Do `matmul`, and add ``bias``."""
    product = ops.matmul(x, y, transpose_x, transpose_y)
    return product if bias is None else product + bias


def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    p: float = 0.5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Return ``dropout(x) + y``."""
    return F.dropout(x, p, training=training, mode=mode) + y


def fused_linear_activation(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str | None = None,
) -> Tensor:
    """Do `fused_matmul_bias`, and then "relu" or the tanh form of "gelu"."""
    kind = activation or "none"
    require_choice("fused_linear_activation", "activation", kind, ("none", "relu", "gelu"))
    out = fused_matmul_bias(x, y, bias, trans_x, trans_y)
    return F.gelu(out, True) if kind == "gelu" else F.relu(out) if kind == "relu" else out


def _quantized(y: Tensor, scale: float, round_type: int, high: float, low: float) -> Tensor:
    """With a positive ``scale``, return int8. Halves go to even, or with type 1 away from zero."""
    if scale <= 0:
        return y
    y = y.astype("float32") * (high * scale)
    whole = y.trunc()
    levels = whole + (2 * (y - whole)).trunc() if round_type else y.round()
    return levels.clip(low, high).astype("int8")


def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, ...]:
    """Add ``bias`` and ``residual`` to ``x``, and do `layer_norm` if it has a parameter.

    Return the result, the sum, and the mean and variance of each of the sum's rows.
    """
    x = x if bias is None else x + bias
    y = x = x if residual is None else x + residual * residual_alpha
    if norm_weight is not None or norm_bias is not None:
        y = F.layer_norm(x, x.shape[begin_norm_axis:], norm_weight, norm_bias, epsilon)
    y = _quantized(y, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    rows = _widened(x.detach().flatten(begin_norm_axis))
    return y, x, rows.mean(-1).flatten(), rows.var(-1, False).flatten()


def _widened(x: Tensor) -> Tensor:
    return x.astype("float32") if x.dtype.is_half else x


def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor]:
    """Add ``bias`` and ``residual`` to ``x``, and return `rms_norm` of the sum, and the sum."""
    x = x if bias is None else x + bias
    x = x if residual is None else x + residual
    shape = x.shape[begin_norm_axis:]
    y = F.rms_norm(x, shape, norm_weight.reshape(shape), epsilon)
    y = y if norm_bias is None else y + norm_bias.reshape(shape)
    return _quantized(y, quant_scale, quant_round_type, quant_max_bound, quant_min_bound), x


def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-5, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return `rms_norm` over the last axis, and the factor by which it scaled each row."""
    wide = _widened(x)
    y = F.rms_norm(wide, x.shape[-1:], scale.astype(wide.dtype), epsilon)
    return y.astype(scale.dtype), (wide.square().mean(-1) + epsilon).rsqrt()


def fused_bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    dequant_scales: Tensor | None = None,
    shift: Tensor | None = None,
    smooth: Tensor | None = None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> Tensor:
    """Return ``(act(x * dequant_scales + bias) + shift) * smooth``. A gate halves the last axis."""
    require_choice("fused_bias_act", "act_method", act_method, ("gelu", "geglu", "swiglu"))
    require_choice("fused_bias_act", "compute_dtype", compute_dtype, _COMPUTE_DTYPES)
    if dequant_scales is not None:
        x = x.astype("float32") * dequant_scales
    x = x.astype(_COMPUTE_DTYPES[compute_dtype] or x.dtype)
    x = x if bias is None else x + bias
    if act_method == "geglu":
        gate, value = ops.chunk(x, 2, -1)
        y = F.gelu(gate) * value
    else:
        y = F.gelu(x) if act_method == "gelu" else swiglu(x)
    y = y if shift is None else y + shift
    y = y if smooth is None else y * smooth
    return _quantized(y, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor | None, ...]:
    """Rotate pairs of features of ``[batch, length, heads, size]`` inputs by their position.

    The pairs are neighbours in the NeoX style, and otherwise half the size apart.
    """
    size = q.shape[-1]
    if sin is None or cos is None:
        sin, cos = rotary_tables(q, 0 if time_major else 1, rotary_emb_base, use_neox_rotary_style)
    tables = [table.reshape([-1, size]).astype(q.dtype) for table in (sin, cos)]
    tables = [
        table.unsqueeze(0) if position_ids is None else table[position_ids] for table in tables
    ]
    sin, cos = ((table.swapaxes(0, 1) if time_major else table).unsqueeze(2) for table in tables)
    return tuple(
        None if x is None else rotary_embedding(x, sin, cos, use_neox_rotary_style)
        for x in (q, k, v)
    )


__getattr__, __dir__ = _lazy.attach(__name__)
