import numpy as np
from sampling import Given, Sample, Values, indices, positive
from scipy import special

from sampan.nn import functional as F


def from_logarithms(
    logarithms,
    label,
    weight=None,
    ignore_index=-100,
    reduction="mean",
    soft_label=False,
    axis=-1,
    label_smoothing=0.0,
):
    is_distribution = soft_label or label_smoothing
    shape = logarithms.sum(axis, keepdims=True).shape if is_distribution else label.shape
    logarithms = np.moveaxis(logarithms, axis, -1)
    count = logarithms.shape[-1]
    if soft_label:
        target, kept = np.moveaxis(label, axis, -1), np.ones(logarithms.shape[:-1])
    else:
        label = label.reshape(logarithms.shape[:-1])
        target, kept = label[..., None] == np.arange(count), label != ignore_index
    target = target * (1 - label_smoothing) + label_smoothing / count
    weights = kept * (1 if weight is None else target @ weight)
    each = -weights * np.where(target == 0, 0, target * logarithms).sum(-1)
    if reduction == "none":
        return each.reshape(shape)
    return each.sum() / ((weights.sum() or 1) if reduction == "mean" else 1)


def cross_entropy(x, label, use_softmax=True, **options):
    logarithms = special.log_softmax(x, options.get("axis", -1)) if use_softmax else np.log(x)
    return from_logarithms(logarithms, label, **options)


def nll_loss(x, label, **options):
    return from_logarithms(x, label, axis=1, **options)


def with_softmax(x, label, **_):
    loss = cross_entropy(x, label, reduction="none", axis=0)
    return loss.reshape(1, -1), special.softmax(x, 0)


SCORES, LABELS, SHARES = Values(9, 4), indices(9, below=4), Values(9, 4, low=0.1, high=0.4)
TARGETS = Values(9, 4, low=0.1, high=0.4, differentiable=False)
FIXED = Values(4, low=0.5, high=3, differentiable=False)
WEIGHTED = {"weight": positive(4)}

SAMPLES = [
    *(
        Sample(F.cross_entropy, args, cross_entropy, {**options, "reduction": reduction}, slack=2)
        for reduction in ("mean", "none")
        for args, options in [
            ([SCORES, LABELS], {}),
            ([SCORES, indices(9, 1, below=4, dtype="int32")], {"ignore_index": 2, **WEIGHTED}),
            ([Values(2, 4, 3), indices(2, 1, 3, below=4)], {"axis": 1}),
            ([Values(2, 4, 3), indices(2, 3, below=4)], {"axis": -2, "label_smoothing": 0.2}),
            ([SCORES, LABELS], {"label_smoothing": 0.1, "ignore_index": 1, **WEIGHTED}),
            ([SCORES, TARGETS], {"soft_label": True, "axis": 0}),
            ([SCORES, TARGETS], {"soft_label": True, "label_smoothing": 0.1, **WEIGHTED}),
            ([SHARES, LABELS], {"use_softmax": False, "ignore_index": 0}),
            ([SHARES, TARGETS], {"use_softmax": False, "soft_label": True}),
        ]
    ),
    Sample(F.cross_entropy, [SCORES, LABELS], cross_entropy, {"reduction": "sum"}),
    Sample(F.cross_entropy, [Values(2, 4), Given([-100] * 2, "int64")], cross_entropy, WEIGHTED),
    Sample(F.cross_entropy, [Values(2, 4), Given([3, 1], differentiable=False)], cross_entropy),
    Sample(
        F.cross_entropy,
        [Given([1, -np.inf, 2]), Given([0.5, 0, 0.5], differentiable=False)],
        cross_entropy,
        {"soft_label": True},
    ),
    Sample(
        F.softmax_with_cross_entropy,
        [Values(4, 9), LABELS],
        with_softmax,
        {"axis": 0, "return_softmax": True},
    ),
    Sample(F.label_smooth, [positive(3, 4)], lambda y: 0.9 * y + 0.025),
    Sample(F.label_smooth, [positive(3, 4), FIXED], lambda y, prior: 0.9 * y + 0.1 * prior),
    Sample(F.nll_loss, [SCORES, LABELS], nll_loss, {"ignore_index": 3, "weight": FIXED}, slack=4),
    Sample(F.nll_loss, [Values(2, 4, 3), indices(2, 3, below=4)], nll_loss, {"reduction": "none"}),
]
