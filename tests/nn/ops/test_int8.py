"""The integer kernels equal NumPy to the bit, on every instruction set."""

import itertools
import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from sampan import kernels
from sampan.core import to_tensor
from sampan.core.ops.copy import sealed
from sampan.nn.ops.int8 import (
    MAX_DEPTH,
    int8_convolution,
    int8_linear,
    int8_quantize,
    int16_quantize,
)

pytestmark = pytest.mark.usefixtures("instruction_set")
# The sizes of weight up to which x86 without VNNI has a method each.
LARGEST = [16, 32, 64, 128]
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


def levels(rng, shape, largest=128, is_signed=True):
    return rng.integers(-largest * is_signed, min(largest + 1, 128), shape, "int8")


def sums_of(x, weight, op=int8_linear, *geometry):
    one, zero = (to_tensor(np.full(len(weight), n, "float32")) for n in (1, 0))
    return op(x, weight, one, zero, None, None, None, "", "", *geometry).numpy()


def words(rng, shape, bits):
    return rng.integers(-(1 << bits - 1), 1 << bits - 1, shape, "int16")


def windows_of(x, taps, padding, stride=(1, 1), dilation=(1, 1)):
    padded = np.pad(x.astype(float), [(0, 0), padding[:2], padding[2:], (0, 0)])
    windows = sliding_window_view(padded, (np.array(taps) - 1) * dilation + 1, (1, 2))
    return windows[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]


def dense_sums(x, weight, *geometry):
    return np.tensordot(windows_of(x, weight.shape[2:], *geometry), weight, ([3, 4, 5], [1, 2, 3]))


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
    for largest, is_signed in itertools.product(LARGEST, [True, False]):
        x = levels(rng, (rows, depth), is_signed=is_signed)
        weight = levels(rng, (columns, depth), largest)
        check(rng, int8_linear, x, weight, x.astype(float) @ weight.T.astype(float))
    x, weight = (
        words(rng, (rows, depth), 13),
        words(rng, (columns, depth), 20 - depth.bit_length() if depth > 8 else 16),
    )
    check(rng, int8_linear, x, weight, x.astype(float) @ weight.T.astype(float))


@pytest.mark.parametrize("terms", [2, 4, 8])
@pytest.mark.parametrize("total", [128, 129, 258, 259, -128, -129, -258, -259])
def test_sums_at_the_limits_of_int16_are_exact(terms, total):
    """One of the sums that a kernel keeps in int16 just fits, or just does not."""
    places = 18 + np.arange(terms) // 2 * 4 + np.arange(terms) % 2
    weight = np.zeros((19, 64), "int8")
    weight[17, places] = ((total + np.arange(terms)) // terms).clip(-128, 127)
    packed = sealed(to_tensor(weight))
    for lowest in (0, -128, 0):
        x = np.full((40, 64), 127, "int8")
        x[-1] = lowest
        np.testing.assert_array_equal(sums_of(to_tensor(x), packed), x.astype(int) @ weight.T)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("silu", lambda x: x / (1 + np.exp(-x))),
        ("gelu", lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2),
    ],
)
def test_activations_that_take_a_pass_of_their_own(name, function):
    rng = np.random.default_rng(0)
    x, weight = levels(rng, (29, 20)), levels(rng, (301, 20))
    residual, scale = rng.standard_normal((29, 301), "float32"), np.full(301, 2e-5, "float32")
    wanted = function(x.astype(float) @ weight.T * scale + scale + residual) * 20 + 20
    given = list(map(to_tensor, [x, weight, scale, scale, residual, scale * 1e6, scale * 1e6]))
    np.testing.assert_allclose(int8_linear(*given, name, ""), wanted, 1e-5)
    assert abs(int8_linear(*given, name, "even").numpy() - wanted.clip(max=127)).max() < 0.501


@pytest.mark.parametrize("kind", ["dense", "depthwise", "int16"])
def test_convolutions_of_any_geometry(kind):
    rng, is_depthwise = np.random.default_rng(0), kind == "depthwise"
    for _ in range(60):
        taps, stride = rng.choice([1, 2, 3, 3, 5], 2), rng.choice([1, 1, 2, 3], 2)
        dilation, padding = rng.choice([1, 1, 1, 2], 2), rng.integers(0, 4, 4) * rng.integers(2)
        spans, channels = (taps - 1) * dilation + 1, int(rng.integers(2, 40))
        channels += 130 * (is_depthwise and rng.random() < 0.2)
        x = levels(rng, (2, *spans + rng.integers(0, 20, 2), channels), 128, rng.random() < 0.7)
        shape = (channels, 1) if is_depthwise else (rng.integers(1, 40), channels)
        weight = levels(rng, (*shape, *taps), rng.choice(LARGEST))
        if kind == "int16":
            x, weight = words(rng, x.shape, 12), words(rng, weight.shape, 11)
        windows = windows_of(x, taps, padding, stride, dilation)
        sums = np.einsum(
            f"nhwcij,{'coij->nhwc' if is_depthwise else 'ocij->nhwo'}", windows, weight
        )
        geometry = (tuple(each.tolist()) for each in (stride, padding, dilation))
        check(rng, int8_convolution, x, weight, sums, *geometry, channels if is_depthwise else 1)


