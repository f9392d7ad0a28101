from running import X, run

from sampan import static
from sampan.static.control_flow.replay import replay
from sampan.static.ir.builder import current_builder


def test_captured_code_runs_on_other_inputs(program):
    builder, x = current_builder(), static.data("x", [2, 3])
    with builder.capture() as code:
        y = x * 2 + 1
    once = replay(builder, code, {})[y._value]
    twice = replay(builder, code, {x._value: once})[y._value]
    assert run([builder.variable(twice)], x=X)[0].tolist() == (X * 4 + 3).tolist()
