import pytest
from comparing import assert_as_eager, assert_close, normal, tensor

from sampan import core
from sampan.core import ops
from sampan.jit import to_static


def chained(x):
    y = x * 2
    y[0][1] = 5
    return y


def stale_view(x):
    y = x + 1
    row, column = y[0], y.T[1]
    y.scale_(3.0)
    column[0] = x[1, 1]
    return row, column, y


def edited_argument(x):
    x[1].add_(x[0] * 2)
    x.reshape([-1])[0] = 7
    return x * x


def strided_reshapes_copy(x):
    y = x + 1
    copied, packed = y.T.reshape([-1]), y.T.contiguous()
    copied[0] = 9
    packed[1] = 8
    y[1] = 4
    return y, copied, packed


def unrecorded(x):
    y = x + 1
    with core.no_grad():
        y[0] = 3
    y.detach()[1, 0] = 2
    return y * x


def fresh_constants(x):
    total, other = core.to_tensor([0.0, 0.0, 0.0]), core.Tensor([1.0, 1.0, 1.0])
    total.add_(x[0])
    other[1] = other[1] + x[1, 1]
    return total, other * 1, core.to_tensor([x[0, 0], 1])


def reshaped_in_place(x):
    y = x * 2
    row = y[0]
    y.reshape_([6])
    y[1] = 0
    return y, row


def history_after_detach(x):
    y = (x * 2).detach()
    y[0] = x[1]
    y[1] = x[0] * 3
    return y


@pytest.mark.parametrize(
    "function",
    [
        chained,
        stale_view,
        edited_argument,
        strided_reshapes_copy,
        unrecorded,
        fresh_constants,
        reshaped_in_place,
        history_after_detach,
    ],
)
def test_edits_show_where_they_would_eagerly(function):
    assert_as_eager(function, normal(2, 3), normal(2, 3, seed=1))


def test_a_captured_buffer_is_edited():
    buffer = ops.zeros([3, 2])

    @to_static(full_graph=True)
    def remember(at, value):
        buffer[at] = value.detach()
        buffer.data[2].add_(ops.ones([2]))
        return buffer.sum()

    totals = [remember(tensor(at), tensor([1.0, 2.0])).item() for at in (0, 1)]
    assert totals == [5, 10]
    assert_close(buffer, [[1, 2], [1, 2], [2, 2]])


def test_a_returned_input_or_view_is_not_a_copy():
    x = tensor(normal(2, 3), False)
    same, row = to_static(lambda x: (x, x[1]), full_graph=True)(x)
    row[0] = 5
    assert same is x
    assert x[1, 0].item() == 5


def test_overlapping_arguments_are_refused():
    f, x = to_static(lambda a, b: a.scale_(2.0) + b, full_graph=True), tensor([1.0, 2.0], False)
    assert_close(f(x[:], x.clone()), [3, 6])
    with pytest.raises(TypeError, match="shares memory"):
        f(x[:], x[:])


def test_a_leaf_is_not_edited():
    with pytest.raises(ValueError, match="leaf"):
        to_static(lambda x: x.scale_(2.0), full_graph=True)(tensor([1.0]))


def test_as_strided_reads_the_memory_around_a_view_as_it_does_eagerly():
    x = ops.arange(4.0)
    of_argument = to_static(lambda x: x.as_strided([2], [1]) * 1)
    of_slice = to_static(lambda x: (x * 1)[2:].as_strided([2], [1]) * 1)
    for _ in range(3):
        assert of_argument(x[2:]).tolist() == of_slice(x).tolist() == [0, 1]
    assert_as_eager(lambda x: x.as_strided([2, 2], [1, 2]) * 1, normal(4))
    assert_as_eager(lambda x: x.unfold(0, 2, 1) * 1, normal(4))


def test_a_replayed_edit_of_a_saved_argument_stops_backward():
    doubled = to_static(lambda x: x.scale_(2), full_graph=True)
    for _ in range(3):
        label = ops.ones([2])
        loss = tensor(normal(2)) * label
        doubled(label)
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()


def test_assign_writes_through_a_view_and_in_a_loop():
    def function(x):
        y, count = x.clone(), ops.zeros([1])
        ops.assign(x[1] * 2, y[0])
        while count < y.sum():
            ops.assign(count + 1, count)
        return y, count

    y, count = to_static(function, full_graph=True)(ops.ones([2, 2]))
    assert (y.tolist(), count.item()) == ([[2, 2], [1, 1]], 6)
