import numpy as np
import pytest
from scipy import special, stats
from scipy_checks import check_samples, close, tensor

from sampan import distribution as D
from sampan.core import to_tensor

X = np.array([0.3, 0.9])
TWO = to_tensor(2.0, "float64")


@pytest.mark.parametrize(
    "transform",
    [
        D.AffineTransform(TWO, -TWO),
        D.ExpTransform(),
        D.PowerTransform(TWO),
        D.SigmoidTransform(),
        D.TanhTransform(),
        D.StickBreakingTransform(),
        D.ReshapeTransform([2], [1, 2]),
        D.ExpTransform()(D.SigmoidTransform()),
        D.IndependentTransform(D.ExpTransform(), 1),
        D.StackTransform([D.ExpTransform(), D.TanhTransform()]),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_inverse_shapes_and_jacobian(transform):
    y = transform(x := to_tensor(X))
    close(transform.inverse(y), X)
    assert transform.forward_shape([2]) == tuple(y.shape)
    assert transform.inverse_shape(y.shape) == (2,)
    columns = [(transform(to_tensor(X + 1e-6 * row)) - y).flatten()[:2] for row in np.eye(2)]
    expected = np.linalg.slogdet(np.array([each.numpy() for each in columns]) / 1e-6)[1]
    whole = D.ChainTransform([transform])
    close(whole.forward_log_det_jacobian(x).sum(), expected)
    close(whole.inverse_log_det_jacobian(y).sum(), -expected)


def test_maps_that_are_not_one_to_one():
    close([x.numpy() for x in D.AbsTransform().inverse(tensor(2))], [-2, 2])
    close(D.SoftmaxTransform()(to_tensor(X)), special.softmax(X))


def test_the_exponential_of_a_normal_is_lognormal():
    ours, reference = D.ExpTransform()(D.Normal(0.0, 0.4)), stats.lognorm(0.4)
    close(ours.log_prob(tensor(X)), reference.logpdf(X))
    check_samples(ours, reference.mean(), reference.var())
