"""Graphs with open sizes on the device."""

import numpy as np

import paddle
from paddle import static


def test_a_graph_with_open_sizes_runs_at_every_length(gpu):
    def function(x):
        length = paddle.shape(x)[0]
        return x, (x.reshape([2, length]) + paddle.arange(length).astype("float32")).tanh() * 2

    converted = paddle.jit.to_static(function, [static.InputSpec([None, 2])], full_graph=True)
    for length in (3, 1, 5, 3):
        x = paddle.randn([length, 2])
        same, result = converted(x)
        assert result.place.is_gpu_place()
        np.testing.assert_array_equal(same.numpy(), x.numpy())
        np.testing.assert_allclose(result.numpy(), function(x)[1].numpy(), 1e-6)
