import numpy as np
import pytest
from onnx_checks import export, run, session_of, specs_of

from sampan.core import ops
from sampan.nn import functional as F

ONES = np.ones(20_000, "float32")


@pytest.mark.parametrize(
    ("function", "mean", "deviation"),
    [
        (lambda x: ops.uniform(ops.shape(x), min=1.0, max=3.0), 2, 3**-0.5),
        (lambda x: ops.normal(1.0, 2.0, [20_000]), 1, 2),
        (lambda x: ops.randn(ops.shape(x)) - ops.randn(ops.shape(x)), 0, 2**0.5),
        (lambda x: ops.randint(-1, 2, ops.shape(x)), 0, (2 / 3) ** 0.5),
        (lambda x: ops.bernoulli(x / 5), 0.2, 0.4),
        (lambda x: F.dropout(x, 0.8), 1, 2),
        (lambda x: x.clone().exponential_(), 1, 1),
        (lambda x: ops.randperm(20_000) / 20_000, 0.5, 12**-0.5),
        (lambda x: ops.multinomial(x[:3] * ops.arange(3), 20_000, True), 5 / 3, 2**0.5 / 3),
        (lambda x: ops.multinomial(x.unsqueeze(1) * ops.arange(3), 1), 5 / 3, 2**0.5 / 3),
    ],
)
def test_each_run_draws_anew(function, mean, deviation):
    session = session_of(export(lambda x: [function(x)], specs_of([ONES])), optimizes=True)
    (first,), (second,) = run(session, ONES), run(session, ONES)
    assert not np.array_equal(first, second)
    # Seven standard errors, as the runtime's seed is its own.
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], atol=deviation / 14)
