import numpy as np
import pytest

from sampan import nn
from sampan.core import ops, to_tensor
from sampan.nn import functional as F


def test_max_norm_shrinks_only_the_long_rows_in_use():
    rows = nn.initializer.Assign(np.array([[3, 4], [0.3, 0.4], [6, 8]]))
    layer = nn.Embedding(3, 2, max_norm=1.0, weight_attr=rows)
    np.testing.assert_allclose(layer(to_tensor([0, 1])), [[0.6, 0.8], [0.3, 0.4]], rtol=1e-6)
    assert layer.weight[2].tolist() == [6, 8]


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
        (lambda: F.embedding(to_tensor([0]), ops.ones([4, 3]), -5), ValueError, "padding_idx"),
        (lambda: F.embedding(to_tensor([0]), ops.ones([4])), ValueError, "2 dimensions"),
        (lambda: F.one_hot(to_tensor([0]), -2), ValueError, "num_classes is -2"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_positional_arguments_of_paddle_2_keep_their_meaning():
    layer = nn.Embedding(4, 2, None, True, nn.initializer.Constant(3))
    assert "sparse=True" in repr(layer)
    assert F.embedding(to_tensor([1]), layer.weight, None, True).tolist() == [[3, 3]]
