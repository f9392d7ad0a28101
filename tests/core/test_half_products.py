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


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(9, 515, 65), (64, 256, 64), (33, 17, 500), (41, 290, 41)]
)
def test_sizes_at_the_edges_of_the_bfloat16_units_tiles(dtype, rows, depth, columns):
    x, y = whole(dtype, rows, depth), whole(dtype, depth, columns)
    for left, right in itertools.product(*([z, z.T.contiguous().T] for z in (x, y))):
        assert_rounded_once(ops.matmul(left, right), exact(x) @ exact(y))


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_what_is_not_finite_stays_in_its_row_or_column(dtype, value):
    # Past the odd depth lie more such values, which a pair must not take in.
    x, y = np.full((70, 102), value), np.full((102, 75), value)
    x[:, :101], y[:101] = exact(whole(dtype, 70, 101)), exact(whole(dtype, 101, 75))
    x[5, 100] = x[69, 0] = y[100, 74] = y[33, 2] = value
    found = ops.matmul(to_tensor(x).astype(dtype)[:, :101], to_tensor(y).astype(dtype)[:101])
    with np.errstate(invalid="ignore"):
        assert_rounded_once(found, (x[:, :101, None] * y[:101]).sum(1))


def test_a_long_sum_of_fractions_is_within_a_rounding(dtype):
    rng = np.random.default_rng(0)
    x, y = (to_tensor(rng.random(shape)).astype(dtype) for shape in [(12, 9001), (9001, 20)])
    half_a_step = {"float16": 2**-11, "bfloat16": 2**-8}[dtype]
    np.testing.assert_allclose(exact(ops.matmul(x, y)), exact(x) @ exact(y), 1.01 * half_a_step)


def test_a_subnormal_factor_is_exact_or_in_bfloat16_zero(dtype):
    tiny = {"float16": 2.0**-20, "bfloat16": 2.0**-130}[dtype]
    x, y = (to_tensor(np.full((64, 128), value)).astype(dtype) for value in (tiny, 1024.0))
    allowed = [128 * 1024 * tiny, *[0] * (dtype == "bfloat16")]
    assert np.isin(exact(ops.matmul(x, y.T)), allowed).all()
