import pytest

from sampan.core import ops, to_tensor

MATRIX = to_tensor([[1.0, 2.0], [3.0, 5.0]])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: MATRIX.sum(axis=2), ValueError, r"sum: axis is 2, .* \[-2, 2\)"),
        (lambda: MATRIX.mean([0, -2]), ValueError, "names an axis twice"),
        (lambda: MATRIX.cumsum(-3), ValueError, "cumsum: axis is -3"),
        (lambda: ops.sum([1, 2]), TypeError, "sum: x must be a Tensor, not list"),
        (lambda: ops.zeros([0, 3]).max(0), ValueError, "max: .* nothing along axis 0"),
        (lambda: ops.zeros([0], "int64").mean(), ValueError, "mean: .* nothing along axis 0"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()
