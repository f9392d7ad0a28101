"""Image transforms of tensors are differentiable."""

import random

import numpy as np
import pytest

import sampan.autograd  # noqa: F401
from sampan.core import to_tensor
from sampan.vision import transforms as T

DIFFERENTIABLE = [
    "to_tensor(x, 'HWC')",
    "normalize(x, [1, 2, 3], [4, 5, 6])",
    "resize(x, (5, 11))",
    "center_crop(x, 4)",
    "hflip(x[0])",
    "vflip(x)",
    "pad(x, (1, 2, 3, 0), (0.1, 0.2, 0.3))",
    "pad(x, 2, padding_mode='symmetric')",
    "erase(x, 1, 2, 3, 4, 0.5)",
    "rotate(x, 30, expand=True, fill=0.5)",
    "affine(x, 20, [1, 2], 1.2, 5, 'bilinear', (0.1, 0.2, 0.3))",
    "perspective(x, [[0,0], [7,0], [7,5], [0,5]], [[1,1], [6,0], [7,5], [0,4]], 'bilinear')",
    "to_grayscale(x, 3)",
    "adjust_brightness(x, 1.3)",
    "adjust_contrast(x, 0.6)",
    "adjust_saturation(x, 0.3)",
    "adjust_hue(x, -0.2)",
    "RandomErasing(1, value='random')(x)",
    "RandomResizedCrop(5, (1, 1), (4 / 3, 4 / 3))(x)",
]


@pytest.mark.parametrize("call", DIFFERENTIABLE)
def test_a_tensor_keeps_its_values_and_its_gradient(call):
    def apply(x):
        random.seed(0)
        np.random.seed(0)
        return eval(call, {**vars(T), "x": x})

    rng = np.random.default_rng(0)
    values, direction = rng.random((2, 3, 6, 8))
    y = apply(x := to_tensor(values, stop_gradient=False))
    np.testing.assert_allclose(y.numpy(), apply(to_tensor(values)).numpy(), 0, 1e-5)
    weights = to_tensor(rng.random(y.shape))
    (y * weights).sum().backward()
    above, below = (
        (apply(to_tensor(values + step * direction, stop_gradient=False)) * weights).sum().item()
        for step in (1e-6, -1e-6)
    )
    assert (x.grad.numpy() * direction).sum() == pytest.approx((above - below) / 2e-6, 1e-5)
