"""Compares a distribution with SciPy's."""

import functools

import numpy as np

from sampan.core import seed, to_tensor

close = functools.partial(np.testing.assert_allclose, rtol=2e-4, atol=2e-5)


def tensor(values):
    return to_tensor(values, "float32")


def check_samples(ours, mean, variance, count=4000):
    seed(0)
    samples = ours.sample([count]).numpy()
    assert (abs(samples.mean(0) - mean) <= 5 * np.sqrt(variance / count)).all()
    np.testing.assert_allclose(samples.var(0), variance, 0.3)


def check(ours, reference):
    """Check the density, the distribution function, the entropy, the moments and the samples."""
    levels = [0.1, 0.5, 0.8]
    points = reference.ppf(levels)
    log_density = reference.logpmf if hasattr(reference, "pmf") else reference.logpdf
    close(ours.log_prob(tensor(points)), log_density(points))
    close(ours.entropy(), reference.entropy())
    if hasattr(ours, "cdf"):
        close(ours.cdf(tensor(points)), reference.cdf(points))
    if hasattr(ours, "icdf"):
        close(ours.icdf(tensor(levels)), points)
    if np.isfinite(reference.var()):
        close(ours.mean, reference.mean())
        close(ours.stddev, reference.std())
        check_samples(ours, reference.mean(), reference.var())
