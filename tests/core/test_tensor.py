import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sampling import ALL

from sampan.core import (
    DType,
    Parameter,
    Tensor,
    ops,
    set_default_dtype,
    set_printoptions,
    to_tensor,
    unique_name,
)
from sampan.core.dtypes import as_dtype, finfo, iinfo
from sampan.core.places import CPUPlace, CUDAPlace

GRID = np.arange(12, dtype="float32").reshape(4, 3)


class TestConversion:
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
    def test_dtype(self, data, dtype):
        assert to_tensor(data).dtype.label == dtype

    @pytest.mark.parametrize("array", [GRID.T, GRID[:, ::2], GRID[::-1, ::-1], GRID.astype(">f4")])
    def test_any_layout_keeps_its_values(self, array):
        assert_array_equal(to_tensor(array).numpy(), array)

    def test_values_are_copied_both_ways(self):
        array = GRID.copy()
        tensor = to_tensor(array)
        array[0] = tensor.numpy()[1] = -1
        assert_array_equal(tensor.numpy(), GRID)

    def test_a_list_may_hold_tensors(self):
        halves = [to_tensor(1.5, "bfloat16"), to_tensor(2.5, "bfloat16")]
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
            ([1, None, "gpu:0"], ValueError, "gpu:0"),
            ([np.ones([1] * 10)], ValueError, "at most 9"),
        ],
    )
    def test_bad_data_is_named(self, arguments, error, message):
        with pytest.raises(error, match=message):
            to_tensor(*arguments)

    def test_python_values(self):
        x = to_tensor(GRID)
        assert (float(x[1, 1]), int(x[3, 2]), bool(x[0, 0]), x.item(2, 1)) == (4.0, 11, False, 7.0)
        assert [row.tolist() for row in x] == GRID.tolist()
        assert f"{x[1, 1]:.2f}" == "4.00"
        assert "abc"[to_tensor(1)] == "b"
        with pytest.raises(ValueError, match=r"shape \[4, 3\]"):
            bool(x)
        with pytest.raises(TypeError, match="0-D"):
            list(x[0, 0])

    def test_the_constructor(self):
        assert Tensor([1, 2]).dtype is DType.FLOAT32
        assert Tensor(np.ones(2, "int32")).dtype is DType.INT32
        assert Tensor(2, 3).tolist() == [[0, 0, 0]] * 2


class TestDTypes:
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
    def test_promotion(self, x, y, expected):
        x, y = (ops.ones([2] * v[1], v[0]) if isinstance(v, tuple) else v for v in (x, y))
        assert (x * y).dtype.label == (y * x).dtype.label == expected

    def test_a_number_outside_half_precision_still_scales_it(self):
        assert (to_tensor(2.0**-10, "float16") * 2.0**20).item() == 1024

    def test_a_number_outside_an_integer_dtype_is_refused(self):
        with pytest.raises(OverflowError, match="add: 300 is out of the range of int8"):
            ops.ones([1], "int8") + 300

    def test_the_default_dtype_reaches_signatures_seen_before(self):
        x = to_tensor([1])
        assert (x / 2).dtype is DType.FLOAT32
        set_default_dtype("float64")
        try:
            assert (x / 2).dtype is to_tensor(0.5).dtype is DType.FLOAT64
        finally:
            set_default_dtype("float32")

    def test_spellings_and_limits(self):
        assert as_dtype(np.float32) is as_dtype(np.dtype(">f4")) is as_dtype("float32")
        assert (finfo("bfloat16").eps, finfo("complex64").bits) == (2.0**-7, 32)
        assert (iinfo("int8").min, iinfo("uint8").max) == (-128, 255)


def test_shape_and_size_serve_both_spellings():
    x = to_tensor(GRID)
    assert x.shape == [4, 3]
    assert x.shape == (4, 3)
    assert x.shape[1:] + (2,) == [3, 2]  # noqa: RUF005
    assert (x.size, x.size(0), x.size(), x.T.strides) == (12, 4, [4, 3], [1, 3])


def test_places():
    assert to_tensor(1).place == to_tensor(1).to("cpu", "float64").place == CPUPlace()
    with pytest.raises(ValueError, match="gpu:1"):
        CUDAPlace(1)


class TestPickling:
    @pytest.mark.parametrize("dtype", ALL)
    def test_every_dtype(self, dtype):
        original = to_tensor(GRID.T, dtype)
        restored = pickle.loads(pickle.dumps(original))
        assert (restored.dtype, restored.tolist()) == (original.dtype, original.tolist())

    def test_a_parameter_keeps_its_settings_and_gets_its_own_memory(self):
        original = Parameter(to_tensor(GRID), "w", learning_rate=0.5)
        for twin in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
            assert (type(twin), twin.trainable) == (Parameter, True)
            assert twin.optimize_attr == {"learning_rate": 0.5}
            assert twin.data_ptr() != original.data_ptr()

    def test_copies_are_named_as_in_paddle(self):
        with unique_name.guard():
            original = Parameter(to_tensor(GRID), "w")
            first, second = copy.deepcopy([original, Parameter(to_tensor(GRID), "b")])
            names = [first.name, second.name, copy.deepcopy(first).name]
            assert names == ["w_deepcopy_0", "b_deepcopy_1", "w_deepcopy_0_deepcopy_2"]
            assert pickle.loads(pickle.dumps(original)).name == "generated_tensor_0"


class TestPrinting:
    def test_matches_paddles_layout(self):
        assert str(to_tensor([[1.5, -200.25], [0.001, 3]])) == (
            "Tensor(shape=[2, 2], dtype=float32, place=Place(cpu), stop_gradient=True,\n"
            "       [[ 1.50000000  , -200.25000000],\n"
            "        [ 0.00100000  ,  3.          ]])"
        )

    @pytest.mark.parametrize(
        ("tensor", "text"),
        [
            (to_tensor(2.0), "2."),
            (to_tensor([]), "[]"),
            (to_tensor([True, False]), "[True , False]"),
            (to_tensor([0.5], "bfloat16"), "[0.50000000]"),
            (to_tensor([1j]), "[(0.00000000+1.00000000j)]"),
            (to_tensor(np.arange(2000)), "[0   , 1   , 2   , ..., 1997, 1998, 1999]"),
        ],
    )
    def test_values(self, tensor, text):
        assert str(tensor).endswith(f"\n       {text})")

    def test_options(self):
        set_printoptions(precision=2)
        try:
            assert "[0.33]" in str(to_tensor([1 / 3]))
        finally:
            set_printoptions(precision=8)
