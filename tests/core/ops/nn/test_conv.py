import functools

import numpy as np
import pytest
from sampling import assert_close, check_kernels

from sampan import kernels
from sampan.core import ops, to_tensor
from sampan.core.ops.nn.conv import convolution, convolution_input_grad, convolution_weight_grad


def run_all_three(rng, x_shape, weight_shape, *geometry):
    def draw(shape):
        return to_tensor(rng.standard_normal(shape, np.float32))

    x, weight = draw(x_shape), draw(weight_shape)
    y_grad = draw(convolution(x, weight, draw(weight_shape[:1]), *geometry).shape)
    convolution_input_grad(y_grad, x, weight, *geometry)
    convolution_weight_grad(y_grad, x, weight, *geometry)


def run_random_geometry(rng):
    rank, batch, groups = rng.choice([1, 2, 2, 2, 3]), rng.integers(1, 6), rng.choice([1, 1, 2, 5])
    inputs, outputs = rng.choice([1, 2, 7, 16, 19, 35], 2)
    kernel, stride, dilation = (rng.choice(c, rank) for c in ([1, 2, 3, 4], [1, 2, 3], [1, 1, 2]))
    if rng.random() < 0.3:
        kernel[:], stride[:], dilation[:] = rng.choice([1, 3, 3]), 1, 1
    padding = rng.integers(-1, 4, (rank, 2)) * (rng.random() < 0.7)
    least = np.maximum((kernel - 1) * dilation + 1 - padding.sum(1), 1)
    sizes = least + rng.integers(0, [70, 22, 5][rank - 1], rank)
    geometry = (tuple(values.ravel().tolist()) for values in (stride, padding, dilation))
    shapes = [batch, groups * inputs, *sizes], [groups * outputs, inputs, *kernel]
    run_all_three(rng, *shapes, *geometry, int(groups))


@pytest.mark.parametrize("threads", [1, 3])
def test_kernels_match_their_bodies_on_random_geometries(threads):
    def run():
        rng = np.random.default_rng(threads)
        for _ in range(40):
            run_random_geometry(rng)

    original = kernels.get_num_threads()
    kernels.set_num_threads(threads)
    try:
        check_kernels(run, slack=3)
    finally:
        kernels.set_num_threads(original)


@pytest.mark.parametrize("groups", [1, 16])
def test_an_infinity_reaches_only_the_windows_that_hold_it(groups):
    data = np.ones((2, 16, 11, 11), np.float32)
    data[0, 0, 5, 10] = np.inf
    x, weight = to_tensor(data), ops.ones([16, 16 // groups, 3, 3])
    geometry = (1, 1), (0,) * 4, (1, 1), groups
    channels = slice(16 // groups)

    expected = np.full((2, 16, 9, 9), 144.0 / groups)
    expected[0, channels, 3:6, 8] = np.inf
    np.testing.assert_array_equal(convolution(x, weight, None, *geometry).numpy(), expected)

    expected = np.full(weight.shape, 162.0)
    expected[channels, 0, :, 2] = np.inf
    gradient = convolution_weight_grad(ops.ones([2, 16, 9, 9]), x, weight, *geometry)
    np.testing.assert_array_equal(gradient.numpy(), expected)


def test_a_vast_padding_with_a_vast_stride_takes_no_vast_memory():
    x, far = ops.ones([1, 1, 1, 1, 1]), 2**31 - 1
    y = convolution(x, x, None, (far,) * 3, (far,) * 6, (1,) * 3, 1)
    assert_close(y[0, 0], np.pad([[[1.0]]], 1), "float32")


@pytest.mark.parametrize(
    ("x_shape", "weight_shape", "stride", "padding", "dilation", "groups"),
    [
        ([3, 1, 200, 70], [9, 1, 3, 70], (1, 1), (1, 2, 0, 0), (1, 1), 1),
        ([2, 4, 45], [6, 2, 21], (2,), (3, -1), (2,), 2),
        ([1, 3, 5, 6, 9], [2, 3, 5, 3, 8], (1, 2, 1), (0, 1, 7, 0, -1, 0), (1, 5, 1), 1),
    ],
)
def test_filters_nearly_as_large_as_the_image(
    x_shape, weight_shape, stride, padding, dilation, groups
):
    geometry = stride, padding, dilation, groups
    rng = functools.partial(np.random.default_rng, 0)
    check_kernels(lambda: run_all_three(rng(), x_shape, weight_shape, *geometry), slack=3)


def run_small_images(rng):
    rank, channels = rng.choice([1, 2, 2, 3]), int(rng.choice([1, 6, 20]))
    sizes, kernel = rng.integers(1, 6, (2, rank))
    padding = np.repeat(kernel // 2, 2) + rng.integers(0, 2, 2 * rank)
    stride, dilation = rng.choice([1, 1, 2], rank), np.ones(rank, int)
    groups, inputs, outputs = 1, channels, rng.choice([3, 150])
    kind = rng.choice(["depthwise", "pointwise", "whole", "other"])
    if kind == "depthwise":
        groups, inputs, outputs = channels, 1, 1
    elif kind == "pointwise":
        groups, kernel, padding = int(rng.choice([1, 2])), kernel * 0 + 1, padding % 2
    elif kind == "whole":
        kernel, padding = sizes, padding * 0
    geometry = (tuple(values.tolist()) for values in (stride, padding, dilation))
    batch = rng.choice([2, 17, 24])
    shapes = [batch, groups * inputs, *sizes], [groups * outputs, inputs, *kernel]
    run_all_three(rng, *shapes, *geometry, groups)


def test_batches_of_small_images():
    def run():
        rng = np.random.default_rng(0)
        for _ in range(80):
            run_small_images(rng)

    check_kernels(run, slack=3)


@pytest.mark.parametrize("groups", [1, 16])
def test_an_infinity_stays_in_its_own_small_image(groups):
    data, taps = np.ones((17, 16, 4, 4), np.float32), 1 if groups == 1 else 3
    data[5] = np.inf
    weight, padding = ops.ones([16, 16 // groups, taps, taps]), (taps // 2,) * 4
    y = convolution(to_tensor(data), weight, None, (1, 1), padding, (1, 1), groups)
    np.testing.assert_array_equal(y.isfinite().numpy(), np.isfinite(data))


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("groups", [1, 12])
def test_images_that_have_their_channels_last(groups, stride):
    def run():
        rng, geometry = np.random.default_rng(0), ((stride,) * 2, (1,) * 4, (1, 1), groups)
        x, y_grad, weight = (
            to_tensor(rng.standard_normal(shape, np.float32)).transpose([0, 3, 1, 2])
            for shape in [
                (2, 10, 10, 12),
                (2, 10 // stride, 10 // stride, 12),
                (12, 3, 3, 12 // groups),
            ]
        )
        convolution(x, weight, None, *geometry)
        convolution_input_grad(y_grad, x, weight, *geometry)
        convolution_weight_grad(y_grad, x, weight, *geometry)

    check_kernels(run, slack=3)
