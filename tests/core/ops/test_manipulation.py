import pytest

from sampan.core import ops, to_tensor

X = ops.ones([3, 3])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda i: X.tile([-1]), ValueError, "repeat_times"),
        (lambda i: X.repeat_interleave(i, 0), ValueError, "a count for each"),
        (lambda i: X.repeat_interleave(to_tensor([2**63 - 1] * 3), 0), ValueError, "total"),
        (lambda i: X.roll([1, 1]), ValueError, "one shift"),
        (lambda i: X.rot90(1, [0]), ValueError, "two of the axes"),
        (lambda i: X.tensor_split(0), ValueError, "0 parts"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call(to_tensor([0, 1]))


def test_combinations_are_counted_before_they_are_listed():
    assert ops.combinations(X[0], 1 << 40).shape == [0, 1 << 40]
    assert ops.combinations(X[0][:0], 2, True).shape == [0, 2]
    with pytest.raises((MemoryError, ValueError), match=r"allocate|too big|dimension"):
        ops.combinations(ops.ones([60]), 30)
