"""Transforms agree with NumPy on each form of image. tests/parity compares them with Paddle's."""

import numpy as np
import pytest
from PIL import Image

from sampan.core import Tensor, to_tensor
from sampan.vision import transforms as T

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 8, 3), "uint8")
FORMS = [np.array, Image.fromarray, lambda x: to_tensor(x.transpose(2, 0, 1))]


def pixels(image):
    return image.numpy().transpose(1, 2, 0) if isinstance(image, Tensor) else np.asarray(image)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (T.RandomHorizontalFlip(1), PIXELS[:, ::-1]),
        (T.RandomVerticalFlip(0), PIXELS),
        (T.CenterCrop((2, 4)), PIXELS[3:5, 2:6]),
        (T.Pad((1, 2), padding_mode="edge"), np.pad(PIXELS, [(2, 2), (1, 1), (0, 0)], "edge")),
        (T.Resize(16, "nearest"), PIXELS.repeat(2, 0).repeat(2, 1)),
        (T.RandomRotation((90, 90)), np.rot90(PIXELS)),
        (T.RandomResizedCrop(8, (1, 1), (1, 1)), PIXELS),
        (T.RandomAffine(0), PIXELS),
        (T.ColorJitter(), PIXELS),
        (T.Compose([T.vflip, T.RandomCrop(8)]), PIXELS[::-1]),
    ],
)
def test_a_transform_keeps_the_form(form, transform, expected):
    result = transform(form(PIXELS))
    assert type(result) is type(form(PIXELS))
    np.testing.assert_array_equal(pixels(result), expected)


def test_to_tensor_and_normalize():
    result = T.Compose([T.ToTensor(), T.Normalize([0.5, 0.4, 0.3], 0.25)])(Image.fromarray(PIXELS))
    np.testing.assert_allclose(pixels(result), (PIXELS / 255 - [0.5, 0.4, 0.3]) * 4, atol=1e-6)
