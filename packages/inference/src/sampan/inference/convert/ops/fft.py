"""Fourier transforms, and the framing of signals."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, fft, ops, signal
from sampan.inference.convert.exporter import emit, export_op, exports
from sampan.inference.convert.schema import (
    BOOL,
    INT32,
    INT64,
    INT64_LIST,
    STRING,
    Attr,
    import_op,
    imports,
)

_TRANSFORM = [
    Attr("axes", INT64_LIST),
    Attr("normalization", STRING, "backward"),
    Attr("forward", BOOL, True),
]


@imports("fft_c2c", inputs=["x"], attrs=_TRANSFORM)
def _import_fft_c2c(x: Tensor, axes: list[int], norm: str, is_forward: bool) -> Tensor:
    return (fft.fftn if is_forward else fft.ifftn)(x, None, axes, norm)


export_op(
    "fourier",
    lambda x, axis, inverse, norm: emit(
        "fft_c2c",
        x=x.astype("complex128" if x.dtype.real.label == "float64" else "complex64"),
        axes=[axis],
        normalization=norm,
        forward=not inverse,
    ),
)


@imports("fft_r2c", inputs=["x"], attrs=[*_TRANSFORM, Attr("onesided", BOOL, True)])
def _import_fft_r2c(x: Tensor, axes: list[int], norm: str, is_forward: bool, half: bool) -> Tensor:
    if half:
        return (fft.rfftn if is_forward else fft.ihfftn)(x, None, axes, norm)
    return _import_fft_c2c(x, axes, norm, is_forward)


@exports("rfft")
def _export_rfft(x: Tensor, scale: float, adjoint: bool) -> Any:
    if adjoint:
        return fft.rfft_op.body(x, scale, adjoint)
    half = emit("fft_r2c", x=x, axes=[x.ndim - 1])
    return half if scale == 1 else half * scale


@imports("fft_c2r", inputs=["x"], attrs=[*_TRANSFORM, Attr("last_dim_size", INT64, 0)])
def _import_fft_c2r(x: Tensor, axes: list[int], norm: str, is_forward: bool, size: int) -> Tensor:
    x = _import_fft_c2c(x, axes[:-1], norm, is_forward) if axes[:-1] else x
    return (fft.hfft if is_forward else fft.irfft)(x, size or None, axes[-1], norm)


import_op(
    "frame",
    signal.frame,
    inputs=["x"],
    attrs=[Attr("frame_length", INT32), Attr("hop_length", INT32), Attr("axis", INT32, -1)],
)
import_op(
    "overlap_add",
    signal.overlap_add,
    inputs=["x"],
    attrs=[Attr("hop_length", INT32), Attr("axis", INT32, -1)],
)


@imports(
    "stft",
    inputs=["x", "window"],
    attrs=[
        Attr("n_fft", INT32),
        Attr("hop_length", INT32),
        Attr("normalized", BOOL, False),
        Attr("onesided", BOOL, True),
    ],
)
def _import_stft(
    x: Tensor, window: Tensor, size: int, hop: int, normalized: bool, half: bool
) -> Tensor:
    frames = ops.unfold(x, -1, size, hop) * window
    norm = "ortho" if normalized else "backward"
    return _import_fft_r2c(frames, [-1], norm, True, half).swapaxes(-1, -2)
