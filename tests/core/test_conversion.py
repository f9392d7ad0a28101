import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sampan.core import (
    DType,
    Tensor,
    to_tensor,
)

GRID = np.arange(12, dtype="float32").reshape(4, 3)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (True, "bool"),
        (1, "int64"),
        (1.5, "float32"),
        (1j, "complex64"),
        ([], "float32"),
        ([1, 2.5], "float32"),
        ([np.ones(2)], "float32"),
        (np.float64(1), "float64"),
        (np.ones(2, "int8"), "int8"),
        (np.ones(2, "uint16"), "bfloat16"),
    ],
)
def test_dtype(data, dtype):
    assert to_tensor(data).dtype.label == dtype


@pytest.mark.parametrize("array", [GRID.T, GRID[:, ::2], GRID[::-1, ::-1], GRID.astype(">f4")])
def test_any_layout_keeps_its_values(array):
    assert_array_equal(to_tensor(array).numpy(), array)


def test_values_are_copied_both_ways():
    array = GRID.copy()
    tensor = to_tensor(array)
    array[0] = tensor.numpy()[1] = -1
    assert_array_equal(tensor.numpy(), GRID)


def test_a_list_may_hold_tensors():
    halves = [to_tensor(1.5, "bfloat16"), to_tensor(2.5, "bfloat16")]
    assert to_tensor(halves).tolist() == [1.5, 2.5]
    assert to_tensor([halves, [3, to_tensor(4)]]).tolist() == [[1.5, 2.5], [3, 4]]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["text"], TypeError, "type str"),
        ([None], TypeError, "NoneType"),
        ([[[1], [2, 3]]], ValueError, "equal lengths"),
        ([["a"]], ValueError, "<U1"),
        ([1 << 70], ValueError, "64 bits"),
        ([[300], "int8"], OverflowError, "300"),
        ([1, "float128"], TypeError, "float128"),
        ([1, None, "gpu:0"], ValueError, "gpu"),
        ([np.ones([1] * 10)], ValueError, "at most 9"),
    ],
)
def test_bad_data_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        to_tensor(*arguments)


def test_python_values():
    x = to_tensor(GRID)
    assert (float(x[1, 1]), int(x[3, 2]), bool(x[0, 0]), x.item(2, 1)) == (4.0, 11, False, 7.0)
    assert [row.tolist() for row in x] == GRID.tolist()
    assert f"{x[1, 1]:.2f}" == "4.00"
    assert "abc"[to_tensor(1)] == "b"
    with pytest.raises(ValueError, match=r"shape \[4, 3\]"):
        bool(x)
    with pytest.raises(TypeError, match="0-D"):
        list(x[0, 0])


def test_the_constructor():
    assert Tensor([1, 2]).dtype is DType.FLOAT32
    assert Tensor(np.ones(2, "int32")).dtype is DType.INT32
    assert Tensor(2, 3).tolist() == [[0, 0, 0]] * 2


def test_the_constructor_shares_an_array_only_when_asked():
    array = GRID.copy()
    shared, copied = Tensor(array, zero_copy=True, name="shared"), Tensor(array, "cpu")
    array[0, 0] = 9
    assert (shared.name, shared.item(0), copied.item(0)) == ("shared", 9, 0)
