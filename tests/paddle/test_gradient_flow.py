"""Gradients reach the inputs that they reach in Paddle, and the same orders of steps run."""

import expressions
import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import fluid, nn


@pytest.mark.parametrize(("text", "trained"), expressions.gradient_flow().items())
def test_the_inputs_that_get_a_gradient_are_paddles(text, trained):
    assert expressions.trained_inputs(text) == trained


@pytest.mark.parametrize(
    ("function", "trained"),
    [
        (lambda a, b: fluid.layers.cross_entropy(a, b, True), [True, False]),
        (lambda a, b: fluid.layers.rank_loss(b, a, -a), [True, False]),
        (lambda a, b: fluid.layers.margin_rank_loss(b, a, -a, 9.0), [True, False]),
        (lambda a, b: fluid.layers.smooth_l1(a, -a, b, b), [True, False]),
        (lambda a, b: fluid.layers.smooth_l1(a, -b), [True, True]),
        (lambda a, b: fluid.layers.pow(a, b[0, :1]), [True, False]),
        (lambda a, b: a + fluid.layers.topk(b, 1)[0], [True, False]),
    ],
)
def test_the_inputs_that_get_a_gradient_in_fluid_are_those_of_1_8(function, trained):
    inputs = [paddle.full([2, 2], 0.5).requires_grad_() for _ in trained]
    with fluid.dygraph.guard():
        function(*inputs).backward()
    assert [x.grad is not None for x in inputs] == trained


@pytest.mark.parametrize("wrap", [lambda layer: layer, paddle.jit.to_static])
def test_the_actors_backward_may_follow_the_critics_step(wrap):
    critic = wrap(nn.Linear(1, 1, nn.initializer.Constant(2.0)))
    optimizer = paddle.optimizer.SGD(0.5, critic.parameters())
    action = paddle.ones([1, 1]).requires_grad_()
    actor_loss, critic_loss = critic(action), critic(action.detach())
    critic_loss.backward()
    optimizer.step()
    actor_loss.backward()
    assert action.grad.item() == 1.5


def test_backward_after_vector_to_parameters_reads_the_old_values():
    layer, x = nn.Linear(1, 1, nn.initializer.Constant(2.0)), paddle.ones([1, 1]).requires_grad_()
    y = layer(x)
    nn.utils.vector_to_parameters(paddle.to_tensor([7.0, 0.0]), layer.parameters())
    y.backward()
    assert (layer.weight.item(), x.grad.item()) == (7, 2)


def test_backward_reads_labels_that_were_set_after_the_loss():
    x, label = paddle.zeros([2, 2]).requires_grad_(), paddle.to_tensor([0, 1])
    loss = F.cross_entropy(x, label)
    label.set_value(np.array([1, 1]))
    loss.backward()
    assert x.grad.tolist() == [[0.25, -0.25]] * 2
