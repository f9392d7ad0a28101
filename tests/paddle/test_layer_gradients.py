"""The gradients of layers, which take both nn and autograd."""

import functools

import numpy as np
import pytest

from sampan import nn
from sampan.autograd import grad
from sampan.core import ops, to_tensor
from sampan.nn import functional as F

X = to_tensor([[1.0, 2, 4], [0, 1, -1], [3, 1, 2]])
NETWORKS = [
    nn.SimpleRNN,
    functools.partial(nn.SimpleRNN, activation="relu"),
    nn.GRU,
    nn.LSTM,
    functools.partial(nn.LSTM, proj_size=2),
]


def table_gradient(layer, ids):
    return grad(layer(to_tensor(ids)).sum(), layer.weight)[0][:, 0].tolist()


def test_the_padding_row_starts_and_stays_at_zero():
    layer = nn.Embedding(4, 3, padding_idx=-1)
    assert [row.any() for row in layer.weight.numpy()] == [True, True, True, False]
    assert table_gradient(layer, [0, 3, 0, 1]) == [2, 1, 0, 0]


def test_gradients_can_be_scaled_by_frequency():
    assert table_gradient(nn.Embedding(3, 2, scale_grad_by_freq=True), [0, 0, 1]) == [1, 1, 0]


def test_the_gradient_sums_in_the_order_of_the_ids():
    rng = np.random.default_rng(0)
    ids, dy = rng.integers(0, 50, 3000), rng.standard_normal((3000, 33), "float32")
    layer, expected = nn.Embedding(50, 33), np.zeros((50, 33), "float32")
    for row, values in zip(ids, dy, strict=True):
        expected[row] += values
    actual = grad(layer(to_tensor(ids)), layer.weight, to_tensor(dy))[0]
    np.testing.assert_array_equal(actual, expected)


def leaf(values):
    return to_tensor(values, stop_gradient=False)


def test_the_gradient_is_exact_for_huge_logits():
    logits = leaf([[1e30, 1e30]])
    assert grad(F.cross_entropy(logits, to_tensor([0])), logits)[0].tolist() == [[-0.5, 0.5]]


def test_a_loss_can_be_scaled_in_place():
    logits = leaf([[0.0, 0.0]])
    loss = F.cross_entropy(logits, to_tensor([0])).multiply_(to_tensor(4.0))
    assert grad(loss, logits)[0].tolist() == [[-2, 2]]


def test_certain_predictions_have_paddles_finite_gradients():
    p = leaf([0.0, 1, 0, 1])
    loss = F.binary_cross_entropy(p, to_tensor([0.0, 1, 1, 0]), reduction="sum")
    np.testing.assert_allclose(grad(loss, p)[0], [0, 0, -1e12, 1e12], rtol=1e-6)


@pytest.mark.parametrize("layer", [nn.LayerNorm(3), nn.BatchNorm1D(3)])
def test_the_result_can_be_edited_in_place_before_backward(layer):
    y = layer(X).multiply_(to_tensor(2.0))
    assert grad(y.sum(), layer.bias)[0].tolist() == [6, 6, 6]


@pytest.mark.parametrize("layer", [nn.LayerNorm(3), nn.BatchNorm1D(3), nn.GroupNorm(1, 3)])
def test_half_precision_input_goes_with_float32_parameters(layer):
    x = X.astype("float16").requires_grad_()
    y = layer(x)
    np.testing.assert_allclose(y, layer(X), atol=2e-3)
    assert [g.dtype for g in grad(y, [x, layer.weight])] == [x.dtype, layer.weight.dtype]


def test_a_zero_vector_normalizes_to_zero_with_a_finite_gradient():
    x = ops.zeros([1, 3]).requires_grad_()
    y = F.normalize(x, epsilon=0.5)
    assert (y.tolist(), grad(y, x)[0].tolist()) == ([[0, 0, 0]], [[2, 2, 2]])


def test_only_the_first_of_equal_maxima_gets_the_gradient():
    x = to_tensor([[[[0.0, 1, 2, 2], [1, 0, 2, 2]]]], stop_gradient=False)
    assert grad(F.max_pool2d(x, 2), x)[0].tolist() == [[[[0, 1, 1, 0], [0, 0, 0, 0]]]]


@pytest.mark.parametrize(
    ("mode", "training", "evaluation"),
    [("upscale_in_train", 4, 1), ("downscale_in_infer", 1, 0.25)],
)
def test_each_mode_scales_once(mode, training, evaluation):
    layer, x = nn.Dropout(0.75, mode=mode), ops.ones([99]).requires_grad_()
    y = layer(x)
    assert set(y.tolist()) == {0, training}
    assert grad(y, x)[0].tolist() == y.tolist()
    assert set(layer.eval()(x).tolist()) == {evaluation}


@pytest.mark.parametrize("make", NETWORKS)
def test_recurrent_gradients_match_finite_differences(make):
    net = make(2, 3, direction="bidirect").astype("float64")
    x = ops.randn([2, 3, 2], "float64")

    def loss():
        return net(x, None, [3, 2])[0].sum()

    loss().backward()
    for parameter in net.parameters():
        direction, before = ops.randn_like(parameter).numpy(), float(loss())
        parameter.set_value(parameter.numpy() + 1e-8 * direction)
        slope = (parameter.grad.numpy() * direction).sum()
        assert (float(loss()) - before) / 1e-8 == pytest.approx(slope, abs=1e-5)


@pytest.mark.parametrize("convert", [lambda n: n.to(dtype="float64"), lambda n: n.to("float64")])
def test_converting_keeps_the_parameters_and_their_gradients(convert):
    net = nn.Sequential(nn.Linear(2, 2))
    bias = net[0].bias
    net(ops.ones([3, 2])).backward()
    assert convert(net)[0].bias is bias
    net(ops.ones([3, 2], "float64")).backward()
    assert (bias.grad.dtype.label, bias.grad.tolist()) == ("float64", [6, 6])
    assert net.to("cpu")[0]._dtype == "float64"
    net.clear_gradients()
    assert bias.grad.tolist() == [0, 0]


@pytest.mark.parametrize("before", [False, True])
def test_every_parameter_of_a_transformer_gets_a_gradient(before):
    model = nn.Transformer(6, 2, 2, 2, 7, normalize_before=before)
    model(ops.randn([2, 4, 6]), ops.randn([2, 3, 6])).backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
