"""Layers from waveforms, ``[batch, samples]``, to features, ``[batch, features, frames]``."""

from __future__ import annotations

from typing import Any

from paddle import _layer_methods, _lazy
from paddle.audio.functional import compute_fbank_matrix, create_dct, get_window, power_to_db
from sampan.core import Tensor, ops
from sampan.core.dtypes import DTypeLike
from sampan.core.signal import stft
from sampan.nn import Layer

__all__ = ["MFCC", "LogMelSpectrogram", "MelSpectrogram", "Spectrogram"]


class Spectrogram(Layer):
    """The magnitude of the short-time Fourier transform, raised to ``power``."""

    fft_window: Tensor

    def __init__(
        self,
        n_fft: int = 512,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 1.0,
        center: bool = True,
        pad_mode: str = "reflect",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        if power <= 0:
            raise ValueError(f"Spectrogram: power is {power}, but must be positive.")
        length = n_fft if win_length is None else win_length
        self.power = power
        self.register_buffer("fft_window", get_window(window, length, True, dtype))
        self._framing, self._padding = (n_fft, hop_length, length), (center, pad_mode)

    def forward(self, x: Tensor) -> Tensor:
        """Return ``n_fft // 2 + 1`` features for each frame."""
        return stft(x, *self._framing, self.fft_window, *self._padding).abs() ** self.power


class MelSpectrogram(Layer):
    """A Spectrogram, summed by mel filters."""

    fbank_matrix: Tensor

    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        self.n_mels, self.f_min, self.f_max, self.htk, self.norm = n_mels, f_min, f_max, htk, norm
        self._spectrogram = Spectrogram(
            n_fft, hop_length, win_length, window, power, center, pad_mode, dtype
        )
        filters = compute_fbank_matrix(sr, n_fft, n_mels, f_min, f_max, htk, norm, dtype)
        self.register_buffer("fbank_matrix", filters)

    def forward(self, x: Tensor) -> Tensor:
        """Return ``n_mels`` features for each frame."""
        return ops.matmul(self.fbank_matrix, self._spectrogram(x))


class LogMelSpectrogram(Layer):
    """A MelSpectrogram, in decibels."""

    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        framing = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._melspectrogram = MelSpectrogram(sr, *framing, n_mels, f_min, f_max, htk, norm, dtype)
        self.ref_value, self.amin, self.top_db = ref_value, amin, top_db

    def forward(self, x: Tensor) -> Tensor:
        """Return ``n_mels`` features for each frame."""
        return power_to_db(self._melspectrogram(x), self.ref_value, self.amin, self.top_db)


class MFCC(Layer):
    """Mel-frequency cepstral coefficients: the cosine transform of a LogMelSpectrogram."""

    dct_matrix: Tensor

    def __init__(
        self,
        sr: int = 22050,
        n_mfcc: int = 40,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        if n_mfcc > n_mels:
            raise ValueError(f"MFCC: n_mfcc is {n_mfcc}, but there are only {n_mels} mels.")
        framing = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._log_melspectrogram = LogMelSpectrogram(
            sr, *framing, n_mels, f_min, f_max, htk, norm, ref_value, amin, top_db, dtype
        )
        self.register_buffer("dct_matrix", create_dct(n_mfcc, n_mels, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        """Return ``n_mfcc`` features for each frame."""
        return ops.matmul(self.dct_matrix, self._log_melspectrogram(x), transpose_x=True)


__getattr__, __dir__ = _lazy.attach(__name__)
