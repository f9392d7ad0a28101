"""Measures the streaming kernels against float64, on every instruction set."""

import numpy as np
import pytest
from scipy import special

from sampan import kernels
from sampan.core import ops, to_tensor
from sampan.core.ops.nn.activation import gelu, hardswish
from sampan.core.ops.shape import sum_like

LIMITS = np.finfo("float32")
EDGES = [0, 1, np.inf, np.nan, LIMITS.smallest_subnormal, LIMITS.tiny, LIMITS.max]
# Either side of where exp overflows, and of where it reaches zero.
EDGES += [88.72283, 88.72284, 103.97207, 103.97209]

pytestmark = pytest.mark.usefixtures("instruction_set")


@pytest.mark.parametrize(
    ("function", "reference", "ulps"),
    [
        (ops.exp, np.exp, 1.5),
        (ops.log, np.log, 1.5),
        (ops.expm1, np.expm1, 2),
        (ops.log1p, np.log1p, 2),
        (ops.tanh, np.tanh, 3),
        (ops.erf, special.erf, 2.5),
        (ops.sigmoid, special.expit, 3),
        (ops.rsqrt, lambda x: 1 / np.sqrt(x), 1.5),
        (ops.log2, np.log2, 1),
        (ops.log10, np.log10, 1),
        (ops.sin, np.sin, 2),
        (ops.cos, np.cos, 2),
        (ops.tan, np.tan, 4),
        (ops.asin, np.arcsin, 4),
        (ops.acos, np.arccos, 4),
        (ops.atan, np.arctan, 3),
        (ops.sinh, np.sinh, 4),
        (ops.cosh, np.cosh, 4),
        (ops.asinh, np.arcsinh, 3),
        (ops.acosh, np.arccosh, 3),
        (ops.atanh, np.arctanh, 3),
        (ops.floor, np.floor, 0),
        (ops.ceil, np.ceil, 0),
        (ops.trunc, np.trunc, 0),
        (ops.round, np.round, 0),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_are_accurate_over_every_exponent(function, reference, ulps, dtype):
    bits = dtype.replace("float", "int")
    last = int(np.array(np.inf, dtype).view(bits))
    patterns = np.arange(0, last, last // 50021, bits).view(dtype)
    x = np.concatenate([patterns, np.linspace(0, 12, 30001), 1 - patterns, EDGES], dtype=dtype)
    x = np.concatenate([x, -x])
    actual = function(to_tensor(x)).numpy()
    with np.errstate(all="ignore"):
        exact = reference(x.astype("float64"))
        rounded = exact.astype(dtype)
        errors = np.abs(actual - exact) / np.spacing(np.abs(rounded))
    is_special = ~np.isfinite(rounded) | (exact == 0)
    np.testing.assert_allclose(actual[is_special], rounded[is_special], 0, 1e-307)
    assert (np.signbit(actual) == np.signbit(rounded))[~np.isnan(rounded)].all()
    # A float64 reference has an error of its own.
    assert errors[~is_special].max() <= ulps * (1 if dtype == "float32" else 2)


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (ops.lgamma, special.gammaln),
        (ops.digamma, special.digamma),
        (lambda x: ops.polygamma(x, 1), lambda x: special.polygamma(1, x)),
        (ops.i0, special.i0),
        (ops.i1e, special.i1e),
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-7), ("float64", 1e-12)])
def test_gamma_and_bessel_functions(function, reference, dtype, tolerance):
    x = np.concatenate([np.linspace(-40.01, 40.02, 4001), np.logspace(-15, 1, 99)], dtype=dtype)
    np.testing.assert_allclose(
        function(to_tensor(x)), reference(x.astype("float64")), tolerance, 1e-13
    )


def test_erfinv_is_accurate_up_to_its_poles():
    x = np.float32([*np.linspace(-1, 1, 2001), *1 - np.logspace(-7.2, -1, 999), 1e-30, 2])
    np.testing.assert_allclose(ops.erfinv(to_tensor(x)), special.erfinv(x.astype("float64")), 4e-7)


def test_gelu_keeps_its_relative_accuracy_in_the_lower_tail():
    x = np.linspace(-12, 12, 2001, dtype="float32")
    np.testing.assert_allclose(gelu(to_tensor(x)), x * special.ndtr(x.astype("float64")), 1e-5)


def test_hardswish_keeps_its_relative_accuracy_near_its_root():
    x = np.float32(-3 + np.logspace(-6.5, 0, 50))
    np.testing.assert_allclose(hardswish(to_tensor(x)), x * (x.astype("float64") + 3) / 6, 3e-7)


def test_long_sums_do_not_drift():
    # Equal terms all round the same way, which is the worst case.
    x, term = ops.full([10_000_000, 2], 0.1), float(np.float32(0.1))
    assert float(x.sum()) == pytest.approx(2e7 * term, rel=1e-6)
    assert float(x.mean()) == pytest.approx(term, rel=1e-6)
    assert sum_like(x, ops.zeros([2])).tolist() == pytest.approx([1e7 * term] * 2, rel=1e-6)


def test_sums_do_not_depend_on_the_number_of_threads():
    x = to_tensor(np.random.default_rng(0).standard_normal((1031, 257), "float32"))
    original, results = kernels.get_num_threads(), []
    try:
        for count in (1, 3):
            kernels.set_num_threads(count)
            results.append([x.sum(axis).tolist() for axis in (None, 0, 1)])
    finally:
        kernels.set_num_threads(original)
    assert results[0] == results[1]


@pytest.mark.parametrize("function", [ops.max, ops.min])
def test_extremes_find_nan_in_any_position(function):
    x = to_tensor(np.where(np.eye(150), np.nan, 1), "float32")
    assert np.isnan([function(x, 0).numpy(), function(x, 1).numpy()]).all()
