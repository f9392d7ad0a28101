"""A recurrent layer is a graph of one size for any length, and computes what it does eagerly."""

import numpy as np
import pytest

from sampan import autograd, jit, nn
from sampan.core import ops, seed, to_tensor
from sampan.core.pytree import tree_leaves
from sampan.static import InputSpec


class Attending(nn.RNNCellBase):
    """Has nested states and outputs, a branch, and a state that takes no gradient."""

    state_shape = ((4,), (1,))

    def __init__(self):
        super().__init__()
        self.inner, self.mix = nn.GRUCell(3, 4), nn.Linear(4, 2)

    def forward(self, x, states):
        hidden, _ = self.inner(x, states[0])
        if hidden.sum() > 0:
            hidden = hidden * 0.5
        return [self.mix(hidden), x], (hidden, states[1].detach() + 1)


class Counting(nn.GRUCell):
    def __init__(self):
        super().__init__(3, 4)
        self.register_buffer("count", ops.zeros([1]))

    def forward(self, x, states):
        self.count.add_(ops.ones([1]))
        return super().forward(x * (self.count % 3), states)


class Net(nn.Layer):
    def __init__(self, rnn, is_padded=False):
        super().__init__()
        self.rnn, self.is_padded = rnn, is_padded

    def forward(self, x, lengths):
        return tree_leaves(self.rnn(x, sequence_length=lengths if self.is_padded else None))


LAYERS = {
    "lstm": lambda: nn.LSTM(3, 4, 2, "bidirect"),
    "projection": lambda: nn.LSTM(3, 4, proj_size=2),
    "gru_cells": lambda: nn.BiRNN(nn.GRUCell(3, 4), nn.SimpleRNNCell(3, 2)),
    "own_cell": lambda: nn.RNN(Attending(), is_reverse=True),
    "buffer": lambda: nn.RNN(Counting()),
}


def inputs(steps):
    x = np.random.default_rng(steps).standard_normal((2, steps, 3)).astype("float32")
    return to_tensor(x, stop_gradient=False), to_tensor([steps, 1])


def specs(steps):
    return [InputSpec([None, steps, 3]), InputSpec([None], "int64")]


def with_gradients(net, steps):
    x, lengths = inputs(steps)
    outputs = net(x, lengths)
    net.clear_gradients()
    sum((y * y).sum() for y in outputs).backward()
    return [*outputs, x.grad, sum(p.grad.square().sum() for p in net.parameters() if p.trainable)]


def assert_same(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), 1e-4, 1e-5)


def made(name, is_padded=False):
    seed(0)
    return Net(LAYERS[name](), is_padded)


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_graphs_and_files_equal_eager(name, is_padded, tmp_path):
    jit.save(made(name, is_padded), tmp_path / "net", specs(None))
    eager, fixed, general = (made(name, is_padded) for _ in range(3))
    others = [
        jit.to_static(fixed, full_graph=True),
        jit.to_static(general, specs(None), full_graph=True),
        *(jit.load(tmp_path / f"net{suffix}") for suffix in (".json", ".pdmodel")),
    ]
    for steps in (4, 1):
        expected = with_gradients(eager, steps)
        for other in others:
            assert_same(with_gradients(other, steps), expected)


@pytest.mark.parametrize("name", LAYERS)
def test_a_graph_does_not_grow_with_the_length(name):
    def size(steps):
        program = jit.to_static(made(name), specs(steps), full_graph=True).forward.concrete_program
        return str(program.graph).count("\n")

    assert size(3) == size(30)


@pytest.mark.parametrize("name", ["lstm", "own_cell"])
def test_a_loss_on_one_output(name):
    def slope(net):
        x, lengths = inputs(3)
        return autograd.grad(net(x, lengths)[0].sum(), x)

    assert_same(slope(jit.to_static(made(name), specs(None), full_graph=True)), slope(made(name)))


@pytest.mark.parametrize("name", ["lstm", "projection"])
def test_second_order_gradients(name):
    def curvature(net):
        x, lengths = inputs(3)
        (slope,) = autograd.grad(net(x, lengths)[0].square().sum(), x, create_graph=True)
        return autograd.grad(slope.square().sum(), x)

    assert_same(curvature(jit.to_static(made(name), full_graph=True)), curvature(made(name)))


def test_dropout_in_a_cell_differs_by_step_and_is_the_same_backwards():
    class Dropping(nn.RNNCellBase):
        state_shape = (1,)

        def forward(self, x, states):
            return nn.functional.dropout(x), states

    x = ops.ones([4, 6, 8])
    x.stop_gradient = False
    y, _ = jit.to_static(nn.RNN(Dropping()), full_graph=True)(x)
    y.sum().backward()
    assert (y[:, 0] != y[:, 1]).any()
    assert_same([x.grad], [y])


def test_a_cell_that_keeps_state_in_python_is_traced_for_each_step(tmp_path):
    class Remembering(nn.RNNCellBase):
        state_shape = (1,)

        def __init__(self):
            super().__init__()
            self.memory = {}

        def forward(self, x, states):
            y, self.memory["x"] = x - self.memory.get("x", 0.0), x
            return y, states

    jit.save(Net(nn.RNN(Remembering())), tmp_path / "net", specs(4))
    assert_same(jit.load(tmp_path / "net")(*inputs(4)), Net(nn.RNN(Remembering()))(*inputs(4)))


@pytest.mark.parametrize("is_reverse", [False, True])
def test_only_the_stacked_layers_zero_padded_outputs(is_reverse):
    (x, lengths), layer = inputs(3), nn.GRU(3, 4)
    assert not layer(x, sequence_length=lengths)[0][1, 1:].any()
    cell, start = layer[0].cell, ops.ones([2, 4])
    y, last = nn.RNN(cell, is_reverse)(x, start, lengths)
    assert_same([y[1, 2]], [cell(x[:, 2], start if is_reverse else last)[0][1]])
