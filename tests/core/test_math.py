import numpy as np
import pytest

from sampan.core import ops, to_tensor

MATRIX = to_tensor([[1.0, 2.0], [3.0, 5.0]])
INTEGERS = to_tensor([4, 0, -3])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: MATRIX.sum(axis=2), ValueError, r"sum: axis is 2, .* \[-2, 2\)"),
        (lambda: MATRIX.mean([0, -2]), ValueError, "names an axis twice"),
        (lambda: MATRIX.cumsum(-3), ValueError, "cumsum: axis is -3"),
        (lambda: ops.sum([1, 2]), TypeError, "sum: x must be a Tensor, not list"),
        (lambda: ops.zeros([0, 3]).max(0), ValueError, "max: .* nothing along axis 0"),
        (lambda: ops.zeros([0], "int64").mean(), ValueError, "mean: .* nothing along axis 0"),
        (lambda: 7 // INTEGERS, ZeroDivisionError, "floor_divide: .* division by zero"),
        (lambda: INTEGERS % 0, ZeroDivisionError, "remainder: .* division by zero"),
        (lambda: INTEGERS**-1, ZeroDivisionError, "pow: .* negative power"),
        (lambda: MATRIX.clip(2, 1), ValueError, "clip: min is 2.0 and max is 1.0"),
        (lambda: MATRIX.scale(2, act="cube"), ValueError, "scale: act is 'cube'"),
        (lambda: MATRIX.logit(0.7), ValueError, "logit: eps is 0.7"),
        (lambda: MATRIX.norm(3, [0, 1]), ValueError, "norm: p is 3"),
        (lambda: MATRIX.norm("nuc", 0), ValueError, "norm: p is 'nuc'"),
        (lambda: INTEGERS.norm(), TypeError, "norm: x has dtype int64"),
        (lambda: ops.add_n([MATRIX, MATRIX[0]]), ValueError, r"shapes \[2, 2\] and \[2\]"),
        (lambda: ops.add_n([]), TypeError, "one or more tensors"),
        (lambda: ops.increment(MATRIX), ValueError, "must have one element"),
        (lambda: INTEGERS.sqrt_(), TypeError, "sqrt_: the result has dtype float32"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_lowest_integer_divided_by_minus_one_wraps():
    lowest = to_tensor([-(2**63)])
    assert ((lowest // -1).item(), (lowest % -1).item()) == (-(2**63), 0)


def test_scaling_keeps_large_integers_exact():
    assert ops.scale(to_tensor([2**60 + 1]), 2.0, 1.0).item() == 2**61 + 3


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("add", [MATRIX]), ("divide", [2]), ("scale", [2, 1]), ("clip", [2, 4]), ("exp", [])],
)
def test_in_place_forms_store_what_the_plain_ones_return(name, arguments):
    x = MATRIX.clone()
    assert getattr(x, f"{name}_")(*arguments) is x
    np.testing.assert_array_equal(x, getattr(ops, name)(MATRIX, *arguments))
