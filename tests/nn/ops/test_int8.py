"""The integer kernels equal NumPy to the bit, on every instruction set."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from sampan import kernels
from sampan.core import to_tensor
from sampan.core.ops.copy import sealed
from sampan.nn.ops.int8 import MAX_DEPTH, int8_convolution, int8_linear, int8_quantize

pytestmark = pytest.mark.usefixtures("instruction_set")
ACTIVATIONS = {
    "": lambda x: x,
    "relu": lambda x: x.clip(0),
    "relu6": lambda x: x.clip(0, 6),
    "hardswish": lambda x: x * ((x + 3).clip(0, 6) * np.float32(1 / 6)),
}


@pytest.fixture(autouse=True)
def _several_threads():
    before = kernels.get_num_threads()
    kernels.set_num_threads(3)
    yield
    kernels.set_num_threads(before)


def rounded(y, rounding):
    if rounding == "away":
        return np.trunc(y.astype(float) + np.copysign(0.5, y)).clip(-127, 127).astype("int8")
    return y.round().clip(-128, 127).astype("int8") if rounding else y


def check(rng, op, x, weight, sums, *geometry):
    def floats(shape, spread):
        return rng.uniform(-spread, spread, shape).astype("float32")

    channels = len(weight)
    scale, shift = floats(channels, 8 / (abs(sums).max() + 1)), floats(channels, 1)
    residual = floats(sums.shape, 1) if rng.random() < 0.5 else None
    out = [floats(channels, 60), floats(channels, 9)] if rng.random() < 0.7 else [None, None]
    activation, rounding = str(rng.choice(list(ACTIVATIONS))), str(rng.choice(["", "even", "away"]))
    y = sums.astype("float32") * scale + shift
    y = ACTIVATIONS[activation](y if residual is None else y + residual)
    wanted = rounded(y if out[0] is None else y * out[0] + out[1], rounding)
    others = [each if each is None else to_tensor(each) for each in (scale, shift, residual, *out)]
    for given in (to_tensor(weight), sealed(to_tensor(weight))):
        found = op(to_tensor(x), given, *others, activation, rounding, *geometry).numpy()
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize(
    "sizes", [(1, 1, 1), (7, 33, 19), (3, 700, 530), (401, 16, 24), (230, 1301, 70), (13, 8, 600)]
)
def test_linear(sizes):
    rng, (rows, depth, columns) = np.random.default_rng(sizes), sizes
    x, weight = (rng.integers(-128, 128, (n, depth), "int8") for n in (rows, columns))
    check(rng, int8_linear, x, weight, x.astype(float) @ weight.T.astype(float))


@pytest.mark.parametrize("is_depthwise", [False, True])
def test_convolutions_of_any_geometry(is_depthwise):
    rng = np.random.default_rng(0)
    for _ in range(60):
        taps, stride = rng.choice([1, 2, 3, 3, 5], 2), rng.choice([1, 1, 2, 3], 2)
        dilation, padding = rng.choice([1, 1, 1, 2], 2), rng.integers(0, 4, 4) * rng.integers(2)
        spans, channels = (taps - 1) * dilation + 1, int(rng.integers(2, 40))
        x = rng.integers(-128, 128, (2, *spans + rng.integers(0, 20, 2), channels), "int8")
        shape = (channels, 1) if is_depthwise else (rng.integers(1, 40), channels)
        weight = rng.integers(-128, 128, (*shape, *taps), "int8")
        padded = np.pad(x.astype(int), [(0, 0), padding[:2], padding[2:], (0, 0)])
        windows = sliding_window_view(padded, spans, (1, 2))
        windows = windows[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]
        sums = np.einsum(
            f"nhwcij,{'coij->nhwc' if is_depthwise else 'ocij->nhwo'}", windows, weight
        )
        geometry = (tuple(each.tolist()) for each in (stride, padding, dilation))
        check(rng, int8_convolution, x, weight, sums, *geometry, channels if is_depthwise else 1)


def test_the_largest_sums_do_not_saturate_and_larger_ones_are_refused():
    one, zero = to_tensor([1.0]), to_tensor([0.0])

    def square(depth):
        x = to_tensor(np.full((1, depth), -128, "int8"))
        return int8_linear(x, x, one, zero, None, None, None, "", "").item()

    assert square(MAX_DEPTH) == MAX_DEPTH * 128**2
    with pytest.raises(ValueError, match="overflow"):
        square(MAX_DEPTH + 1)


@pytest.mark.parametrize("rounding", ["even", "away"])
@pytest.mark.parametrize("channels", [1, 3])
def test_quantize_rounds_halves_and_clips(rounding, channels):
    x = np.float32([*np.arange(-300, 300) / 2, np.inf, -np.inf, 0.49999997]).reshape(-1, 3)
    scale, shift = np.float32([1, 2, 1])[:channels], np.float32([0, -1, 0])[:channels]
    found = int8_quantize(*map(to_tensor, (x, scale, shift)), rounding)
    np.testing.assert_array_equal(found, rounded(x * scale + shift, rounding))


def test_nan_is_not_turned_into_a_level():
    with pytest.raises(ValueError, match="holds nan"):
        int8_quantize(to_tensor([1.0, np.nan]), to_tensor([1.0]), to_tensor([0.0]), "even")