@pytest.mark.parametrize(
    ("image", "outputs"),
    [((1, 14, 14, 64), 64), ((3, 17, 23, 33), 19), ((1, 7, 130, 40), 70), ((20, 4, 4, 47), 100)],
)
def test_winograds_tiles_give_the_plain_sums(image, outputs):
    rng = np.random.default_rng(image)
    for padding in [(1, 1, 1, 1), (0, 2, 3, 0), (0, 0, 0, 0)]:
        x, weight = levels(rng, image), levels(rng, (outputs, image[3], 3, 3))
        sums = dense_sums(x, weight, padding)
        check(rng, int8_convolution, x, weight, sums, (1, 1), padding, (1, 1), 1)


@pytest.mark.parametrize("channels", [227, 228])
def test_winograds_tiles_are_exact_at_their_limits(channels):
    """Signs that give each transform its largest result, with sums just within 2^25 and past it."""
    signs = np.array(
        [[1, 1, 1, 1, 1, 1], [1, 1, 1, -1, -1, 1], [1, -1, 1, 1, -1, 1], [1, 1, -1, -1, 1, 1]]
    )
    squares = np.where(np.einsum("ai,bj->abij", signs, signs) > 0, -128, 127).astype("int8")
    x = squares.reshape(16, 6, 6, 1).repeat(channels, 3)
    weight = squares[..., :3, :3].reshape(16, 1, 3, 3).repeat(channels, 1)
    geometry = (1, 1), (0, 0, 0, 0), (1, 1), 1
    found = sums_of(to_tensor(x), sealed(to_tensor(weight)), int8_convolution, *geometry)
    np.testing.assert_array_equal(found, dense_sums(x, weight, geometry[1]).astype("float32"))


def test_the_largest_sums_do_not_saturate_and_larger_ones_are_refused():
    def dot(depth, level):
        return sums_of(*(to_tensor(np.full((1, depth), n, "int8")) for n in (level, -128))).item()

    for level in (-128, 127):
        assert dot(MAX_DEPTH, level) == MAX_DEPTH * level * -128
    with pytest.raises(ValueError, match="overflow"):
        dot(MAX_DEPTH + 1, -128)


@pytest.mark.parametrize("rounding", ["even", "away"])
@pytest.mark.parametrize("channels", [1, 3])
def test_quantize_rounds_halves_and_clips(rounding, channels):
    x = np.float32([*np.arange(-300, 300) / 2, np.inf, -np.inf, 0.49999997]).reshape(-1, 3)
    scale, shift = np.float32([1, 2, 1])[:channels], np.float32([0, -1, 0])[:channels]
    found = int8_quantize(*map(to_tensor, (x, scale, shift)), rounding)
    np.testing.assert_array_equal(found, rounded(x * scale + shift, rounding))


@pytest.mark.parametrize("bits", [9, 13, 16])
@pytest.mark.parametrize("channels", [1, 3, 131])
def test_int16_rounds_halves_and_clips(bits, channels):
    rng, high = np.random.default_rng(0), 1 << bits - 1
    x = rng.integers(-3 * high, 3 * high, (50, channels)).astype("float32") / 2
    x[:2] = [[np.inf], [-np.inf]]
    scale, shift = rng.choice(np.float32([1, 0.7, -3]), (2, channels))
    found = int16_quantize(*map(to_tensor, (x, scale, shift)), bits).numpy()
    wanted = (x * scale + shift).round().clip(-high, high - 1).astype("int16")
    np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize(("op", "setting"), [(int8_quantize, "even"), (int16_quantize, 13)])
@pytest.mark.parametrize("size", [2, 64])
def test_nan_is_not_turned_into_a_level(op, setting, size):
    with pytest.raises(ValueError, match="holds nan"):
        op(to_tensor([1.0, np.nan] * size), to_tensor([1.0]), to_tensor([0.0]), setting)
