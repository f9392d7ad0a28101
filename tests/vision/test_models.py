"""The models have the sizes, keys and outputs of Paddle 3.3.1's."""

import zlib

import numpy as np
import pytest

from sampan.core import ops, to_tensor
from sampan.vision import models


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("resnet18", 11_699_112),
        ("resnet50", 25_610_152),
        ("mobilenet_v1", 4_253_864),
        ("mobilenet_v2", 3_538_984),
        ("mobilenet_v3_small", 2_554_968),
    ],
)
def test_size_and_output(name, count):
    model = getattr(models, name)().eval()
    assert sum(tensor.size for tensor in model.state_dict().values()) == count
    assert model(ops.ones([2, 3, 32, 32])).shape == [2, 1000]


NOISE = np.random.default_rng(0).standard_normal(1 << 17).astype("float32")[:65521]


def weight_for(key, shape):
    """Return values that depend only on the key, and keep the signal alive through many layers."""
    values = np.resize(np.roll(NOISE, zlib.crc32(key.encode()) % len(NOISE)), shape)
    if len(shape) > 1:
        fan_in = shape[0] if len(shape) == 2 else values.size / shape[0]
        return values * np.float32(0.8 * (2 / fan_in) ** 0.5)
    return 1 + abs(values) / 10 if key.endswith(("weight", "_variance")) else values / 10


@pytest.mark.parametrize(
    ("name", "side", "layout_hash", "first_outputs"),
    [
        ("alexnet", 64, 4170794222, [1.66797, 0.50069]),
        ("densenet121", 32, 421136987, [0.15903, -0.25673]),
        ("googlenet", 224, 12693115, [-0.16087, -0.385]),
        ("inception_v3", 80, 3810136302, [-0.07873, -0.05595]),
        ("shufflenet_v2_x0_25", 32, 92471345, [-0.39444, -0.16841]),
        ("squeezenet1_0", 64, 4171389786, [0.00635, 0.0391]),
        ("squeezenet1_1", 64, 3357324705, [0.01933, 0.03246]),
    ],
)
def test_keys_and_outputs_are_paddles(name, side, layout_hash, first_outputs):
    # AlexNet's head has 55 million weights, so only tests/parity runs it.
    model = getattr(models, name)(num_classes=0 if name == "alexnet" else 5).eval()
    layout = [(key, list(tensor.shape)) for key, tensor in model.state_dict().items()]
    assert zlib.crc32(repr(layout).encode()) == layout_hash
    model.set_state_dict({key: weight_for(key, shape) for key, shape in layout})
    output = model(to_tensor(np.resize(NOISE, (1, 3, side, side))))
    logits = output[0] if name == "googlenet" else output
    np.testing.assert_allclose(logits.flatten()[:2], first_outputs, atol=5e-5)


def test_lenet_and_vgg_have_paddles_sizes():
    assert models.LeNet()(ops.ones([2, 1, 28, 28])).shape == [2, 10]
    assert models.vgg11(num_classes=0)(ops.ones([1, 3, 32, 32])).shape == [1, 512, 7, 7]
