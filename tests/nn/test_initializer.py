import math

import numpy as np
import pytest

from sampan import nn
from sampan.core import ops, seed
from sampan.nn import initializer as init

MATRIX, FILTER = [100, 300], [50, 20, 5, 5]


def made(initializer, shape, dtype="float32"):
    seed(1)
    parameter = nn.create_parameter(shape, dtype, default_initializer=initializer)
    assert (parameter.shape, parameter.dtype.label) == (shape, dtype)
    return parameter.numpy()


@pytest.mark.parametrize(
    ("initializer", "shape", "mean", "variance", "is_uniform"),
    [
        (None, MATRIX, 0, 2 / 400, True),
        (init.Uniform(1, 4), MATRIX, 2.5, 9 / 12, True),
        (init.Normal(1, 2), MATRIX, 1, 4, False),
        (init.XavierUniform(gain=2), FILTER, 0, 8 / (500 + 1250), True),
        (init.XavierNormal(fan_in=700), MATRIX, 0, 2 / 1000, False),
        (init.XavierNormal(), [30000], 0, 1 / 30000, False),
        (init.KaimingUniform(), MATRIX, 0, 2 / 100, True),
        (init.KaimingUniform(None, 2, "leaky_relu"), FILTER, 0, 2 / 5 / 500, True),
        (init.KaimingNormal(mode="fan_out"), FILTER, 0, 2 / 1250, False),
        (init.KaimingNormal(10, nonlinearity="tanh"), MATRIX, 0, 25 / 9 / 10, False),
    ],
)
def test_draws_have_the_right_distribution(initializer, shape, mean, variance, is_uniform):
    standard = (made(initializer, shape) - mean) / math.sqrt(variance)
    assert (standard.mean(), standard.std()) == pytest.approx((0, 1), abs=0.03)
    assert (np.abs(standard).max() < 1.7321) == is_uniform


def test_truncation_is_at_the_given_values():
    values = made(init.TruncatedNormal(1, 0.5, 0.5, 1.25), MATRIX)
    assert (values.min(), values.max()) == pytest.approx((0.5, 1.25), abs=0.01)


@pytest.mark.parametrize("shape", [[3, 7], [7, 3], [4, 2, 3]])
def test_orthogonal_has_equal_singular_values(shape):
    matrix = made(init.Orthogonal(gain=2), shape).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], 2, rtol=1e-5)


@pytest.mark.parametrize("shape", [[], [0], [0, 3]])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize("kind", [init.XavierNormal, init.KaimingUniform, init.TruncatedNormal])
def test_any_shape_and_float_dtype_works(kind, shape, dtype):
    assert made(kind(), shape, dtype).size == math.prod(shape)


def test_assign_copies_and_converts():
    assign = init.Assign(ops.ones([4], "float64"))
    first, second = nn.Linear(2, 2, assign).weight, nn.Linear(2, 2, assign).weight
    init.Constant(3)(first)
    assert (first.tolist(), second.tolist()) == ([[3, 3]] * 2, [[1, 1]] * 2)
    assert first.is_leaf
    assert first.trainable


def test_the_global_initializer_yields_only_to_an_attr():
    init.set_global_initializer(init.Constant(3), init.Constant(4))
    try:
        assert made(init.Constant(1), [1]) == 3
        layer = nn.Linear(1, 1, init.Constant(5))
        assert (layer.weight.item(), layer.bias.item()) == (5, 4)
    finally:
        init.set_global_initializer(None)
    assert nn.Linear(1, 1).bias.item() == 0


def test_a_subclass_may_fill_the_parameter_itself():
    class Counting(init.Initializer):
        def forward(self, var, block=None):
            var.set_value(np.arange(var.size, dtype="float32"))

    assert made(Counting(), [3]).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: made(init.Assign(np.ones((3, 2))), [2, 3]), ValueError, r"\[3, 2\].*\[2, 3\]"),
        (lambda: made(init.Orthogonal(), [3]), ValueError, "two axes"),
        (lambda: made(init.Normal(0, -1), [3]), ValueError, "std is -1"),
        (lambda: made(init.Initializer(), [3]), NotImplementedError, "neither"),
        (lambda: made(init.Constant, [3]), TypeError, "not an initializer"),
        (lambda: made(None, [3], "int64"), TypeError, "int64"),
        (lambda: made(init.Normal(), [3], "int64"), TypeError, "int64"),
        (lambda: init.Constant()(None), TypeError, "must be a Tensor"),
        (lambda: init.KaimingNormal(mode="both"), ValueError, "'both'"),
        (lambda: init.calculate_gain("swish"), ValueError, "'swish'"),
        (lambda: init.set_global_initializer(0.1), TypeError, "weight_init is 0.1"),
        (lambda: nn.ParamAttr(initializer=0.1), TypeError, "initializer is 0.1"),
    ],
)
def test_misuse_is_named(action, error, message):
    with pytest.raises(error, match=message):
        action()
