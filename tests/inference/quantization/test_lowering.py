"""A predictor's integer kernels give what the simulated ops mean."""

import collections

import numpy as np
import pytest
from model_files import predictor_of, save

from sampan.core import ops, to_tensor
from sampan.inference import quantize_model
from sampan.nn import functional as F
from sampan.nn.ops.quantization import dequantize, quantize

pytestmark = pytest.mark.usefixtures("instruction_set")


def normal(*shape):
    return to_tensor(np.random.default_rng(shape).standard_normal(shape, "float32"))


def levels(x, to_even=True):
    return quantize(x, ops.full([1], 4.0), None, 8, to_even)


def fake(x, to_even=True):
    return dequantize(levels(x, to_even), ops.full([1], 4.0), None, 8)


def weight(*shape, axis=0):
    rng = np.random.default_rng(shape)
    whole = to_tensor(rng.integers(-127, 128, shape).astype("float32"))
    return dequantize(whole, to_tensor(rng.uniform(0.1, 0.2, shape[axis]), "float32"), axis, 8)


def chain(x):
    x = F.conv2d(fake(x * normal(48, 1, 1) + 0.25), weight(48, 48, 1, 1), normal(48))
    x = F.conv2d(fake(F.hardswish(x) * 0.5), weight(48, 1, 5, 5), padding=2, groups=48)
    x = F.conv2d(fake(F.relu6(x), False), weight(16, 48, 3, 3), stride=2, padding="same")
    return F.batch_norm(x, normal(16), normal(16).exp(), normal(16), normal(16))


def residual(x):
    x = fake(x)
    y = F.relu(F.conv2d(x, weight(48, 48, 1, 1)) + x)
    return F.max_pool2d(y, 2) + F.conv2d(fake(y), weight(48, 48, 2, 2), stride=2)


def frozen(x):
    """PaddleSlim's older form multiplies levels, and dequantizes the result."""
    sums = F.conv2d(levels(x, False), (normal(24, 48, 1, 1) * 30).round())
    return dequantize(dequantize(sums, normal(24).abs(), 1, 8), ops.full([1], 4.0), None, 8)


def linear(x):
    x = F.linear(fake(x).flatten(2), weight(36, 40, axis=1), normal(40))
    return ops.matmul(fake(F.relu(x)), weight(30, 40), False, True)


def broadcast_and_shared(x):
    y = F.conv2d(fake(x), weight(48, 48, 1, 1))
    return F.relu(y + x.mean([2, 3], keepdim=True)) + y


def wide(x, bits=13):
    return dequantize(
        quantize(x, ops.full([1], 4.0), None, bits, True), ops.full([1], 4.0), None, bits
    )


def wide_weight(*shape, largest=9000):
    whole = np.random.default_rng(shape).integers(-largest, largest, shape, "int16")
    return dequantize(to_tensor(whole), ops.full([shape[0]], 0.2), 0, 16)


def mixed_widths(x):
    x = F.relu(F.conv2d(wide(x), wide_weight(48, 48, 1, 1)) + x)
    x = F.conv2d(wide(x, 9), weight(48, 48, 3, 3), stride=2)
    return F.conv2d(fake(x), weight(16, 48, 1, 1))


def too_wide(x):
    """The first sums could overflow, and the other operands have no kernel."""
    y = F.conv2d(wide(x), wide_weight(48, 48, 3, 3), padding=1)
    y += F.conv2d(wide(x + 1), wide_weight(48, 1, 1, 1), groups=48)
    return y + F.conv2d(fake(x), wide_weight(48, 48, 1, 1))


def left_in_float(x):
    x = F.conv2d(fake(x), weight(48, 24, 1, 1), groups=2)
    x = F.conv2d(fake(x), normal(48, 48, 1, 1) / 9)
    return F.conv2d(fake(x), weight(48, 48, 1, 1, axis=1))


@pytest.mark.parametrize(
    ("function", "products", "quantizations"),
    [
        (chain, 3, 1),
        (residual, 2, 2),
        (frozen, 1, 1),
        (linear, 2, 1),
        (broadcast_and_shared, 1, 1),
        (left_in_float, 0, 3),
        (mixed_widths, 3, 2),
        (too_wide, 0, 3),
    ],
)
def test_a_lowered_model_agrees_with_the_simulation(function, products, quantizations, tmp_path):
    x = normal(2, 48, 6, 6)
    save(tmp_path / "m", function, x.numpy())
    predictor = predictor_of(tmp_path / "m.pdmodel")
    (found,), wanted = predictor.run([x]), function(x).numpy()
    # A value within rounding of a half may take the other level.
    assert np.linalg.norm(found.numpy() - wanted) < 1e-3 * np.linalg.norm(wanted)
    names = collections.Counter(x.op.name for x in predictor._engine.runner.graph.instructions)
    assert names["int8_convolution"] + names["int8_linear"] == products
    assert names["int8_quantize"] + names["int16_quantize"] == quantizations


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_table_stays_in_int8(dtype, tmp_path):
    ids, table = np.arange(12, dtype=dtype).reshape(3, 4), normal(50, 64)
    save(tmp_path / "m", lambda ids: F.embedding(ids, table, padding_idx=3), ids)
    quantize_model(tmp_path / "m.pdmodel", tmp_path / "q.pdmodel", {"x0": ids})
    predictor = predictor_of(tmp_path / "q.pdmodel")
    wanted = table.numpy()[ids] * (ids != 3)[..., None]
    np.testing.assert_allclose(predictor.run([to_tensor(ids)])[0].numpy(), wanted, atol=0.02)
    read = [v for each in predictor._engine.runner.graph.instructions for v in each.reads()]
    assert {v.spec.dtype.label for v in read if v.shape == (50, 64)} == {"int8"}
    for bad in (-1, 50):
        with pytest.raises((ValueError, IndexError), match="out of range"):
            predictor.run([to_tensor(ids * 0 + bad)])
