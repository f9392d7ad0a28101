import numpy as np
import pytest

from sampan import nn
from sampan.core import to_tensor
from sampan.nn import functional as F

X = np.linspace(-4, 4, 24, dtype="float32").reshape(2, 4, 3)


@pytest.mark.parametrize(
    ("layer", "function", "settings"),
    [
        (nn.ReLU, F.relu, {}),
        (nn.ReLU6, F.relu6, {}),
        (nn.LeakyReLU, F.leaky_relu, {"negative_slope": 0.3}),
        (nn.ELU, F.elu, {"alpha": 2.0}),
        (nn.CELU, F.celu, {"alpha": 2.0}),
        (nn.SELU, F.selu, {"scale": 2.0, "alpha": 3.0}),
        (nn.GELU, F.gelu, {"approximate": True}),
        (nn.Sigmoid, F.sigmoid, {}),
        (nn.Tanh, F.tanh, {}),
        (nn.Silu, F.silu, {"inplace": True}),
        (nn.Swish, F.swish, {}),
        (nn.Mish, F.mish, {}),
        (nn.Softplus, F.softplus, {"beta": 2, "threshold": 3}),
        (nn.Softsign, F.softsign, {}),
        (nn.LogSigmoid, F.log_sigmoid, {}),
        (nn.Hardswish, F.hardswish, {}),
        (nn.Hardsigmoid, F.hardsigmoid, {}),
        (nn.Hardtanh, F.hardtanh, {"min": -2.0, "max": 3.0}),
        (nn.Hardshrink, F.hardshrink, {"threshold": 2.0}),
        (nn.Softshrink, F.softshrink, {"threshold": 2.0}),
        (nn.Tanhshrink, F.tanhshrink, {}),
        (nn.ThresholdedReLU, F.thresholded_relu, {"threshold": 2.0, "value": -1.0}),
        (nn.GLU, F.glu, {"axis": 1}),
        (nn.Maxout, F.maxout, {"groups": 3, "axis": 2}),
    ],
)
def test_a_layer_passes_its_settings_to_its_function(layer, function, settings):
    assert layer(**settings)(to_tensor(X)).tolist() == function(to_tensor(X), **settings).tolist()
    shown = ", ".join(f"{key}={value}" for key, value in settings.items())
    assert repr(layer(**settings)) == f"{layer.__name__}({shown})"


def test_prelu_keeps_its_slopes_under_paddles_key():
    layer = nn.PReLU(4, init=0.5)
    assert list(layer.state_dict()) == ["_weight"]
    np.testing.assert_array_equal(layer(to_tensor(X)), np.maximum(X, X / 2))


@pytest.mark.parametrize("edit", [F.relu_, F.elu_, F.tanh_, lambda x: F.silu(x, inplace=True)])
def test_in_place_forms_edit_their_argument(edit):
    x = to_tensor(X)
    assert edit(x) is x
    assert float(x.min()) >= -1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.prelu(x, to_tensor([1.0, 2.0])), ValueError, r"weight has shape \[2\]"),
        (lambda x: F.prelu(x, to_tensor([1.0]), "CHW"), ValueError, "data_format is 'CHW'"),
        (lambda x: F.glu(x), ValueError, "axis 2 must be even"),
        (lambda x: F.maxout(x, 3), ValueError, "groups is 3"),
        (lambda x: F.gelu(x, "erf"), ValueError, "approximate is 'erf'"),
        (lambda x: F.gelu(x.astype("int32")), TypeError, "int32"),
        (lambda x: F.celu(x, 0), ZeroDivisionError, "alpha is 0"),
        (lambda x: F.selu(x, 0.5), ValueError, "scale is 0.5"),
        (lambda x: F.softshrink(x, -1), ValueError, "threshold is -1"),
        (lambda x: F.hardtanh(x, 2, 1), ValueError, "min is 2 and max is 1"),
        (lambda x: F.leaky_relu(x, "a"), TypeError, "negative_slope is 'a'"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(to_tensor(X))
