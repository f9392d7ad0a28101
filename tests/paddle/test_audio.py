import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, signal
from scipy.io import wavfile

import paddle
from paddle.audio import features, functional

WINDOWS = [
    *[
        "bartlett",
        "blackman",
        "bohman",
        "cosine",
        "hamming",
        "hann",
        "nuttall",
        "taylor",
        "triang",
        "tukey",
    ],
    *[("gaussian", 2), ("general_gaussian", 1.5, 2), ("kaiser", 8), ("exponential", None, 3)],
    *[("tukey", 0), ("tukey", 2), ("taylor", 3, 40, False), ("general_hamming", 0.7)],
]


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_windows_are_scipys(window):
    for length, is_periodic in [(1, True), (7, True), (7, False), (8, True), (8, False)]:
        expected = signal.get_window(window, length, is_periodic)
        assert_allclose(functional.get_window(window, length, is_periodic), expected, atol=1e-12)


def test_mel_scales():
    assert_allclose([functional.hz_to_mel(hz) for hz in (200, 6400.0)], [3, 42])
    assert_allclose(functional.hz_to_mel(6300, htk=True), 2595)
    for htk in False, True:
        hertz = paddle.to_tensor([0.0, 440, 8000])
        assert_allclose(functional.mel_to_hz(functional.hz_to_mel(hertz, htk), htk), hertz, 1e-5)


def test_mfcc_is_the_textbook_chain():
    x = np.random.default_rng(0).normal(size=400)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, 32, "reflect"), 64)[::16]
    power = abs(np.fft.rfft(frames * signal.get_window("hann", 64))) ** 2
    edges = functional.mel_frequencies(10, 50, 4000, dtype="float64").numpy()
    triples = np.lib.stride_tricks.sliding_window_view(edges, 3)
    filters = [np.interp(np.arange(33) * 125, t, [0, 2 / (t[2] - t[0]), 0]) for t in triples]
    levels = 10 * np.log10(filters @ power.T)
    expected = fft.dct(np.maximum(levels, levels.max() - 10), axis=0, norm="ortho")[:5]
    layer = features.MFCC(8000, 5, 64, n_mels=8, top_db=10, dtype="float64")
    assert_allclose(layer(paddle.to_tensor(x[None]))[0], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("dtype", "zero", "unit"), [("u1", 128, 2**7), ("i2", 0, 2**15), ("i4", 0, 2**31)]
)
def test_wav_files(tmp_path, dtype, zero, unit):
    samples, path = np.array([[0, -1], [0.5, 0.25], [-0.5, 0]]), tmp_path / "a.wav"
    wavfile.write(path, 8000, (samples * unit + zero).astype(dtype))
    waveform, rate = paddle.audio.load(path, 1)
    assert (waveform.T.tolist(), rate) == (samples[1:].tolist(), 8000)
    paddle.audio.save(path, waveform * 2, rate)
    assert wavfile.read(path)[1].tolist() == [[32767, 16384], [-32768, 0]]
    assert paddle.audio.info(path).num_samples == 2


def test_bad_input(tmp_path):
    (tmp_path / "a.wav").write_bytes(b"ID3 is not a wave")
    with pytest.raises(ValueError, match="not a WAV file"):
        paddle.audio.load(tmp_path / "a.wav")
    with pytest.raises(ValueError, match="do not fit 'kaiser'"):
        functional.get_window("kaiser", 8)


def test_frames_overlap_and_add_up():
    x = paddle.arange(5.0)
    frames = paddle.signal.frame(x, 3, 2)
    assert frames.T.tolist() == paddle.signal.frame(x, 3, 2, 0).tolist() == [[0, 1, 2], [2, 3, 4]]
    assert paddle.signal.overlap_add(frames, 2).tolist() == [0, 1, 4, 3, 4]
    assert paddle.signal.overlap_add(frames.T, 3, 0).tolist() == [0, 1, 2, 2, 3, 4]
    with pytest.raises(ValueError, match="hop_length is 0"):
        paddle.signal.overlap_add(frames, 0)
