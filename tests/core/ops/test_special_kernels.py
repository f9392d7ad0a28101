"""The kernels of rarer functions, against NumPy and SciPy at their edges."""

import numpy as np
import pytest
import scipy.linalg
from scipy import special

from sampan.core import linalg, ops, to_tensor
from sampan.core.ops.random import generator_for, key_for, randperm_op

pytestmark = pytest.mark.usefixtures("instruction_set")
FLOATS = pytest.mark.parametrize("dtype", ["float32", "float64"])


def edges(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny / 3, limits.tiny, 0.3, 1, 1.00001, 7, 8]
    sizes = np.array([*sizes, limits.max, np.inf, np.nan], dtype)
    return np.concatenate([sizes, -sizes])


def assert_same(found, wanted):
    np.testing.assert_array_equal(found, wanted)
    assert (np.signbit(found.numpy()) == np.signbit(wanted))[~np.isnan(wanted)].all()


@FLOATS
def test_the_fields_of_a_number(dtype):
    x = edges(dtype)
    column, row = to_tensor(x[:, None]), to_tensor(x)
    with np.errstate(all="ignore"):
        assert_same(ops.nextafter(column, row), np.nextafter(x[:, None], x))
        for found, wanted in zip(ops.frexp(row), np.frexp(x), strict=True):
            assert_same(found, wanted)
        powers = np.array([-140, -126, -1, 0, 3, 127, 200], dtype)
        scaled = ops.ldexp(column[3:], to_tensor(powers))
        np.testing.assert_allclose(scaled, np.ldexp(x[3:, None], powers.astype(int)), atol=2e-45)
    np.testing.assert_allclose(ops.ldexp(row[4:8], row[4:8]), x[4:8] * 2 ** x[4:8], rtol=1e-6)
    np.testing.assert_array_equal(ops.signbit(row), np.signbit(x))


@FLOATS
@pytest.mark.parametrize("equal_nan", [False, True])
def test_closeness(dtype, equal_nan):
    x = edges(dtype)
    with np.errstate(all="ignore"):
        wanted = np.isclose(x[:, None], x, 1e-4, 1e-8, equal_nan)
    found = ops.isclose(to_tensor(x[:, None]), to_tensor(x), 1e-4, 1e-8, equal_nan)
    np.testing.assert_array_equal(found, wanted)
    assert bool(ops.allclose(to_tensor(x), to_tensor(x), equal_nan=equal_nan)) is equal_nan


@FLOATS
def test_incomplete_gamma_from_tail_to_tail(dtype):
    a = np.array([1e-3, 0.5, 1, 2, 9.5, 100, 3000, np.nan], dtype)[:, None]
    y = np.array([0, 1e-6, 0.4, 1, 2, 3, 11, 99, 101, 130, 2990, 3100, np.inf], dtype)
    for ours, theirs in [(ops.gammainc, special.gammainc), (ops.gammaincc, special.gammaincc)]:
        wanted, error = theirs(a.astype(float), y)[:-1], 2e-7 if dtype == "float32" else 1e-10
        found = ours(to_tensor(a), to_tensor(y)).numpy()
        np.testing.assert_allclose(found[:-1], wanted, error, 1e-38)
        assert np.isnan(found[-1, :-1]).all()
    with pytest.raises(ValueError, match="at least 0"):
        ops.gammainc(to_tensor(a), to_tensor(-y))
    huge = to_tensor([1e12], dtype)
    assert ops.gammainc(huge, huge * to_tensor([0.9, 1.1], dtype)).tolist() == [0, 1]
    with pytest.raises(ValueError, match="the limit is 1e8"):
        ops.gammainc(huge, huge)


@FLOATS
@pytest.mark.parametrize("shape", [(1, 1), (3, 37, 37), (110, 70), (33, 150)])
def test_lu_across_panels(dtype, shape):
    x = np.random.default_rng(shape).standard_normal(shape).astype(dtype)
    x[..., 0] *= shape[-1] != 70
    order, lower, upper = (each.numpy() for each in linalg.lu_unpack(*linalg.lu(to_tensor(x))))
    assert abs(lower).max() == 1
    # On some Arm processors, NumPy's matmul warns of divisions that it does not do.
    product = np.einsum("...ij,...jk,...kl->...il", order, lower, upper)
    np.testing.assert_allclose(product, x, atol=300 * np.finfo(dtype).eps)


def test_matrix_exp_of_small_and_large_norms():
    x = np.random.default_rng(0).standard_normal((3, 20, 20)) * [[[1e-3]], [[0.06]], [[4]]]
    for found, each in zip(linalg.matrix_exp(to_tensor(x)).numpy(), x, strict=True):
        wanted = scipy.linalg.expm(each)
        np.testing.assert_allclose(found, wanted, atol=1e-13 * abs(wanted).max())


def test_linspace_and_eye():
    for start, stop, count in [(-1, 1, 2001), (0.3, -7, 1500), (2, 2, 3), (5, 9, 1)]:
        wanted = np.linspace(start, stop, count).astype("float32")
        np.testing.assert_array_equal(ops.linspace(start, stop, count), wanted)
    np.testing.assert_array_equal(ops.eye(3, 5, "int64"), np.eye(3, 5))


@pytest.mark.parametrize("n", [0, 1, 2, 5000])
def test_a_permutation_is_the_order_of_uniform_draws(n):
    key = key_for(7)
    wanted = generator_for(np, key.numpy()).random(n).argsort()
    np.testing.assert_array_equal(randperm_op(key, n, ops.arange(1).dtype), wanted)
