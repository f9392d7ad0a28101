import pytest
from scipy import stats
from scipy_checks import check, check_samples, close, tensor

from sampan import distribution as D


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (D.Gamma(3.0, 2.0), stats.gamma(3, scale=0.5)),
        (D.Chi2(5.0), stats.chi2(5)),
        (D.Exponential(2.0), stats.expon(scale=0.5)),
        (D.Beta(2.0, 3.0), stats.beta(2, 3)),
        (D.StudentT(9.0, 1.0, 2.0), stats.t(9, 1, 2)),
    ],
)
def test_agrees_with_scipy(ours, reference):
    check(ours, reference)


def test_dirichlet():
    ours, reference = D.Dirichlet(tensor([1, 2, 4])), stats.dirichlet([1, 2, 4])
    close(ours.log_prob(tensor([0.2, 0.3, 0.5])), reference.logpdf([0.2, 0.3, 0.5]))
    close(ours.entropy(), reference.entropy())
    check_samples(ours, reference.mean(), reference.var())


def test_a_beta_sample_drops_a_last_axis_of_one_as_in_paddle():
    assert D.Beta(tensor([0.5]), tensor([0.5])).sample([5]).shape == [5]
    assert D.Beta(tensor([0.5, 1]), 0.5).sample([1]).shape == [1, 2]
