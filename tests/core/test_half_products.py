"""Half-precision products add up in float32 and round once, by every method and layout."""

import itertools

import numpy as np
import pytest
from sampling import strided

from sampan.core import ops, to_tensor
from sampan.core.ops.matmul import linear

pytestmark = [
    pytest.mark.usefixtures("instruction_set"),
    pytest.mark.parametrize("dtype", ["float16", "bfloat16"]),
]


def whole(dtype, *shape):
    """Small integers, whose sums are exact in float32."""
    return to_tensor(np.random.default_rng(shape).integers(-4, 5, shape)).astype(dtype)


def exact(x):
    return x.astype("float64").numpy()


def assert_rounded_once(found, wanted):
    np.testing.assert_array_equal(exact(found), exact(to_tensor(wanted).astype(found.dtype)))


@pytest.mark.parametrize("depth", [1, 19, 531])
def test_matrices_in_each_layout(dtype, depth):
    for rows, columns in itertools.product([1, 2, 4, 7, 67], [1, 3, 277]):
        x, y = whole(dtype, rows, depth), whole(dtype, depth, columns)
        lefts, rights = ([z, z.T.contiguous().T, strided(z.numpy())] for z in (x, y))
        for left, right in itertools.product(lefts, rights):
            assert_rounded_once(ops.matmul(left, right), exact(x) @ exact(y))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((9000,), (9000,)),
        ((2, 7, 9), (9,)),
        ((9,), (3, 9, 7)),
        ((2, 1, 7, 9), (3, 9, 2)),
        ((2, 1, 40, 99), (3, 99, 70)),
    ],
)
def test_vectors_and_batches(dtype, left, right):
    x, y = whole(dtype, *left), whole(dtype, *right)
    assert_rounded_once(ops.matmul(x, y), exact(x) @ exact(y))
    if x.ndim > 1:
        assert_rounded_once(ops.matmul(x.mT.contiguous(), y, True), exact(x) @ exact(y))


@pytest.mark.parametrize("bias_shape", [(3,), (7, 1), ()])
def test_linear_adds_its_bias_before_rounding(dtype, bias_shape):
    x, weight, bias = whole(dtype, 2, 7, 999), whole(dtype, 999, 3), whole(dtype, *bias_shape)
    assert_rounded_once(linear(x, weight, bias), exact(x) @ exact(weight) + exact(bias))
