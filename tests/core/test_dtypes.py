import numpy as np
import pytest

from sampan.core import (
    DType,
    ops,
    set_default_dtype,
    to_tensor,
)
from sampan.core.dtypes import as_dtype, finfo, iinfo


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (("float16", 1), ("bfloat16", 1), "float32"),
        (("float32", 1), ("float64", 1), "float64"),
        (("float64", 1), ("complex64", 1), "complex128"),
        (("int64", 1), ("float16", 1), "float16"),
        (("uint8", 1), ("int8", 1), "int16"),
        (("float32", 1), ("float64", 0), "float32"),
        (("float32", 0), ("float64", 0), "float64"),
        (("int32", 1), ("int64", 0), "int32"),
        (("int32", 1), ("float64", 0), "float64"),
        (("bool", 1), 2, "int64"),
        (("uint8", 1), 2, "uint8"),
        (("int64", 1), 2.5, "float32"),
        (("float16", 1), np.float64(2.5), "float16"),
        (("float64", 1), 1j, "complex128"),
    ],
)
def test_promotion(x, y, expected):
    x, y = (ops.ones([2] * v[1], v[0]) if isinstance(v, tuple) else v for v in (x, y))
    assert (x * y).dtype.label == (y * x).dtype.label == expected


def test_a_number_outside_half_precision_still_scales_it():
    assert (to_tensor(2.0**-10, "float16") * 2.0**20).item() == 1024


def test_a_number_outside_an_integer_dtype_is_refused():
    with pytest.raises(OverflowError, match="add: 300 is out of the range of int8"):
        ops.ones([1], "int8") + 300


def test_the_default_dtype_reaches_signatures_seen_before():
    x = to_tensor([1])
    assert (x / 2).dtype is DType.FLOAT32
    set_default_dtype("float64")
    try:
        assert (x / 2).dtype is to_tensor(0.5).dtype is DType.FLOAT64
    finally:
        set_default_dtype("float32")


def test_spellings_and_limits():
    assert as_dtype(np.float32) is as_dtype(np.dtype(">f4")) is as_dtype("float32")
    assert (finfo("bfloat16").eps, finfo("complex64").bits) == (2.0**-7, 32)
    assert (iinfo("int8").min, iinfo("uint8").max) == (-128, 255)
