import numpy as np
import pytest
from planning import computed, convolve, fixed, floats, planned

from sampan.core import ops
from sampan.core.ops.copy import overwrite
from sampan.core.ops.nn.activation import relu
from sampan.core.ops.nn.conv import convolution_transpose
from sampan.core.ops.nn.pool import avg_pool, max_pool

IMAGES = floats(2, 16, 10, 7)


def test_a_residual_block_is_two_kernels():
    def block(x):
        return relu(convolve(relu(convolve(x))) + x)

    assert computed(block, IMAGES) == ["convolution_last"] * 2


def test_a_transposition_to_channels_last_reads_the_image_itself():
    def network(x):
        y = convolve(x).transpose([0, 2, 3, 1])
        return y.cumsum(1) + y

    assert planned(network, IMAGES, tolerance=1e-4).count("transpose") == 1


def test_a_large_overlapping_average_stays_accurate():
    def network(x):
        return avg_pool(
            convolve(x, size=1).abs(), (100, 100), (4, 4), (0,) * 4, False, True, False, None
        )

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


def shuffled(x, groups):
    return x.reshape([0, groups, -1, 10, 7]).transpose([0, 2, 1, 3, 4]).reshape([0, -1, 10, 7])


def test_a_shufflenet_unit_copies_once():
    def unit(x):
        kept, changed = ops.split(convolve(x, 36), 2, 1)
        return convolve(shuffled(ops.concat([kept, convolve(changed, 18, 1)], 1), 2))

    names = [name for name in computed(unit, IMAGES) if name != "slice"]
    assert names == [*["convolution_last"] * 2, "interleave_last", "convolution_last"]


@pytest.mark.parametrize("groups", [2, 3])
def test_a_shuffle_of_other_groups_than_were_joined(groups):
    def network(x):
        return shuffled(ops.concat([convolve(x, 8), convolve(x, 16)], 1), groups)

    assert "interleave_last" in computed(network, IMAGES)


def test_a_like_transposition_is_no_shuffle():
    def network(x):
        y = convolve(x).reshape([0, 16, 2, 5, 7]).transpose([0, 2, 1, 3, 4])
        return y.reshape([0, 16, 10, 7])

    assert "interleave_last" not in computed(network, IMAGES)


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_the_parts_of_a_split_are_views(axis):
    def network(x):
        first, second = ops.split(convolve(x), [3, -1], axis)
        return first, convolve(second), convolve(second[:, ::2, 1:], size=1)

    assert "split" not in computed(network, IMAGES)


@pytest.mark.parametrize(
    ("size", "name"), [(2, "convolution_transpose_last"), (3, "convolution_transpose")]
)
def test_a_transposed_convolution_keeps_the_layout_if_its_windows_do_not_overlap(size, name):
    def network(x):
        geometry = (2, 2), (0,) * 4, (1, 1), 1, None
        return convolution_transpose(convolve(x), fixed(16, 9, size, size), None, *geometry)

    assert computed(network, IMAGES) == ["convolution_last", name]
