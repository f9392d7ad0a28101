import numpy as np
import scipy.fft
from sampling import Sample, Values, positive

from sampan.core import fft, signal

X = Values(2, 5, 6)


def as_complex(dtype):
    return "complex64" if dtype in ("float32", "complex64") else "complex128"


def as_real(dtype):
    return "float32" if dtype in ("float32", "complex64") else "float64"


def rows(kind):
    dtypes = ("float32", "float64") + ("complex64", "complex128") * (kind not in ("r", "ih"))
    returns = as_real if kind in ("ir", "h") else as_complex
    for suffix, *args in [
        ("",),
        ("", 7, 1, "ortho"),
        ("2", (3, 8)),
        ("n", None, (2, 1), "forward"),
    ]:
        name = f"{kind}fft{suffix}"
        yield Sample(getattr(fft, name), [X, *args], getattr(scipy.fft, name), {}, dtypes, returns)


def spectra(x, size, hop, _, window):
    frames = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(0, 0), (4, 4)], "reflect"), size, 1
    )
    return np.fft.rfft(frames[:, ::hop] * window).swapaxes(1, 2)


def round_trip(x, window):
    return signal.istft(signal.stft(x, 8, 3, 6, window), 8, 3, 6, window, length=21)


SAMPLES = [
    *(row for kind in ("", "i", "r", "ir", "h", "ih") for row in rows(kind)),
    Sample(fft.fftfreq, [5, 0.5], np.fft.fftfreq, dtypes=("float32",)),
    Sample(fft.rfftfreq, [6], np.fft.rfftfreq, dtypes=("float32",)),
    Sample(fft.fftshift, [X, [1, 2]], np.fft.fftshift),
    Sample(fft.ifftshift, [X, 1], np.fft.ifftshift),
    Sample(
        signal.stft,
        [Values(2, 21), 8, 3, None, Values(8)],
        spectra,
        {},
        ("float32", "float64"),
        as_complex,
        sized=(1,),
    ),
    Sample(
        round_trip,
        [Values(2, 21), positive(6)],
        lambda x, _: x,
        {},
        ("float32", "float64"),
        sized=(1,),
    ),
]
