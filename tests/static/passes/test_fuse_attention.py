import pytest
from planning import check, computed, floats, gradients, trace

from sampan.core import ops
from sampan.core.ops.nn.softmax import softmax
from sampan.static.runtime.runner import Runner

Q, K, V, MASK = floats(2, 3, 9, 8), floats(2, 3, 11, 8), floats(2, 3, 11, 5), floats(2, 1, 1, 11)


def product(q, k):
    return ops.matmul(q, k, False, True)


@pytest.mark.parametrize(
    "scores",
    [
        lambda q, k, mask: product(q, k),
        lambda q, k, mask: product(q * 0.25, k) * 2 + mask,
        lambda q, k, mask: mask + 0.3 * product(q, k),
        lambda q, k, mask: q @ k.transpose([0, 1, 3, 2]) / 3 + mask,
        lambda q, k, mask: ops.scale(product(q, k), -0.5) * 2,
    ],
)
def test_attention_that_is_written_out_becomes_one_op(scores):
    names = computed(lambda q, k, v, mask: softmax(scores(q, k, mask), 3) @ v, Q, K, V, MASK)
    assert names == ["attention"]


@pytest.mark.parametrize(
    "function",
    [
        lambda q, k, v, mask: softmax(product(q, k), 2) @ v,
        lambda q, k, v, mask: softmax((product(q, k) + mask) * 0.5, 3) @ v,
        lambda q, k, v, mask: softmax(product(q, k) * mask, 3) @ v,
        lambda q, k, v, mask: softmax(product(q, k[:, :1]), 3) @ v,
        lambda q, k, v, mask: softmax(product(q[:1], k[:1]) + mask, 3) @ v,
        lambda q, k, v, mask: [(weights := softmax(product(q, k), 3)) @ v, weights],
        lambda q, k, v, mask: gradients((softmax(product(q, k), 3) @ v).sum(), q, v),
    ],
)
def test_what_the_op_does_not_compute_stays(function):
    assert "attention" not in computed(function, Q, K, V, MASK)


def test_other_lengths_and_a_batch_that_broadcasts():
    def function(q, k, v, mask):
        return softmax(product(q, k) + mask, 3) @ v

    runner = Runner(trace(function, Q, K, V, MASK, unknown=(0, 2, 3)))
    for batch, queries, keys in [(2, 9, 11), (2, 1, 30), (1, 4, 4), (2, 0, 3), (2, 3, 0)]:
        inputs = floats(batch, 3, queries, 8), floats(2, 3, keys, 8), floats(2, 3, keys, 5)
        check(runner, [*inputs, floats(2, 1, 1, keys)], 1e-4)
