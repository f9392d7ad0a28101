import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse as reference
from scipy import special

import paddle
from paddle import sparse

LAYOUTS = pytest.mark.parametrize("layout", ["coo", "csr"])


def holes(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0.1, 0.9, shape) * (rng.random(shape) < 0.5)


def stored(x, layout="coo"):
    x = x if paddle.is_tensor(x) else paddle.to_tensor(x)
    return x.to_sparse_csr() if layout == "csr" else x.to_sparse_coo(x.ndim)


def dense(x):
    return (x.to_dense() if x.is_sparse() else x).numpy()


def test_the_layouts_are_scipys():
    a = holes(5, 7)
    csr, coo, expected = stored(a, "csr"), stored(a), reference.csr_array(a)
    assert csr.crows().tolist() == expected.indptr.tolist()
    assert csr.cols().tolist() == expected.indices.tolist()
    assert coo.indices().tolist() == np.array(a.nonzero()).tolist()
    assert csr.values().tolist() == coo.values().tolist() == expected.data.tolist()
    assert (coo.is_sparse_coo(), coo.is_sparse_csr(), coo.is_dense()) == (True, False, False)
    assert_allclose(dense(csr.to_sparse_coo(2).to_sparse_csr()), a)


def test_a_batch_of_csr_matrices_counts_each_from_zero():
    x = stored(a := holes(2, 3, 4), "csr")
    assert x.crows().tolist() == [n for m in a for n in reference.csr_array(m).indptr]
    assert_allclose(dense(sparse.sparse_csr_tensor(x.crows(), x.cols(), x.values(), a.shape)), a)


def test_repeated_indices_add_up_before_a_function():
    x = sparse.sparse_coo_tensor([[1, 0, 1], [2, 1, 2]], [1.0, 2.0, 3.0])
    assert x.coalesce().indices().tolist() == [[0, 1], [1, 2]]
    assert dense(sparse.square(x)).tolist() == [[0, 4, 0], [0, 0, 16]]


CALLS = {
    "sin": (lambda x, y: sparse.sin(x), lambda a, b: np.sin(a)),
    "pow": (lambda x, y: sparse.pow(x, factor=3), lambda a, b: a**3),
    "add": (sparse.add, np.add),
    "subtract": (sparse.subtract, np.subtract),
    "multiply": (sparse.multiply, np.multiply),
    "scale": (lambda x, y: sparse.divide(x, 2), lambda a, b: a / 2),
    "transpose": (lambda x, y: sparse.transpose(x, [2, 0, 1]), lambda a, b: a.transpose(2, 0, 1)),
    "reshape": (lambda x, y: sparse.reshape(x, [0, -1]), lambda a, b: a.reshape(2, -1)),
    "slice": (lambda x, y: sparse.slice(x, [1, 2], [1, -3], [9, 3]), lambda a, b: a[:, 1:, 1:3]),
    "sum": (lambda x, y: sparse.sum(x, 1), lambda a, b: a.sum(1)),
    "sum_all": (lambda x, y: sparse.sum(x, keepdim=True), lambda a, b: a.sum(keepdims=True)),
    "matmul": (sparse.matmul, np.matmul),
    "matmul_dense": (lambda x, y: sparse.matmul(x, y.to_dense()), np.matmul),
    "addmm": (lambda x, y: sparse.addmm(x, x, y, 2, 3), lambda a, b: 2 * a + 3 * a @ b),
    "mask_as": (lambda x, y: sparse.mask_as(x.to_dense(), y), lambda a, b: a * (b != 0)),
    "masked_matmul": (
        lambda x, y: sparse.masked_matmul(x.to_dense(), y.to_dense(), x),
        lambda a, b: (a @ b) * (a != 0),
    ),
    "softmax": (
        lambda x, y: sparse.nn.Softmax(1)(x),
        lambda a, b: special.softmax(np.where(a != 0, a, -1e9), 1) * (a != 0),
    ),
    "leaky_relu": (lambda x, y: sparse.nn.LeakyReLU(0.5)(sparse.neg(x)), lambda a, b: -a / 2),
}


