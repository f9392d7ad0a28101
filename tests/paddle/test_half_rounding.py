"""Kernels that read half precision as it is stored give float64's results to the last place."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle.incubate.nn.functional import fused_rotary_position_embedding
from sampan.core.ops.indexing import put_at
from sampan.core.ops.scan import cumsum_op
from sampan.nn.functional import sequence

pytestmark = [
    pytest.mark.usefixtures("instruction_set"),
    pytest.mark.parametrize("dtype", ["float16", "bfloat16"]),
]
# Around the vectors and the steps of each instruction set, and past a block of sums.
LENGTHS = [2, 7, 8, 16, 23, 32, 47, 66, 1100]


def normal(dtype, *shape, seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape)
    return paddle.to_tensor(values).astype(dtype)


def ids(count, *shape):
    return paddle.to_tensor(np.random.default_rng(0).integers(0, count, shape))


def wide(x):
    return x.detach().astype("float64").numpy()


def assert_rounded(found, wanted, dtype, noise=0):
    """``noise`` is what float32 may lose to cancellation, relative to the largest result."""
    assert found.dtype == getattr(paddle, dtype)
    info, exact = paddle.finfo(dtype), wide(wanted)
    floor = info.tiny * info.eps + noise * np.abs(exact[np.isfinite(exact)]).max(initial=1)
    np.testing.assert_allclose(wide(found), exact, rtol=0.51 * info.eps, atol=floor)


def assert_like_float64(function, inputs, dtype, gradients=True, noise=2e-6):
    results = []
    for own in (dtype, "float64"):
        leaves = [x.detach().astype(own) for x in inputs]
        for x in leaves:
            x.stop_gradient = False
        y = function(*leaves)
        seed = normal(dtype, *y.shape, seed=9).astype(own)
        results.append([y, *(paddle.grad(y, leaves, seed) if gradients else [])])
    for found, wanted in zip(*results, strict=True):
        assert_rounded(found, wanted, dtype, noise)


def rotary(x, is_neox):
    sin, cos = (
        normal("bfloat16", 1, 3, 1, 2 * x.shape[-1], seed=i).astype(x.dtype) for i in (1, 2)
    )
    pairs = paddle.concat([x, x.flip(-1)], -1).detach()[None, :, None]
    return fused_rotary_position_embedding(pairs, sin=sin, cos=cos, use_neox_rotary_style=is_neox)[
        0
    ]


# Functions of [3, 2, length].
WITH_GRADIENTS = {
    "var": lambda x: x.var(-1),
    "std": lambda x: x.std([1, 2], keepdim=True),
    "norm": lambda x: paddle.linalg.norm(x, 2, -1),
    "whole_norm": paddle.linalg.norm,
    "normalize": lambda x: F.normalize(x, axis=-1),
    "short_normalize": lambda x: F.normalize(x, axis=-1, epsilon=4),
    "group_norm": lambda x: F.group_norm(x, 1),
    "cross_entropy": lambda x: F.cross_entropy(x, ids(x.shape[2], 3, 2), reduction="none"),
    "cross_entropy_along": lambda x: F.cross_entropy(
        x, ids(3, 3, x.shape[2]), ignore_index=2, axis=1, reduction="none"
    ),
    "cumsum": lambda x: x.cumsum(2),
    "cumsum_columns": lambda x: x.cumsum(0),
    "long_cumsum_columns": lambda x: x.transpose([2, 0, 1]).cumsum(0),
    "reflect": lambda x: F.pad(x, [1, 1], "reflect", data_format="NCL"),
    "tiled_pool": lambda x: F.avg_pool2d(x[None], 2),
    "overlapping_pool": lambda x: F.avg_pool2d(x[None], 2, 1, 1),
    "global_pool": lambda x: F.adaptive_avg_pool2d(x[None], 1),
    "gather_rows": lambda x: x[ids(3, 7)],
    "gather_middle": lambda x: x.index_select(ids(2, 5), 1),
    "gather_few": lambda x: x.flatten()[paddle.to_tensor([5, 1, 5, 5, 9])],
}
# Their gradients read the rounded result, or they have none.
VALUES = {
    "softmax": F.softmax,
    "log_softmax": F.log_softmax,
    "logsumexp": lambda x: x.logsumexp(-1),
    "rotary_halves": lambda x: rotary(x[:, 0], False),
    "rotary_neighbors": lambda x: rotary(x[:, 0], True),
    "cdist": lambda x: paddle.cdist(x.transpose([0, 2, 1])[:, :5], x.transpose([0, 2, 1])),
    "tiny_products": lambda x: paddle.matmul(*[x.reshape([-1, 3, 2])] * 2, transpose_x=True),
    "reverse_cumsum": lambda x: cumsum_op(x, 2, True),
    **{
        f"scatter_{how}": lambda x, how=how: paddle.put_along_axis(
            x, ids(x.shape[2], *x.shape), x.flip(0), 2, how
        )
        for how in ("amax", "amin")
    },
    "sequence_max": lambda x: sequence.sequence_pool(x, paddle.to_tensor([0, 2, 2, 3]), "max"),
}


@pytest.mark.parametrize("name", [*WITH_GRADIENTS, *VALUES])
def test_rows_of_any_length_and_stride(name, dtype):
    function = (WITH_GRADIENTS | VALUES)[name]
    for length in LENGTHS:
        for x in (normal(dtype, 3, 2, length), normal(dtype, 3, length, 2).transpose([0, 2, 1])):
            assert_like_float64(function, [x], dtype, name in WITH_GRADIENTS, 5e-6)


@pytest.mark.parametrize("name", [*WITH_GRADIENTS, *VALUES])
@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
def test_an_element_that_is_not_finite(name, value, dtype):
    function = (WITH_GRADIENTS | VALUES)[name]
    for place in (0, 17, 70):
        x = normal(dtype, 3, 2, 71)
        x[1, 0, place] = value
        assert_rounded(function(x), function(x.astype("float32")), dtype, 5e-6)


@pytest.mark.parametrize("length", LENGTHS[1:])
def test_parameters_meet_their_own_elements(length, dtype):
    x, w, b = normal(dtype, 5, length), normal(dtype, length), normal(dtype, length, seed=1)
    assert_like_float64(lambda x, w, b: F.layer_norm(x, [length], w, b), [x, w, b], dtype)
    assert_like_float64(lambda x, w: F.rms_norm(x, [length], w), [x, w], dtype)
    assert_like_float64(F.prelu, [normal(dtype, 2, 5, length), normal(dtype, 5)], dtype)


def test_softmax_keeps_the_last_place_of_small_probabilities(dtype):
    x = -paddle.linspace(0, 60, 4000).astype(dtype).reshape([-1, 8]).T
    for shifted in (x, x - 3, x + 500):
        assert_like_float64(F.softmax, [shifted], dtype, False, 0)
        assert_like_float64(F.log_softmax, [shifted], dtype, False, 0)


def test_masked_logits(dtype):
    x = paddle.full([8, 40], -np.inf, dtype)
    x[1:, 3], x[2, 5], x[3, 20] = 0, -1000, np.nan
    assert wide(F.softmax(x))[1].tolist() == [0] * 3 + [1] + [0] * 36
    assert (wide(F.softmax(x))[2, 5] > 0) == (dtype == "bfloat16")
    np.testing.assert_array_equal(wide(x.logsumexp(1))[:4], [-np.inf, 0, 0, np.nan])


def test_gradients_that_read_the_rounded_result(dtype):
    x, dy = normal(dtype, 8, 71), normal(dtype, 8, 71, seed=1)
    x.stop_gradient = False
    formulas = {
        F.softmax: lambda g, y: y * (g - (g * y).sum(1, keepdim=True)),
        F.log_softmax: lambda g, y: g - y.exp() * g.sum(1, keepdim=True),
        lambda x: x.logsumexp(1, True): lambda g, y: g * (x.astype("float64") - y).exp(),
    }
    for function, formula in formulas.items():
        y = function(x)
        seed = dy[:, : y.shape[1]]
        wanted = formula(seed.astype("float64"), y.astype("float64"))
        assert_rounded(paddle.grad(y, x, seed)[0], wanted, dtype, 5e-6)


def test_a_float32_parameter_keeps_a_nan_of_any_payload(dtype):
    weight = paddle.ones([64])
    weight[10:12] = paddle.to_tensor([2**31 - 1, -1], "int32").view("float32")
    y = F.layer_norm(normal(dtype, 3, 64), [64], weight)
    np.testing.assert_array_equal(y.isnan().all(0), weight.isnan())


def test_a_large_mean_leaves_the_variance_accurate(dtype):
    assert_like_float64(lambda x: x.var(1), [normal(dtype, 3, 500) + 100], dtype, False)


def test_zero_vectors_have_finite_gradients(dtype):
    x = paddle.zeros([2, 40], dtype)
    assert_like_float64(lambda x: paddle.linalg.norm(x, 2, 1), [x], dtype)
    assert_like_float64(lambda x: F.normalize(x, epsilon=0.25), [x], dtype)


@pytest.mark.parametrize("width", [1, 40])
def test_many_additions_to_one_place_are_rounded_once(width, dtype):
    x, ones = paddle.full([100_000 // width, width], 2048, dtype), paddle.ones([2048, width], dtype)
    y = put_at(x, [paddle.full([2048], 3, "int64")], ones, (0,), True)
    np.testing.assert_array_equal(wide(y[2:5, 0]), [2048, 4096, 2048])


def test_a_long_running_sum_does_not_stall(dtype):
    x = paddle.full([60_000, 2], 2**-7 + 2**-14, dtype)
    assert_like_float64(lambda x: x.cumsum(0), [x], dtype, False, 0)
    assert_like_float64(lambda x: x.T.cumsum(1), [x], dtype, False, 0)


def test_comparisons_of_every_value(dtype):
    x = paddle.arange(-(2**15), 2**15 - 3, dtype="int32").astype("int16").view(dtype)
    for y, equal_nan in [(x, False), (x, True), (x.roll(3), False), (-x, True)]:
        wanted = paddle.isclose(x.astype("float32"), y.astype("float32"), 0.02, 1e-6, equal_nan)
        np.testing.assert_array_equal(paddle.isclose(x, y, 0.02, 1e-6, equal_nan), wanted)
    numbers = x[~x.isnan()]
    assert not paddle.equal_all(x, x)
    assert paddle.equal_all(numbers, numbers + 0)
    assert not paddle.equal_all(numbers, paddle.concat([numbers[:-1], numbers[:1]]))
    for other in ("int32", "int64", "bool", "float64"):
        np.testing.assert_array_equal(x.astype(other), x.astype("float32").astype(other))


@pytest.mark.parametrize("length", [8, 11, 15])
def test_short_rows_that_overlap(length, dtype):
    windows = normal(dtype, 3, 900).unfold(1, length, 4)
    assert_rounded(windows * 3, windows.astype("float64") * 3, dtype)


def test_bodies_that_only_move_elements_or_read_a_shape(dtype):
    x, offsets = normal(dtype, 70, 90), paddle.to_tensor([0, 30, 70])
    for function in (
        lambda x: sequence.sequence_pad(x, offsets, 0.25)[0],
        lambda x: paddle.broadcast_tensors([x, x[:1]])[1],
        lambda x: paddle.take(x, ids(10**6, 50), "wrap"),
        paddle.imag,
    ):
        np.testing.assert_array_equal(wide(function(x)), function(x.astype("float64")))


@pytest.mark.parametrize("name", ["SGD", "Momentum", "Adam", "RMSProp", "Lamb"])
@pytest.mark.parametrize("shape", [(257, 259), (45,)])
def test_an_update_is_that_of_float32(name, shape, dtype):
    results = []
    for own in (dtype, "float32"):
        param = paddle.nn.Parameter(normal(dtype, *shape).astype(own))
        stepper = getattr(paddle.optimizer, name)(0.3, parameters=[param])
        stepper.apply_gradients([(param, normal(dtype, *shape, seed=1).astype(own))])
        results.append(param)
    assert_rounded(*results, dtype, 1e-7)


def every_value(dtype):
    return paddle.arange(-(2**15), 2**15).astype("int16").view(dtype)


@pytest.mark.parametrize("function", [paddle.floor_divide, paddle.remainder])
def test_division_of_every_value_is_that_of_float32(function, dtype):
    x = every_value(dtype)
    for y in (x.roll(700), x.roll(-5000), x.roll(2**15 + 1), paddle.full_like(x, 0.3)):
        wanted = function(x.astype("float32"), y.astype("float32")).astype(dtype)
        np.testing.assert_array_equal(wide(function(x, y)), wide(wanted))


@pytest.mark.parametrize("descending", [False, True])
def test_every_value_sorts_as_in_float32(descending, dtype):
    x = every_value(dtype)
    orders = [each.argsort(descending=descending, stable=True) for each in (x, x.astype("float32"))]
    np.testing.assert_array_equal(*(order.numpy() for order in orders))


@pytest.mark.parametrize("shape", [(3, 300), (2, 30, 270), (40, 5)])
def test_the_gradient_of_a_running_product(shape, dtype):
    factors = normal("float32", *shape) * 0.02 + 1
    factors[0, -2] = 0
    seed, gradients = normal(dtype, *shape, seed=9).abs(), []
    for own in (dtype, "float32", "float64"):
        x = factors.astype(dtype).astype(own)
        x.stop_gradient = False
        gradients += map(wide, paddle.grad(x.cumprod(1), x, seed.astype(own)))
    np.testing.assert_allclose(gradients[0], gradients[2], rtol=2 * paddle.finfo(dtype).eps)
    np.testing.assert_allclose(gradients[1], gradients[2], rtol=1e-6)


@pytest.mark.parametrize("shape", [(1,), (23,), (20000,), (3, 47)])
def test_dot_products(shape, dtype):
    assert_like_float64(paddle.dot, [normal(dtype, *shape, seed=i) for i in (1, 2)], dtype)
