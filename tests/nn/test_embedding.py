import numpy as np
import pytest

from sampan import nn
from sampan.autograd import grad
from sampan.core import ops, to_tensor
from sampan.nn import functional as F


def table_gradient(layer, ids):
    return grad(layer(to_tensor(ids)).sum(), layer.weight)[0][:, 0].tolist()


def test_the_padding_row_starts_and_stays_at_zero():
    layer = nn.Embedding(4, 3, padding_idx=-1)
    assert [row.any() for row in layer.weight.numpy()] == [True, True, True, False]
    assert table_gradient(layer, [0, 3, 0, 1]) == [2, 1, 0, 0]


def test_gradients_can_be_scaled_by_frequency():
    assert table_gradient(nn.Embedding(3, 2, scale_grad_by_freq=True), [0, 0, 1]) == [1, 1, 0]


def test_max_norm_shrinks_only_the_long_rows_in_use():
    rows = nn.initializer.Assign(np.array([[3, 4], [0.3, 0.4], [6, 8]]))
    layer = nn.Embedding(3, 2, max_norm=1.0, weight_attr=rows)
    np.testing.assert_allclose(layer(to_tensor([0, 1])), [[0.6, 0.8], [0.3, 0.4]], rtol=1e-6)
    assert layer.weight[2].tolist() == [6, 8]


def test_the_gradient_sums_in_the_order_of_the_ids():
    rng = np.random.default_rng(0)
    ids, dy = rng.integers(0, 50, 3000), rng.standard_normal((3000, 33), "float32")
    layer, expected = nn.Embedding(50, 33), np.zeros((50, 33), "float32")
    for row, values in zip(ids, dy, strict=True):
        expected[row] += values
    actual = grad(layer(to_tensor(ids)), layer.weight, to_tensor(dy))[0]
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("bad", [4, -1, 1 << 40])
def test_an_id_out_of_range_is_named(bad):
    ids = to_tensor([0] * 9999 + [bad])
    for call in (nn.Embedding(4, 8), lambda ids: F.one_hot(ids, 4)):
        with pytest.raises(ValueError, match=rf"id {bad} is out of range.*\[0, 4\)"):
            call(ids)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.Embedding(0, 3), ValueError, "num_embeddings is 0"),
        (lambda: nn.Embedding(4, 3, 4), ValueError, "padding_idx is 4"),
        (lambda: nn.Embedding(4, 3)(ops.ones([2])), TypeError, "x has dtype float32"),
        (lambda: nn.Embedding(4, 3, 0, True)(to_tensor([1])), TypeError, "sparse by keyword"),
        (lambda: F.embedding(to_tensor([0]), ops.ones([4, 3]), -5), ValueError, "padding_idx"),
        (lambda: F.embedding(to_tensor([0]), ops.ones([4])), ValueError, "2 dimensions"),
        (lambda: F.one_hot(to_tensor([0]), -2), ValueError, "num_classes is -2"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
