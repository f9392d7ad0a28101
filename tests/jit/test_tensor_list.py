"""Lists, reductions and loops over a number of items that only a run knows."""

import pytest
from comparing import assert_as_eager, assert_close, normal, tensor

from sampan import jit
from sampan.core import ops
from sampan.static import InputSpec


def grown(x):
    """Return pieces of differing sizes, as many as the values decide."""
    pieces, y = [x[0]], x.flatten()
    while y.abs().max() < 20:
        y = y * 2
        pieces.append(y[: len(pieces)])
    return pieces


def stack_machine(x):
    stack = [x[0]]
    for row in x:
        stack.append(stack[-1] + row)
        if row.sum() > 0:
            stack.append(stack.pop() * stack.pop(0))
    return ops.stack(stack), sum(stack), ops.add_n(stack)


def reordered(x):
    pieces = grown(x)
    pieces.reverse()
    pieces.insert(1, x[-1])
    pieces += [x[0] * 3]
    del pieces[-3]
    return ops.concat([x[0]] + pieces[::-2] + [x[0]]), ops.concat(pieces[1:])  # noqa: RUF005


def cleared(x):
    pieces = grown(x)
    before = pieces.copy()
    pieces.clear()
    pieces.extend([x[0], x[0] * 2])
    return ops.concat(pieces), ops.concat(before)


def quantified(x):
    columns = x.unbind(1)
    if any(column.mean() > 0.3 for column in columns):
        x = x + 1
    if all([True, *(column.max() > 0 for column in columns)]):
        x = x * 2
    return x * max(column.sum() for column in columns) * min(columns[0].mean(), 0.0)


def starts_as_none(x):
    best, y = None, x * 1
    while y.abs().max() < 20:
        y = y * -2
        best = y if best is None else ops.maximum(best, y)
    return best


CASES = [normal(3, 3), -normal(4, 3) * 3, normal(1, 3), normal(5, 3, seed=2)]


@pytest.mark.parametrize("function", [reordered, cleared, quantified, starts_as_none])
def test_a_graph_and_a_file_equal_eager(function, tmp_path):
    assert_as_eager(function, CASES[0], -CASES[0])
    jit.save(function, tmp_path / "net", [InputSpec([None, 3])])
    loaded = jit.load(tmp_path / "net")
    for x in map(tensor, CASES):
        results = [
            each if isinstance(each, (list, tuple)) else [each] for each in (loaded(x), function(x))
        ]
        for pair in zip(*results, strict=True):
            assert_close(*pair)


def test_a_loop_that_shortens_a_list_converts_but_is_not_saved(tmp_path):
    assert_as_eager(stack_machine, CASES[0], -CASES[0])
    with pytest.raises(ValueError, match="shortens or reorders a list"):
        jit.save(stack_machine, tmp_path / "net", [InputSpec([None, 3])])


def test_a_peeled_loop_must_run():
    with pytest.raises(ValueError, match="replace None in best"):
        jit.to_static(starts_as_none, full_graph=True)(tensor([99.0]))
