import numpy as np
import pytest
from convolution_reference import correlated

from sampan import nn
from sampan.core import ops
from sampan.nn import functional as F


@pytest.mark.parametrize(
    ("layer", "shape", "deviation"),
    [
        (lambda: nn.Conv1D(64, 128, 3, groups=4), [128, 16, 3], (2 / 192) ** 0.5),
        (lambda: nn.Conv2D(64, 32, [3, 2]), [32, 64, 3, 2], (2 / 384) ** 0.5),
        (lambda: nn.Conv3D(16, 32, 3), [32, 16, 3, 3, 3], (2 / 432) ** 0.5),
        (lambda: nn.Conv1DTranspose(64, 128, 3, 1, 0, 0, 2), [64, 64, 3], (2 / 384) ** 0.5),
        (lambda: nn.Conv2DTranspose(64, 32, 3, 1, 0, 0, 2), [64, 32, 3, 3], (2 / 864) ** 0.5),
        (lambda: nn.Conv3DTranspose(16, 32, 3), [16, 32, 3, 3, 3], (2 / 1296) ** 0.5),
    ],
)
def test_parameters_start_as_in_paddle(layer, shape, deviation):
    layer = layer()
    assert list(layer.state_dict()) == ["weight", "bias"]
    assert layer.weight.shape == shape
    assert layer.weight.numpy().std() == pytest.approx(deviation, rel=0.1)
    assert not layer.bias.numpy().any()


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("mode", "numpy_mode"),
    [("zeros", "constant"), ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")],
)
def test_padding_modes(mode, numpy_mode, data_format):
    layer = nn.Conv2D(3, 4, 3, 2, [1, 2], padding_mode=mode, data_format=data_format)
    x = ops.randn([2, 3, 5, 6])
    padded = np.pad(x.numpy(), [(0, 0), (0, 0), (1, 1), (2, 2)], numpy_mode)
    expected = correlated(padded, layer.weight.numpy(), None, (2, 2), (0,) * 4, (1, 1), 1)
    order = ["NCHW".index(axis) for axis in data_format]
    np.testing.assert_allclose(
        layer(x.transpose(order)).numpy(), expected.transpose(order), atol=1e-5
    )


def test_output_size_overrides_the_layers_output_padding():
    layer, x = nn.Conv2DTranspose(2, 3, 3, 2, output_padding=1), ops.ones([1, 2, 5, 5])
    assert layer(x).shape == [1, 3, 12, 12]
    assert layer(x, output_size=[11, 12]).shape == [1, 3, 11, 12]


def test_repr_lists_the_settings_that_were_changed():
    assert repr(nn.Conv2D(4, 8, 3, 2, 1, groups=4)) == (
        "Conv2D(4, 8, kernel_size=[3, 3], stride=[2, 2], padding=1, groups=4, data_format=NCHW)"
    )


@pytest.mark.parametrize("function", [F.conv2d, F.conv2d_transpose])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stride": 0}, "stride is 0"),
        ({"stride": [1, 1, 1]}, "stride is"),
        ({"groups": 0}, "groups is 0"),
        ({"groups": 3}, r"groups \(3\)"),
        ({"dilation": 0}, "dilation is 0"),
        ({"padding": -1}, "padding is -1"),
        ({"padding": 2**62}, "padding is"),
        ({"padding": "full"}, "padding is 'full'"),
        ({"padding": [[1, 1], [0, 0], [1, 1], [1, 1]]}, "zeros for the batch"),
        ({"data_format": "NCL"}, "data_format is 'NCL'"),
        ({"data_format": "NHWC"}, "x has 5 channels"),
        ({"bias": ops.ones([3])}, "4 output channels"),
    ],
)
def test_bad_arguments_are_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(ops.ones([1, 4, 5, 5]), ops.ones([4, 4, 3, 3]), **arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, w: F.conv2d(x, w, dilation=3), "does not fit"),
        (lambda x, w: F.conv2d(x[0], w), "must be 4-D"),
        (lambda x, w: F.conv2d(x.astype("float64"), w), "dtypes must be equal"),
        (lambda x, w: F.conv2d_transpose(x, w, padding=4), "crops the whole"),
        (lambda x, w: F.conv2d_transpose(x, w, stride=2, output_padding=2), "output_padding is 2"),
        (lambda x, w: F.conv2d_transpose(x, w, stride=2, output_size=13), "output_size is"),
        (lambda x, w: F.conv2d_transpose(x, w, None, 2, 0, 1, output_size=12), "not both"),
        (lambda x, w: nn.Conv2D(3, 4, 3, groups=2), "divisible by groups"),
        (lambda x, w: nn.Conv2D(3, 4, 0), "kernel_size is 0"),
        (lambda x, w: nn.Conv2D(3, 4, 3, padding_mode="mirror"), "padding_mode is"),
    ],
)
def test_impossible_shapes_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(ops.ones([1, 4, 5, 5]), ops.ones([4, 4, 3, 3]))
