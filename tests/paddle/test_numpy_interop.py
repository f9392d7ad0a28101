"""Tensors go where NumPy and Python take arrays and integers."""

import types

import numpy as np
import pytest

import paddle

ARRAY = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize("function", [np.mean, np.sum, np.prod, np.max, np.min, np.std, np.var])
@pytest.mark.parametrize("options", [{}, {"axis": 1}, {"axis": 0, "keepdims": True}])
def test_numpys_reductions_take_a_tensor(function, options):
    result = function(paddle.to_tensor(ARRAY), **options)
    expected = np.asarray(function(ARRAY, **options))
    assert (result.numpy().shape, result.numpy().dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(result.numpy(), expected)


def test_numpys_variance_honours_ddof():
    assert np.var(paddle.to_tensor([1.0, 3.0]), ddof=1).item() == 2
    with pytest.raises(ValueError, match="ddof is 2"):
        np.std(paddle.ones([3]), ddof=2)


def test_an_array_is_a_factor_of_a_matrix_product_on_either_side():
    x = paddle.to_tensor(ARRAY, "float32", stop_gradient=False)
    product = ARRAY.T @ x @ ARRAY.T
    assert (product.dtype, product.stop_gradient) == (paddle.float32, False)
    assert product.tolist() == (ARRAY.T @ ARRAY @ ARRAY.T).tolist()


def test_numpy_may_ask_for_no_copy():
    assert np.array(paddle.ones([2]), copy=False).tolist() == [1, 1]


def test_a_tensor_of_one_index_keeps_an_arrays_axis():
    one, holder, array = paddle.to_tensor([1]), types.SimpleNamespace(boxes=ARRAY), ARRAY.copy()
    assert array[one].shape == holder.boxes[one].shape == np.zeros((3, 4))[one].shape == (1, 4)
    assert array[:, one].shape == array[..., one + 1].shape == (3, 1)
    assert array[one > 0 if array is None else one].shape == (1, 4)
    assert array[one[0]].shape == (4,)
    array[one] = [[7] * 4]
    assert array[1].tolist() == [7] * 4


def test_a_tensor_of_one_index_is_an_integer_elsewhere():
    one, names = paddle.to_tensor([1]), ["a", "b"]
    holder = types.SimpleNamespace(names=names)
    assert names[one] == holder.names[one] == "ab"[one] == ["a", "b"][one] == names[one * 1] == "b"
    assert names[one:] == ["b"]
    assert list(range(one)) == [0]
    assert ARRAY[one:, :one].shape == np.zeros([one + 1, one]).shape == (2, 1)


@pytest.mark.parametrize("index", [[2, 0], [[1]], [True, False, True], np.zeros(0, "int64")])
@pytest.mark.parametrize("kind", [np.array, np.ma.array])
def test_a_tensor_subscripts_an_array_as_its_values_would(index, kind):
    tensor, plain, array, expected = (
        paddle.to_tensor(index),
        np.array(index),
        *map(kind, [ARRAY] * 2),
    )
    array, expected = array.copy(), expected.copy()
    assert array[tensor].tolist() == expected[plain].tolist()
    assert array[tensor, 1:].tolist() == expected[plain, 1:].tolist()
    array[tensor, ...] = expected[plain, ...] = -1
    assert array.tolist() == expected.tolist()


@pytest.mark.parametrize("index", [[1.0], [3], [True]])
def test_a_bad_tensor_subscript_gets_numpys_error(index):
    with pytest.raises(IndexError):
        ARRAY[paddle.to_tensor(index)]


def test_in_a_script_of_1_8_a_tensor_of_one_index_drops_the_axis():
    one = paddle.to_tensor([1])
    with paddle.fluid.dygraph.guard():
        assert ARRAY[one].shape == (4,)
        assert ARRAY[:1][one > 0].shape == (1, 4)
    assert ARRAY[one].shape == (1, 4)
