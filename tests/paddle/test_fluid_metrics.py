"""Metrics in programs and in NumPy, against counts of pairs and of samples."""

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.fluid import metrics


def ranked_pairs(batches):
    """Return the share of positive and negative pairs that are in order, with ties as halves."""
    scores, labels = (np.concatenate(parts)[:, -1] for parts in zip(*batches, strict=True))
    bins = np.floor(scores * 15)
    return np.mean(np.sign(bins[labels == 1, None] - bins[labels == 0]) + 1) / 2


@pytest.mark.parametrize("slide_steps", [0, 1, 2])
def test_auc_counts_ordered_pairs(slide_steps, request):
    request.addfinalizer(paddle.disable_static)
    paddle.enable_static()
    rng, batches, running = np.random.default_rng(0), [], metrics.Auc("auc", num_thresholds=15)
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
        inputs = fluid.data("p", [None, 2]), fluid.data("y", [None, 1], "int64")
        whole, recent, _ = fluid.layers.auc(*inputs, num_thresholds=15, slide_steps=slide_steps)
        fetches, executor = [whole, recent, fluid.layers.accuracy(*inputs)], fluid.Executor()
        executor.run(fluid.default_startup_program())
        for _ in range(4):
            p, y = rng.random((10, 2), "float32"), np.arange(10).reshape(10, 1) % 2
            batches.append((p, y))
            running.update(p, y)
            windows = ranked_pairs(batches), ranked_pairs(batches[-slide_steps:])
            expected = [[windows[0]], [windows[1]], [np.mean(p.argmax(1) == y[:, 0])]]
            results = executor.run(feed={"p": p, "y": y}, fetch_list=fetches)
            np.testing.assert_allclose(results, expected, rtol=1e-6)
            assert running.eval() == pytest.approx(windows[0])


def test_the_area_under_precision_and_recall():
    area = metrics.Auc("area", "PR")
    area.update(np.array([[0.9], [0.8], [0.7]]), np.array([1, 0, 1]))
    assert area.eval() == pytest.approx((1 + 2 / 3) / 2)
    with pytest.raises(ValueError, match="probability"):
        area.update(np.array([[-0.1]]), np.array([1]))
    area.reset()
    assert area.eval() == 0


def test_running_totals():
    both = metrics.CompositeMetric()
    both.add_metric(metrics.Precision())
    both.add_metric(metrics.Recall())
    both.update(np.array([[0.9], [0.8], [0.1], [0.2]]), np.array([[1], [0], [1], [1]]))
    assert both.eval() == [1 / 2, 1 / 3]

    chunks, edits = metrics.ChunkEvaluator(), metrics.EditDistance("edits")
    chunks.update(10, 8, 6)
    edits.update(np.array([[0.0], [2.0], [1.0]]), 3)
    assert [*chunks.eval(), *edits.eval()] == pytest.approx([0.6, 0.75, 2 / 3, 1, 2 / 3])

    accuracy = metrics.Accuracy()
    accuracy.update(np.array([0.5]), 2)
    accuracy.update(1.0, 6)
    assert accuracy.eval() == [0.875]
    accuracy.reset()
    with pytest.raises(ValueError, match="no data"):
        accuracy.eval()
