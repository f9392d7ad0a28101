"""The published PP-OCR models give what they give in real Paddle."""

import numpy as np
import pytest
from ocr import SHAPES, predict


@pytest.mark.parametrize("name", SHAPES)
def test_outputs(name, in_paddle):
    (expected,) = in_paddle(2, [("ocr", "predict", (name,))])
    assert not isinstance(expected, str), expected
    assert max(result.max() for result in expected) > 0.5
    for ours, theirs in zip(predict(name), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)
