"""Ctrl-C may arrive at any line of a conversion or a replay."""

import gc
import sys

import pytest
from comparing import assert_close, tensor

from sampan import core
from sampan.jit import to_static
from sampan.jit.context import TracingContext
from sampan.kernels import _native

# Where modes are set.
FILES = (
    *("contextlib.py", "grad_mode.py", "interrupts.py", "modes.py", "context.py"),
    *("/trace.py", "differentiable_graph.py"),
)


def function(x):
    with core.no_grad():
        scale = x * 2
    return x * scale


def interrupted(call, at):
    """Run ``call`` until the line number ``at`` of those that it meets. Return how many it met."""
    met, lines = 0, set()

    def step(frame, event, _):
        nonlocal met
        if not frame.f_code.co_filename.endswith(FILES):
            return None
        is_shared = "contextlib" in frame.f_code.co_filename
        line = frame.f_code, frame.f_lineno, is_shared and frame.f_back.f_code
        if event == "line" and line not in lines and not frame.f_code.co_name.startswith("<"):
            lines.add(line)
            met += 1
            if met == at:
                raise KeyboardInterrupt
        return step

    previous = sys.gettrace()
    sys.settrace(step)
    try:
        call()
    finally:
        sys.settrace(previous)
    return met


def settings():
    return _native.get_mode(), core.is_grad_enabled(), TracingContext.current()


@pytest.mark.parametrize("full_graph", [False, True])
def test_an_interrupt_leaves_nothing_behind(full_graph):
    x, before = tensor([1.0, 2.0]), settings()
    to_static(function, full_graph=full_graph)(x)
    count = interrupted(lambda: to_static(function, full_graph=full_graph)(x), 0)
    assert count > 80
    for at in range(2, count - 5):
        converted = to_static(function, full_graph=full_graph)
        with pytest.raises(KeyboardInterrupt) as caught:
            interrupted(lambda: converted(x), at)  # noqa: B023
        assert settings() == before, at
        del caught
        gc.collect(0)
        assert settings() == before, at
        if at % 10 == 0:
            assert_close(converted(x), [2, 8])
