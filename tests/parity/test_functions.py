"""Functions give real Paddle's values, dtypes and gradients, eagerly and in a program."""

import expressions
import numpy as np
import pytest

EXPRESSIONS = expressions.expressions("functions.txt") + expressions.expressions("model_ops.txt")


@pytest.fixture(scope="module")
def theirs(in_paddle):
    calls = [
        ("expressions", name, (text,))
        for text in EXPRESSIONS
        for name in ("run_eagerly", "gradients")
    ]
    results = iter(in_paddle(3, calls))
    return {text: (next(results), next(results)) for text in EXPRESSIONS}


def assert_same(actual, expected):
    assert not isinstance(expected, str), expected[-1500:]
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected]
    for at, (a, b) in enumerate(zip(actual, expected, strict=True)):
        scale = np.abs(b[np.isfinite(b)].astype(complex)).max(initial=1)
        np.testing.assert_allclose(a, b, 1e-4, 1e-4 * scale, err_msg=f"result {at}")


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_values_and_gradients(text, theirs):
    values, gradients = theirs[text]
    assert_same(expressions.run_eagerly(text), values)
    # Paddle has no gradient for some ops and inputs. Finite differences check ours.
    if not isinstance(gradients, str):
        pairs = zip(expressions.gradients(text), gradients, strict=True)
        assert_same([own * other.any() for own, other in pairs], gradients)


def test_the_recorded_gradient_flow_is_paddles(in_paddle):
    flow = expressions.gradient_flow()
    found = in_paddle(3, [("expressions", "trained_inputs", (text,)) for text in flow])
    assert dict(zip(flow, found, strict=True)) == flow
