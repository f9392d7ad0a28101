import numpy as np
import pytest

from sampan.core import ops, to_tensor
from sampan.core.dtypes import finfo


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_the_extremes_of_a_dtype_are_valid_fill_values(dtype):
    for value in (finfo(dtype).min, finfo(dtype).max, -np.inf):
        assert ops.full([], value, dtype).item() == value


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ops.full([3], np.ones((2, 2))), TypeError, "fill_value"),
        (lambda: ops.full([3], ops.ones([2])), ValueError, "fill_value"),
        (lambda: ops.full([1], 256, "uint8"), ValueError, "out of range for uint8"),
        (lambda: ops.full([1], to_tensor(-1), "uint8"), ValueError, "out of range for uint8"),
        (lambda: ops.full([1], np.nan, "int64"), ValueError, "out of range for int64"),
        (lambda: ops.full([1], 1e5, "float16"), ValueError, "out of range for float16"),
        (lambda: ops.full([1], 1j, "float32"), ValueError, "out of range for float32"),
        (lambda: ops.zeros_like([1.0]), TypeError, "must be a Tensor"),
        (lambda: to_tensor([1.0], stop_gradient=False).zero_(), ValueError, "leaf"),
        (lambda: ops.arange(0, 3, 0), ValueError, "step is 0"),
        (lambda: ops.arange(np.inf), ValueError, "finite"),
        (lambda: ops.arange(0, 3, 0.5, "int64"), ValueError, "whole number"),
        (lambda: ops.arange(300, dtype="uint8"), ValueError, "299"),
        (lambda: ops.arange(ops.ones([2])), ValueError, "one element"),
        (lambda: ops.linspace(0, 1, -1), ValueError, "num is -1"),
        (lambda: ops.meshgrid(ops.ones([2, 2])), ValueError, "1-D"),
        (lambda: ops.eye(-1), TypeError, "non-negative"),
        (lambda: ops.tril(ops.ones([2])), ValueError, "2 dimensions"),
        (lambda: ops.diagonal(ops.ones([2, 2]), 0, 1, -1), ValueError, "twice"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()
