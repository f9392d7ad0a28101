"""Arrays, iterators and hooks, whose state lives outside the trace."""

import array
import dataclasses
import functools
import itertools
import types

import numpy as np
import pytest
from comparing import assert_as_eager, assert_close, normal, tensor

from sampan import nn
from sampan.core import to_tensor
from sampan.jit import to_static

TABLE = np.ones(2, "float32")
# Named like a method that the function calls, but not read by it.
mean = np.zeros(2)


def test_an_edited_array_is_traced_again():
    local, holder = np.ones(2, "float32"), types.SimpleNamespace(rows={"a": np.ones((2, 2))[:, 0]})
    packed = array.array("f", [1])

    def function(x):
        return x.mean() * to_tensor(TABLE) * to_tensor(local) * holder.rows["a"][1] * packed[0]

    converted, x = to_static(function, full_graph=True), tensor([1.0, 2.0])
    for turn, edited in enumerate([mean, TABLE, local, holder.rows["a"], packed], 1):
        converted(x)
        edited[-1] += 1
        assert_close(converted(x), function(x))
        assert converted.get_traced_count() == turn


def test_an_object_with_slots_is_followed():
    @dataclasses.dataclass(slots=True)
    class Settings:
        table: object
        offset: int

    settings = Settings(np.ones(1), 0)
    converted = to_static(lambda x: x * settings.table[0] + settings.offset, full_graph=True)
    assert converted(tensor(2.0)).item() == 2
    settings.table[0] = 3
    assert converted(tensor(2.0)).item() == 6
    settings.offset = 1
    assert converted(tensor(2.0)).item() == 7


def test_an_array_that_the_function_edits():
    counts = np.zeros(1)

    def function(x):
        counts[0] += 1
        return x * counts[0]

    converted = to_static(function, full_graph=True)
    with pytest.warns(UserWarning, match="edits the array counts"):
        assert [converted(tensor(1.0)).item() for _ in range(3)] == [1, 2, 3]


def by_next(numbers):
    return lambda x: x * next(numbers)


def by_attribute(numbers):
    holder = types.SimpleNamespace(numbers=numbers)
    return lambda x: x * next(n for n in holder.numbers)


def by_method(numbers):
    take = numbers.__next__
    return lambda x: x * take()


def by_helper(numbers):
    helper = by_next(numbers)
    return lambda x: helper(x + 0)


@pytest.mark.parametrize("source", [lambda: itertools.count(1), lambda: (n for n in (1, 2, 3))])
@pytest.mark.parametrize("make", [by_next, by_attribute, by_method, by_helper])
def test_an_iterator_advances_once_in_each_call(make, source):
    converted = to_static(make(source()), full_graph=True)
    with pytest.warns(UserWarning, match="advance the iterator"):
        assert [converted(tensor(1.0)).item() for _ in range(3)] == [1, 2, 3]


def iterator_in_a_branch(x):
    numbers = iter([2, 3])
    if x > 0:
        next(numbers)
    return x * next(numbers)


def array_in_a_branch(x):
    scale = np.ones(1)
    if x > 0:
        scale[0] = 5
    return x * scale[0]


@pytest.mark.parametrize("function", [iterator_in_a_branch, array_in_a_branch])
def test_a_branch_cannot_hold_them(function):
    with pytest.raises(TypeError, match="a tensor decides"):
        to_static(function, full_graph=True)(tensor(1.0))
    converted = to_static(function)
    for x in (tensor(1.0), tensor(-1.0)):
        assert_close(converted(x), function(x))


def test_a_local_iterator_converts():
    def function(x):
        numbers = iter([2, 3])
        return x * next(numbers) + next(numbers)

    assert assert_as_eager(function, normal(2), normal(2, seed=1)).get_traced_count() == 1


def collect(seen, layer, inputs, output):
    seen.append(inputs[0])


@pytest.mark.parametrize(
    "register",
    [
        lambda layer, seen: layer.register_forward_pre_hook(lambda _, x: seen.append(x[0])),
        lambda layer, seen: layer.register_forward_post_hook(functools.partial(collect, seen)),
        lambda layer, seen: layer.register_forward_post_hook(
            lambda _, x, kwargs, y: seen.append(x[0]), with_kwargs=True
        ),
    ],
)
def test_a_hook_that_collects_tensors_runs_in_each_call(register):
    model, seen = nn.Sequential(nn.Linear(2, 2)), []
    register(model[0], seen)
    to_static(model)
    for seed in range(3):
        model(tensor(normal(2, seed=seed)))
    assert_close([x.numpy() for x in seen], [normal(2, seed=seed) for seed in range(3)])


def test_a_hook_converts_and_follows_its_closure():
    model, latest, scale = nn.Sequential(nn.Identity()), {}, 2

    def hook(layer, inputs, output):
        latest["output"] = output + 1
        return output * scale if output > 0 else output

    model[0].register_forward_post_hook(hook)
    to_static(model, full_graph=True)
    for x, scale, expected in [(1.0, 2, 2), (-1.0, 2, -1), (3.0, 2, 6), (3.0, 5, 15)]:  # noqa: B007
        assert model(tensor(x)).item() == expected
        assert latest["output"].item() == x + 1
