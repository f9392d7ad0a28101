import numpy as np
import pytest
from planning import computed, floats, planned

from sampan.core import ops, to_tensor
from sampan.core.ops.copy import overwrite
from sampan.core.ops.nn.activation import relu
from sampan.core.ops.nn.conv import convolution
from sampan.core.ops.nn.pool import avg_pool, max_pool
from sampan.static.ir.builder import current_builder

IMAGES = floats(2, 16, 10, 7)


def fixed(*shape):
    return current_builder().constant(to_tensor(floats(*shape) / 8))


def convolve(x, outputs=16, size=3, groups=1):
    filters, padding = fixed(outputs, x.shape[1] // groups, size, size), (size // 2,) * 4
    return convolution(x, filters, fixed(outputs), (1, 1), padding, (1, 1), groups)


def test_a_residual_block_is_two_kernels():
    def block(x):
        return relu(convolve(relu(convolve(x))) + x)

    assert computed(block, IMAGES) == ["convolution_last"] * 2


def test_a_large_overlapping_average_stays_accurate():
    def network(x):
        return avg_pool(convolve(x, size=1), (100, 100), (4, 4), (0,) * 4, False, True, False, None)

    # Equal terms all round the same way, which is the worst case.
    assert "avg_pool_last" in planned(network, np.ones((1, 3, 128, 128), "float32"), tolerance=5e-6)


def test_the_layout_changes_only_at_the_ends():
    def network(x):
        y = max_pool(convolve(x), (3, 3), (2, 2), (1,) * 4, False, False)
        y = ops.concat([convolve(y, groups=16), convolve(y, 9, 1).clip(0, 1)], 1)
        gate = convolve(avg_pool(y, (1, 1), (), (), False, True, True, None), 25, 1)
        return y * gate.sigmoid()

    names = planned(network, IMAGES, tolerance=1e-4)
    assert names.count("transpose") == 2
    assert {"convolution", "max_pool", "avg_pool"}.isdisjoint(names)


@pytest.mark.parametrize(
    "reader",
    [
        lambda y: y.reshape([-1, 70]),
        lambda y: y[:, 3:5].cumsum(1),
        lambda y: y.mean([1, 3]),
        lambda y: y.mean([0, 2], keepdim=True),
        lambda y: y / (fixed(10, 1).abs() + 1),
        lambda y: ops.concat([y, y.exp()], -1),
        lambda y: [y, y + y],
        lambda y: y > 100,
    ],
)
def test_any_op_can_read_a_moved_image(reader):
    assert "convolution_last" in computed(lambda x: reader(convolve(x)), IMAGES)


def test_a_result_is_contiguous():
    assert planned(convolve, IMAGES, tolerance=1e-4)[-1] == "clone"


def test_a_graph_that_writes_keeps_its_layout():
    assert "convolution" in computed(lambda x: [overwrite(x, convolve(x)), x * 2][1], IMAGES)
