import types

import numpy as np
import pytest
from running import X, run, start, weight

from sampan import static


def chain():
    hidden, w = [static.data("x", [None, 3]) / 8], weight(value=0.5)
    for _ in range(4):
        # In double precision, so that no pass fuses it and it can be counted.
        hidden.append((hidden[-1] * w).astype("float64").sin().astype("float32"))
    return hidden


def count(program, name):
    (executable,) = program._executables.values()
    graphs = (schedule.graph for schedule in executable.runner.schedules)
    return sum(each.op.name == name for graph in graphs for each in graph.instructions)


def test_activations_are_computed_again_and_the_gradient_is_the_same(program):
    plain, hidden = static.Program(), chain()
    static.append_backward(hidden[-1].sum(), checkpoints=[hidden[3]])
    with static.program_guard(plain):
        static.append_backward(chain()[-1].sum())
    start()
    np.testing.assert_allclose(run(["w@GRAD"], x=X), run(["w@GRAD"], plain, x=X), rtol=1e-6)
    assert (count(plain, "sin"), count(program, "sin")) == (3, 5)


def test_the_optimizer_needs_checkpoints_and_hands_on_the_gradients(program):
    hidden = chain()
    inner = types.SimpleNamespace(_parameter_list=[], apply_gradients=lambda pairs: [len(pairs)])
    optimizer = static.RecomputeOptimizer(inner)
    with pytest.raises(RuntimeError, match="_set_checkpoints"):
        optimizer.minimize(hidden[-1])
    optimizer._set_checkpoints([hidden[2].name])
    updates, pairs = optimizer.minimize(hidden[-1])
    assert (updates, [grad.name for _, grad in pairs]) == ([1], ["w@GRAD"])
    assert "@RECOMPUTED" in str(program)
