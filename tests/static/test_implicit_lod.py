"""An input gains the LoD that a later layer needs."""

from sampan import static
from sampan.core import ops
from sampan.static.implicit_lod import declare_lod
from sampan.static.static_mode import recording_into


def test_the_first_input_and_all_its_heirs_gain_outer_levels():
    with recording_into(static.Program()):
        x, y = static.data("x", [-1, 2]), static.data("y", [-1, 2])
        sibling, total, mean = ops.exp(x), ops.tanh(x) + y, x.mean()
        array = static.array_write(sibling, 0)
        declare_lod(total, 1)
        inner = x._value.lod
        declare_lod(total, 2)
        read = static.array_read(array, 0)
        assert [v.lod_level for v in (x, sibling, total, read, y, mean)] == [2, 2, 2, 2, 0, 0]
        assert total._value.lod[1:] == inner


def test_a_loop_variable_leads_back_to_its_input():
    def body(count, rows):
        declare_lod(rows, 1)
        return count + 1, rows * 2

    with recording_into(static.Program()):
        x = static.data("x", [-1, 2])
        _, last = static.while_loop(lambda count, _: count < 2, body, [ops.zeros([]), x])
        assert (x.lod_level, last.lod_level) == (1, 1)


def test_a_result_with_other_rows_gains_none():
    with recording_into(static.Program()):
        x = static.data("x", [-1, 2])
        declare_lod(total := x.sum(0), 1)
        assert (x.lod_level, total.lod_level) == (0, 0)
