import numpy as np
import pytest

from sampan import nn
from sampan.core import ops
from sampan.core.random import seed
from sampan.nn import functional as F


@pytest.fixture(autouse=True)
def _seeded():
    seed(1)


def test_elements_are_dropped_independently_at_the_rate():
    masks = np.array([F.dropout(ops.ones([40000]), 0.25).numpy() == 0 for _ in range(4)])
    np.testing.assert_allclose(masks.mean(1), 0.25, atol=0.01)
    neighbours = [np.roll(masks[0], distance) for distance in (1, 2, 8, 256)]
    np.testing.assert_allclose(np.corrcoef([*masks, *neighbours]), np.eye(8), atol=0.02)


def test_a_seed_repeats_the_mask():
    first = F.dropout(ops.ones([99]))
    seed(1)
    assert F.dropout(ops.ones([99])).tolist() == first.tolist()


def test_the_extreme_rates_keep_everything_and_nothing():
    x = ops.full([9], np.inf)
    assert F.dropout(x, 0).tolist() == x.tolist()
    assert F.dropout(x, 1).tolist() == [0] * 9


@pytest.mark.parametrize(
    ("layer", "ndim", "axes"),
    [
        (nn.Dropout(axis=[0, -1]), 3, {0, 2}),
        (nn.Dropout2D(), 4, {0, 1}),
        (nn.Dropout2D(data_format="NHWC"), 4, {0, 3}),
        (nn.Dropout3D(), 5, {0, 1}),
    ],
)
def test_the_mask_varies_only_along_the_axes(layer, ndim, axes):
    y = layer(ops.ones([5] * ndim)).numpy()
    assert {axis for axis in range(ndim) if np.ptp(y, axis).any()} == axes


def test_inplace_overwrites_the_input():
    x = ops.ones([99])
    assert F.dropout(x, inplace=True) is x
    assert set(x.tolist()) == {0, 2}


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (F.dropout, {"p": 1.5}, "p is 1.5"),
        (F.dropout, {"p": np.nan}, "p is nan"),
        (F.dropout, {"axis": 2}, "axis is 2"),
        (F.dropout, {"mode": "up"}, "mode is 'up'"),
        (F.dropout2d, {}, r"4D input.*\[2, 3\]"),
        (F.dropout3d, {"data_format": "NCHW"}, "data_format is 'NCHW'"),
    ],
)
def test_bad_arguments_are_named(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(ops.ones([2, 3]), **options)


def test_the_positional_arguments_of_paddle_2_keep_their_meaning():
    x = ops.ones([40, 3])
    assert F.dropout(x, 0.25, None, False, "downscale_in_infer").mean().item() == 0.75
    assert nn.Dropout(0.25, None, "downscale_in_infer").eval()(x).mean().item() == 0.75
    columns = nn.Dropout(0.5, 1)(x)
    assert (columns == columns[0]).all()
    assert (x == 1).all()
