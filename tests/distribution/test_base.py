import numpy as np
import pytest
from scipy import stats
from scipy_checks import close, tensor

from sampan import distribution as D


def test_independent_sums_over_the_event():
    base = D.Normal(tensor(np.zeros((2, 3))), 2.0)
    ours = D.Independent(base, 1)
    assert (ours.batch_shape, ours.event_shape) == ((2,), (3,))
    assert ours.sample([4]).shape == ours.rsample([4]).shape == [4, 2, 3]
    close(ours.log_prob(ours.mean), [3 * stats.norm(0, 2).logpdf(0)] * 2)
    close(ours.entropy(), [3 * stats.norm(0, 2).entropy()] * 2)
    with pytest.raises(ValueError, match="has no 3 axes"):
        D.Independent(base, 3)


def test_a_missing_method_is_named():
    with pytest.raises(NotImplementedError, match="Distribution has no entropy"):
        D.Distribution().entropy()
