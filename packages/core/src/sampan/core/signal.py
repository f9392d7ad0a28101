"""The short-time Fourier transform, and its inverse."""

from __future__ import annotations

from sampan.core import DType, Tensor, fft, ops
from sampan.core.arguments import require_choice, require_rank
from sampan.core.ops.assertions import checked
from sampan.core.ops.indexing import put_at
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import positions, size_of

__all__ = ["istft", "stft"]


def frame(
    x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: str | None = None
) -> Tensor:
    """Cut the last axis into ``[frame_length, frames]``, or axis 0 into the reverse of that."""
    require_choice("frame", "axis", str(axis), ("0", "-1"))
    frames = ops.unfold(x, axis, frame_length, hop_length)
    return (frames.moveaxis(-1, 1) if axis == 0 else frames.swapaxes(-1, -2)).clone()


def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """Add up frames that are laid out as `frame` gives them, and start ``hop_length`` apart."""
    require_choice("overlap_add", "axis", str(axis), ("0", "-1"))
    if x.ndim < 2 or hop_length < 1:
        raise ValueError(
            f"overlap_add: x has shape {x.shape} and hop_length is {hop_length}, but there must be "
            "two axes or more, and a positive hop."
        )
    frames = x if axis == 0 else x.moveaxis([-1, -2], [0, 1])
    sizes = [size_of(frames, at) for at in range(x.ndim)]
    places = (positions(frames, 0) * hop_length + positions(frames, 1)).flatten(1)
    empty = ops.zeros([(sizes[0] - 1) * hop_length + sizes[1], *sizes[2:]], x.dtype)
    added = put_at(empty, [places], frames, (0,), True)
    return added if axis == 0 else added.moveaxis(0, -1)


def _window(
    name: str, window: Tensor | None, length: int | None, n_fft: int, dtype: DType
) -> Tensor:
    """Return the window, centered in ``n_fft`` samples."""
    length = n_fft if length is None else length
    window = ops.ones([length], dtype) if window is None else window
    if window.shape != [length] or not 0 < length <= n_fft:
        raise ValueError(
            f"{name}: window has shape {window.shape}, win_length is {length} and n_fft is {n_fft}."
        )
    padding = n_fft - length
    return pad_axes(window, ((padding // 2, padding - padding // 2),))


def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the spectra of overlapping frames, as ``[..., frequencies, frames]``."""
    require_rank("stft", x, [1, 2])
    require_choice("stft", "pad_mode", pad_mode, ("reflect", "constant"))
    if center:
        x = pad_axes(x, (*[(0, 0)] * (x.ndim - 1), (n_fft // 2,) * 2), pad_mode)
    frames = ops.unfold(x, -1, n_fft, n_fft // 4 if hop_length is None else hop_length)
    frames = frames * _window("stft", window, win_length, n_fft, x.dtype)
    onesided = not frames.dtype.is_complex if onesided is None else onesided
    spectra = (fft.rfft if onesided else fft.fft)(
        frames, n_fft, norm="ortho" if normalized else "backward"
    )
    return spectra.swapaxes(-1, -2)


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    indices = positions(frames, 1) * hop + positions(frames, 2)
    length = (size_of(frames, 1) - 1) * hop + size_of(frames, 2)
    empty = ops.zeros([size_of(frames, 0), length], frames.dtype)
    return put_at(empty, [indices[0]], frames, (1,), True)


def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the signal whose `stft` is nearest to ``x``."""
    require_rank("istft", x, [2, 3])
    if x.shape[-2] != (n_fft // 2 + 1 if onesided else n_fft) or (onesided and return_complex):
        raise ValueError(
            f"istft: the shape {x.shape} does not fit n_fft={n_fft}, onesided={onesided} and "
            f"return_complex={return_complex}."
        )
    spectra = (x.unsqueeze(0) if x.ndim == 2 else x).swapaxes(1, 2)
    frames = (fft.irfft if onesided else fft.ifft)(
        spectra, n_fft, -1, "ortho" if normalized else "backward"
    )
    frames = frames if return_complex else ops.real(frames)
    shape = _window("istft", window, win_length, n_fft, x.dtype.real)
    hop, start = n_fft // 4 if hop_length is None else hop_length, n_fft // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    weight = _overlap_add(ops.ones_like(frames[:1]) * shape * shape, hop)[:, kept]
    weight = checked(
        weight, weight.abs() > 1e-11, "istft: the squared windows add up to {} at some sample."
    )
    signal = _overlap_add(frames * shape, hop)[:, kept] / weight
    return signal[0] if x.ndim == 2 else signal
