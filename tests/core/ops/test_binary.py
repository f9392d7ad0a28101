import pytest

from sampan.core import ops, to_tensor

MATRIX = to_tensor([[1.0, 2.0], [3.0, 5.0]])
INTEGERS = to_tensor([4, 0, -3])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: 7 // INTEGERS, ZeroDivisionError, "floor_divide: .* division by zero"),
        (lambda: INTEGERS % 0, ZeroDivisionError, "remainder: .* division by zero"),
        (lambda: INTEGERS**-1, ZeroDivisionError, "pow: .* negative power"),
        (lambda: MATRIX.clip(2, 1), ValueError, "clip: min is 2.0 and max is 1.0"),
        (lambda: MATRIX.scale(2, act="cube"), ValueError, "scale: act is 'cube'"),
        (lambda: MATRIX.logit(0.7), ValueError, "logit: eps is 0.7"),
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
