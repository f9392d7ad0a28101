import pytest

from sampan.core import to_tensor

MATRIX = to_tensor([[1.0, 2.0], [3.0, 5.0]])
INTEGERS = to_tensor([4, 0, -3])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: MATRIX.norm(3, [0, 1]), ValueError, "norm: p is 3"),
        (lambda: MATRIX.norm("nuc", 0), ValueError, "norm: p is 'nuc'"),
        (lambda: INTEGERS.norm(), TypeError, "norm: x has dtype int64"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()
