import numpy as np
import pytest
from convolution_reference import correlated

from sampan import kernels
from sampan.core import to_tensor
from sampan.core.ops.copy import sealed
from sampan.core.ops.fused.nhwc import concat_last, convolution_last, global_average_last

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape).astype("float32")


def geometry(size, groups=1):
    return (1, 1), (size // 2,) * 4, (1, 1), groups


def convolve(x, weight, groups=1):
    rest = geometry(weight.shape[2], groups)
    return convolution_last(to_tensor(x), sealed(to_tensor(weight)), None, None, "", *rest)


def expected(x, weight):
    images, filters = x.transpose(0, 3, 1, 2).astype("float64"), weight.astype("float64")
    return correlated(images, filters, None, *geometry(3)).transpose(0, 2, 3, 1)


def test_large_winograd_tiles_lose_little_accuracy():
    x, weight = np.maximum(floats(1, 24, 24, 64), 0), floats(16, 64, 3, 3)
    wanted = expected(x, weight)
    assert np.linalg.norm(convolve(x, weight).numpy() - wanted) < 1.5e-6 * np.linalg.norm(wanted)


@pytest.mark.parametrize("side", [12, 24])
@pytest.mark.parametrize("special", [np.inf, np.nan])
def test_a_value_that_is_not_finite_stays_within_its_windows(side, special):
    x, weight = floats(1, side, side, 16), floats(17, 16, 3, 3)
    x[0, 5, 6, 7] = special
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(convolve(x, weight).numpy(), expected(x, weight), atol=1e-4)


def test_any_number_of_threads_gives_the_same_bits():
    x, scale = floats(2, 25, 30, 33), to_tensor(floats(66))
    filters = [floats(70, 33, size, size) for size in (1, 3, 5)] + [floats(33, 1, 3, 3)]

    def results(threads):
        kernels.set_num_threads(threads)
        images = [convolve(x, weight, 33 // weight.shape[1]) for weight in filters]
        joined = concat_last([to_tensor(x)] * 2, scale, scale, True)
        return [each.numpy().tobytes() for each in (*images, joined, global_average_last(joined))]

    previous = kernels.get_num_threads()
    try:
        assert results(1) == results(2) == results(3)
    finally:
        kernels.set_num_threads(previous)
