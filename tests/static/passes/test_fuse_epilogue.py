import math

import numpy as np
import pytest
from planning import computed, convolve, fixed, floats, gradients, planned

from sampan.core import to_tensor
from sampan.core.ops.matmul import linear
from sampan.core.ops.nn.activation import gelu, hardswish, hardtanh, relu

X, W, B = floats(5, 12), floats(12, 12), floats(12)


class TestEpilogues:
    @pytest.mark.parametrize("activation", [relu, gelu])
    def test_a_bias_and_an_activation_join_the_product(self, activation):
        names = planned(lambda x, w, b: activation(b + x @ w), X, W, B, tolerance=1e-5)
        assert names == ["activated_linear"]

    def test_a_result_that_is_also_read_elsewhere_stays(self):
        def function(x, w, b):
            y = linear(x, w, b)
            return y, relu(y)

        assert planned(function, X, W, B) == ["linear", "relu"]

    def test_other_addends_and_activations_stay(self):
        assert planned(lambda x, w: x @ w + x, X, W) == ["matmul", "add"]
        assert planned(lambda x, w: gelu(x @ w, True), X, W) == ["matmul", "gelu"]

    @pytest.mark.parametrize(
        ("activation", "fused"), [("relu", "activated_linear"), ("gelu", "linear")]
    )
    def test_training_computes_the_forward_product_once(self, activation, fused):
        def function(x, w, b):
            loss = linear(x, w, b, activation).sum()
            return [loss, *gradients(loss, w, b)]

        names = planned(function, X, W, B, tolerance=1e-5)
        assert [name for name in names if "linear" in name] == [fused]


IMAGES = floats(2, 16, 10, 7)


@pytest.mark.parametrize(
    ("tail", "left"),
    [
        (lambda y: hardtanh(y * 4, 0.0, 5.0), ["hardtanh"]),
        (lambda y: hardtanh(y, 0.0, 6.0), []),
        (lambda y: gelu(y) * 2, []),
        (lambda y: gelu(y, True), ["gelu"]),
        (lambda y: (fixed(1) * hardswish(y) + fixed(1)) * 3, []),
        (lambda y: relu(relu(y) * -2 + 1), ["relu"]),
        (lambda y: relu(y) * fixed(16, 1, 1), ["multiply"]),
    ],
)
def test_a_convolution_takes_an_activation_and_then_numbers(tail, left):
    assert computed(lambda x: tail(convolve(x)), IMAGES) == ["convolution_last", *left]


def test_a_residual_after_a_scale_stays():
    assert computed(lambda x: relu(convolve(x)) * 2 + x, IMAGES) == ["convolution_last", "add"]


def test_a_fused_gelu_keeps_its_tail_and_its_limits():
    x = np.float32([*np.linspace(-12.5, 9, 431), -1e30, 1e30, np.inf, np.nan, -0.0])[:, None]
    expected = [0.5 * float(value) * math.erfc(-float(value) / math.sqrt(2)) for value in x[:, 0]]
    result = linear(to_tensor(x), to_tensor([[1.0] * 3]), None, "gelu").numpy()
    np.testing.assert_allclose(result, np.transpose([expected] * 3), 2e-5)
