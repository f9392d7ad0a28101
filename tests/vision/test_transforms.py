"""Transforms agree with NumPy on each form of image. tests/parity compares them with Paddle's."""

import sys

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
        (T.RandomRotation((0, 0)), PIXELS),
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


@pytest.mark.parametrize("form", FORMS[1:])
def test_a_quarter_turn_moves_whole_pixels(form):
    np.testing.assert_array_equal(pixels(T.rotate(form(PIXELS), 90)), np.rot90(PIXELS))


def test_to_tensor_and_normalize():
    result = T.Compose([T.ToTensor(), T.Normalize([0.5, 0.4, 0.3], 0.25)])(Image.fromarray(PIXELS))
    np.testing.assert_allclose(pixels(result), (PIXELS / 255 - [0.5, 0.4, 0.3]) * 4, atol=1e-6)


def test_an_interpolation_that_a_form_lacks_is_refused():
    with pytest.raises(ValueError, match=r"'bicubic'.*'nearest', 'bilinear'"):
        T.rotate(to_tensor(np.ones((3, 4, 4))), 30, "bicubic")


def test_one_number_fills_as_in_paddle():
    corners = [pixels(T.pad(form(PIXELS), 1, 9))[0, 0].tolist() for form in FORMS]
    assert corners == [[9, 0, 0], [9, 0, 0], [9, 9, 9]]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK", "YCbCr", "I", "F", "I;16"])
@pytest.mark.parametrize(
    "transform",
    [
        T.hflip,
        T.vflip,
        T.Pad(2, padding_mode="reflect"),
        T.RandomRotation((90, 90)),
        T.RandomAffine((180, 180)),
        T.Resize(16, "nearest"),
    ],
)
def test_moving_pixels_keeps_a_mode_and_its_colors(mode, transform):
    image = Image.fromarray(PIXELS).convert("L" if mode[0] == "I" else "RGB").convert(mode)
    moved = transform(image)
    assert moved.mode == mode
    np.testing.assert_array_equal(moved.convert("RGB"), transform(image.convert("RGB")))


@pytest.mark.parametrize("mode", ["P", "LA", "RGBA", "CMYK"])
def test_colors_are_changed_and_not_indices_or_transparency(mode):
    image = Image.new("RGB", (2, 2), (204, 204, 204)).convert(mode)
    assert T.to_grayscale(image, 3).getpixel((0, 0)) == (204, 204, 204)
    assert T.adjust_brightness(image, 0).convert("RGBA").getpixel((0, 0))[3] == 255
    for same in (T.adjust_hue(image, 0.3), T.adjust_saturation(image, 0.5)):
        assert same.convert("RGBA").getpixel((0, 0)) == pytest.approx((204, 204, 204, 255), abs=3)


def test_to_tensor_keeps_the_values_of_other_depths():
    deep = np.array([[0, 4000, 60000]], "uint16")
    for image in (deep, deep.astype(">u2"), Image.fromarray(deep)):
        assert T.to_tensor(image).tolist() == [[[0, 4000, 60000]]]
    bits = T.to_tensor(Image.fromarray(deep > 0))
    assert (bits.dtype.label, bits.tolist()) == ("float32", [[[0, 1, 1]]])


def test_arrays_are_resampled_as_opencv_does():
    row = np.array([[[0], [90], [180]]], "float32")
    np.testing.assert_allclose(T.resize(row, (1, 2), "area"), [[[30], [150]]], 1e-5)
    labels = T.resize(np.array([[1, 2]]), (1, 4), "nearest")
    assert (labels.dtype, labels.tolist()) == (np.int64, [[1, 1, 2, 2]])
    # OpenCV turns about the pixel (4, 4), and not about the point between four pixels.
    np.testing.assert_array_equal(T.rotate(PIXELS, 90)[1:], np.rot90(PIXELS)[:-1])


def test_without_opencv_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ImportError, match="`opencv` extra"):
        T.resize(PIXELS, 4)
