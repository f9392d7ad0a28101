"""Compares kernels with their bodies at sizes that the sample table is too small for."""

import numpy as np
import pytest
from sampling import check_kernels

from sampan import kernels
from sampan.core import to_tensor
from sampan.core.ops.nn import norm
from sampan.nn import functional as F
from sampan.nn.functional import sequence
from sampan.nn.functional.birnn import birnn_grad_op, birnn_op
from sampan.nn.functional.rnn import rnn_grad_op, rnn_op
from sampan.nn.ops import grid_sample as grids
from sampan.nn.ops import loss
from sampan.nn.ops.activation import prelu_grad_op
from sampan.nn.ops.group_norm import group_norm_grad_op, group_norm_op
from sampan.nn.ops.interpolate import interpolate, interpolate_grad_op, interpolate_last


def tensor(*shape, spread=2.0):
    return to_tensor(np.random.default_rng(shape).uniform(-spread, spread, shape), "float32")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("sizes", [(90, 75), (5, 9), (70, 3), (1, 1)])
def test_interpolation_and_its_gradient(sizes, mode):
    x, settings = tensor(2, 3, 13, 29), (sizes, (), mode, "centers")
    check_kernels(lambda: interpolate_grad_op(interpolate(x, *settings), x, *settings))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("sizes", "scales", "alignment"),
    [((), (2.0, 3.0), "origin"), ((5, 40), (), "centers"), ((1, 7), (), "corners")],
)
def test_interpolation_with_the_channels_last(sizes, scales, alignment, mode):
    x, settings = tensor(2, 13, 29, 19), (sizes, scales, mode, alignment)
    expected = interpolate(x.transpose([0, 3, 1, 2]), *settings).transpose([0, 2, 3, 1])
    np.testing.assert_allclose(interpolate_last(x, *settings).numpy(), expected.numpy(), atol=1e-5)
    check_kernels(lambda: interpolate_last(x, *settings))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("shape", [(2, 3, 9, 7), (1, 83, 5, 1), (2, 17, 3, 4, 5)])
def test_grid_sample_and_its_gradients(shape, padding):
    rank = len(shape) - 2
    x, grid = tensor(*shape), tensor(shape[0], *[5] * rank, rank)

    def run():
        for settings in [("bilinear", padding, False), ("nearest", padding, True)]:
            y = grids.grid_sample_op(x, grid, *settings)
            grids.grid_sample_grad_op(y, x, grid, *settings)
            grids.grid_sample_grid_grad_op(y, x, grid, *settings)

    check_kernels(run)


@pytest.mark.parametrize("slopes", [(), (5, 1, 1), (37, 1), (41,), (5, 1, 41)])
def test_prelu_gradients(slopes):
    x = tensor(3, 5, 37, 41)
    check_kernels(lambda: prelu_grad_op(x.cos(), x, tensor(*slopes)), slack=30)


def test_an_infinite_sum_of_slopes_gradients_stays_infinite():
    x = np.full((3, 5, 37, 41), -1, "float32")
    x[0, 0, 0, 0] = -np.inf
    _, slopes = prelu_grad_op(to_tensor(np.ones_like(x)), to_tensor(x), tensor(5, 1, 1))
    assert slopes.flatten().tolist() == [-np.inf, *[-3 * 37 * 41] * 4]


@pytest.mark.parametrize("groups", [0, 1, 3])
def test_group_norm_and_its_gradients(groups):
    x, weight = tensor(5, 6, 37, 41) + 3, tensor(6)

    def run():
        moments = group_norm_op(x, weight, None, groups, 1e-5)[1]
        group_norm_grad_op(x.cos(), x, weight, moments, groups, 1e-5)

    check_kernels(run, slack=30)


@pytest.mark.parametrize("shape", [(2, 5, 1101), (1, 131, 9)])
def test_cross_entropy_of_pixels_and_its_gradient(shape):
    scores = tensor(*shape, spread=9).numpy()
    labels = np.random.default_rng(0).integers(-1, shape[1], shape[::2])
    scores[0, 1, 0], scores[0, 2, 1], labels[0, :2] = np.inf, -np.inf, (-1, 0)
    x, y = to_tensor(scores), to_tensor(labels)
    for mean in (True, False):
        settings = 1, -1, mean
        check_kernels(lambda s=settings: loss.cross_entropy_along(x, y, *s), slack=3)
        each, totals = loss.cross_entropy_along(x, y, *settings)
        arguments = each, x, y, totals, *settings
        check_kernels(lambda a=arguments: loss.cross_entropy_along_grad_op(*a), slack=10)


