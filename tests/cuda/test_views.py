"""The arithmetic of layouts, which needs no GPU."""

import numpy as np
import pytest

from sampan.core import DType
from sampan.cuda import launcher
from sampan.cuda.views import View, merge_axes

ARRAY = np.arange(120, dtype="int64").reshape(2, 3, 4, 5)
VIEW = View(0, ARRAY.shape, (60, 20, 5, 1), DType.INT64)


def elements(view):
    strides = [8 * step for step in view.strides]
    return np.ndarray(view.shape, "int64", ARRAY, view.offset, strides)


@pytest.mark.parametrize("index", [np.s_[1,], np.s_[:, ::-2, None, -1], np.s_[1:, 1, 1:9:2]])
def test_selecting_is_as_in_numpy(index):
    np.testing.assert_array_equal(
        elements(VIEW.select(*index).transposed()), ARRAY[index].swapaxes(-1, -2)
    )


def test_axes_merge_only_where_every_operand_allows():
    assert merge_axes(ARRAY.shape, VIEW.strides) == [(120, (1,))]
    assert merge_axes(ARRAY.shape, VIEW.strides, (0, 0, 5, 1)) == [(6, (20, 0)), (20, (1, 1))]


@pytest.mark.parametrize("size", [1, 2, 3, 7, 49, 2**31 - 1, 2**40 + 1])
def test_divisors_are_exact(size):
    _, multiplier, shift = launcher.divisor(size)
    for n in [0, size - 1, size, 2**32, 2**62 // size * size - 1, 2**63 - 1]:
        assert ((n * multiplier >> 64) + n) % 2**64 >> shift == n // size
