import pytest

from sampan.core import ops

X = ops.ones([3, 3])
ROW = ops.ones([1, 3])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: X[:0].argmax(), ValueError, "argmax: x is empty"),
        (lambda: X.argmin(dtype="float32"), ValueError, "int32 or int64"),
        (lambda: X.sort(2), ValueError, "^sort: axis is 2"),
        (lambda: X.topk(4), ValueError, "topk: k is 4"),
        (lambda: X.kthvalue(0), ValueError, "kthvalue: k is 0"),
        (lambda: X[:0].median(), ValueError, "median: x is empty"),
        (lambda: ops.searchsorted(X, ROW), ValueError, "last size"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()
