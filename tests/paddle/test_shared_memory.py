"""Results share memory with their inputs where Paddle 3.3.1's do, and nowhere else."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F

VIEWS = """
x.reshape([16]); x.T; x[::-1]; x.flatten(); x.unsqueeze(0); x.unbind()[0]; x.detach(); +x
x.diagonal(1); x.unfold(1, 2, 1); x.as_strided([2], [3]); x.view("int32"); x.view("uint8")
x.view("float64"); x.split_with_sizes([1, 3])[1]; x.to("cpu"); x.to(paddle.float32); x.rot90(0)
paddle.as_complex(x[:, 2:]); paddle.as_complex(x[:, 2:]).real(); paddle.einsum("ij->ij", x)
paddle.as_real(paddle.as_complex(x[:, :2])); F.dropout(x, 0.0)
F.dropout2d(x[None, None], training=False)
"""
COPIES = """
x.split(2)[0]; x.chunk(2)[0]; x.unstack()[0]; x.tensor_split(2)[0]; x.hsplit(2)[0]; x[[0]]
x.expand([4, 4]); x.cast("float32"); x.to("float32"); x.T.reshape([16]); paddle.diag(x)
paddle.as_tensor(x); paddle.einsum("ij->ji", x); F.dropout(x, training=False)
F.pixel_unshuffle(x[None, None], 4); F.channel_shuffle(x[None, None], 1)
"""


def listed(text):
    return [each for line in text.strip().splitlines() for each in line.split("; ")]


@pytest.mark.parametrize("text", listed(VIEWS) + listed(COPIES))
def test_a_write_to_the_result_reaches_the_input_only_through_a_view(text):
    x = paddle.ones([4, 4])
    eval(text, {"x": x, "paddle": paddle, "F": F})[...] = 0
    assert bool((x != 1).any()) == (text in listed(VIEWS))


def test_as_strided_counts_from_the_start_of_the_memory():
    x = paddle.arange(6).reshape([2, 3])
    assert x[1].as_strided([2], [2], 8).tolist() == [1, 3]
    assert x.T.as_strided([3, 2], x.T.strides).tolist() == x.T.tolist()
    with pytest.raises(IndexError, match="reach the index 6"):
        x.as_strided([3], [3])


def test_as_strided_of_a_leaf_that_is_a_slice_has_a_gradient():
    x = paddle.arange(4.0)[1:3].requires_grad_()
    (x.as_strided([2], [2]) * 5).backward()
    assert x.grad.tolist() == [0, 5]


def test_bytes_that_cannot_be_viewed_in_place_are_still_read_in_order():
    array = np.arange(12, dtype="int16").reshape(3, 4)
    for part in (np.s_[:, ::2], np.s_[:, 1:3], np.s_[::-1, 2:]):
        viewed = paddle.to_tensor(array)[part].view("int32")
        assert viewed.tolist() == array[part].copy().view("int32").tolist()


def test_an_array_is_shared_only_on_request():
    array = np.ones(2)
    paddle.from_numpy(array)[0] = 0
    with paddle.fluid.dygraph.guard():
        paddle.fluid.dygraph.to_variable(array)[0] = 0
        paddle.fluid.dygraph.to_variable(array, zero_copy=True)[1] = 5
    assert array.tolist() == [1, 5]


def test_a_converted_function_sees_edits_on_both_sides_of_a_view():
    def edit_source(x):
        x = x * 1
        diagonal = x.diagonal()
        x[0] = 5
        return diagonal * 1

    def edit_view(x):
        x = x * 1
        x.diagonal()[0] = 5
        return x

    assert paddle.jit.to_static(edit_source)(paddle.ones([2, 2])).tolist() == [5, 1]
    assert paddle.jit.to_static(edit_view)(paddle.ones([2, 2])).tolist() == [[5, 1], [1, 1]]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.conv2d(x, paddle.ones([4, 4, 1, 1]), data_format="NHWC"),
        lambda x: F.max_pool2d(x, 2, data_format="NHWC"),
        lambda x: F.group_norm(x, 2, data_format="NHWC"),
        lambda x: F.scaled_dot_product_attention(x, x, x),
        lambda x: paddle.einsum("abcd,abce->aedb", x, x),
        paddle.fft.rfft,
        paddle.fft.irfft,
    ],
)
def test_a_write_to_a_flattened_result_reaches_that_result(function):
    result = function(paddle.ones([2, 4, 4, 4]))
    result.flatten()[:] = 7
    assert (result == 7).all()
