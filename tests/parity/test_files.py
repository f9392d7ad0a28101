"""Each of Sampan and real Paddle runs the models that the other saves."""

import re
import warnings

import expressions
import models
import numpy as np
import pytest

import paddle

EXPRESSIONS = expressions.saved_expressions()
# Sampan reads these, but cannot put them in a graph, or in a file.
ONLY_READ = re.compile(r"scale_factor=p|compat\.|geometric|p\.full\(\[\d?\], [012]\b.*\)$")
NEW_IN_PADDLE_3 = re.compile(
    r"gammainc|copysign|signbit|_shift\(signed|binomial|Dirichlet|standard_gamma"
)


def assert_same(actual, expected):
    assert not isinstance(actual, str), actual[-1500:]
    for a, b in zip(actual, expected, strict=True):
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module", params=[3, 2], ids=["json", "pdmodel"])
def release(request):
    """Both formats are written, and each release reads its own."""
    return request.param


@pytest.fixture(scope="module")
def theirs(release, in_paddle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs")
    pairs = [(text, str(folder / str(at))) for at, text in enumerate(EXPRESSIONS)]
    results = in_paddle(release, [("expressions", "export_and_run", pair) for pair in pairs], True)
    return {text: (prefix, result) for (text, prefix), result in zip(pairs, results, strict=True)}


@pytest.fixture(scope="module")
def ours(release, in_paddle, tmp_path_factory):
    folder, calls, results = tmp_path_factory.mktemp("ours"), {}, {}
    for at, text in enumerate(EXPRESSIONS):
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                expressions.export(text, str(folder / str(at)))
        except Exception as error:
            results[text] = repr(error)
        else:
            calls |= (
                {} if caught else {text: ("expressions", "run_exported", (str(folder / str(at)),))}
            )
    return results | dict(zip(calls, in_paddle(release, list(calls.values()), True), strict=True))


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_we_run_their_op(theirs, text):
    prefix, expected = theirs[text]
    if isinstance(expected, str):
        pytest.skip(f"Paddle cannot save or run it: {expected[:80]}")
    actual = expressions.run_exported(prefix)
    assert_same(actual, expected)
    assert [a.dtype for a in actual] == [b.dtype for b in expected]


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_they_run_our_op(release, ours, text):
    if ONLY_READ.search(text) or (release == 2 and NEW_IN_PADDLE_3.search(text)):
        pytest.skip("It has no form for this release.")
    if text not in ours:
        pytest.skip("It is saved as an op that only Sampan has.")
    assert_same(ours[text], expressions.run_eagerly(text))


@pytest.mark.parametrize("name", models.MODELS)
def test_they_run_our_model(release, in_paddle, name, tmp_path):
    expected = models.export_model(name, prefix := str(tmp_path / name))
    # Paddle 3's jit.load finds an array empty if only a branch inside a loop writes to it.
    ways = ["predict"] if (release, name) == (3, "collector") else ["run_model", "predict"]
    for actual in in_paddle(release, [("models", way, (name, prefix)) for way in ways]):
        assert_same(actual, expected)


@pytest.mark.parametrize("name", models.MODELS)
def test_we_run_their_model(release, in_paddle, name, tmp_path):
    (expected,) = in_paddle(
        release, [("models", "export_model", (name, prefix := str(tmp_path / name)))]
    )
    assert not isinstance(expected, str), expected
    assert_same(models.run_model(name, prefix), expected)
    assert_same(models.predict(name, prefix), expected)


@pytest.mark.parametrize("protocol", [2, 4])
def test_they_open_our_checkpoint(release, in_paddle, protocol, tmp_path):
    state = models.cnn().state_dict()
    for obj in (state, {"model": state, "epoch": 3}):
        paddle.save(obj, tmp_path / "saved", protocol)
        (loaded,) = in_paddle(release, [("models", "weights_in", (str(tmp_path / "saved"),))])
        assert_same(loaded, [x.numpy() for x in state.values()])
