import pytest

from sampan.core import ops, to_tensor
from sampan.nn import accuracy


def test_top_k_hits():
    scores, labels = to_tensor([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]]), to_tensor([1, 0])
    assert accuracy.top_k_hits(scores, labels, 2).tolist() == [True, False]
    with pytest.raises(ValueError, match="one label for each row"):
        accuracy.top_k_hits(scores, labels[:1])


def test_the_roc_area_is_the_fraction_of_pairs_in_order():
    scores, labels = to_tensor([[0.9], [0.8], [0.3], [0.6], [0.1]]), to_tensor([1, 0, 1, 1, 0])
    histograms = accuracy.score_histograms(scores, labels, 100)
    assert float(accuracy.area_under_curve(*histograms)) == pytest.approx(4 / 6)


def test_a_window_sums_its_latest_batches():
    window = ops.zeros([2 * 2 + 2 + 1], "int64")
    for counts in ([1, 0], [10, 1], [100, 2]):
        window = accuracy.slide_window(window, to_tensor(counts))
    assert window[-3:].tolist() == [110, 3, 3]