@pytest.mark.parametrize(("kind", "gates", "count"), [("LSTM", 4, 2), ("GRU", 3, 1)])
def test_both_directions_on_their_own_threads(kind, gates, count):
    shapes = [(37 * gates, 5), (37 * gates, 37), (37 * gates,), (37 * gates,)]
    weights = [tensor(*shape, spread=spread) for spread in (0.1, 0.2) for shape in shapes]
    states = [tensor(7, 37, spread=1 + at) for at in range(2 * count)]
    operands = tensor(9, 7, 5), weights, to_tensor([9, 1, 0, 4, 9, 8, 2]), states

    def run():
        results = birnn_op(*operands, kind, True)
        birnn_grad_op(*operands, results[-2:], results[:-2], kind)

    before = kernels.get_num_threads()
    kernels.set_num_threads(2)
    try:
        check_kernels(run, slack=5)
    finally:
        kernels.set_num_threads(before)


def test_gradient_kernels_refuse_what_does_not_fit():
    x, wrong, moments = tensor(2, 4, 3, 3), tensor(2, 4, 3, 2), tensor(3, 4)
    labels, sampling = to_tensor(np.zeros((2, 3, 3), "int64")), ("bilinear", "zeros", False)
    cell = tensor(3, 2, 4), [tensor(4, 4), tensor(4, 4), tensor(4), tensor(4)], None, [tensor(2, 4)]
    y, last, saved = rnn_op(*cell, "RNN_TANH", False, True)
    for call in [
        lambda: norm.batch_norm_grad_op(wrong, x, None, moments, 1, 1e-5),
        lambda: norm.batch_norm_grad_op(x, x, None, tensor(3, 2), 1, 1e-5),
        lambda: norm.batch_norm_grad_op(x, x, tensor(3), moments, 1, 1e-5),
        lambda: norm.layer_norm_grad_op(x, x, None, moments, 1, 1e-5),
        lambda: group_norm_grad_op(wrong, x, None, moments, 2, 1e-5),
        lambda: group_norm_grad_op(x, x, None, moments, 4, 1e-5),
        lambda: prelu_grad_op(wrong, x, tensor(1)),
        lambda: loss.cross_entropy_grad_op(tensor(2), x, labels, moments, -1, False),
        lambda: loss.cross_entropy_along_grad_op(tensor(), x, labels, moments, 1, -1, True),
        lambda: grids.grid_sample_grad_op(wrong, x, tensor(2, 3, 3, 2), *sampling),
        lambda: grids.grid_sample_grid_grad_op(wrong, x, tensor(2, 3, 3, 2), *sampling),
        lambda: rnn_grad_op(*cell, saved[:1], [y, last], "RNN_TANH", False),
        lambda: rnn_grad_op(*cell, saved, [y[:2], last], "RNN_TANH", False),
    ]:
        with pytest.raises(ValueError, match="shape"):
            call()


def test_softmax_over_channels():
    x = tensor(2, 5, 17, 19)
    check_kernels(lambda: (F.softmax(x, 1), F.log_softmax(x.astype("float16"), 2)))


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (F.softplus, lambda x: np.logaddexp(x, 0)),
        (F.log_sigmoid, lambda x: -np.logaddexp(-x, 0)),
        (F.mish, lambda x: x * np.tanh(np.logaddexp(x, 0))),
        (F.elu, lambda x: np.where(x > 0, x, np.expm1(x))),
    ],
)
def test_activations_keep_their_relative_accuracy_in_the_tails(function, reference):
    x = np.linspace(-80, 80, 3201, dtype="float32")
    np.testing.assert_allclose(function(to_tensor(x)), reference(x.astype("float64")), 1e-6)


@pytest.mark.parametrize("shape", [(60,), (60, 3, 7), (60, 301)])
@pytest.mark.parametrize("dtype", ["int64", "int32"])
def test_sequences_with_ties_nan_and_no_rows(shape, dtype):
    rng = np.random.default_rng(0)
    x = to_tensor(rng.choice(np.float32([-np.inf, -1, 0.5, 2, 2, 3] * 9 + [np.nan]), shape))
    offsets = to_tensor([0, 0, 1, 4, 4, 25, 60, 60], dtype)

    def run():
        for kind in sequence.POOL_TYPES:
            sequence.sequence_pool(x, offsets, kind)
        sequence.sequence_reverse(x, offsets), sequence.sequence_mask(offsets - 1, 30)

    check_kernels(run)
    for bad in ([1, 60], [0, 61], [0, 70, 60], [0, -5, 60]):
        for function in (sequence.sequence_sum, sequence.sequence_argmax_op):
            with pytest.raises(ValueError, match="must start at 0"):
                function(x, to_tensor(bad, dtype))
