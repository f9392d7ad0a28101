import numpy as np
import pytest
from scipy import special

from sampan.core import to_tensor
from sampan.nn import functional as F
from sampan.nn.ops.ctc import ctc_loss_grad_op, ctc_loss_op


def loss_and_gradient(scores, *integers, dtype="float32"):
    operands = [to_tensor(scores, dtype), *(to_tensor(np.array(x, "int64")) for x in integers)]
    weights = to_tensor(np.arange(1, scores.shape[1] + 1), dtype)
    return ctc_loss_op(*operands, 0).numpy(), ctc_loss_grad_op(*operands, weights, 0).numpy()


def test_long_sequences_stay_close_to_double_precision():
    rng = np.random.default_rng(0)
    scores, labels = 3 * rng.standard_normal((150, 4, 21)), rng.integers(0, 21, (4, 37))
    case = scores.astype("float32"), labels, [150, 99, 45, 20], [37, 8, 36, 30]
    single, double = loss_and_gradient(*case), loss_and_gradient(*case, dtype="float64")
    np.testing.assert_allclose(single[0], double[0], 1e-6)
    np.testing.assert_allclose(single[1], double[1], atol=2e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_nan_reaches_only_its_own_sequence_and_padding_is_never_read(dtype):
    scores = np.zeros((5, 3, 4))
    scores[1, 0, 3] = scores[4, 1] = np.nan
    scores[:, 2, 3] = -np.inf
    losses, gradient = loss_and_gradient(scores, [[1]] * 3, [5, 4, 5], [1] * 3, dtype=dtype)
    np.testing.assert_allclose(losses, [np.nan, np.log(4**4 / 10), np.log(3**5 / 15)], 1e-6)
    assert np.isnan(gradient[:, 0]).any()
    assert np.isfinite(gradient[:, 1:]).all()
    assert not gradient[4, 1].any()


def test_labels_without_columns_leave_the_blanks():
    scores = np.random.default_rng(0).standard_normal((3, 2, 4))
    losses, gradient = loss_and_gradient(scores, np.zeros((2, 0)), [3, 3], [0, 0])
    np.testing.assert_allclose(losses, -special.log_softmax(scores, 2)[..., 0].sum(0), 1e-6)
    expected = (special.softmax(scores, 2) - np.eye(4)[0]) * [[1], [2]]
    np.testing.assert_allclose(gradient, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "frames", "counts", "blank", "message"),
    [
        ([[1, 4]], [3], [2], 0, "labels holds 4"),
        ([[-1, 1]], [3], [2], 0, "labels holds -1"),
        ([[1, 2]], [4], [2], 0, "input_lengths holds 4"),
        ([[1, 2]], [-1], [2], 0, "input_lengths holds -1"),
        ([[1, 2]], [3], [3], 0, "label_lengths holds 3"),
        ([[1, 2]], [3], [-2], 0, "label_lengths holds -2"),
        ([[1, 2]], [3, 3], [2], 0, r"input_lengths has shape \[2\]"),
        ([[1], [2]], [3], [1], 0, r"labels has shape \[2, 1\]"),
        ([[1, 2]], [3], [2], 4, "blank is 4, but there are 4 classes"),
        ([[1, 2]], [3], [2], -1, "blank is -1"),
    ],
)
def test_bad_labels_and_lengths_are_refused(labels, frames, counts, blank, message):
    scores = to_tensor(np.zeros((3, 1, 4), "float32"))
    with pytest.raises(ValueError, match=f"^ctc_loss: .*{message}"):
        F.ctc_loss(scores, *map(to_tensor, (labels, frames, counts)), blank)
