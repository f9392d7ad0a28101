"""Unedited models from PyPI train as they do on real Paddle."""

import numpy as np
import pytest

BACKBONES = """ResNet18 MobileNetV3_small_x0_5 EfficientNetB0 HRNet_W18_C DeiT_tiny_patch16_224
SwinTransformer_tiny_patch4_window7_224"""
MODELS = [
    *(f"paddleclas.{name}" for name in BACKBONES.split()),
    "paddleseg.DeepLabV3P",
    "paddlenlp.Bert",
    "paddlenlp.Llama",
]


@pytest.mark.parametrize("name", MODELS)
def test_a_step(name, in_paddle):
    # The libraries patch `paddle`, so they get a process of their own on Sampan too.
    (actual,) = in_paddle(None, [("libraries", "step", (name, "float32"))])
    # On some processors, Paddle's own float32 gradients are 0.5% away from its float64 ones.
    (expected,) = in_paddle(3, [("libraries", "step", (name, "float64"))])
    assert not isinstance(expected, str), expected
    assert not isinstance(actual, str), actual
    assert actual.keys() == expected.keys()
    floor = 1e-6 * max(np.abs(value).max() for value in expected.values())
    for key, value in expected.items():
        # A ReLU that rounding flips moves a few elements, so whole tensors are compared.
        assert np.linalg.norm(actual[key] - value) <= 1e-3 * np.linalg.norm(value) + floor, key
