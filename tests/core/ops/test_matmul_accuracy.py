"""Large products keep float32's digits and range, also where AMX splits their operands."""

import numpy as np
import pytest
from sampling import assert_close

from sampan.core import to_tensor
from sampan.core.ops.matmul import linear
from sampan.core.ops.nn.activation import gelu

pytestmark = pytest.mark.usefixtures("instruction_set")
LIMITS = np.finfo("float32")


def operands(rows=150, depth=300, columns=170):
    rng = np.random.default_rng(rows)
    return (rng.standard_normal(shape, "float32") for shape in [(rows, depth), (depth, columns)])


def product(a, b):
    return (to_tensor(a) @ to_tensor(b)).numpy()


@pytest.mark.parametrize("flags", ["NN", "NT", "TN", "TT"])
@pytest.mark.parametrize("shape", [(128, 128, 128), (129, 555, 145), (209, 127, 1111)], ids=str)
def test_layouts_edges_and_epilogues(shape, flags):
    a, b = operands(*shape)
    x, y = (
        to_tensor(array.T.copy()).T if flag == "T" else to_tensor(array)
        for array, flag in zip((a, b), flags, strict=True)
    )
    expected = a.astype(float) @ b
    assert_close(x @ y, expected, "float32", 10)
    assert_close(linear(x, y, y[0], "relu"), np.maximum(expected + b[0], 0), "float32", 10)
    assert_close(linear(x, y, y[0], "gelu"), gelu(x @ y + y[0]).numpy(), "float32", 10)


def test_the_identity_returns_every_bit_of_every_exponent():
    bits = np.random.default_rng(0).integers(0, 1 << 23, (255, 256), "uint32")
    a = (bits | np.arange(255, dtype="uint32")[:, None] << 23).view("float32")
    a[-1, 0], a[:, ::2] = LIMITS.max, -a[:, ::2]
    identity = np.eye(256, dtype="float32")
    np.testing.assert_array_equal(product(a, identity), a)
    np.testing.assert_array_equal(product(identity, a.T), a.T)


@pytest.mark.parametrize(
    "exponents", [(0, 0), (-130, 100), (-60, -60), (60, 50), (120, -120)], ids=str
)
def test_the_error_is_small_and_unbiased_at_any_scale(exponents):
    a, b = (np.ldexp(abs(x), e) for x, e in zip(operands(), exponents, strict=True))
    errors = product(a, b) / (a.astype(float) @ b) - 1
    assert abs(errors).max() < 10 * LIMITS.eps
    assert abs(errors.mean()) < LIMITS.eps / 10


def test_infinities_and_nans_reach_only_their_rows_and_columns():
    a, b = operands()
    a[3, 7], a[70, 299], b[280, 169] = np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        expected = a.astype(float) @ b + b[0]
    actual = linear(*map(to_tensor, (a, b, b[0])))
    np.testing.assert_allclose(actual.numpy(), expected, atol=1e-4)


@pytest.mark.parametrize("share", [0.4, 0.99, 1.0])
@pytest.mark.parametrize("flags", ["NN", "NT", "TN", "TN swapped"])
def test_rows_of_zeros_still_spread_infinities(flags, share):
    a, b = operands(150, 300, 170)
    is_zero = np.random.default_rng(0).random(150) < share
    a[is_zero], a[~is_zero, :-1] = -0.0, a[~is_zero, :-1] * (np.arange(299) > 20)
    other = b if flags[0] == "N" else b[:150]
    for poison in (1.0, np.inf):
        other[is_zero.argmax(), 7] = poison
        x, y = to_tensor(a), to_tensor(other.T.copy()).T if flags == "NT" else to_tensor(other)
        with np.errstate(invalid="ignore"):
            expected = (a if flags[0] == "N" else a.T).astype(float) @ other
        actual = x @ y if flags[0] == "N" else x.T @ y if flags == "TN" else (y.T @ x).T
        np.testing.assert_allclose(actual.numpy(), expected, atol=1e-4)


def test_many_long_rows_beside_rows_of_zeros():
    a, b = operands(400, 8200, 80)
    a[::4] = 0
    assert_close(to_tensor(a) @ to_tensor(b), a.astype(float) @ b, "float32", 100)
    assert_close(to_tensor(a).T @ to_tensor(b[:400]), a.T.astype(float) @ b[:400], "float32", 30)


@pytest.mark.parametrize(
    "shape", [(1, 1001, 300), (3, 257, 1111), (6, 1030, 261), (37, 513, 270)], ids=str
)
def test_a_few_rows_times_a_large_matrix(shape):
    a, b = operands(*shape)
    x, y, expected = to_tensor(a.T.copy()).T, to_tensor(b), a.astype(float) @ b
    assert_close(to_tensor(a) @ to_tensor(b.T.copy()).T, expected, "float32", 30)
    for rows in (x, to_tensor(a)):
        assert_close(linear(rows, y, y[0], "relu"), np.maximum(expected + b[0], 0), "float32", 30)
        assert_close(linear(rows, y, y[0], "gelu"), gelu(x @ y + y[0]).numpy(), "float32", 30)
