import numpy as np
import pytest
from scipy import special, stats
from scipy_checks import check, check_samples, close, tensor

from sampan import distribution as D
from sampan.core import to_tensor


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (D.Bernoulli(0.3), stats.bernoulli(0.3)),
        (D.Binomial(9, 0.3), stats.binom(9, 0.3)),
        (D.Geometric(0.3), stats.geom(0.3, -1)),
        (D.Poisson(tensor(3.0)), stats.poisson(3)),
    ],
)
def test_agrees_with_scipy(ours, reference):
    check(ours, reference)


def test_categorical_samples_the_softmax_and_scores_by_the_sum_as_in_paddle():
    ours, softmax = D.Categorical(tensor([1, 3])), special.softmax([1, 3])
    close(ours.log_prob(to_tensor([0, 1])), np.log([0.25, 0.75]))
    close(ours.entropy(), stats.entropy(softmax))
    check_samples(ours, softmax[1], softmax.prod())


def test_multinomial():
    ours, reference = D.Multinomial(5, tensor([2, 3, 5])), stats.multinomial(5, [0.2, 0.3, 0.5])
    close(ours.log_prob(tensor([1, 0, 4])), reference.logpmf([1, 0, 4]))
    close(ours.entropy(), reference.entropy())
    close(ours.variance, np.diag(reference.cov()))
    check_samples(ours, reference.mean(), np.diag(reference.cov()))
