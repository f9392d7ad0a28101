import numpy as np
import pytest
from model_files import predictor_of, save

from sampan import static
from sampan.core import to_tensor
from sampan.nn import functional as F

RNG = np.random.default_rng(0)
FILTERS = RNG.standard_normal((16, 16, 3, 3), np.float32)
MEAN, SCALE, SHIFT = RNG.standard_normal((3, 16), np.float32)
IMAGES = RNG.standard_normal((2, 16, 5, 5), np.float32)


def normalized(x, filters, scale=SCALE):
    statistics = map(to_tensor, (MEAN, SHIFT**2 + 0.5, scale, SHIFT))
    return F.batch_norm(F.conv2d(x, filters), *statistics)


def check(folder, function):
    """Compare with eager results at the saved size and two others. Return what was scaled."""
    filters = to_tensor(FILTERS)
    save(folder / "m", lambda x: function(x, filters), IMAGES, batch=False)
    predictor = predictor_of(folder / "m")
    for x in map(to_tensor, (IMAGES, IMAGES[:1], IMAGES[:, :, :4], IMAGES)):
        np.testing.assert_allclose(predictor.run([x])[0], function(x, filters), atol=2e-4)
    return list(predictor._engine._factors)


def test_filters_are_scaled_in_place_and_still_serve_other_sizes(tmp_path):
    assert len(check(tmp_path, lambda x, w: normalized(x, w) * 3)) == 1


@pytest.mark.parametrize("tiny", [0, 1e-42])
def test_a_factor_that_cannot_be_undone_is_applied_to_a_copy(tmp_path, tiny):
    scale = np.float32([tiny, *SCALE[1:]])
    assert not check(tmp_path, lambda x, w: normalized(x, w, scale))


@pytest.mark.parametrize(
    "other",
    [
        lambda x, w: F.conv2d(x, w),
        lambda x, w: F.conv2d(x, w.transpose([1, 0, 2, 3])),
        lambda x, w: static.cond(x.abs().sum() > 0, lambda: F.conv2d(x, w), lambda: x[..., 2:, 2:]),
    ],
)
def test_filters_that_something_else_reads_stay_as_they_are(tmp_path, other):
    assert not check(tmp_path, lambda x, w: normalized(x, w) + other(x, w))
