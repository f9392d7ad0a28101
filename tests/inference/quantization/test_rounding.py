import numpy as np
import pytest

from sampan.inference.quantization.rounding import TOP, SumLimit, round_weight, round_wide_weight


@pytest.mark.parametrize("shape", [(40, 70, 1), (40, 13, 9)])
@pytest.mark.parametrize(("run", "total"), [(1, 128), (4, 128), (4, 258)])
def test_no_sum_in_int16_passes_its_limit(shape, run, total):
    rng = np.random.default_rng(0)
    weight, x = rng.uniform(-1, 1, shape).astype("float32"), rng.standard_normal((99, shape[1]))
    covariance = x.T @ x if shape[2] == 1 else None
    levels, ranges = round_weight(weight, covariance, SumLimit(run, total))
    assert abs(levels - weight * TOP / ranges).max() < 3
    rows = levels.swapaxes(1, 2).reshape(len(weight), -1).astype(int)
    places = np.arange(rows.shape[1])
    sums = places // (4 * run) * 2 + places % 4 // 2
    totals = [np.bincount(sums, (sign * row).clip(0)).max() for row in rows for sign in (1, -1)]
    assert max(totals) == total


def test_feedback_rounds_better_on_correlated_inputs():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 8)) @ rng.standard_normal((8, 100))
    exact = rng.standard_normal((20, 100, 1), "float32")
    errors = [
        np.linalg.norm(x @ (exact - levels * largest / 127)[..., 0].T)
        for levels, largest in (round_weight(exact, each) for each in (x.T @ x, None))
    ]
    assert errors[0] < 0.6 * errors[1]


def test_taps_and_inputs_are_rounded_as_the_whole_patch_would_be():
    rng = np.random.default_rng(0)
    inputs, taps = (np.cov(rng.standard_normal((n, 2 * n)).cumsum(0)) for n in (70, 5))
    exact = rng.standard_normal((20, 70, 5), "float32")

    def error(of_inputs, of_taps):
        levels, largest = round_weight(exact, of_inputs, None, of_taps)
        missed = (exact - levels * largest / 127).reshape(20, -1)
        return np.trace(missed @ np.kron(inputs, taps) @ missed.T)

    assert error(inputs, taps) < 0.7 * min(error(inputs, None), error(None, taps))
    assert error(None, taps) < 0.7 * error(None, None)


@pytest.mark.parametrize("depth", [1, 64, 5000])
def test_wide_weights_are_as_fine_as_their_sums_allow(depth):
    weight = np.random.default_rng(0).standard_normal((9, depth, 3), "float32")
    weight[0] = 1
    levels, ranges = round_wide_weight(weight, 13)
    totals = abs(levels.astype(int)).sum((1, 2))
    assert (totals * 4096 < 2**31).all()
    assert ((totals * 4096 > 0.95 * 2**31) | (abs(levels).max((1, 2)) == 32767)).all()
    assert (abs(levels - weight / ranges * 32767) <= 0.501).all()
