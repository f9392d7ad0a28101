import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy_checks import close, tensor

from sampan import distribution as D


@pytest.mark.parametrize(
    ("p", "q", "support"),
    [
        (D.Normal(0.0, 1.0), D.Normal(1.0, 2.0), np.linspace(-9, 9, 2001)),
        (D.Laplace(0.0, 1.0), D.Laplace(1.0, 2.0), np.linspace(-20, 20, 4001)),
        (D.Cauchy(0.0, 1.0), D.Cauchy(1.0, 2.0), np.sinh(np.linspace(-12, 12, 4001))),
        (D.Uniform(0.0, 1.0), D.Uniform(-1.0, 2.0), np.linspace(0, 0.99999, 3)),
        (D.Gamma(3.0, 2.0), D.Gamma(2.0, 1.0), np.linspace(0.001, 20, 4001)),
        (D.Beta(3.0, 2.0), D.Beta(2.0, 4.0), np.linspace(0.0001, 0.9999, 2001)),
        (D.Bernoulli(0.2), D.Bernoulli(0.6), np.arange(2)),
        (D.Binomial(5, 0.2), D.Binomial(5, 0.6), np.arange(6)),
        (D.Geometric(0.4), D.Geometric(0.6), np.arange(50)),
        (D.Poisson(2.0), D.Poisson(3.0), np.arange(30)),
    ],
)
def test_a_divergence_is_its_integral(p, q, support):
    log_p, log_q = (each.log_prob(tensor(support)).numpy() for each in (p, q))
    terms = np.exp(log_p) * (log_p - log_q)
    total = terms.sum() if support.dtype.kind == "i" else integrate.trapezoid(terms, support)
    np.testing.assert_allclose(p.kl_divergence(q), total, 1e-3)


def test_categoricals():
    p, q = [1.0, 2, 0], [0.0, 1, 3]
    expected = stats.entropy(special.softmax(p), special.softmax(q))
    close(D.kl_divergence(D.Categorical(p), D.Categorical(q)), [expected])


def test_a_registered_rule_serves_subclasses():
    class Own(D.Distribution):
        pass

    class Child(Own):
        pass

    with pytest.raises(NotImplementedError, match="No divergence of Child from Own"):
        D.kl_divergence(Child(), Own())
    D.register_kl(Own, Own)(lambda p, q: tensor(7))
    assert float(D.kl_divergence(Child(), Own())) == 7
