import numpy as np
import pytest
from scipy import stats
from scipy_checks import check_samples, close, tensor

from sampan import distribution as D
from sampan.core import seed

COVARIANCE = np.array([[2, 0.5], [0.5, 1]])


@pytest.mark.parametrize(
    "matrix",
    [
        {"covariance_matrix": tensor(COVARIANCE)},
        {"precision_matrix": tensor(np.linalg.inv(COVARIANCE))},
        {"scale_tril": tensor(np.linalg.cholesky(COVARIANCE))},
    ],
)
def test_multivariate_normal(matrix):
    ours = D.MultivariateNormal(tensor([1, 2]), **matrix)
    reference = stats.multivariate_normal([1, 2], COVARIANCE)
    close(ours.log_prob(tensor([0, 3])), reference.logpdf([0, 3]))
    close(ours.entropy(), reference.entropy())
    close(ours.variance, [2, 1])
    check_samples(ours, ours.mean.numpy(), np.diag(COVARIANCE))


def test_lkj_of_two_variables_gives_a_beta_correlation():
    seed(0)
    ours, reference = D.LKJCholesky(2, 3.0), stats.beta(3, 3, -1, 2)
    factors = ours.sample([4000])
    close(factors.square().sum(-1), 1)
    close(ours.log_prob(factors[:5]), reference.logpdf(factors[:5, 1, 0].numpy()))
    assert factors[:, 1, 0].numpy().var() == pytest.approx(reference.var(), 0.1)
