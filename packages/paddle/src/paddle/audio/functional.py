"""Windows, the mel scale and decibels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from paddle import _lazy
from paddle.audio._windows import get_window
from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import require_choice
from sampan.core.dtypes import DTypeLike

__all__ = [
    "compute_fbank_matrix",
    "create_dct",
    "fft_frequencies",
    "get_window",
    "hz_to_mel",
    "mel_frequencies",
    "mel_to_hz",
    "power_to_db",
]

# Slaney's scale is linear up to a knee, and above it 27 mels are a factor of 6.4.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, math.log(6.4) / 27


def hz_to_mel(freq: Any, htk: bool = False) -> Any:
    """Convert a number or a tensor from hertz to mels, on Slaney's scale or on HTK's."""
    if not isinstance(freq, Tensor):
        return hz_to_mel(to_tensor(freq, "float64"), htk).item()
    if htk:
        return 2595 * (1 + freq / 700).log10()
    above = _KNEE_MEL + (freq / _KNEE_HZ).clip(1).log() / _LOG_STEP
    return ops.where(freq > _KNEE_HZ, above, freq * (_KNEE_MEL / _KNEE_HZ))


def mel_to_hz(mel: Any, htk: bool = False) -> Any:
    """Undo `hz_to_mel`."""
    if not isinstance(mel, Tensor):
        return mel_to_hz(to_tensor(mel, "float64"), htk).item()
    if htk:
        return 700 * (mel * (math.log(10) / 2595)).expm1()
    above = _KNEE_HZ * ((mel - _KNEE_MEL) * _LOG_STEP).exp()
    return ops.where(mel > _KNEE_MEL, above, mel * (_KNEE_HZ / _KNEE_MEL))


def mel_frequencies(
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float = 11025.0,
    htk: bool = False,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Return frequencies in hertz that are evenly spaced in mels."""
    mels = np.linspace(hz_to_mel(f_min, htk), hz_to_mel(f_max, htk), n_mels)
    hertz: Tensor = mel_to_hz(to_tensor(mels), htk)
    return hertz.astype(dtype)


def fft_frequencies(sr: int, n_fft: int, dtype: DTypeLike = "float32") -> Tensor:
    """Return the frequency of each bin of a one-sided transform."""
    return to_tensor(np.linspace(0, sr / 2, n_fft // 2 + 1), dtype)


def compute_fbank_matrix(
    sr: int,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Return triangular mel filters, as ``[n_mels, n_fft // 2 + 1]``.

    ``norm`` is "slaney" for equal areas, the order of a norm that each filter has at 1, or None.
    """
    f_max = sr / 2 if f_max is None else f_max
    if not f_min < f_max:
        raise ValueError(f"compute_fbank_matrix: f_min is {f_min}, but f_max is only {f_max}.")
    bins = fft_frequencies(sr, n_fft, "float64")
    edges = mel_frequencies(n_mels + 2, f_min, f_max, htk, "float64").unsqueeze(1)
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    filters = ops.minimum((bins - low) / (peak - low), (high - bins) / (high - peak)).clip(0)
    if isinstance(norm, str):
        require_choice("compute_fbank_matrix", "norm", norm, ["slaney"])
        filters = filters * 2 / (high - low)
    elif norm is not None:
        filters = filters / filters.norm(norm, 1, True).clip(1e-12)
    return filters.astype(dtype)


def power_to_db(
    spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0
) -> Tensor:
    """Return ``10 * log10(spect / ref_value)``, at most ``top_db`` below its largest element."""
    if amin <= 0 or ref_value <= 0 or (top_db or 0) < 0:
        raise ValueError(
            f"power_to_db: {amin=} and {ref_value=} must be positive, and {top_db=} not negative."
        )
    levels = 10 * (spect.clip(amin).log10() - math.log10(max(ref_value, amin)))
    return levels if top_db is None else ops.maximum(levels, levels.max() - top_db)


def create_dct(
    n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DTypeLike = "float32"
) -> Tensor:
    """Return the matrix of the type-II discrete cosine transform, as ``[n_mels, n_mfcc]``."""
    orders = np.arange(n_mfcc)
    basis = 2 * np.cos(np.pi / n_mels * np.outer(np.arange(n_mels) + 0.5, orders))
    if norm is not None:
        require_choice("create_dct", "norm", norm, ["ortho"])
        basis /= np.sqrt(np.where(orders == 0, 4, 2) * n_mels)
    return to_tensor(basis, dtype)


__getattr__, __dir__ = _lazy.attach(__name__)
