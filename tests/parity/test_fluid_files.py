"""Models of the fluid API pass between Sampan and real Paddle, with their LoD."""

import os
import re

import expressions
import numpy as np
import pytest

TEXTS = [*expressions.expressions("fluid_ops.txt"), *expressions.expressions("sequence_ops.txt")]
DENSE = {name: (x.tolist(), x.dtype.name) for name, x in expressions.INPUTS.items()}
# An export of these needs a later release than 1.8, which must refuse it.
NOT_FOR_PADDLE_1 = re.compile(
    r"round|elementwise_div\(signed|argmax\(row|has_inf|matmul\((row|x, row)|diag|maxout"
    r"|affine_grid|ceil_mode=True, exclusive|leaky_relu\(x, 2|\[3\], \[-1\], \[-1\]"
    r"|^x\[1, -1\]|^row\[|increment"
)


def is_same(actual, expected):
    return not isinstance(actual, str) and all(
        np.shape(a) == np.shape(b) and about_a == about_b and np.allclose(a, b, 2e-4, 2e-5)
        for (a, *about_a), (b, *about_b) in zip(actual, expected, strict=True)
    )


def exchanged(in_paddle, folder, writer, reader):
    """Return for each text what its writer computed, and what the reader gets from the file."""
    if 1 in (writer, reader) and "PADDLE_1" not in os.environ:
        pytest.skip("PADDLE_1 is not set.")
    folders = [str(folder / str(at)) for at in range(len(TEXTS))]
    pairs = zip(TEXTS, folders, strict=True)
    wanted = in_paddle(writer, [("fluid_expressions", "export", (*p, DENSE)) for p in pairs])
    found = in_paddle(reader, [("fluid_expressions", "run_exported", (f, DENSE)) for f in folders])
    results = zip(TEXTS, wanted, found, strict=True)
    return [each for each in results if not isinstance(each[1], str)]


def test_we_run_the_models_of_paddle_1(in_paddle, tmp_path):
    results = exchanged(in_paddle, tmp_path, 1, None)
    assert len(results) > 190
    wrong = [text for text, expected, actual in results if not is_same(actual, expected)]
    # Sampan gives these repeated rows a LoD, and Paddle 1.8 none.
    assert wrong == ['N.sequence_expand(N.sequence_pool(steps, "sum"), words)']


@pytest.mark.parametrize("release", [1, 2])
def test_they_run_our_models(in_paddle, tmp_path, release):
    results = exchanged(in_paddle, tmp_path, None, release)
    assert len(results) > 190
    refused = NOT_FOR_PADDLE_1 if release == 1 else re.compile("lstmp")
    assert not [
        (text, actual)
        for text, expected, actual in results
        if not (isinstance(actual, str) if refused.search(text) else is_same(actual, expected))
    ]
