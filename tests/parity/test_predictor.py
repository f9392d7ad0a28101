"""Exports run in Paddle's predictor with its default passes and oneDNN, which have faults."""

import predictor_cases
import pytest
from numpy.testing import assert_allclose


@pytest.fixture(scope="module", params=[3, 2], ids=["json", "pdmodel"])
def results(request, in_paddle, tmp_path_factory):
    folder, texts = tmp_path_factory.mktemp("models"), predictor_cases.CASES
    prefixes = [str(folder / str(at)) for at in range(len(texts))]
    expected = list(map(predictor_cases.export, texts, prefixes))
    found = in_paddle(request.param, [("predictor_cases", "predict", (at,)) for at in prefixes])
    return dict(zip(texts, zip(found, expected, strict=True), strict=True))


@pytest.mark.parametrize("text", predictor_cases.CASES)
def test_they_predict_what_we_compute(results, text):
    found, expected = results[text]
    assert not isinstance(found, str), found
    assert found.shape == expected.shape
    assert_allclose(found, expected, 1e-3, 1e-4)
