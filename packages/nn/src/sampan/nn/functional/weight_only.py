"""Linear layers whose weights alone are quantized, as language models use them."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.dtypes import DTypeLike
from sampan.core.ops.assertions import checked
from sampan.core.ops.matmul import linear_op
from sampan.core.ops.sizes import known_size
from sampan.nn.ops import weight_only
from sampan.nn.ops.quantization import max_level

__all__ = [
    "apply_per_channel_scale",
    "llm_int8_linear",
    "weight_dequantize",
    "weight_only_linear",
    "weight_quantize",
]

_BITS = {"weight_only_int8": 8, "weight_only_int4": 4, "llm.int8": 8}
# Paddle lays weights out alike for all these GPUs. That for 70 differs.
_ARCHES = (None, 75, 80, 86, 89, 90, 100)


def _require(op_name: str, **settings: tuple[object, tuple[object, ...]]) -> None:
    for name, (given, offered) in settings.items():
        if given not in offered:
            raise ValueError(f"{op_name}: {name} is {given!r}, but only {offered} are offered.")


def _bits(op_name: str, algo: str, group_size: int) -> int:
    sizes = (-1,) if algo == "llm.int8" else (-1, 64, 128)
    _require(op_name, algo=(algo, tuple(_BITS)), group_size=(group_size, sizes))
    return _BITS[algo]


def _levels(x: Tensor, step: Tensor, bits: int) -> Tensor:
    """Halves go away from zero."""
    exact = ops.clip(x / ops.where(step > 0, step, 1.0), -max_level(bits), max_level(bits))
    whole = ops.trunc(exact)
    return whole + ops.trunc(2 * (exact - whole))


def weight_quantize(
    x: Tensor, algo: str = "weight_only_int8", arch: int | None = None, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    """Return a linear layer's (inputs, outputs) weight as packed int8, and its scales.

    Each output has a scale, or one for every ``group_size`` inputs.
    """
    bits = _bits("weight_quantize", algo, group_size)
    _require("weight_quantize", arch=(arch, _ARCHES))
    if x.ndim != 2 or not x.dtype.is_floating_point or 0 in x.shape:
        raise ValueError(
            f"weight_quantize: x is {x.dtype.label}{x.shape}, but must be a matrix of floats."
        )
    rows, columns = (known_size("weight_quantize", x, axis) for axis in (0, 1))
    if algo != "llm.int8" and (rows % weight_only.RUN or columns * bits % 8):
        raise ValueError(
            f"weight_quantize: x has shape {x.shape}, but its rows must be a multiple of "
            f"{weight_only.RUN}{', and its columns of 2' * (bits == 4)}."
        )
    wide = x.detach().astype("float32")
    if group_size < 0:
        largest = wide.abs().max(0)
    else:
        starts = range(0, rows, group_size)
        largest = ops.stack([wide[top : top + group_size].abs().max(0) for top in starts])
    largest = checked(largest, ops.isfinite(largest), "weight_quantize: x holds {}.")
    step = largest / max_level(bits)
    if algo == "llm.int8":
        return _levels(wide, step, bits).T.astype("int8"), step
    step = step.astype(x.dtype)
    levels = _levels(wide, weight_only.per_row(step.astype("float32"), rows, group_size), bits)
    return weight_only.pack(levels, bits), step


def weight_dequantize(
    x: Tensor,
    scale: Tensor,
    algo: str = "weight_only_int8",
    out_dtype: DTypeLike | None = None,
    group_size: int = -1,
) -> Tensor:
    """Undo `weight_quantize`. Without ``out_dtype``, the result has the dtype of ``scale``."""
    bits = _bits("weight_dequantize", algo, group_size)
    if algo == "llm.int8":
        weight = x.T.astype("float32") * scale.astype("float32")
    else:
        weight = weight_only.dequantized(x, scale, bits, group_size)
    return weight.astype(scale.dtype if out_dtype is None else out_dtype)


def weight_only_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    weight_dtype: str = "int8",
    arch: int | None = None,
    group_size: int = -1,
) -> Tensor:
    """Return ``x`` times a weight from `weight_quantize`, plus ``bias``."""
    _require(
        "weight_only_linear", weight_dtype=(weight_dtype, ("int8", "int4")), arch=(arch, _ARCHES)
    )
    if weight_scale is None:
        raise ValueError("weight_only_linear: weight_scale is needed. weight_quantize returns it.")
    bits = 8 if weight_dtype == "int8" else 4
    return weight_only.weight_only_linear_op(x, weight, weight_scale, bias, bits, group_size)


def llm_int8_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    threshold: float = 6.0,
) -> Tensor:
    """Multiply as LLM.int8() does (Dettmers et al., 2022), though in floats.

    Each row of ``x`` is rounded to 8 bits, apart from features that pass ``threshold`` in any row.
    """
    if weight_scale is None:
        raise ValueError("llm_int8_linear: weight_scale is needed. weight_quantize returns it.")
    wide = x.astype("float32")
    is_outlier = wide.abs().reshape([-1, weight.shape[1]]).max(0) > threshold
    step = ops.where(is_outlier, 0.0, wide).abs().max(-1, keepdim=True) / max_level(8)
    rounded = ops.where(is_outlier, wide, _levels(wide, step, 8) * step).astype(x.dtype)
    return linear_op(rounded, weight_dequantize(weight, weight_scale, "llm.int8", x.dtype), bias)


def apply_per_channel_scale(x: Tensor, scales: Tensor) -> Tensor:
    """Multiply each feature of ``x`` by its scale, as smoothed weights require."""
    return x * scales
