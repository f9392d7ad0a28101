import pytest
from planning import fixed, floats, steps_at_any_size

from sampan.core import ops
from sampan.core.ops.matmul import linear
from sampan.core.ops.nn.activation import gelu
from sampan.core.ops.nn.norm import layer_norm
from sampan.core.ops.nn.softmax import softmax


def dense(x):
    return linear(x, fixed(12, 12), fixed(12))


def encoder(x):
    query, key, value = (dense(x).reshape([0, 0, 3, 4]).transpose([0, 2, 1, 3]) for _ in range(3))
    mask = ops.matmul(x, x, transpose_y=True).unsqueeze(1)
    weights = softmax(ops.matmul(query * 0.5, key, transpose_y=True) + mask, 3)
    y = x + dense((weights @ value).transpose([0, 2, 1, 3]).reshape([0, 0, 12]))
    y = layer_norm(y, fixed(12), None, (12,), 1e-5)[0]
    return y + dense(gelu(dense(y)))


def whole_products(function):
    """Return how many linear layers still compute every position."""
    steps = steps_at_any_size(function, [floats(2, 9, 12)], [floats(3, 4, 12)], (0, 1))
    length = next(each for each in steps if "linear" in each.op.name).reads()[0].shape[1]
    return sum("linear" in each.op.name and each.outputs[0].shape[1] == length for each in steps)


@pytest.mark.parametrize("index", [0, 2, -1, slice(1, 3), slice(-2, None)])
def test_only_keys_and_values_need_every_token(index):
    assert whole_products(lambda x: encoder(dense(x))[:, index]) == 3


@pytest.mark.parametrize(
    "tail",
    [
        lambda y: [y, y[:, 0]],
        lambda y: [y[:, 0], y[:, 1]],
        lambda y: y[:, :, 0],
        lambda y: y[:, ::2],
        lambda y: y.cumsum(1)[:, 1],
        lambda y: y.reshape([0, -1, 6])[:, 1],
    ],
)
def test_a_product_whose_other_rows_matter_stays_whole(tail):
    assert whole_products(lambda x: tail(dense(dense(x)))) == 2


def test_an_operand_that_is_broadcast_is_not_sliced():
    def network(x):
        return (dense(dense(x)) * x.mean(1, keepdim=True) + dense(x).sum(1).unsqueeze(1))[:, 2]

    steps = steps_at_any_size(network, [floats(2, 9, 12)], [floats(3, 4, 12)], (0, 1))
    assert steps[0].op.name == "slice"


@pytest.mark.parametrize(("index", "empty"), [(0, (0, 9, 12)), (slice(4, None), (2, 3, 12))])
def test_an_empty_batch_or_slice_keeps_its_other_sizes(index, empty):
    def network(x):
        return dense(x).reshape([0, -1, 3, 4])[:, index]

    for first, second in [((2, 9, 12), empty), (empty, (2, 9, 12))]:
        steps_at_any_size(network, [floats(*first)], [floats(*second)], (0, 1))
