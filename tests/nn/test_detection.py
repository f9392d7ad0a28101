"""NMS on enough boxes to fill the kernels' blocks, and the sampling of training targets."""

import numpy as np
import pytest

from sampan.core import seed, to_tensor
from sampan.core.random import next_key
from sampan.nn.functional.detection import nms, targets

RNG = np.random.default_rng(0)
LOW = RNG.uniform(0, 300, (900, 2))
# Clipping leaves some without an area.
BOXES = np.hstack([LOW, LOW + RNG.uniform(5, 40, (900, 2))]).clip(0, 280)
OFFSETS = np.array([0, 700, 700, 900])


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        (nms.greedy_nms, (0.3, 1.0, True, -1, False)),
        (nms.greedy_nms, (0.3, 1.0, True, -1, True)),
        (nms.greedy_nms, (0.9, 0.99, False, 300, True)),
        (nms.greedy_nms, (-1.0, 1.0, True, -1, True)),
        (nms.nms_decay, (None, True)),
        (nms.nms_decay, (2.0, False)),
    ],
)
def test_a_kernel_equals_its_body(op, settings):
    with np.errstate(all="ignore"):
        expected = op.body(np, BOXES, OFFSETS, *settings)
    actual = op(to_tensor(BOXES), to_tensor(OFFSETS), *settings).numpy()
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_a_class_offers_only_its_best_scores():
    scores = RNG.random((1, 3, 900))
    given = to_tensor(BOXES[None]), to_tensor(scores)
    rows = nms.multiclass_nms(*given, 0.0, 4, -1, 1.0, False, 1.0, 1)[0].numpy()
    assert rows[:, 0].tolist() == [0] * 4 + [2] * 4
    assert rows[:, 1].tolist() == np.sort(scores[0, ::2])[:, :-5:-1].ravel().tolist()


def sampled_anchors(truths):
    given = BOXES, truths, [0, len(truths)], np.zeros((len(truths), 1), "int32"), [[300.0, 300, 1]]
    found = targets.anchor_targets(next_key(), *map(to_tensor, given), 8, 0.25, 0.0, 0.5, 0.3)
    return found[0].tolist(), found[1].tolist()


def test_a_sample_of_anchors_follows_the_seed():
    seed(0)
    (first, truths), (second, _) = sampled_anchors(BOXES[:9]), sampled_anchors(BOXES[:9])
    assert [at >= 0 for at in truths] == [True] * 2 + [False] * 6
    assert len({*first}) == 8
    assert first != second
    seed(0)
    assert sampled_anchors(BOXES[:9])[0] == first


def test_an_image_without_objects_is_all_background():
    assert sampled_anchors(BOXES[:0])[1] == [-1] * 8
