"""Gradients where finite differences cannot decide. The expected values are Paddle 3.3.1's."""

import numpy as np
import pytest

from sampan.autograd import grad
from sampan.core import ops, to_tensor
from sampan.core.ops.nn.activation import hardswish, hardtanh, leaky_relu, relu


def gradient(function, values):
    x = to_tensor(values, stop_gradient=False)
    return grad([function(x).sum()], [x])[0].numpy()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: ops.maximum(x, x.detach()), [0.5, 0.5, 0.5]),
        (lambda x: ops.minimum(x.detach(), x), [0.5, 0.5, 0.5]),
        (lambda x: ops.fmax(x, x.detach()), [1, 1, 1]),
        (lambda x: ops.fmin(x.detach(), x), [0, 0, 0]),
        (ops.max, [0, 0.5, 0.5]),
        (lambda x: x.clip(0, 1), [1, 1, 1]),
        (lambda x: hardtanh(x, 0, 1), [0, 0, 0]),
        (lambda x: hardswish(x * 6 - 3), [0, 6, 6]),
        (abs, [0, 1, 1]),
        (relu, [0, 1, 1]),
        (leaky_relu, [1, 1, 1]),
        (lambda x: x**0, [0, 0, 0]),
        (lambda x: x.detach() ** x, [0, 0, 0]),
        (lambda x: ops.norm(x * 0), [0, 0, 0]),
        (lambda x: ops.norm(x, np.inf), [0, 1, 1]),
        (lambda x: ops.norm(x - 2, -np.inf), [0, -1, -1]),
    ],
)
def test_ties_and_corners(function, expected):
    assert gradient(function, [0.0, 1.0, 1.0]).tolist() == expected


def test_the_nuclear_norm_of_a_positive_definite_matrix_is_its_trace():
    slopes = gradient(lambda x: x.norm("nuc"), [[2.0, 1.0], [1.0, 3.0]])
    np.testing.assert_allclose(slopes, np.eye(2), atol=1e-6)


@pytest.mark.parametrize(
    ("reduce", "values", "expected"),
    [
        ("mul", [0.0, 3.0], ([0.0], [6.0, 0.0])),
        ("mul", [0.0, 0.0], ([0.0], [0.0, 0.0])),
        ("amax", [2.0, 1.0], ([0.5], [0.5, 0.0])),
        ("amin", [1.0, 1.0], ([0.0], [0.5, 0.5])),
    ],
)
def test_put_along_axis(reduce, values, expected):
    x, values = to_tensor([2.0], stop_gradient=False), to_tensor(values, stop_gradient=False)
    result = x.put_along_axis(to_tensor([0, 0]), values, 0, reduce)
    assert tuple(each.tolist() for each in grad(result, [x, values])) == expected
