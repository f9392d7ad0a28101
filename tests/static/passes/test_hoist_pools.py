import pytest
from planning import computed, convolve, floats

from sampan.core.ops.nn.pool import avg_pool

IMAGES = floats(2, 16, 10, 7)


@pytest.mark.parametrize(
    ("size", "padding", "ceil_mode", "divisor", "moves"),
    [
        (1, 0, False, None, True),
        (3, 0, False, None, False),
        (1, 1, False, None, False),
        (1, 0, True, None, False),
        (1, 0, False, 3.0, False),
    ],
)
def test_only_a_plain_average_goes_before_a_pointwise_product(
    size, padding, ceil_mode, divisor, moves
):
    def network(x):
        windows = (2, 2), (2, 2), (padding,) * 4, ceil_mode
        return avg_pool(convolve(x, 24, size), *windows, False, False, divisor)

    assert (computed(network, IMAGES)[0] == "avg_pool") == moves
