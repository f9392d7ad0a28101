"""Reads and writes WAV files of integer samples, as Paddle's built-in backend does."""

from __future__ import annotations

import contextlib
import os
import wave
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from paddle import _lazy
from paddle._refusals import refuse
from sampan.core import Tensor, to_tensor
from sampan.core.arguments import require_rank

__all__ = ["get_current_backend", "list_available_backends", "set_backend"]

_NAME = "wave_backend"


class AudioInfo(NamedTuple):
    """What a file's header says."""

    sample_rate: int
    num_samples: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def get_current_backend() -> str:
    """Return the name of the only backend."""
    return _NAME


def list_available_backends() -> list[str]:
    """Return the name of the only backend, in a list."""
    return [_NAME]


def set_backend(backend_name: str) -> None:
    """Check that ``backend_name`` is the only backend."""
    if backend_name != _NAME:
        refuse("audio.backends.set_backend", f"the backend {backend_name!r}")


def _path_or_file(given: Any) -> Any:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


@contextlib.contextmanager
def _reading(filepath: Any) -> Iterator[wave.Wave_read]:
    try:
        with wave.open(_path_or_file(filepath), "rb") as file:
            yield file
    except (wave.Error, EOFError) as error:
        raise ValueError(f"{filepath} is not a WAV file of integer samples: {error!r}.") from None


def info(filepath: Any) -> AudioInfo:
    """Return the header of a WAV file."""
    with _reading(filepath) as file:
        channels, width, rate, frames, *_ = file.getparams()
    return AudioInfo(rate, frames, channels, 8 * width, "PCM_U" if width == 1 else "PCM_S")


def load(
    filepath: Any,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
) -> tuple[Tensor, int]:
    """Return a WAV file's samples as float32, in ``[-1, 1)`` if normalized, and its sample rate."""
    with _reading(filepath) as file:
        channels, width, rate, frames, *_ = file.getparams()
        if frame_offset < 0:
            raise ValueError(f"audio.load: frame_offset is {frame_offset}, which is negative.")
        file.setpos(min(frame_offset, frames))
        raw = np.frombuffer(file.readframes(frames if num_frames < 0 else num_frames), np.uint8)
    # Each sample goes in the high bytes of an int32. Only those of one byte are unsigned.
    wide = np.zeros((len(raw) // width, 4), np.uint8)
    wide[:, 4 - width :] = raw.reshape(-1, width) ^ (128 if width == 1 else 0)
    samples = wide.view("<i4").reshape(-1, channels) / 2 ** (31 if normalize else 32 - 8 * width)
    return to_tensor(samples.T if channels_first else samples, "float32"), rate


def save(
    filepath: Any,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Write samples as a 16-bit WAV file. Floats are clipped to ``[-1, 1)``."""
    require_rank("audio.save", src, [2])
    if bits_per_sample not in (None, 16) or encoding not in (None, "PCM_16", "PCM_S"):
        refuse("audio.save", f"the encoding {encoding} with {bits_per_sample} bits")
    samples = np.asarray(src, np.float64) * (2**15 if src.dtype.is_floating_point else 1)
    samples = (samples.T if channels_first else samples).clip(-(2**15), 2**15 - 1)
    if sample_rate <= 0 or not 0 < samples.shape[1] < 2**15 or np.isnan(samples).any():
        raise ValueError(
            f"audio.save: cannot write {samples.shape[1]} channels at {sample_rate} Hz with "
            f"{np.isnan(samples).sum()} NaNs."
        )
    with wave.open(_path_or_file(filepath), "wb") as file:
        file.setparams((samples.shape[1], 2, sample_rate, len(samples), "NONE", ""))
        file.writeframes(samples.astype(np.int16).tobytes())


__getattr__, __dir__ = _lazy.attach(__name__)
