import numpy as np
import pytest

from sampan.core import ops, to_tensor

X = to_tensor([1.0, 0.0, 3.0])


def test_a_tensor_differs_from_what_is_not_numeric_and_stays_hashable():
    assert X not in [None, "text", [1.0, 0.0, 3.0]]
    assert (X != None) is True  # noqa: E711
    assert {X: 1}[X] == 1


def test_numpy_operands_compare_from_either_side():
    assert (np.zeros(3) == X).tolist() == (np.float32(1) > X).tolist() == [False, True, False]


def test_integers_compare_exactly_with_numbers_they_cannot_hold():
    pixels = to_tensor([0, 255], "uint8")
    assert (pixels < 256).tolist() == (pixels != -1).tolist() == [True, True]


def test_where_alone_gives_an_index_for_each_axis():
    assert [index.tolist() for index in ops.where(X.reshape([1, 3]))] == [[0, 0], [0, 2]]


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("bfloat16", [True, False, False]),
        ("complex64", [False, True, False]),
        ("uint8", [False, False, True]),
        ("bool", [False, False, False]),
    ],
)
def test_dtype_kinds(dtype, expected):
    x = X.astype(dtype)
    assert [x.is_floating_point(), x.is_complex(), x.is_integer()] == expected


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: X & X, TypeError, "float32"),
        (lambda: X < 1j, TypeError, "complex"),
        (lambda: X.equal(ops.ones([2])), ValueError, r"\[3\] and \[2\]"),
        (lambda: ops.where(X > 0, X), ValueError, "both or neither"),
        (lambda: ops.isclose(X, X, -1), ValueError, "rtol is -1"),
        (lambda: X.astype("int32").masked_fill(X > 0, -np.inf), ValueError, "out of range"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()
