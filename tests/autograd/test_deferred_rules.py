"""Rules that are single ops run in place or fused, which must never show."""

import numpy as np
import pytest

from sampan import autograd
from sampan.core import ops, to_tensor

RNG = np.random.default_rng(0)
SIZES = pytest.mark.parametrize("rows", [3, 700])


def leaves(*shapes):
    arrays = [RNG.standard_normal(shape, np.float32) for shape in shapes]
    return arrays, [to_tensor(array, stop_gradient=False) for array in arrays]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-4, atol=1e-4)


@SIZES
def test_broadcast_and_shared_inputs_get_their_sums(rows):
    (x, column, row, seed), tensors = leaves((rows, 37), (rows, 1), (37,), (rows, 37))
    hidden = tensors[0] * 2
    result = hidden * tensors[1] + tensors[2] * hidden - hidden * hidden
    del hidden
    result.backward(tensors[3])
    assert_close(tensors[0].grad, 2 * seed * (column + row - 4 * x))
    assert_close(tensors[1].grad, (2 * seed * x).sum(1, keepdims=True))
    assert_close(tensors[2].grad, (2 * seed * x).sum(0))


@SIZES
def test_what_the_caller_holds_is_not_overwritten(rows):
    (x, seed), (leaf, given) = leaves((rows, 37), (rows, 37))
    kept, viewed, shared = leaf + 1, leaf + 2, leaf + 3
    result = -(kept * viewed * shared)
    view, array = viewed[1], np.from_dlpack(shared.detach())
    del viewed, shared
    result.backward(given)
    for actual, expected in [(leaf, x), (given, seed), (kept, x + 1), (view, x[1] + 2)]:
        np.testing.assert_array_equal(actual.numpy(), expected)
    np.testing.assert_array_equal(array, x + 3)
    assert_close(leaf.grad, -seed * (3 * x * x + 12 * x + 11))


@SIZES
def test_a_retained_graph_keeps_its_tensors(rows):
    (x,), (leaf,) = leaves((rows, 37))
    total = (ops.tanh(leaf * 2) * (leaf + 1)).sum()
    for _ in range(2):
        (found,) = autograd.grad(total, leaf, retain_graph=True)
        assert_close(found, np.tanh(2 * x) + 2 * (x + 1) / np.cosh(2 * x) ** 2)


@SIZES
def test_a_gradient_that_is_asked_for_on_the_way_stays_as_it_was(rows):
    (x,), (leaf,) = leaves((rows, 37))
    middle = leaf * 3
    inner, outer = autograd.grad(middle.square().sum(), [middle, leaf])
    assert_close(inner, 6 * x)
    assert_close(outer, 18 * x)


@pytest.mark.parametrize(
    ("function", "slope"),
    [(ops.tanh, [1, 0, -1]), (ops.sigmoid, [0, 1, -1])],
    ids=["tanh", "sigmoid"],
)
def test_high_orders_follow_the_polynomials(function, slope):
    _, (leaf,) = leaves((700, 37))
    result = function(leaf)
    values, derivative = result.numpy().astype(np.float64), np.polynomial.Polynomial([0, 1])
    for order in range(4):
        (result,) = autograd.grad(result, leaf, create_graph=order < 3)
        derivative = derivative.deriv() * np.polynomial.Polynomial(slope)
        assert_close(result, derivative(values))
