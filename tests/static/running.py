"""Short forms for building and running the default programs."""

import numpy as np

from sampan import static
from sampan.core import ops, state

X = np.arange(6, dtype="float32").reshape(2, 3)


def run(fetch_list, program=None, **feed):
    return static.Executor().run(program, feed, fetch_list)


def start():
    run([], static.default_startup_program())


def weight(name="w", value=2.0, shape=(3,)):
    return state.new_parameter(name, lambda: ops.full(shape, value))
