import numpy as np
import pytest

from sampan import kernels
from sampan.core import ops, to_tensor
from sampan.core.ops.indexing import put_at

X = ops.ones([3, 3])
ROW = ops.ones([1, 3])


@pytest.mark.parametrize("index", [3, -4, 1 << 40, -(1 << 63)])
@pytest.mark.parametrize(
    ("function", "arguments", "error"),
    [
        (ops.gather, lambda i: (X, i), IndexError),
        (ops.index_select, lambda i: (X, i, 1), ValueError),
        (ops.gather_nd, lambda i: (X, i), ValueError),
        (ops.index_sample, lambda i: (ROW, i), ValueError),
        (ops.take, lambda i: (ROW, i), ValueError),
        (ops.take_along_axis, lambda i: (X, i, 0), IndexError),
        (ops.multiplex, lambda i: ([ROW] * 3, i), ValueError),
        (ops.scatter, lambda i: (X, i, ROW), IndexError),
        (ops.scatter_nd_add, lambda i: (X, i, ROW), IndexError),
        (ops.index_add, lambda i: (X, i, 0, ROW), IndexError),
        (ops.index_fill, lambda i: (X, i, 0, 1), IndexError),
        (ops.put_along_axis, lambda i: (X, i, 2, 0, "mul"), IndexError),
    ],
)
def test_indices_out_of_range_are_refused(function, arguments, error, index):
    with pytest.raises(error, match=f"^{function.__name__}: the index {index} is out of range"):
        function(*arguments(to_tensor([[index]])))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda i: ops.gather(X, [0]), TypeError, "index must be a Tensor"),
        (lambda i: ops.gather(X, ops.zeros([1])), TypeError, "gather: index has dtype float32"),
        (lambda i: ops.gather(X, i.tile([2, 1])), ValueError, r"\[2, 2\]"),
        (lambda i: ops.gather_nd(X, i.tile([2])), ValueError, "at most the 2 dimensions"),
        (lambda i: ops.take_along_axis(X, i, 0), ValueError, "as many dimensions"),
        (lambda i: ops.take(X, i, "bounce"), ValueError, "take: mode is 'bounce'"),
        (lambda i: ops.take(X[:0], i, "wrap"), ValueError, "out of range"),
        (lambda i: ops.multiplex([[[1.0]], [[2.0]]], i), TypeError, "multiplex: .*Tensors"),
        (lambda i: ops.masked_select(X, X), ValueError, "must be bool"),
        (lambda i: ops.scatter(X, i, ROW), ValueError, r"updates has shape \[1, 3\].*\[2, 3\]"),
        (lambda i: ops.index_add(X, i, 1, ROW), ValueError, r"\[3, 2\]"),
        (lambda i: ops.put_along_axis(X[0], i, 1, 0, "or"), ValueError, "reduce is 'or'"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call(to_tensor([0, 1]))


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis"), [((50001,), 0), ((3001, 5), 0), ((901, 70), 0), ((2, 7001, 3), 1)]
)
def test_a_scatter_that_threads_share_keeps_the_order_of_picks(shape, axis, is_sorted, accumulate):
    rng, original = np.random.default_rng(0), kernels.get_num_threads()
    x, index = rng.standard_normal(shape, np.float32), rng.integers(0, shape[axis], shape[axis])
    index = np.sort(index) if is_sorted else index - shape[axis] // 2
    values, key = rng.standard_normal(shape, np.float32), (slice(None),) * axis + (index,)
    kernels.set_num_threads(3)
    try:
        result = put_at(to_tensor(x), [to_tensor(index)], to_tensor(values), (axis,), accumulate)
    finally:
        kernels.set_num_threads(original)
    (np.add.at if accumulate else np.ndarray.__setitem__)(x, key, values)
    np.testing.assert_array_equal(result.numpy(), x)
