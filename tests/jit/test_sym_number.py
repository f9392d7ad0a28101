"""Symbolic numbers compute as Python's do."""

import math
import numbers

import numpy as np
import pytest
from comparing import assert_close, normal, tensor

from sampan import jit
from sampan.core import Tensor, is_tensor, ops
from sampan.jit import to_static
from sampan.static import InputSpec

CASES = [np.float32([3, 2, -1]), np.float32([10, 1, 1]), np.float32([-5, -2, 4])]


def counter(x):
    total = x * 0
    for i in range(int(x[0].abs())):
        if isinstance(i, int):
            total = total + x * 2**-i + 2**i
    return total


def merged(x):
    scale, flag = 0.1, False
    if x[0] > 0:
        scale, flag = 0.7, True
    return (
        x * (scale == 0.1) + int(scale * 10) + (flag is True) + (flag is not False) + (flag + flag)
    )


EXPRESSIONS = [
    lambda n, m: isinstance(n, int) + 2 * isinstance(n, Tensor) + 4 * isinstance(n / 2, float),
    lambda n, m: isinstance(n > 0, bool) + 2 * isinstance(m, numbers.Integral) + 4 * is_tensor(m),
    lambda n, m: (type(n + m) is int) + 2 * hasattr(n, "shape") + 4 * (n is None),
    lambda n, m: (n > 0) + (m > 0) - (not n) + -(m > 2) + ((n > 0) is True),
    lambda n, m: 2**-m + 2**n + n**-1 + n**2 + m**0.5,
    lambda n, m: n // m + n % m + n / m + divmod(n, 3)[1] + ~n + abs(n) + (m << 2) + (n & 6),
    lambda n, m: int(n * 0.7) + round(n / 2) + round(m + 0.5) + math.trunc(n / 4),
    lambda n, m: (n * 0.1 == 0.3) + 2 * (n + 2**40 > 2**40 + 0.5) + 4 * (n == "3"),
    lambda n, m: min(n, m) + 10 * max(n, m, 4) + max([n, 2.5]) + min(k * k for k in (n, m)),
    lambda n, m: math.ceil(n / 4) + math.floor(n / 4) + math.sqrt(m) + math.log(m + 1, 2),
    lambda n, m: math.exp(m) + math.pow(n, 2) + math.prod([n, m]) + math.isnan(n) + math.cos(n),
    lambda n, m: (n in (3, 4)) + 2 * (m not in {1: 0, 3: 0}) + 4 * ([n, m] == [3, 2]),
    lambda n, m: ((n, m) != (3, 2)) + 2 * ((n, m) == [3, 2]) + 4 * (0 < n + 1 < m * 3 <= 6),
]


def applied(expression):
    return lambda x: x + expression(int(x[0]), len(x[x > 0]))


@pytest.mark.parametrize("function", [counter, merged, *map(applied, EXPRESSIONS)])
def test_they_compute_as_python_does(function):
    converted = to_static(function, full_graph=True)
    for case in CASES:
        assert_close(converted(tensor(case)), function(tensor(case)))
    assert converted.get_traced_count() == 1


def matching(n, m):
    match n:
        case int():
            return 1
    return 0


def number_or_tensor(n, m):
    value = ops.ones([]) if n > 0 else 0
    return isinstance(value, Tensor)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        (lambda n, m: {3: 1, 10: 2}.get(n, 0), "key of a dict"),
        (lambda n, m: len({(n, 1), (m + 1, 1)}), "member of a set"),
        (lambda n, m: len(str(n)), "into text"),
        (lambda n, m: len(f"{n:03d} {[m]}"), "into text"),
        (lambda n, m: len([7] * m), "cannot read"),
        (lambda n, m: n is m + 1, "`is` compares"),
        (lambda n, m: isinstance(2**n, int), "float or int"),
        (lambda n, m: round(n / 7, 1), "decimal places"),
        (matching, "match statement"),
        (number_or_tensor, "Tensor or int"),
    ],
)
def test_what_needs_the_value_does_not_convert(expression, reason):
    function = applied(expression)
    with pytest.raises(TypeError, match=reason):
        to_static(function, full_graph=True)(tensor(CASES[0]))
    converted = to_static(function)
    for case in CASES:
        assert_close(converted(tensor(case)), function(tensor(case)))


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        (lambda n, m: m / (n - 3), ZeroDivisionError),
        (lambda n, m: (n - 3) ** -1, ZeroDivisionError),
        (lambda n, m: math.sqrt(n - 4), ValueError),
    ],
)
def test_they_raise_as_python_does(expression, error):
    function = applied(expression)
    converted = to_static(function, full_graph=True)
    assert_close(converted(tensor(CASES[1])), function(tensor(CASES[1])))
    with pytest.raises(error):
        converted(tensor(CASES[0]))


def test_they_print_as_python_does(capsys):
    to_static(lambda x: print(int(x[0]), [int(x[0]) / 10]), full_graph=True)(tensor(CASES[0]))
    assert capsys.readouterr().out == "3 [0.3]\n"


def shape_tests(x):
    assert x.shape[1:] != [0], f"bad shape {x.shape}"
    if x.shape == [2, 4]:
        return x * 2
    if x.shape != (5, 9) and 1 < x.shape[0] < x.shape[1] <= 8:
        return x * 3
    return -x if x.shape[0] in (1, 7) else x


def size_arithmetic(x):
    rows, columns = x.shape
    kept = x[: min(rows, 3), : max(math.ceil(columns / 3), 2)]
    return kept / math.sqrt(columns) + ops.ones([2 ** int(math.log2(rows))]).sum()


@pytest.mark.parametrize("function", [shape_tests, size_arithmetic])
def test_unknown_sizes_are_saved(function, tmp_path):
    jit.save(function, tmp_path / "model", [InputSpec([None, None])])
    loaded = jit.load(tmp_path / "model")
    for shape in [(2, 4), (5, 9), (3, 8), (1, 3), (8, 2)]:
        x = tensor(normal(*shape))
        assert_close(loaded(x), function(x))
