"""Vision models and transforms give what real Paddle's do."""

import numpy as np
import pictures
import pytest

MODELS = (
    "resnet18 resnext50_32x4d vgg11 mobilenet_v1 mobilenet_v2 mobilenet_v3_small mobilenet_v3_large"
)
CALLS = [
    "to_tensor(x)",
    "normalize(x, [1, 2, 3], [4, 5, 6], 'HWC')",
    "resize(x, 7)",
    "resize(x, (20, 9), 'bicubic')",
    "center_crop(x, 5)",
    "pad(x, (1, 2, 3, 4), (9, 8, 7))",
    "pad(x, 2, padding_mode='reflect')",
    "rotate(x, 30, expand=True)",
    "affine(x, 20, [1, 2], 1.2, [5, 0])",
    "perspective(x, [[0, 0], [15, 0], [15, 11], [0, 11]], [[1, 1], [13, 2], [14, 9], [2, 10]])",
    "to_grayscale(x, 3)",
    "adjust_brightness(x, 0.6)",
    "adjust_contrast(x, 1.4)",
    "adjust_saturation(x, 0.3)",
    # On a Pillow image, Paddle rounds hue and saturation to bytes on the way.
    "adjust_hue(to_tensor(x), 0.2)",
    "Transpose()(x)",
]


@pytest.mark.parametrize("case", [("LeNet", 28), *((name, 64) for name in MODELS.split())], ids=str)
def test_models(case, in_paddle):
    ((keys, expected),) = in_paddle(3, [("pictures", "run_model", case)])
    own_keys, actual = pictures.run_model(*case)
    assert own_keys == keys
    np.testing.assert_allclose(actual, expected, 0, 1e-4 * np.abs(expected).max())


def test_transforms(in_paddle):
    results = in_paddle(3, [("pictures", "transform", (call,)) for call in CALLS])
    for call, expected in zip(CALLS, results, strict=True):
        actual = pictures.transform(call)
        assert actual.dtype == expected.dtype, call
        step = 1 if actual.dtype == "uint8" else 1e-5
        np.testing.assert_allclose(actual.astype(float), expected, 0, step, err_msg=call)


def test_one_number_pads_with_grey_where_paddle_pads_with_red(in_paddle):
    calls = ["pad(x, 2, 9)", "pad(x, 2, (9, 9, 9))"]
    red, grey = in_paddle(3, [("pictures", "transform", (call,)) for call in calls])
    assert red[0, 0].tolist() == [9, 0, 0]
    np.testing.assert_array_equal(pictures.transform(calls[0]), grey)