@LAYOUTS
@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients_are_those_of_dense_arrays(name, layout):
    call, expected = CALLS[name]
    a, b = holes(2, 4, 4), holes(2, 4, 4, seed=1)
    x, y = stored(a, layout), stored(b, layout)
    x.stop_gradient = False
    out = call(x, y)
    assert_allclose(dense(out), expected(a, b), atol=1e-12)
    weights, step = holes(*out.shape, seed=2) + 1, 1e-6 * (holes(2, 4, 4, seed=3) + 1) * (a != 0)
    out.backward(paddle.to_tensor(weights))
    change = (expected(a + step, b) - expected(a - step, b)) / 2
    assert x.grad.is_sparse_csr() == (layout == "csr")
    assert_allclose((dense(x.grad) * step).sum(), (change * weights).sum(), rtol=1e-6)


def test_entries_may_be_vectors():
    a = holes(4, 3, 1) * np.arange(1, 3)
    x = paddle.to_tensor(a).to_sparse_coo(2)
    assert (x.sparse_dim(), x.dense_dim(), x.nnz()) == (2, 1, np.count_nonzero(a[..., 0]))
    assert_allclose(dense(sparse.sum(x, [0, 2])), a.sum((0, 2)))
    assert_allclose(dense(sparse.slice(x, [2], [1], [2])), a[..., 1:])
    assert_allclose(dense(sparse.add(x, paddle.ones([2], "float64"))), a + (a != 0))


@LAYOUTS
def test_no_entries(layout):
    x = stored(np.zeros((2, 2)), layout)
    for out in sparse.matmul(x, x), sparse.add(x, x), sparse.nn.functional.softmax(x):
        assert dense(out).tolist() == [[0, 0], [0, 0]]


def test_a_matrix_too_large_to_be_dense():
    n = 10**9
    values = paddle.to_tensor([2.0, 3.0])
    x = sparse.sparse_coo_tensor([[0, n - 1], [n - 1, 5]], values, [n, n], stop_gradient=False)
    out = sparse.add(sparse.matmul(x, x), sparse.transpose(x, [1, 0]))
    assert out.indices().tolist() == [[0, 5, n - 1], [5, n - 1, 0]]
    sparse.sum(out).backward()
    assert values.grad.tolist() == [4, 3]


def test_attention_is_dense_attention_under_a_mask():
    q, k, v = np.random.default_rng(0).normal(size=(3, 2, 2, 4, 3))
    mask, padding = holes(4, 4, 4) + np.eye(4)[0], np.array([[1.0, 1, 1, 0], [1, 0, 1, 1]])
    is_kept = (mask.reshape(2, 2, 4, 4) * padding[:, None, None]) != 0
    weights = special.softmax(np.where(is_kept, q @ k.swapaxes(2, 3) / 3**0.5, -np.inf), -1)
    *qkv, padding = map(paddle.to_tensor, (q, k, v, padding))
    assert_allclose(sparse.nn.functional.attention(*qkv, stored(mask, "csr"), padding), weights @ v)


@LAYOUTS
def test_copies_and_traces_keep_the_entries(layout):
    x = stored(a := holes(3, 3), layout)
    for same in copy.deepcopy(x), pickle.loads(pickle.dumps(x)), sparse.cast(x, "int32"):
        assert_allclose(dense(same), a)
    doubled = paddle.jit.to_static(lambda x: x.to_dense() * 2)
    assert_allclose([doubled(x), doubled(sparse.neg(x)), doubled(x)], [2 * a, -2 * a, 2 * a])
    assert "values=[" in repr(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sparse.sparse_coo_tensor([[3]], [1.0], [3]), r"at least \[4\]"),
        (lambda x: sparse.sparse_coo_tensor([[-1]], [1.0]), "negative"),
        (lambda x: sparse.sparse_coo_tensor([[0.5]], [1.0]), "integers"),
        (lambda x: sparse.sparse_csr_tensor([0, 2, 1], [0], [1.0]), "never fall"),
        (lambda x: sparse.matmul(x, x), "M, K"),
        (lambda x: sparse.reshape(x, [4, -1]), "cannot become"),
        (lambda x: sparse.sin(x.to_dense()), "must be a sparse tensor"),
        (lambda x: x.numpy(), "to_dense"),
        (lambda x: paddle.exp(x), "holds no data"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(stored(holes(2, 3)))
