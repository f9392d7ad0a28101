"""Values and gradients stay finite at the extreme inputs where Paddle's do."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import distribution

FIRST = paddle.to_tensor([0])


def entropy(logits):
    chances = F.softmax(logits)
    return -(chances * chances.log()).sum()


def bernoulli(logits):
    return distribution.Bernoulli(F.sigmoid(logits))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "loss",
    [
        entropy,
        paddle.jit.to_static(entropy),
        lambda x: F.softmax(x.t(), 0).log(),
        lambda x: F.gumbel_softmax(x).log(),
        lambda x: F.cross_entropy(F.softmax(x), FIRST, use_softmax=False),
        lambda x: F.cross_entropy(F.relu(x), FIRST, use_softmax=False, label_smoothing=0.1),
        lambda x: F.kl_div(F.softmax(x).log(), F.softmax(-x)),
        lambda x: F.binary_cross_entropy_with_logits(x, paddle.ones_like(x)),
        lambda x: F.sigmoid_focal_loss(x, paddle.ones_like(x)),
        lambda x: distribution.Categorical(F.softmax(x)).log_prob(FIRST),
        lambda x: bernoulli(x).rsample(),
        lambda x: bernoulli(x).log_prob(paddle.ones_like(x)),
        lambda x: bernoulli(x).kl_divergence(bernoulli(-x)),
    ],
)
def test_a_loss_of_extreme_logits_is_finite(loss, dtype):
    for extreme in (-1e30, -1e9, -1e4, -95, 95, 1e9):
        logits = paddle.to_tensor([[extreme, 0, 1]], dtype, stop_gradient=False)
        value = loss(logits)
        value.sum().backward()
        assert value.isfinite().all(), extreme
        assert logits.grad.isfinite().all(), extreme


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_only_minus_infinity_falls_below_the_floor_of_softmax(dtype):
    logits = paddle.to_tensor([[3e38, 0, -3e38, -np.inf], [0, -70, -60, -np.inf]], dtype)
    expected = np.exp([[0, -64, -64, -np.inf], [0, -64, -60, -np.inf]])
    np.testing.assert_allclose(F.softmax(logits).numpy(), expected, 1e-5)
    np.testing.assert_allclose(F.softmax(logits.t(), 0).numpy(), expected.T, 1e-5)
    assert F.log_softmax(logits[1]).tolist() == [0, -70, -60, -np.inf]
    assert F.softmax(paddle.to_tensor([np.nan, 0], dtype)).isnan().all()


@pytest.mark.parametrize(
    "loss",
    [
        lambda x: F.cross_entropy(x, FIRST, label_smoothing=0.1),
        lambda x: F.cross_entropy(x, F.softmax(2 * x), soft_label=True),
        lambda x: F.kl_div(F.log_softmax(x), F.softmax(2 * x)),
    ],
)
def test_a_mask_of_minus_infinity_leaves_the_loss_finite(loss):
    logits = paddle.to_tensor([[0.0, 2, 1]], stop_gradient=False)
    (value := loss(logits + paddle.to_tensor([0, -np.inf, 0]))).backward()
    assert value.isfinite()
    assert logits.grad.isfinite().all()


def test_a_ctc_label_that_does_not_fit_has_no_loss_and_no_gradient():
    scores = paddle.zeros([4, 2, 5]).requires_grad_()
    labels, lengths = paddle.to_tensor([[1, 2, 0], [3, 3, 3]], "int32"), paddle.to_tensor([2, 3])
    each = F.ctc_loss(scores, labels, paddle.to_tensor([4, 4]), lengths, reduction="none")
    each.backward()
    assert each.tolist() == pytest.approx([-np.log(15 / 5**4), 0])
    assert scores.grad.abs().sum([0, 2]).astype("bool").tolist() == [True, False]


def test_argmax_and_argmin_pass_over_nan():
    x = paddle.to_tensor([[np.nan, 1, 3], [2, np.nan, 0]])
    assert (x.argmax(1).tolist(), x.argmin(1).tolist()) == ([2, 0], [1, 2])


def test_batch_norm_passes_a_single_value_for_each_channel_through():
    layer, x = paddle.nn.BatchNorm2D(2), paddle.full([1, 2, 1, 1], 3.0).requires_grad_()
    y = layer(x)
    y.backward()
    assert (y.flatten().tolist(), x.grad.flatten().tolist()) == ([3, 3], [1, 1])
    assert layer.weight.grad.tolist() == layer._mean.tolist() == [0, 0]
