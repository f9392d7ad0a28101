"""The attention kernels equal their bodies in double precision, at sizes of several bands."""

import numpy as np
import pytest

from sampan.core import to_tensor
from sampan.core.ops.nn.attention import attention, attention_grad_op


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys", "heads", "mask", "p"),
    [
        (1, 70, 2, None, 0.0),
        (203, 131, 1, (1, 131), 0.0),
        (101, 530, 3, (2, 1, 101, 530), 0.3),
        (301, 290, 1, (301, 290), 0.0),
        (3, 2100, 1, (2100,), 0.2),
        (33, 33, 2, (33, 1), 1.0),
    ],
)
def test_the_kernels_equal_the_bodies(queries, keys, heads, mask, p, is_causal):
    rng = np.random.default_rng(0)
    shapes = [(2, heads, queries, 9), (2, 1, keys, 9), (2, 1, keys, 21), (2, heads, queries, 21)]
    *arrays, dy = (rng.normal(size=shape) for shape in shapes)
    bias = mask and rng.normal(size=mask) - 1e9 * (rng.random(mask) < 0.3 * (mask[-1] > 1))
    if mask:
        bias[..., 0] = 0

    def run(dtype):
        inputs = [to_tensor(x, dtype).transpose([0, 2, 1, 3]) for x in arrays]
        inputs += [mask and to_tensor(bias, dtype), to_tensor([3, 4]) if p else None]
        results = attention(*inputs, 0.4, is_causal, p)
        grad = to_tensor(dy, dtype).transpose([0, 2, 1, 3])
        return [*results, *attention_grad_op(grad, *inputs, *results, 0.4, is_causal, p)]

    for found, expected in zip(run("float32"), run("float64"), strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), rtol=1e-4, atol=2e-5)


def test_a_query_that_sees_no_key_or_a_nan_gives_nan_alone():
    x = to_tensor(np.ones((1, 3, 1, 4), "float32"))
    mask = to_tensor([[-np.inf] * 3, [0, np.nan, 0], [0, -np.inf, 0]])
    found = attention(x, x, x, mask, None, 1.0, False, 0.0)[0].numpy()
    np.testing.assert_array_equal(found[0, :, 0, 0], [np.nan, np.nan, 1])


def gradients(arrays, mask, dtype):
    *inputs, dy = (to_tensor(x, dtype) for x in arrays)
    inputs += [to_tensor(mask.T.copy(), dtype).T, None]
    results = attention(*inputs, 1.0, False, 0.0)
    return [results[0], *attention_grad_op(dy, *inputs, *results, 1.0, False, 0.0)]


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("hidden", [-1e9, np.finfo("float32").min, -np.inf])
def test_a_mask_that_hides_whole_blocks_and_rows(hidden):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(1, length, 2, 8)) for length in (60, 400, 400, 60)]
    mask = np.zeros((60, 400))
    mask[:30, :300] = hidden
    if np.isfinite(hidden):
        arrays[0][:, 40], mask[40] = 0, hidden
    found, expected = (gradients(arrays, mask, dtype) for dtype in ("float32", "float64"))
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted.numpy(), rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("poisoned", [None, 0, 1, 2])
@pytest.mark.parametrize("length", [0, 1, 100])
def test_padding_whose_gradient_is_zero(length, poisoned):
    arrays = np.random.default_rng(0).normal(size=(4, 1, 130, 2, 8))
    arrays[3, :, length:] = 0
    if poisoned is not None:
        arrays[poisoned, 0, -1, 0, 0] = np.nan
    found, expected = (gradients(arrays, np.zeros((1, 130)), t) for t in ("float32", "float64"))
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted.numpy(), rtol=1e-4, atol=2e-5)
