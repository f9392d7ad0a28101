import numpy as np
import pytest
from scipy import stats
from scipy_checks import check

from sampan import distribution as D


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (D.Normal(1.0, 2.0), stats.norm(1, 2)),
        (D.Laplace(1.0, 2.0), stats.laplace(1, 2)),
        (D.Cauchy(1.0, 2.0), stats.cauchy(1, 2)),
        (D.Gumbel(1.0, 2.0), stats.gumbel_r(1, 2)),
        (D.Uniform(1.0, 3.0), stats.uniform(1, 2)),
        (D.LogNormal(0.0, 0.4), stats.lognorm(0.4)),
        (D.ContinuousBernoulli(0.5), stats.uniform()),
        (D.ContinuousBernoulli(0.2), stats.truncexpon(np.log(4), scale=1 / np.log(4))),
    ],
)
def test_agrees_with_scipy(ours, reference):
    check(ours, reference)


@pytest.mark.parametrize("kind", [D.Normal, D.Uniform])
def test_parameters_broadcast_and_a_seed_repeats_a_sample(kind):
    ours = kind([[0.0], [0.5]], [1.0, 2.0, 3.0])
    assert ours.sample([4]).shape == [4, 2, 3]
    assert ours.sample([4], seed=7).tolist() == ours.sample([4], seed=7).tolist()


def test_what_is_undefined_is_named():
    with pytest.raises(ValueError, match="Cauchy has no mean"):
        float(D.Cauchy(0.0, 1.0).mean)
    with pytest.raises(ValueError, match="must be positive"):
        D.Laplace(0.0, -1.0)
