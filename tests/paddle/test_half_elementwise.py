"""Tables, comparisons of bits and short rows give what float32 would, for every half value."""

import operator
from functools import partial

import numpy as np
import pytest

from sampan.autograd import grad
from sampan.core import ops, to_tensor
from sampan.nn import functional as F
from sampan.nn.functional.linear import swiglu

pytestmark = [
    pytest.mark.usefixtures("instruction_set"),
    pytest.mark.parametrize("dtype", ["float16", "bfloat16"]),
]


def every_value(dtype, seed=0):
    """All 65,536, and a few more that leave a vector ragged."""
    bits = np.random.default_rng(seed).permutation(2**16 + 11).astype("int16")
    return to_tensor(bits).view(dtype)


def wide(x):
    return x.detach().astype("float32")


def assert_rounded(found, wanted):
    np.testing.assert_array_equal(wide(found), wide(wanted.astype(found.dtype)))


def with_gradients(function, seed, *inputs):
    for x in inputs:
        x.stop_gradient = False
    y = function(*inputs)
    return [y, *grad(y, list(inputs), seed)]


CURVES = {
    "gelu": F.gelu,
    "approximate_gelu": partial(F.gelu, approximate=True),
    "steep_softplus": partial(F.softplus, beta=3, threshold=7),
    **{name: getattr(F, name) for name in ("silu", "mish", "elu", "selu", "softplus")},
    **{name: getattr(ops, name) for name in ("sin", "cos", "erf")},
}


@pytest.mark.parametrize("name", CURVES)
def test_curves_and_their_gradients(name, dtype):
    x, seed = every_value(dtype), every_value(dtype, 1)
    wanted = with_gradients(CURVES[name], wide(seed), wide(x))
    for ours, theirs in zip(with_gradients(CURVES[name], seed, x), wanted, strict=True):
        assert_rounded(ours, theirs)


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "lgamma", "digamma", "i0", "i1", "floor"])
def test_functions_of_strided_and_broadcast_inputs(name, dtype):
    function, x = getattr(ops, name), every_value(dtype)[: 2**16].reshape([256, 256])
    for view in (x, x.T, x[:, :1].expand([256, 300]), x.tile([1, 2])[:, 3:270]):
        assert_rounded(function(view), function(wide(view)))


def test_swiglu_and_its_gradients(dtype):
    x, y, seed = (every_value(dtype, each) for each in range(3))
    wanted = with_gradients(swiglu, wide(seed), wide(x), wide(y))
    for ours, theirs in zip(with_gradients(swiglu, seed, x, y), wanted, strict=True):
        assert_rounded(ours, theirs)


def test_each_attribute_has_its_own_table_even_when_they_are_many(dtype):
    x = every_value(dtype)
    for alpha in [*range(1, 20), 19, 3, 1]:
        assert_rounded(F.elu(x, alpha), F.elu(wide(x), alpha))


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons(name, dtype):
    compare, x = getattr(operator, name), every_value(dtype)
    edges = to_tensor([[0.0], [-0.0], [np.inf], [-np.inf], [np.nan], [-1.5]]).astype(dtype)
    for y in (x, -x, every_value(dtype, 1), edges):
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(compare(x, y), compare(wide(x).numpy(), wide(y).numpy()))


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "signbit"])
def test_classes(name, dtype):
    x = every_value(dtype)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(getattr(ops, name)(x), getattr(np, name)(wide(x).numpy()))


def test_where_keeps_the_bits(dtype):
    x, y = every_value(dtype), every_value(dtype, 1)
    mask = np.random.default_rng(0).random(x.shape) < 0.5
    for other in (y, y[7]):
        wanted = np.where(mask, x.view("int16").numpy(), other.view("int16").numpy())
        np.testing.assert_array_equal(ops.where(to_tensor(mask), x, other).view("int16"), wanted)


def test_rows_of_every_length_beside_a_broadcast_operand(dtype):
    rng = np.random.default_rng(0)
    for length in range(1, 70):
        x, row, column = (
            to_tensor(rng.standard_normal(shape)).astype(dtype)
            for shape in [(150, length + 1), (length,), (150, 1)]
        )
        for left in (x[:, 1:], x[:, 1:].contiguous()):
            assert_rounded(left - row, wide(left) - wide(row))
            assert_rounded(left * column, wide(left) * wide(column))


def test_copies_that_shuffle(dtype):
    bits = np.arange(3 * 70 * 37, dtype="int16").reshape(3, 70, 37)
    views = [
        lambda x: x.transpose([0, 2, 1]),
        lambda x: x[:, :9, :8].transpose([0, 2, 1]),
        lambda x: x[:2].transpose([1, 2, 0]),
        lambda x: x[:2, :, :5].transpose([1, 2, 0]),
        lambda x: x[:2, :, :13].transpose([1, 2, 0]),
        lambda x: x[..., ::2],
        lambda x: x[..., ::-1],
    ]
    for view in views:
        found = view(to_tensor(bits).view(dtype)).contiguous()
        np.testing.assert_array_equal(found.view("int16"), view(bits))
