"""Rows of less than a vector, which kernels take by columns or several at a time."""

import numpy as np
import pytest

from sampan.core import ops, to_tensor
from sampan.core.dtypes import as_dtype

pytestmark = [
    pytest.mark.usefixtures("instruction_set"),
    pytest.mark.parametrize("length", [2, 3, 4, 5, 7, 8, 11, 15]),
]


def whole_numbers(dtype, *shape):
    """Their sums are exact in any type and order."""
    return np.random.default_rng(shape).integers(-8, 8, shape).astype(as_dtype(dtype).numpy)


def assert_equal(found, wanted):
    np.testing.assert_array_equal(found.astype("float64").numpy(), wanted.astype("float64"))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("rows", [8, 17, 40, 1001])
def test_a_reduction_keeps_to_its_own_row(rows, dtype, length):
    x = whole_numbers(dtype, rows, length)
    x[3, 0], x[5, -1] = np.nan, np.inf
    for name in ("sum", "max", "min"):
        assert_equal(getattr(to_tensor(x), name)(1), getattr(x.astype("float64"), name)(1))


def test_a_sum_does_not_depend_on_where_its_row_lies(length):
    row = np.random.default_rng(length).standard_normal(length, "float32")
    assert len(set(to_tensor(np.tile(row, [99, 1])).sum(1).tolist())) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int64", "int8"])
def test_copies_and_arithmetic(dtype, length):
    x, y = whole_numbers(dtype, 1203, length), whole_numbers(dtype, 1203, length + 2)
    a, b = to_tensor(x), to_tensor(y)
    assert_equal(b[::-1, 1:-1].clone(), y[::-1, 1:-1])
    assert_equal(ops.concat([a, b], 1), np.concatenate([x, y], 1))
    assert_equal(a.repeat_interleave(length, 1), x.repeat(length, 1))
    assert_equal(a * b[:, :1], x * y[:, :1])
    assert_equal(b[:, 2:] > b[:, 1:2], y[:, 2:] > y[:, 1:2])
    assert_equal(a.add_(b[:, 2:]), x + y[:, 2:])
