import numpy as np
import pytest

from sampan.core import to_tensor
from sampan.inference.quantization.encoding import InputLevels
from sampan.inference.quantization.statistics import Statistics

RNG = np.random.default_rng(0)
NORMAL = RNG.standard_normal((2000, 32), "float32") * RNG.uniform(0.5, 2, 32).astype("float32")
WEIGHT = RNG.standard_normal((16, 32, 1), "float32")


def seen(x):
    statistics = Statistics()
    statistics.add(to_tensor(x), 1, True)
    return statistics


def dense_encoding(x, is_padded, run):
    statistics = seen(x)
    levels = InputLevels(statistics, is_padded)
    return levels.for_dense(WEIGHT, statistics.covariance(True), None, run)


@pytest.mark.parametrize(("floor", "ceiling"), [(0, np.inf), (-0.375, np.inf), (0, 1)])
def test_no_levels_are_spent_past_an_activations_limit(floor, ceiling):
    low, high = seen(NORMAL.clip(floor, ceiling)).bounds()
    assert (low == floor).all()
    assert (high <= ceiling).all()
    assert (high >= NORMAL.clip(floor, ceiling).max(0)).all()


@pytest.mark.parametrize("x", [NORMAL, NORMAL.clip(0), NORMAL[:, :1].repeat(32, 1)], ids=range(3))
def test_a_few_samples_give_bounds_that_other_inputs_keep(x):
    low, high = seen(x[:8]).bounds()
    assert np.mean((x < low) | (x > high)) < 0.02


@pytest.mark.parametrize("run", [None, 1, 4])
@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("x", [NORMAL, NORMAL.clip(0), NORMAL + 9, -NORMAL.clip(0)], ids=range(4))
def test_levels_cover_the_samples_and_hold_zero(x, is_padded, run):
    center, step, limit, _ = dense_encoding(x, is_padded, run)
    levels = np.rint((x - center) / step)
    assert -128 <= levels.min() <= levels.max() <= 128
    np.testing.assert_allclose(center / step, np.rint(center / step), atol=1e-3)
    assert not (is_padded and center.any())
    assert limit.total * (255 if levels.min() < 0 else 127) < 2**15 if run else limit is None


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("x", [NORMAL, NORMAL.clip(0), NORMAL + 9], ids=range(3))
def test_int16_holds_zero_and_leaves_room_past_the_samples(x, is_padded):
    center, step, _, bits = InputLevels(seen(x), is_padded).for_int16()
    assert 2 ** (bits - 3) < abs((1.4 * x - center) / step).max() < 2 ** (bits - 1)
    np.testing.assert_allclose(center / step, np.rint(center / step), atol=1e-2)


def test_a_relus_results_get_all_eight_bits():
    x = NORMAL.clip(0)
    center, step, *_ = dense_encoding(x, False, None)
    assert np.ptp((x - center) / step, axis=0).max() > 250
