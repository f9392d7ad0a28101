"""Runs the functional table and fluid's layers with sizes that only a run can tell."""

import pytest
from sampling import Sample, Values, each_row, indices, load_table, positive
from size_checks import Case, check_sizes, size_rows

import paddle
import paddle.nn.functional as F
from paddle.fluid import layers

X, IMAGES, SCORES = Values(4, 6), Values(2, 4, 6, 8), Values(5, 3)
FLUID = [
    (layers.clip_by_norm, X, 1.0),
    (layers.cos_sim, X, X),
    (layers.cross_entropy, positive(5, 3), indices(5, 1, below=3)),
    (layers.elementwise_add, IMAGES, Values(4), 1),
    (layers.expand, X, [2, 3]),
    (layers.fill_constant_batch_size_like, X, [1, 3], "float32", 1.0),
    (layers.flatten, IMAGES, 2),
    (layers.l2_normalize, X, 1),
    (layers.label_smooth, SCORES),
    (layers.matmul, X, Values(6, 2)),
    (layers.mean, X),
    (layers.mul, IMAGES, Values(48, 3), 2),
    (layers.one_hot, indices(5, 1, below=3), 3),
    (layers.pad2d, IMAGES, [1, 0, 2, 1]),
    (layers.pool2d, IMAGES, 2, "avg", 2),
    (layers.reduce_mean, IMAGES, [1, 2]),
    (layers.reshape, IMAGES, [0, -1, 2]),
    (layers.resize_bilinear, IMAGES, None, 1.5),
    (layers.resize_nearest, IMAGES, [3, 5]),
    (layers.slice, X, [1], [1], [-1]),
    (layers.smooth_l1, X, X),
    (layers.softmax_with_cross_entropy, SCORES, indices(5, 1, below=3)),
    (layers.split, X, 2),
    (layers.topk, X, 2),
    (layers.unsqueeze, X, [1]),
]


def mean_by_size(x):
    return x.sum() / x.size


def normal_entropy(loc):
    return paddle.distribution.MultivariateNormal(loc, scale_tril=paddle.diag(loc)).entropy()


def seeded_sample(loc):
    return paddle.distribution.Normal(loc, loc).sample([2], seed=3)


OTHERS = [(mean_by_size, X), (normal_entropy, positive(4)), (seeded_sample, positive(4, 2))]
TABLE = load_table("functional_samples") | {
    function.__name__: Sample(function, args, None) for function, *args in FLUID + OTHERS
}


@each_row(size_rows(TABLE))
def test_inferred_sizes_are_those_of_the_run(sample, request):
    check_sizes(sample, request.node.name)


TAKE_TENSORS = {
    "adaptive_avg_pool2d": lambda x, n: F.adaptive_avg_pool2d(x, [n, 2]),
    "crop": lambda x, n: paddle.crop(x, [1, n, -1, 2]),
    "expand": lambda x, n: x[:1].expand([n, -1, -1, -1]),
    "eye": lambda x, n: paddle.eye(n, 2),
    "full": lambda x, n: paddle.full([n, 2], 1.0),
    "interpolate": lambda x, n: F.interpolate(x, [n, 3]),
    "linspace": lambda x, n: paddle.linspace(0, 1, n),
    "one_hot": lambda x, n: F.one_hot(paddle.zeros([2], "int64"), n),
    "reshape": lambda x, n: x.reshape([n, -1]),
    "slice": lambda x, n: x[:, 1:n, n:],
    "split": lambda x, n: x.split([n, 2], 1),
    "tile": lambda x, n: x.tile([n, 1]),
    "topk": lambda x, n: x.topk(n),
    "tril": lambda x, n: x.tril(n),
    "unsqueeze": lambda x, n: x.unsqueeze(n),
}


@pytest.mark.parametrize("axes", [[], [(0, axis) for axis in range(4)]], ids=["known", "unknown"])
@pytest.mark.parametrize("name", TAKE_TENSORS)
def test_an_integer_may_be_a_tensor(name, axes):
    case = Case(Sample(TAKE_TENSORS[name], [IMAGES, 2], None), axes, [0])
    case.record()
    for trial in case.trials({0: 2}):
        case.compare(*trial)
