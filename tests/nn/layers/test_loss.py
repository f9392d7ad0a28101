import numpy as np
import pytest

from sampan import nn
from sampan.core import ops, to_tensor
from sampan.nn import functional as F

SCORES = to_tensor([[1.0, 2, 4], [0, 1, -1], [3, 1, 2]])
SHARES = to_tensor([[0.1, 0.2, 0.7], [0.5, 0.5, 0], [0.2, 0.2, 0.2]])
LABELS, WEIGHT = to_tensor([0, 2, 1]), to_tensor([0.2, 0.5, 2])


@pytest.mark.parametrize(
    ("layer", "label", "in_paddle"),
    [
        (nn.CrossEntropyLoss(), LABELS, 2.6617),
        (nn.CrossEntropyLoss(WEIGHT), to_tensor([0, -100, 1]), 2.6254),
        (nn.CrossEntropyLoss(WEIGHT, soft_label=True), SHARES, 0.8697),
        (nn.CrossEntropyLoss(WEIGHT, label_smoothing=0.1), LABELS, 2.3805),
        (nn.CrossEntropyLoss(label_smoothing=0.1), SHARES, 0.9417),
        (nn.NLLLoss(WEIGHT), to_tensor([0, -100, 1]), -1.0),
        (nn.MSELoss(), WEIGHT, 2.6967),
        (nn.L1Loss(), WEIGHT, 1.2556),
        (nn.KLDivLoss("batchmean"), SHARES, -2.4869),
    ],
)
def test_layers_agree_with_paddle(layer, label, in_paddle):
    assert layer(SCORES, label).item() == pytest.approx(in_paddle, abs=1e-4)


def test_layers_pass_on_their_settings():
    for layer, function, settings in [
        (nn.SmoothL1Loss, F.smooth_l1_loss, {"delta": 0.3, "is_huber": False}),
        (nn.BCELoss, F.binary_cross_entropy, {"weight": WEIGHT}),
        (nn.BCEWithLogitsLoss, F.binary_cross_entropy_with_logits, {"pos_weight": WEIGHT}),
    ]:
        actual = layer(reduction="none", **settings)(SHARES.T, SHARES)
        assert actual.tolist() == function(SHARES.T, SHARES, reduction="none", **settings).tolist()
    assert nn.Softmax(0)(SCORES).tolist() == F.softmax(SCORES, 0).tolist()
    assert nn.LogSoftmax(0)(SCORES).tolist() == F.log_softmax(SCORES, 0).tolist()


@pytest.mark.parametrize("label", [3, -1, 1 << 40, 0.5])
@pytest.mark.parametrize(
    "options", [{}, {"weight": WEIGHT}, {"label_smoothing": 0.1}, {"use_softmax": False}]
)
def test_a_label_out_of_range_is_named(label, options):
    with pytest.raises(IndexError, match=rf"label {label} is out of range.*\[0, 3\)"):
        F.cross_entropy(SCORES, to_tensor([0, label, 1]), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.cross_entropy(SCORES, LABELS[:2]), r"\[3, 3\] and label has shape \[2\]"),
        (lambda: F.cross_entropy(SCORES, SHARES), "left out or of size 1"),
        (lambda: F.cross_entropy(SCORES, LABELS, soft_label=True), "soft labels"),
        (lambda: F.cross_entropy(SCORES, SHARES, None, 1, soft_label=True), "ignore_index is 1"),
        (lambda: F.cross_entropy(SCORES, LABELS, WEIGHT[:2]), r"weight has shape \[2\]"),
        (lambda: F.cross_entropy(SCORES, LABELS, reduction="avg"), "reduction is 'avg'"),
        (lambda: F.cross_entropy(SCORES, LABELS, label_smoothing=2), "label_smoothing is 2"),
        (lambda: F.cross_entropy(SCORES[0, 0], LABELS[0]), "0-D"),
        (lambda: F.binary_cross_entropy(SCORES, SHARES), r"holds 2.0.*\[0, 1\]"),
        (lambda: F.binary_cross_entropy_with_logits(SCORES, WEIGHT), "must be equal"),
        (lambda: F.smooth_l1_loss(SCORES, SHARES, delta=-1), "delta is -1"),
        (lambda: F.softmax(SCORES, 2), "axis is 2"),
        (lambda: nn.MSELoss("batchmean"), "reduction is 'batchmean'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_arguments_of_the_wrong_type_are_named():
    with pytest.raises(TypeError, match="label must be a Tensor"):
        F.cross_entropy(SCORES, [0, 1, 2])
    with pytest.raises(TypeError, match="int64"):
        F.softmax(LABELS)


@pytest.mark.parametrize("weight", [None, ops.ones([2])])
def test_a_half_precision_mean_survives_many_labels(weight):
    logits, labels = ops.zeros([70000, 2], "float16"), ops.zeros([70000], "int64")
    assert F.cross_entropy(logits, labels, weight).item() == pytest.approx(np.log(2), rel=2e-3)


def test_a_functional_layer_passes_on_its_settings():
    x, sign = to_tensor([0.5, 3.0]), to_tensor([-1.0, 1.0])
    layer = nn.HingeEmbeddingLoss(2.0, reduction="sum")
    assert float(layer(x, sign)) == (2 - 0.5) + 3
    assert repr(layer) == "HingeEmbeddingLoss(margin=2.0, reduction=sum)"
    with pytest.raises(TypeError, match="HingeEmbeddingLoss"):
        nn.HingeEmbeddingLoss(delta=1)


def test_adaptive_log_softmax_is_a_distribution():
    layer, x = nn.AdaptiveLogSoftmaxWithLoss(16, 7, [2, 5]), to_tensor(np.eye(2, 16, dtype="f4"))
    log_probs = layer.log_prob(x).numpy()
    np.testing.assert_allclose(np.exp(log_probs).sum(1), 1, 1e-5)
    np.testing.assert_allclose(layer(x, to_tensor([6, 1]))[0], log_probs[[0, 1], [6, 1]], 1e-5)
