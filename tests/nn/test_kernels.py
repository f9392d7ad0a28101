"""Compares kernels with their bodies at sizes that the sample table is too small for."""

import numpy as np
import pytest
from sampling import check_kernels

from sampan.core import to_tensor
from sampan.nn import functional as F
from sampan.nn.ops import grid_sample as grids
from sampan.nn.ops.interpolate import interpolate, interpolate_grad_op


def tensor(*shape, spread=2.0):
    return to_tensor(np.random.default_rng(shape).uniform(-spread, spread, shape), "float32")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("sizes", [(90, 75), (5, 9), (70, 3), (1, 1)])
def test_interpolation_and_its_gradient(sizes, mode):
    x, settings = tensor(2, 3, 13, 29), (sizes, (), mode, "centers")
    check_kernels(lambda: interpolate_grad_op(interpolate(x, *settings), x, *settings))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("shape", [(2, 3, 9, 7), (1, 83, 5, 1), (2, 17, 3, 4, 5)])
def test_grid_sample_and_its_gradients(shape, padding):
    rank = len(shape) - 2
    x, grid = tensor(*shape), tensor(shape[0], *[5] * rank, rank)

    def run():
        for settings in [("bilinear", padding, False), ("nearest", padding, True)]:
            y = grids.grid_sample_op(x, grid, *settings)
            grids.grid_sample_grad_op(y, x, grid, *settings)
            grids.grid_sample_grid_grad_op(y, x, grid, *settings)

    check_kernels(run)


def test_softmax_over_channels():
    x = tensor(2, 5, 17, 19)
    check_kernels(lambda: (F.softmax(x, 1), F.log_softmax(x.astype("float16"), 2)))


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (F.softplus, lambda x: np.logaddexp(x, 0)),
        (F.log_sigmoid, lambda x: -np.logaddexp(-x, 0)),
        (F.mish, lambda x: x * np.tanh(np.logaddexp(x, 0))),
        (F.elu, lambda x: np.where(x > 0, x, np.expm1(x))),
    ],
)
def test_activations_keep_their_relative_accuracy_in_the_tails(function, reference):
    x = np.linspace(-80, 80, 3201, dtype="float32")
    np.testing.assert_allclose(function(to_tensor(x)), reference(x.astype("float64")), 1e-6)
