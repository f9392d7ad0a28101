"""Windows, resizing and slices, whose edge cases runtimes have their own rules for."""

import itertools

import numpy as np
import pytest
from onnx_checks import assert_agrees, specs_of

from sampan.nn import functional as F

RNG = np.random.default_rng(0)
IMAGES = [
    [RNG.standard_normal((2, 2, *size), "float32")] for size in [(7, 8), (5, 6), (2, 9), (4, 4)]
]


def check(function):
    assert_agrees(function, *IMAGES)
    for feed in IMAGES:
        assert_agrees(function, feed, specs=specs_of(feed))


@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize(
    "window", [(3, 2, 0), (3, 2, 1), (2, 2, 1), (2, 3, 0), (3, 2, "SAME"), (3, 1, [0, 1, 2, 0])]
)
def test_pooling(window, ceil_mode):
    check(
        lambda x: [
            F.max_pool2d(x, *window, ceil_mode=ceil_mode),
            *(F.avg_pool2d(x, *window, ceil_mode, exclusive) for exclusive in (False, True)),
        ]
    )


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_resizing(mode):
    targets = [{"scale_factor": n} for n in (2, 3, 1.1, 0.6)] + [
        {"size": [1, 12]},
        {"size": [14, 3]},
    ]
    settings = [{}, {"align_corners": True}, {"align_mode": 1}][: 1 if mode == "nearest" else 3]
    pairs = list(itertools.product(targets, settings))
    check(lambda x: [F.interpolate(x, mode=mode, **target, **how) for target, how in pairs])


def test_slices_that_go_backward_from_outside():
    bounds = itertools.product([None, -20, -3, 2, 20], [None, -20, -1, 1, 20], [-1, -2])
    parts = [slice(*each) for each in bounds]
    assert_agrees(lambda x: [x[:, :, part] for part in parts], *IMAGES)
