import contextlib
import functools
import itertools
import random

import numpy as np
import pytest
from comparing import assert_as_eager, assert_close, normal, tensor

from sampan import nn, static
from sampan.core import no_grad, ops
from sampan.jit import not_to_static, to_static

CASES = [np.float32([1, 2, 3]), np.float32([-1, -2, 0.5]), np.float32([40, 50, 60])]
FUNCTIONS = []


def converts(function):
    FUNCTIONS.append(function)
    return function


@converts
def branch(x):
    if x.sum() > 100:
        y = x * 2
    elif x.sum() > 0:
        temporary = x.reshape([1, 3])
        y = temporary[0].sin()
    else:
        temporary = "unused"
        y = -x
    return y


@converts
def early_returns(x):
    if x.sum() > 100:
        x = x.sum()
        return x * ops.ones([3])
    y = x.cos()
    if x[0] > 0:
        if x[1] > 5:
            return y
        y = y * x
    return y + x


@converts
def logic(x):
    low = x[0] if x[0] < x[2] and not x[1] > 3 else x[1]
    first = x[0]
    if 0 < first < 2 or x.mean() < 0:
        low = low * 3
    return low, (x[0] > 0) and (x[1] > 10)


@converts
def numbers_and_nests(x):
    scale, parts = 1, {"a": x, "b": [x, 2]}
    if x[0] > 0:
        scale += 1.5
        parts["b"][0] = x * x
    else:
        parts["a"] = x.exp()
    return parts["a"] * scale + parts["b"][0]


@converts
def assigned_on_one_path(x):
    if x[0] > 0:
        y = x * x
    if x[0] > 0:
        return y
    return x


@converts
def while_loop(x):
    total, previous, steps = 0, 0, 0
    while x.abs().sum() < 100:
        x = x * 1.7
        total += x
        previous = steps
        steps += 1
    return x + total * previous


@converts
def break_and_continue(x):
    count = 0
    while True:
        count += 1
        x = x * 1.5
        if x.abs().max() > 70:
            break
        if count % 2:
            continue
        x = x + x.sin()
    return x * count


@converts
def return_from_nested_loops(x):
    for row in range(3):
        while x.abs().sum() < 30 * row:
            x = x * 2
            if x[0] > 7:
                return x - row
    return x


@converts
def loop_else(x):
    for scale in [1, 2, 4]:
        if x[0] * scale > 3:
            break
    else:
        x = -x
    return x * scale


@converts
def range_of_a_tensor(x):
    y = x * 0
    for i in range(1, int(x[0].abs().clip(0, 6)) + 2, 2):
        y = y + x * i
    for i in reversed(range((x > 0).sum())):
        y = y * 0.5 + x[i]
    return y


@converts
def long_range_with_break(x):
    for turn in range(10**9):  # noqa: B007
        x = x * 1.5
        if x.abs().sum() > 500:
            break
    return x * turn


@converts
def rows_of_unknown_number(x):
    chosen, total = x[x > 0], 0.0
    for at, (a, b) in enumerate(zip(chosen, chosen * 2), 1):  # noqa: B905
        total += a * b * at
    return total / len(chosen)


@converts
def list_grows_in_a_loop(x):
    steps = [x]
    while steps[-1].abs().sum() < 100:
        steps.append(steps[-1] * 2)
    return ops.stack(steps), ops.concat(steps) * len(steps)


@converts
def list_grows_until_a_break(x):
    steps = []
    for _ in range(5):
        x = x * 3
        if x[0] > 0:
            steps.append(x.cos())
        steps.append(x)
        if x.abs().sum() > 50:
            break
    return ops.stack(steps, 1)


@converts
def tensor_grows(x):
    while x.abs().sum() < 100:
        x = ops.concat([x, x[-2:] * 3])
    return x


@converts
def edits_in_place(x):
    y = x * 1
    if x[0] > 0:
        y[0] = 5
        x[1] = y[2]
    while y.abs().sum() < 50:
        y[1:] *= 2
    return y


@converts
def edit_after_a_merge(x):
    y = x + 1
    if x[0] > 0:
        y = y * y
    while y.abs().sum() < 50:
        y = y * 2
    y[0] = 0
    return y


@converts
def closures(x):
    total = x * 0

    def add(y):
        nonlocal total
        if y.sum() > 0:
            total = total + y

    add(x)
    if x[2] > 1:
        add(x * x)
    total = total * 2
    return (lambda: total if x[0] > 0 else -total)()


@no_grad()
def sign(x):
    return 1 if x.sum() > 0 else -1


class Doubler:
    __factor = 2

    def __call__(self, x, offset):
        if x[0] > 0:
            return x * self.__factor * Doubler.__factor
        return x + offset


class Child(Doubler):
    def __call__(self, x, *, offset=3):
        if x[2] > 1:
            x = super().__call__(x, offset)
        return x


@converts
def calls_of_all_kinds(x):
    return functools.partial(Child(), offset=1)(x) * sign(x)


@converts
def other_statements(x):
    y: object = x
    with contextlib.nullcontext(2) as factor:
        try:
            if (first := x[0]) > 10:
                return x * first
        except KeyError:
            y = None
        else:
            y = y * factor
        finally:
            del factor
    match len(x):
        case 3 if y is not None:
            return sum(each for each in y if True) * x
    return x


