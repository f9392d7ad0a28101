"""A model of each function in the sample tables passes both ways between Sampan and real Paddle."""

import re
import warnings

import numpy as np
import pytest
import saved_calls
from table_calls import table_calls

import paddle

CALLS = {name: saved_calls.portable(call) for name, call in table_calls(most=3).items()}
# These return no tensor, or have no op in Paddle's graphs.
NOT_SAVED = re.compile(r"is_floating_point|is_complex|broadcast_shape|view-")
# Their signs or order are free, their chances differ, or a model for inference does not train.
# For a box with no width, Paddle divides 0 by 0.
UNCOMPARED = re.compile(
    r"linalg\.(eig|eigvals|\w+_lowrank)-|nn\.functional\.batch_norm-1|vision\.ops\.roi_align-0"
)
NEW_IN_PADDLE_3 = re.compile(r"gammainc|copysign|signbit|bitwise_\w+_shift|binomial|standard_gamma")


def assert_same(name, actual, expected):
    assert not isinstance(actual, str), actual[-1500:]
    assert [(y.shape, y.dtype) for y in actual] == [(y.shape, y.dtype) for y in expected]
    *_, is_random, slack = CALLS[name]
    # Paddle's kernels lose NaN, or make it from infinities.
    is_finite = all(np.isfinite(x).all() for x in saved_calls.inputs_of(CALLS[name]).values())
    if is_finite and not is_random and not UNCOMPARED.match(name):
        for a, b in zip(actual, expected, strict=True):
            kept = np.isfinite(a) & np.isfinite(b)
            assert kept.any() or np.array_equal(a, b, equal_nan=True)
            np.testing.assert_allclose(a[kept], b[kept], 1e-3, 1e-4 * slack)


def is_empty(arrays):
    return not all(x.size for x in arrays)


@pytest.fixture(scope="module", params=[3, 2], ids=["json", "pdmodel"])
def release(request):
    return request.param


def in_each(in_paddle, release, function, prefixes):
    calls = [("saved_calls", function, (CALLS[name], at)) for name, at in prefixes.items()]
    return dict(zip(prefixes, in_paddle(release, calls, share=True), strict=True))


@pytest.fixture(scope="module")
def theirs(release, in_paddle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs")
    prefixes = {name: str(folder / name) for name in CALLS}
    return prefixes, in_each(in_paddle, release, "export_and_run", prefixes)


@pytest.fixture(scope="module")
def our_models(tmp_path_factory):
    """A warning that only Sampan can open a model fails this."""
    folder = tmp_path_factory.mktemp("ours")
    prefixes = {name: str(folder / name) for name in CALLS if not NOT_SAVED.match(name)}
    with warnings.catch_warnings(action="error"):
        for name, prefix in prefixes.items():
            saved_calls.export(CALLS[name], prefix)
    return prefixes


@pytest.fixture(scope="module")
def ours(release, in_paddle, our_models):
    return in_each(in_paddle, release, "run_exported", our_models)


def test_paddle_saves_most_of_the_table(theirs):
    assert sum(not isinstance(each, str) for each in theirs[1].values()) > 0.75 * len(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_we_run_their_model(release, theirs, name):
    prefix, expected = (each[name] for each in theirs)
    # Paddle's incomplete gamma functions read past an input that they should broadcast.
    if isinstance(expected, str) or (release == 2 and is_empty(expected)) or "gammainc" in name:
        pytest.skip("Paddle cannot save or run it.")
    assert_same(name, saved_calls.run_exported(CALLS[name], prefix), expected)


@pytest.mark.parametrize("name", [name for name in CALLS if not NOT_SAVED.match(name)])
def test_they_run_our_model(release, ours, name):
    inputs = saved_calls.inputs_of(CALLS[name])
    expected = [y.numpy() for y in saved_calls.evaluate(CALLS[name], paddle.to_tensor)]
    if release == 2 and (NEW_IN_PADDLE_3.match(name) or is_empty([*inputs.values(), *expected])):
        pytest.skip("Paddle 2 lacks the op, or refuses tensors without elements.")
    if release == 2 and name == "nn.functional.ctc_loss-1":
        pytest.skip("Paddle 2 crashes or hangs on this row's empty and impossible sequences.")
    # A call without tensors has one more result, from the input that its model needs.
    assert_same(name, ours[name] if inputs else ours[name][:-1], expected)
