"""The expected derivatives are worked out on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sampan.autograd import batch_hessian, batch_jacobian, grad, hessian, jacobian, jvp, vhp, vjp
from sampan.core import to_tensor

RNG = np.random.default_rng(0)
A, X, Y, V, BATCH = (RNG.normal(size=shape) for shape in [(3, 2), 3, 3, 3, (4, 3)])


def leaf(array):
    return to_tensor(array, stop_gradient=False)


def squares(x):
    """Its Jacobian is A.T * 2x."""
    return (x * x) @ to_tensor(A)


def cubic(x, y):
    return (x * x * y).sum(-1)


def test_jacobian_in_both_forms():
    x = leaf(X)
    assert_allclose(jacobian(squares, to_tensor(X)), A.T * 2 * X)
    assert_allclose(jacobian(squares(x), x)[:], A.T * 2 * X)
    assert jacobian(x.sum(), x).shape == [3]


def test_jacobians_nest_by_output_and_then_by_input():
    x, y = leaf(X), leaf(Y)
    expected = [[np.diag(Y), np.diag(X)], [2 * np.eye(3), np.zeros((3, 3))]]
    assert_allclose(jacobian((x * y, x * 2), (x, y)), expected)
    of_function = jacobian(lambda x, y: (x * y, x * 2), [x, y], allow_unused=True)
    assert_allclose(of_function[0], expected[0])
    assert of_function[1][1] is None


def test_the_same_tensor_may_be_two_inputs():
    x = leaf(X)
    assert_allclose(jacobian(lambda a, b: a + 2 * b, [x, x]), [np.eye(3), 2 * np.eye(3)])


def test_hessian_in_both_forms():
    x, y = leaf(X), leaf(Y)
    expected = [[np.diag(2 * Y), np.diag(2 * X)], [np.diag(2 * X), np.zeros((3, 3))]]
    assert_allclose(hessian(cubic, [x, y]), expected)
    assert_allclose(hessian(cubic(x, y), [x, y]), expected)


def test_batches():
    x = leaf(BATCH)
    jacobians = np.array([A.T * 2 * row for row in BATCH])
    hessians = np.array([np.diag(6 * row) for row in BATCH])
    assert_allclose(jacobian(squares(x), x, batch_axis=0), jacobians)
    assert_allclose(batch_jacobian(squares, x), np.hstack(jacobians))
    assert_allclose(hessian(cubic(x, x), x, batch_axis=0), hessians)
    assert_allclose(batch_hessian(lambda x: cubic(x, x), x), np.hstack(hessians))


def test_products_with_vectors():
    x, v = to_tensor(X), to_tensor(V)
    assert_allclose(vjp(squares, x, v[:2])[1], V[:2] @ (A.T * 2 * X))
    assert_allclose(jvp(squares, x, v)[1], (A.T * 2 * X) @ V)
    output, (product,) = vhp(lambda x: cubic(x, x), x, v)
    assert_allclose(output, (X**3).sum())
    assert_allclose(product, 6 * X * V)


def test_create_graph_decides_whether_a_result_is_differentiable():
    x = leaf(X)
    assert jacobian(squares, x).stop_gradient
    assert_allclose(grad(jacobian(squares, x, create_graph=True), x)[0], 2 * A.sum(1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: hessian(lambda a, b: cubic(a, a), [x, x]), "input 1.*allow_unused"),
        (lambda x: batch_jacobian(lambda a, b: a, [x, x]), "input 1.*allow_unused"),
        (lambda x: hessian(squares, x), r"shape \[2\], but must be one number"),
        (lambda x: batch_jacobian(squares, x), "one batch size"),
        (lambda x: jacobian(x * 2, x, batch_axis=1), "batch_axis is 1"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(leaf(X))
