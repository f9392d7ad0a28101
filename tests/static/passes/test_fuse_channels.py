import pytest
from planning import computed, convolve, fixed, floats, steps_at_any_size

from sampan.core import ops, to_tensor
from sampan.core.ops.nn.activation import relu
from sampan.core.ops.nn.norm import frozen_batch_norm
from sampan.static.ir.builder import current_builder

IMAGES = floats(2, 16, 10, 7)


def normalize(x, variance=2.0):
    count = x.shape[1]
    variances = current_builder().constant(to_tensor([variance] * count))
    return frozen_batch_norm(x, fixed(count), variances, fixed(count), fixed(count), 1, 0.0)


def test_a_dense_block_copies_once_for_each_layer():
    def block(x):
        y = convolve(x)
        for _ in range(3):
            y = ops.concat([y, convolve(relu(normalize(y)), 9)], 1)
        return convolve(relu(normalize(y)))

    steps = steps_at_any_size(block, [IMAGES], [floats(3, 16, 5, 12)], (0, 2, 3))
    assert {each.op.name for each in steps} == {
        "transpose",
        "clone",
        "concat_last",
        "convolution_last",
    }
    assert [len(each.args.x) for each in steps if each.op.name == "concat_last"] == [1, 2, 3, 4]


def test_a_norm_that_is_also_read_elsewhere_keeps_its_signs():
    def network(x):
        y = normalize(ops.concat([convolve(x), x], 1))
        return y, ops.concat([relu(y), y], 1)

    assert computed(network, IMAGES) == ["convolution_last", "concat_last", "relu", "concat_last"]


@pytest.mark.parametrize(("shape", "left"), [((16, 1, 1), []), ((10, 1), ["add"])])
def test_a_bias_of_each_channel_joins_the_norm(shape, left):
    def network(x):
        y = convolve(x)
        return y, normalize(y + fixed(*shape))

    assert computed(network, IMAGES) == ["convolution_last", *left, "concat_last"]


def test_a_variance_of_zero_is_left_to_the_norm():
    names = computed(lambda x: normalize(ops.concat([convolve(x), x], 1), 0.0) > 0, IMAGES)
    assert "frozen_batch_norm" in names