@pytest.mark.parametrize("function", FUNCTIONS)
def test_one_trace_follows_every_path(function):
    assert assert_as_eager(function, *CASES).get_traced_count() == 1


@pytest.mark.parametrize("function", [branch, while_loop, list_grows_in_a_loop, loop_else])
def test_conversion_in_a_program(function):
    program = static.Program()
    static.enable_static()
    try:
        with static.program_guard(program):
            results = to_static(function)(static.data("x", [3]))
    finally:
        static.disable_static()
    for case in CASES:
        expected = function(tensor(case))
        actual = static.Executor().run(program, {"x": case}, results)
        assert_close(actual[0], expected[0] if isinstance(expected, tuple) else expected)


def test_layers_in_branches_train_as_eagerly():
    class Gated(nn.Layer):
        def __init__(self):
            super().__init__()
            self.layers = nn.LayerList([nn.Linear(3, 3) for _ in range(3)])
            self.norm, self.latest = nn.BatchNorm1D(3), tensor(0.0, False)

        def forward(self, x):
            for layer in self.layers:
                if x.mean() > 0.5:
                    self.latest = x.mean().detach()
                    break
                x = self.norm(layer(x)) + 0.3 + x.mean()
            return x.square().sum()

    eager, converted = Gated(), Gated()
    converted.set_state_dict(eager.state_dict())
    to_static(converted, full_graph=True)
    for shift in (-1, 0.4, 0):
        for model in (eager, converted):
            model(tensor(normal(8, 3) + shift)).backward()
        assert_close(converted.latest, eager.latest)
        assert_close(converted.norm._mean, eager.norm._mean)
    assert_close(converted.layers[0].weight.grad, eager.layers[0].weight.grad)


class TestEffects:
    def test_print_happens_in_each_run(self, capsys):
        @functools.partial(to_static, full_graph=True)
        def function(x):
            if x[0] > 0:
                print("positive", x[0].astype("int64") * 1, sep=":")
            return x * x

        for case in CASES:
            function(tensor(case)).sum().backward()
        lines = [line for line in capsys.readouterr().out.split("positive:") if line]
        assert [line.split()[-1] for line in lines] == ["1)", "40)"]

    def test_raise_and_assert_happen_in_the_runs_that_reach_them(self):
        @functools.partial(to_static, full_graph=True)
        def function(x):
            if x[0] > 10:
                raise KeyError("large")
            assert x[0] > 0, "negative"
            return x + 1

        with pytest.raises(AssertionError, match="negative"):
            function(tensor(CASES[1]))
        with pytest.raises(KeyError, match="large"):
            function(tensor(CASES[2]))
        assert_close(function(tensor(CASES[0])), CASES[0] + 1)

    def test_reading_what_a_run_did_not_assign(self):
        @functools.partial(to_static, full_graph=True)
        def function(x):
            while x.sum() < 100:
                y = x = x + 20
            return y

        assert_close(function(tensor(CASES[0])), CASES[0] + 40)
        with pytest.raises(UnboundLocalError, match="y is read"):
            function(tensor(CASES[2]))


def none_or_tensor(x):
    y = None
    if x[0] > 0:
        y = x
    return x if y is None else y * 2


def ranks_differ(x):
    if x[0] > 0:
        return x.sum()
    return x


def strings_pile_up(x):
    names = []
    while x.abs().sum() < 100:
        x = x * 2
        names.append("turn")
    return x * len(names)


def list_with_two_names(x):
    steps = alias = []
    while x.abs().sum() < 100:
        x = x * 2
        steps.append(x)
    return x * len(alias)


def edit_through_a_merge(x):
    other = x * 1
    y = other if x[0] > 0 else x * 2
    y[0] = 7
    return other


def caught(x):
    try:
        assert x[0] > 0
    except AssertionError:
        return -x
    return x


def shared_iterator(x):
    numbers = itertools.count()
    for number in numbers:
        if x[2] * number > 2:
            break
    return x * next(numbers)


def python_randomness(x):
    return x if random.random() < 2 else -x


@not_to_static
def unconverted(x):
    return x if x[0] > 0 else -x


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (none_or_tensor, r"y holds float32\[3\] or None"),
        (ranks_differ, r"the result holds float32\[\] or float32\[3\]"),
        (strings_pile_up, "how long names gets"),
        (list_with_two_names, "second name"),
        (edit_through_a_merge, "in-place edit"),
        (caught, "inside a try block"),
        (shared_iterator, "loop over a count"),
        (unconverted, "cannot test the truth"),
    ],
)
def test_what_cannot_convert_says_where_and_why_or_runs_eagerly(function, reason):
    with pytest.raises(TypeError, match=rf"(?s){reason}.*{__file__}"):
        to_static(function, full_graph=True)(tensor(CASES[0]))
    converted = to_static(function)
    for case in CASES:
        assert_close(converted(tensor(case)), function(tensor(case)))


def test_a_full_graph_warns_of_python_randomness():
    with pytest.warns(UserWarning, match=rf"(?s)calls random.*{__file__}"):
        to_static(python_randomness, full_graph=True)(tensor(CASES[0]))


def test_a_source_file_that_has_changed_is_not_trusted(tmp_path, monkeypatch):
    path = tmp_path / "edited_model.py"
    path.write_text("def forward(x):\n    return x + 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    forward = __import__("edited_model").forward
    path.write_text("def forward(x):\n    return x - 1\n")
    assert_as_eager(forward, CASES[0])
