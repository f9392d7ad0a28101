import pytest

from sampan.core import to_tensor
from sampan.optimizer.averaging import ExponentialMovingAverage


def test_the_moving_average_is_unbiased_and_swaps_back():
    weight = to_tensor([0.0], stop_gradient=False)
    average = ExponentialMovingAverage(0.5, parameters=[weight])
    for value in (3.0, 6.0):
        weight.set_value(to_tensor([value]))
        average.update()
    with average.apply():
        assert weight.item() == pytest.approx((3 * 0.5 + 6) / 1.5)
    assert weight.item() == 6
