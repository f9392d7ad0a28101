"""Symbolic sizes compute as integers do, and equal ones compare equal."""

import functools
import itertools
import operator
import random
import sys

import pytest

from sampan.core import DType
from sampan.core.dispatch.op import registered_ops
from sampan.core.dispatch.shape_inference import Spec, broadcast_shapes
from sampan.core.symbolic import (
    UndecidedError,
    certainly,
    evaluate,
    greatest,
    least,
    possibly,
    symbol,
    symbols_in,
)

A, B, N = symbol(), symbol(), symbol(signed=True)
OPERATORS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]


def test_equal_sizes_compare_equal():
    assert (A + 1) * (B + 2) == A * B + 2 * A + B + 2
    assert (A + 1) * (B + 1) * 6 // ((B + 1) * (A + 1) * 2) == 3
    assert ((A - 1) // 2 + 1 - 1) // 2 + 1 == (A + 3) // 4
    assert (4 * A + 1) % 2 == 1
    assert greatest(A, 0) == least(A, A + 1) == A
    both = broadcast_shapes([A], [B])
    assert broadcast_shapes([B], both, [A]) == both != [A]


def test_an_ordering_that_depends_on_the_run_has_no_truth():
    assert (A >= 0, A + 1 > A, A % 4 > 3) == (True, True, False)
    assert (certainly(N >= 0), possibly(N >= 0)) == (False, True)
    with pytest.raises(UndecidedError):
        bool(A < B)


def test_a_long_chain_is_evaluated_without_recursion():
    size = A
    for _ in range(3000):
        size = greatest(size - 1, 0)
    assert (symbols_in(size), evaluate(size, {A: 3005})) == ({A}, 5)


@pytest.mark.parametrize("seed", range(30))
def test_random_expressions_and_their_orderings_agree_with_integers(seed):
    rng = random.Random(seed)
    runs = [
        dict(zip((A, B, N), each, strict=True))
        for each in itertools.product((0, 1, 7), (0, 2, 5), (-3, 0, 4))
    ]
    # Each size comes with its value in every run that has divided by no zero.
    pool = [(x, {at: run.get(x, x) for at, run in enumerate(runs)}) for x in (A, B, N, 1, 2, 3, -2)]
    for _ in range(60):
        (x, xs), (y, ys), function = (
            *rng.choices(pool, k=2),
            rng.choice([*OPERATORS, greatest, least]),
        )
        divides = function in (operator.floordiv, operator.mod)
        valid = [at for at in xs if at in ys and (ys[at] or not divides)]
        if not valid:
            continue
        values = {at: function(xs[at], ys[at]) for at in valid}
        pool.append((size := function(x, y), values))
        for at in valid:
            assert evaluate(size, runs[at]) == values[at]
            assert certainly(x < y) <= (xs[at] < ys[at]) <= possibly(x < y)


def assert_inference_commutes_with_evaluation(name, shape, *attributes):
    def infer(convert):
        x = Spec(map(convert, shape), DType.FLOAT32)
        return registered_ops()[name]._infer(x, *(tuple(map(convert, a)) for a in attributes)).shape

    claim = None
    for values in itertools.product((0, 1, 2, 3), (0, 1, 4), (-1, 0, 2)):
        at = functools.partial(evaluate, bindings=dict(zip((A, B, N), values, strict=True)))
        try:
            actual = infer(at)
        except (ValueError, IndexError):
            continue
        try:
            claim = claim or infer(lambda size: size)
        except ValueError:
            assert 0 in map(at, shape), "Only what fits nothing but an empty x may be refused."
            continue
        assert list(map(at, claim)) == actual, (shape, attributes, values)


def test_a_reshape_is_inferred_right_where_a_size_is_zero_or_minus_one():
    entries = [0, -1, 2, A, B, N, A * B]
    for shape in [(A, 2), (A, B), (2, 2), (B, A, 2)]:
        for rank in (1, 2, 3):
            for target in itertools.product(entries, repeat=rank):
                assert_inference_commutes_with_evaluation("reshape", shape, target)


def test_a_slice_is_inferred_right_for_bounds_of_either_sign():
    bounds = [0, 2, -2, sys.maxsize, A, B, N, -B - 1, A - 1]
    for size, start, stop, step in itertools.product([A, 3], bounds, bounds, [1, 2, -1, B + 1]):
        assert_inference_commutes_with_evaluation("slice", [size], [start], [stop], [step])
