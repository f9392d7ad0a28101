"""Vision models and transforms give what real Paddle's do."""

import numpy as np
import pictures
import pytest

MODELS = (
    "resnet18 resnext50_32x4d vgg11 mobilenet_v1 mobilenet_v2 mobilenet_v3_small mobilenet_v3_large"
    " densenet121 shufflenet_v2_x0_5 squeezenet1_0 squeezenet1_1"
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
    "adjust_hue(x, 0.2)",
    "pad(x, 2, 9)",
    "adjust_hue(to_tensor(x), 0.2)",
    "Transpose()(x)",
]
# On an array, Paddle's affine ignores the center, and its adjust_saturation draws a new factor.
ARRAY_CALLS = [call for call in CALLS if not call.startswith(("affine", "adjust_saturation"))]
ARRAY_CALLS += ["resize(x, (5, 7), 'area')", "resize(x, 20, 'lanczos')"]


@pytest.mark.parametrize(
    "case",
    [
        ("LeNet", 28),
        ("alexnet", 224),
        ("inception_v3", 80),
        *((name, 64) for name in MODELS.split()),
    ],
    ids=str,
)
def test_models(case, in_paddle):
    ((keys, expected),) = in_paddle(3, [("pictures", "run_model", case)])
    own_keys, actual = pictures.run_model(*case)
    assert own_keys == keys
    np.testing.assert_allclose(actual, expected, 0, 1e-4 * np.abs(expected).max())


def test_transforms(in_paddle):
    cases = [(call, "pillow") for call in CALLS] + [(call, "array") for call in ARRAY_CALLS]
    results = in_paddle(3, [("pictures", "transform", case) for case in cases])
    for case, expected in zip(cases, results, strict=True):
        actual = pictures.transform(*case)
        assert actual.dtype == expected.dtype, case
        np.testing.assert_allclose(actual.astype(float), expected, 0, 1e-5, err_msg=str(case))
