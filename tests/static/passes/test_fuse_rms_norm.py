import pytest
from planning import check, computed, floats, gradients, trace

from sampan.core import ops
from sampan.static.runtime.runner import Runner

X, WEIGHT = floats(3, 10, 10), floats(10)


def norm(x, axis=-1, keepdim=True, power=2):
    return x * ops.rsqrt(x.pow(power).mean(axis, keepdim=keepdim) + 0.1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: norm(x),
        lambda x, w: w * norm(x),
        lambda x, w: x / (0.1 + (x * x).mean(2, keepdim=True)).sqrt() * w,
        lambda x, w: ops.scale(x.square().mean(-1, keepdim=True), 1, 0.1).sqrt().reciprocal() * x,
        lambda x, w: x * (1 / (x.pow(2).mean(-1, keepdim=True) + 0.1).sqrt()),
        lambda x, w: x * (x.pow(2).mean(-1, keepdim=True) + 0.1) ** -0.5,
    ],
)
def test_a_norm_that_is_written_out_becomes_one_op(function):
    assert computed(function, X, WEIGHT) == ["rms_norm"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: norm(x, axis=1),
        lambda x, w: norm(x[0], keepdim=False),
        lambda x, w: norm(x, power=4),
        lambda x, w: w * ops.rsqrt(x.pow(2).mean(-1, keepdim=True) + 0.1),
        lambda x, w: x / ops.rsqrt(x.pow(2).mean(-1, keepdim=True) + 0.1),
        lambda x, w: x * ops.rsqrt(ops.scale(x.pow(2).mean(-1, keepdim=True), 2, 0.1)),
        lambda x, w: gradients((norm(x) * w).sum(), x, w),
    ],
)
def test_what_the_op_does_not_compute_stays(function):
    assert "rms_norm" not in computed(function, X, WEIGHT)


def test_other_sizes_and_a_weight_that_broadcasts():
    runner = Runner(trace(lambda x, w: norm(x) * w, X, WEIGHT, unknown=(0, 2)))
    for rows, size, weights in [(3, 10, 10), (1, 7, 7), (2, 7, 1), (2, 1, 4), (0, 3, 3)]:
        check(runner, [floats(rows, 10, size), floats(weights)], 1e-5)
