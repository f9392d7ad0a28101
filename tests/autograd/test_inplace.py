import pytest

from sampan.autograd import grad
from sampan.core import no_grad, ops, to_tensor


def leaf(*values):
    return to_tensor(values, "float32", stop_gradient=False)


def test_editing_a_saved_input_raises():
    hidden = leaf(1, 2) * 2
    square = hidden * hidden
    hidden.add_(hidden)
    with pytest.raises(RuntimeError, match=r"multiply: .* inplace operation has modified"):
        square.backward()


def test_editing_a_saved_output_through_a_view_raises():
    output = leaf(1, 2).exp()
    output.detach()[1:].zero_()
    with pytest.raises(RuntimeError, match="exp: the gradient needs its output"):
        output.backward()


def test_an_edit_is_differentiated_with_the_old_values():
    x, w = leaf(2), leaf(5)
    hidden = x * 1
    hidden.multiply_(w).multiply_(hidden)
    assert [g.item() for g in grad(hidden, [x, w])] == [100, 40]


def test_a_constant_takes_gradients_once_a_view_of_it_is_written():
    w, table = leaf(3), ops.zeros([2, 2])
    column = table[:, 1]
    table[0][1] = w * w
    assert grad(table.sum() + column.sum(), w)[0].item() == 12


def test_a_leaf_is_edited_only_under_no_grad():
    x = leaf(1, 2)
    with pytest.raises(ValueError, match="leaf tensor"):
        x[0] = 7
    with no_grad():
        x[0] = 7
    assert (x.tolist(), x.is_leaf, x.stop_gradient) == ([7, 2], True, False)


def test_a_leaf_stays_one_when_a_view_of_it_is_edited():
    x = leaf(1, 2)
    x[:1].scale_(2)
    (x * x).backward()
    assert (x.is_leaf, x.grad.tolist()) == (True, [4, 4])


@pytest.mark.parametrize("write", ["set_value", "copy_"])
def test_after_an_unrecorded_write_backward_reads_the_new_values(write):
    x, weight = leaf(1, 1), leaf(2, 3)
    y = x * weight
    getattr(weight, write)(to_tensor([7.0, 8.0]))
    y.backward()
    assert (x.grad.tolist(), weight.grad.tolist()) == ([7, 8], [1, 1])


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (lambda x: x.diagonal(), [0, 1, 1, 11]),
        (lambda x: x.flatten().unfold(0, 1, 3), [0, 1, 1, 11]),
        (lambda x: x[1].as_strided([2], [2], 4), [1, 0, 1, 11]),
        (lambda x: ops.as_complex(x).imag(), [1, 0, 1, 11]),
    ],
)
def test_a_write_through_any_view_enters_its_sources_history(view, expected):
    x = leaf(1, 2, 3, 4)
    source = x.reshape([2, 2]) * 1
    earlier = view(source)
    view(source)[0] = 0
    (source.sum() + 10 * earlier.sum()).backward()
    assert x.grad.tolist() == expected


def test_a_recorded_edit_of_overlapping_windows_is_refused():
    source = leaf(1, 2, 3) * 1
    with pytest.raises(ValueError, match="overlap"):
        source.unfold(0, 2, 1)[0] = 0
    assert source.tolist() == [1, 2, 3]


def test_a_result_that_does_not_fit_changes_nothing():
    x = to_tensor([1, 2])
    with pytest.raises(TypeError, match="float32"):
        x.add_(to_tensor(0.5))
    with pytest.raises(ValueError, match=r"\[3, 2\]"):
        x.add_(ops.ones([3, 2], "int64"))
    assert x.tolist() == [1, 2]


SURVIVORS = {
    "expm1": ops.expm1,
    "tan": ops.tan,
    "sign": lambda x: ops.sign(x * (1 + 1j) + 1).abs() + ops.sign(x) * 1,
    "var": lambda x: ops.var(x, 0, keepdim=True),
    "power": lambda x: 2**x,
}
EDITS = {
    "op": lambda x: x.scale_(3),
    "item": lambda x: x.__setitem__(0, 5),
    "view": lambda x: x.detach()[:1].zero_(),
    "twice": lambda x: x.add_(to_tensor(1.0)).scale_(2),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("function", SURVIVORS.values(), ids=SURVIVORS)
def test_a_rule_that_survives_edits_reads_the_old_values(function, edit):
    def derivatives(edit):
        x = leaf(0.5, -1, 0.25)
        hidden = x * 1
        output = function(hidden)
        loss = output.sum() + (x * x).sum()
        edit(hidden)
        edit(output)
        (first,) = grad(loss, x, create_graph=True)
        return first.tolist(), grad(first[0], x)[0].tolist()

    assert derivatives(edit) == derivatives(lambda _: None)


def test_a_surviving_rule_does_not_excuse_another_that_kept_the_tensor():
    hidden = leaf(1, 2) * 1
    loss = hidden.expm1() + hidden.sin()
    hidden.scale_(2)
    with pytest.raises(RuntimeError, match=r"sin: .* inplace operation has modified"):
        loss.backward()
