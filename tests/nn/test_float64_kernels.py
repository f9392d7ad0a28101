"""Compares the float64 kernels with their bodies, at sizes that several threads share."""

import numpy as np
import pytest
from sampling import check_kernels

from sampan.core import ops, to_tensor
from sampan.core.ops.nn import norm, pool
from sampan.core.ops.norms import cdist_grad_op
from sampan.nn.ops.group_norm import group_norm_grad_op, group_norm_op
from sampan.nn.ops.interpolate import interpolate, interpolate_grad_op


def tensor(*shape, mean=0):
    return to_tensor(np.random.default_rng([mean, *shape]).normal(mean, 2, shape))


@pytest.mark.parametrize("has_weights", [True, False])
def test_norms_and_their_gradients(has_weights):
    x, dy = tensor(7, 6, 13, 31, mean=1000), tensor(7, 6, 13, 31)

    def run():
        weight, bias = (tensor(403), tensor(403) + 1) if has_weights else (None, None)
        moments = norm.layer_norm(x, weight, bias, (13, 31), 1e-5)[1]
        norm.layer_norm_grad_op(dy, x, weight, moments, 2, 1e-5)
        weight, bias = (tensor(6), tensor(6) + 1) if has_weights else (None, None)
        moments = norm.batch_norm(x, weight, bias, 1, 1e-5)[1]
        norm.batch_norm_grad_op(dy, x, weight, moments, 1, 1e-5)
        for groups in (0, 1, 3):
            moments = group_norm_op(x, weight, bias, groups, 1e-5)[1]
            group_norm_grad_op(dy, x, weight, moments, groups, 1e-5)

    check_kernels(run, 10)


WINDOWS = [
    ((3, 2), (2, 1), (1, 1, 0, 0), True, False),
    ((2, 2), (1, 3), (2, 2, 2, 2), False, False),
    ((4, 5), (1, 1), (0,) * 4, False, True),
    ((1, 1), (1, 1), (0,) * 4, False, True),
]


@pytest.mark.parametrize("windows", WINDOWS)
def test_the_first_maximum_or_nan_wins(windows):
    odds = [0.6, 0.1, 0.1, 0.1, 0.05, 0.05]
    values = [-np.inf, -0.0, 0.0, 1.0, np.inf, np.nan]
    x = to_tensor(np.random.default_rng(0).choice(values, (9, 11, 17, 23), p=odds))
    check_kernels(lambda: (pool.max_pool(x, *windows), pool.argmax_pool(x, *windows)))


@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize("divisor", [(True, None), (False, None), (True, 0.3)])
def test_averages_and_their_gradient(windows, divisor):
    x, settings = tensor(9, 11, 17, 23), (*windows, *divisor)
    check_kernels(lambda: pool.avg_pool_grad_op(pool.avg_pool(x, *settings), x, *settings))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("sizes", [(90, 75), (5, 9), (1, 1)])
def test_interpolation_and_its_gradient(sizes, mode):
    x, settings = tensor(2, 3, 13, 29), (sizes, (), mode, "centers")
    check_kernels(lambda: interpolate_grad_op(interpolate(x, *settings), x, *settings))


@pytest.mark.parametrize("p", [1, 2])
def test_distances_and_their_gradient(p):
    x, y = tensor(2, 1, 21, 5), tensor(3, 37, 5)
    check_kernels(lambda: cdist_grad_op(tensor(2, 3, 21, 37), x, y, ops.cdist(x, y, p), p))
