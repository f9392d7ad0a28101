"""What the tests of branches and loops build their programs from."""

import numpy as np

from sampan import static
from sampan.core import ops, state
from sampan.core.ops.nn.dropout import dropout
from sampan.core.random import next_key


def run(fetch_list, program=None, **feed):
    return static.Executor().run(program, {k: np.array(v) for k, v in feed.items()}, fetch_list)


def listed(fetch_list, program=None, **feed):
    return [each.tolist() for each in run(fetch_list, program, **feed)]


def number(name="n"):
    return static.data(name, [], "int64")


def counter(name="count"):
    return state.new_state(name, lambda: ops.zeros([1]))


def dropped(x):
    return state.by_phase("dropout", lambda: dropout(x, next_key(), 0.5, 2.0), lambda: x)


def repeat(times, step, *values):
    def body(i, *carried):
        return [i + 1, *step(*carried)]

    return static.while_loop(lambda i, *_: i < times, body, [0, *values])[1:]
