import itertools

import numpy as np
from sampling import Given, Sample, Values, indices, positive
from scipy import special, stats

from sampan.nn import functional as F

X, SIGNS, IDS = Values(3, 5), Given([1, -1, 1], "int64"), Given([4, 0, 2], "int64")
BITS = Given(np.eye(3, 5), differentiable=False)


def row(function, args, reference, **settings):
    return Sample(
        function, args, reference, **{"dtypes": ("float32", "float64"), "slack": 3, **settings}
    )


def relu(x):
    return np.maximum(x, 0)


def apart(x, y):
    return np.linalg.norm(x - y + 1e-6, axis=-1)


def cosine_loss(x, y, label):
    cosine = (x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1)
    return np.where(label == 1, 1 - cosine, relu(cosine)).mean()


def margins(x, classes):
    gaps = [
        relu(1 - row[k] + row[j])
        for row, own in zip(x, classes, strict=True)
        for k in own
        for j in range(5)
        if j not in own
    ]
    return sum(gaps) / x.size


def focal(x, y):
    right = np.where(y == 1, special.expit(x), special.expit(-x))
    return -(np.where(y == 1, 0.25, 0.75) * (1 - right) ** 2 * np.log(right)).sum()


def arc(x, label):
    scores = np.where(np.eye(5)[label], np.cos(np.arccos(x) + 0.5), x) * 64
    return -special.log_softmax(scores, 1)[range(3), label].mean()


def tree_loss(x, label, count, weight):
    def path(code):
        return [] if code == 1 else [(code // 2 - 1, code % 2), *path(code // 2)]

    return np.array(
        [
            [
                -sum(
                    special.log_expit((2 * turn - 1) * weight[node] @ row)
                    for node, turn in path(k + count)
                )
                + np.log(2) * (len(path(2 * count - 1)) - len(path(k + count)))
            ]
            for row, k in zip(x, label, strict=True)
        ]
    )


def adaptive(x, label, head, tails, _):
    top, tail = special.softmax(x @ head, 1), special.softmax(x @ tails[0][0] @ tails[0][1], 1)
    picked = np.log(np.hstack([top[:, :2], top[:, 2:] * tail])[range(3), label])
    return picked, -picked.mean()


def ctc(x, labels, frames, counts, blank, _):
    """Sum over every path, and keep those that collapse to the label."""
    chances, totals = special.softmax(x, 2), np.zeros(len(labels))
    for at, label in enumerate(labels):
        for path in itertools.product(range(3), repeat=frames[at]):
            if [k for k, _ in itertools.groupby(path) if k != blank] == [*label[: counts[at]]]:
                totals[at] += chances[range(frames[at]), at, path].prod()
    return -np.log(np.where(totals > 0, totals, 1))


def transducer(x, labels, frames, counts, *_):
    def rest(at, t, u):
        if t == frames[at]:
            return float(u == counts[at])
        emit = np.exp(x[at, t, u, labels[at, u]]) * rest(at, t, u + 1) if u < counts[at] else 0
        return emit + np.exp(x[at, t, u, 0]) * rest(at, t + 1, u)

    return -np.log([rest(at, 0, 0) for at in range(len(x))]).mean()


SEQUENCES = [Given([[1, 1], [2, 0]], "int32"), Given([4, 3], "int64"), Given([2, 1], "int64")]
# An empty label, one that just fits, one that does not, and no frames.
EDGES = [
    Given([[7, 7, 7], [0, 0, 1], [1, 1, 0], [-1, 0, 0]], "int32"),
    Given([3, 4, 2, 0], "int64"),
    Given([0, 3, 2, 0], "int64"),
]

SAMPLES = [
    row(F.pairwise_distance, [X, X], apart),
    row(
        F.hinge_embedding_loss,
        [Values(3), SIGNS],
        lambda x, y: np.where(y == 1, x, relu(1 - x)).mean(),
    ),
    row(F.cosine_embedding_loss, [X, X, SIGNS], cosine_loss),
    row(F.soft_margin_loss, [Values(3), SIGNS], lambda x, y: np.log1p(np.exp(-x * y)).mean()),
    row(
        F.multi_label_soft_margin_loss,
        [X, BITS],
        lambda x, y: -special.log_expit(x * (2 * y - 1)).mean(),
    ),
    row(F.multi_margin_loss, [X, IDS], lambda x, y: margins(x, y[:, None])),
    row(
        F.multi_label_margin_loss,
        [Values(2, 5), Given([[3, 0, -1, 1, 1], [2, -1, 0, 0, 0]], "int64")],
        lambda x, _: margins(x, [[3, 0], [2]]),
    ),
    row(
        F.triplet_margin_loss, [X, X, X], lambda a, p, n: relu(apart(a, p) - apart(a, n) + 1).mean()
    ),
    row(
        F.npair_loss,
        [X, X, IDS, 0.4],
        lambda a, p, *_: (
            -special.log_softmax(a @ p.T, 1).diagonal().mean() + (a * a + p * p).sum() / 30
        ),
    ),
    row(F.margin_cross_entropy, [Values(3, 5, low=-0.9, high=0.9), IDS], arc),
    row(F.poisson_nll_loss, [X, BITS], lambda x, y: -stats.poisson.logpmf(y, np.exp(x)).mean()),
    row(
        F.gaussian_nll_loss,
        [X, X, Values(3, 5, low=0.5, high=3, differentiable=False), True],
        lambda x, y, v, _: -stats.norm.logpdf(y, x, v**0.5).mean(),
    ),
    row(F.sigmoid_focal_loss, [X, BITS], focal),
    row(
        F.dice_loss,
        [positive(3, 5), indices(3, 1, below=5)],
        lambda x, y: (1 - 2 * x[range(3), y[:, 0]] / (x.sum(1) + 1.00001)).mean(),
    ),
    row(F.hsigmoid_loss, [X, IDS, 5, Values(4, 5)], tree_loss),
    row(
        F.adaptive_log_softmax_with_loss,
        [X, IDS, Values(5, 3), [[Values(5, 2), Values(2, 3)]], [2, 5]],
        adaptive,
    ),
    row(F.ctc_loss, [Values(4, 2, 3), *SEQUENCES, 0, "none"], ctc),
    row(F.ctc_loss, [Values(4, 4, 3), *EDGES, 2, "none"], ctc),
    row(F.rnnt_loss, [Values(2, 4, 3, 3), *SEQUENCES, 0, 0.0], transducer),
]
