import numpy as np
from sampling import Given, Sample, Values, positive
from scipy import special

from sampan.nn import functional as F

REDUCE = {
    "mean": np.mean,
    "sum": np.sum,
    "none": lambda each: each,
    "batchmean": lambda each: each.sum() / len(each),
}


def reduced(each):
    return lambda *args, reduction="mean", **kwargs: REDUCE[reduction](each(*args, **kwargs))


def huber(x, y, delta=1.0, is_huber=True):
    return special.huber(delta, x - y) / (1 if is_huber else delta)


def binary(p, label, weight=1, pos_weight=1):
    return -weight * (pos_weight * label * np.log(p) + (1 - label) * np.log(1 - p))


def with_logits(x, *args, **kwargs):
    return binary(special.expit(x), *args, **kwargs)


def divergence(x, label, log_target=False):
    label = np.exp(label) if log_target else label
    return special.rel_entr(label, np.exp(x))


PAIR = [Values(3, 7), Values(3, 7)]
SHARES = Values(3, 7, low=0.1, high=0.9)
TARGETS = Values(3, 7, low=0.1, high=0.9, differentiable=False)

SAMPLES = [
    Sample(F.square_error_cost, PAIR, lambda x, y: (x - y) ** 2),
    *(
        Sample(function, args, reduced(each), {**kwargs, "reduction": reduction}, slack=2)
        for reduction in ("mean", "sum", "none")
        for function, args, kwargs, each in [
            (F.mse_loss, [Values(3, 7), Values(7)], {}, lambda x, y: (x - y) ** 2),
            (F.l1_loss, PAIR, {}, lambda x, y: abs(x - y)),
            (F.smooth_l1_loss, PAIR, {"delta": 1.5}, huber),
            (F.binary_cross_entropy, [SHARES, TARGETS, positive(7)], {}, binary),
            (F.binary_cross_entropy_with_logits, [Values(3, 7), TARGETS], {}, with_logits),
            (F.kl_div, [Values(3, 7), TARGETS], {}, divergence),
        ]
    ),
    Sample(F.smooth_l1_loss, PAIR, reduced(huber), {"delta": 0.5, "is_huber": False}),
    Sample(
        F.binary_cross_entropy_with_logits,
        [Values(3, 7), TARGETS],
        reduced(with_logits),
        {"weight": positive(3, 1), "pos_weight": Values(7, low=0.5, high=3, differentiable=False)},
    ),
    Sample(
        F.binary_cross_entropy_with_logits,
        [Given([0, 500, -500, 500, 3]), Given([1, 1, 1, 0, -100], differentiable=False)],
        lambda *_, reduction: np.array([np.log(2), 0, 500, 500, 0]),
        {"reduction": "none"},
    ),
    Sample(
        F.log_loss,
        [SHARES, TARGETS],
        lambda p, y: -y * np.log(p + 1e-4) - (1 - y) * np.log(1 - p + 1e-4),
    ),
    Sample(
        F.margin_ranking_loss,
        [*PAIR, Given([[1], [-1], [1]], differentiable=False)],
        reduced(lambda x, y, label, margin: np.maximum(0, margin - label * (x - y))),
        {"margin": 0.3},
    ),
    Sample(
        F.kl_div,
        [Values(3, 7), TARGETS],
        reduced(divergence),
        {"reduction": "batchmean", "log_target": True},
    ),
    Sample(
        F.kl_div,
        [Given([-np.inf, -1]), Given([0, 1], differentiable=False)],
        lambda *_: np.array(0.5),
    ),
]
