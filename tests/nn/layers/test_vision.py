import numpy as np
import pytest

from sampan import nn
from sampan.core import ops, to_tensor
from sampan.nn import functional as F


def test_layers_resize():
    x = to_tensor([[[[0.0, 3.0], [6.0, 9.0]]]])
    assert nn.UpsamplingNearest2D(scale_factor=2)(x)[0, 0, 1].tolist() == [0, 0, 3, 3]
    np.testing.assert_allclose(nn.UpsamplingBilinear2D([2, 4])(x)[0, 0, 0], [0, 1, 2, 3], 1e-6)
    assert nn.Upsample([2, 4], mode="bilinear")(x)[0, 0, 0].tolist() == [0, 0.75, 2.25, 3]


def test_sizes_may_be_tensors_and_labels_may_be_integers():
    labels = to_tensor([[[[1, 2]]]])
    assert F.interpolate(labels, to_tensor([1, 4])).tolist() == [[[[1, 1, 2, 2]]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of size and scale_factor"),
        ({"size": [2, 0]}, "greater than 0"),
        ({"size": [2, -3]}, "greater than 0"),
        ({"size": [2, 2, 2]}, "a size or a scale for each"),
        ({"scale_factor": 0.1}, r"would become \[0, 0\]"),
        ({"scale_factor": float("nan")}, "greater than 0"),
        ({"size": 2, "mode": "linear"}, "expected 3D input"),
        ({"size": 2, "align_corners": True}, "align_corners cannot be set"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        F.interpolate(ops.ones([1, 1, 4, 4]), **options)
