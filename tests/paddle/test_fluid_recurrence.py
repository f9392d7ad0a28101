"""Recurrence over sequences of several lengths. The fixed numbers are Paddle 1.8.5's."""

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.fluid import layers


@pytest.fixture(autouse=True)
def program():
    paddle.enable_static()
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
        yield
    paddle.disable_static()


def weight(name, *shape):
    values = (np.arange(np.prod(shape)).reshape(shape) / 10 - 0.2).astype("float32")
    return fluid.ParamAttr(name, fluid.initializer.NumpyArrayInitializer(values))


def gradient(loss, name, **lengths):
    fluid.backward.append_backward(loss)
    executor, feed = fluid.Executor(fluid.CPUPlace()), {}
    executor.run(fluid.default_startup_program())
    for key, each in lengths.items():
        rows = (np.arange(2 * sum(each)).reshape(-1, 2) / 10 + 0.1).astype("float32")
        feed[key] = fluid.create_lod_tensor(rows, [each], fluid.CPUPlace())
    return executor.run(feed=feed, fetch_list=[f"{name}@GRAD"])[0].ravel()


def test_a_step_sees_only_the_sequences_that_go_on():
    x, context = (layers.data(name, [2], lod_level=1) for name in "xs")
    rnn = layers.DynamicRNN()
    with rnn.block():
        row, state = rnn.step_input(x), rnn.memory(shape=[2], value=0.5)
        mixed = layers.fc(layers.log(row) + state, 2, param_attr=weight("w", 2, 2), bias_attr=False)
        pooled = layers.sequence_pool(rnn.static_input(context), "sum")
        new = layers.tanh(mixed + layers.reduce_mean(row) + pooled * 0.1)
        rnn.update_memory(state, new)
        rnn.output(new)
    found = gradient(layers.reduce_sum(rnn()), "w", x=[1, 3, 2], s=[2, 1, 2])
    np.testing.assert_allclose(found, [-0.562488, -1.153275, 0.220524, -0.18201], rtol=1e-4)


def test_no_gradient_passes_through_the_cell_of_dynamic_lstm():
    x = layers.data("x", [2], lod_level=1)
    gates = layers.fc(x, 4, param_attr=weight("u", 2, 4), bias_attr=False)
    hidden, cell = layers.dynamic_lstm(gates, 4, param_attr=weight("w", 1, 4))
    found = gradient(layers.reduce_sum(hidden + cell), "w", x=[1, 3, 2])
    np.testing.assert_allclose(found, [8.58307e-3, 7.22597e-5, 4.81458e-5, 8.99390e-5], rtol=1e-4)


def test_one_element_keeps_an_axis_only_in_fluids_own_mode():
    with fluid.dygraph.guard():
        x = fluid.dygraph.to_variable(np.ones([2, 3], "float32"))
        assert (x[0, 1].shape, x[0].shape) == ([1], [3])
    paddle.disable_static()
    assert x[0, 1].shape == []
