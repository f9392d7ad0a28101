"""C++ operators compute, and their faults are exceptions."""

import pytest

from sampan.core import flags, ops, to_tensor
from sampan.extension import _abi

SETTINGS = [True, -3, 0.5, 0.1, 2**40, "né", [1, 2], [2.5], [], ["a", "b"]]


def test_attributes_of_every_type(operators):
    seen = operators.settings(ops.ones([1]), *SETTINGS)
    assert seen.tolist() == [1, -3, 0.5, 0.1, 2**40, 3, 2, 2.5, 0, ord("b")]


@pytest.mark.parametrize(
    ("value", "error"), [(1.5, TypeError), ([1], TypeError), (2**31, OverflowError)]
)
def test_a_wrong_attribute_is_named(operators, value, error):
    with pytest.raises(error, match="settings: i is"):
        operators.settings(ops.ones([1]), True, value, *SETTINGS[2:])


def test_vector_and_optional_inputs(operators):
    parts = [to_tensor([[1.0, 2]]), to_tensor([[3.0, 5], [4, 6]]).T]
    assert [x.tolist() for x in operators.join(parts, None)] == [[[1, 2], [3, 4], [5, 6]], 2]
    assert operators.join(parts=parts[:1], factor=to_tensor(2.0))[0].tolist() == [[2, 4]]


def test_an_in_place_input_is_edited(operators):
    x = to_tensor([1, 2, 3, 4])
    view = x[::2]
    assert operators.add_to(view, to_tensor([10, 20])) is view
    assert x.tolist() == [21, 2, 43, 4]
    with pytest.raises(RuntimeError, match="add_to is not implemented for data type `bool`"):
        operators.add_to(x > 0, x > 0)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("throw", r"The cause is 7 .*operators\.cc:\d+"),
        ("odd", "no std::exception"),
        ("read", "holds float32, but its data is read as float64"),
        ("count", "returned 2 tensors, but must return 1"),
        ("shape", r"is float32\[9\], but should be float32\[2\]"),
        ("dtype", r"is int64\[2\]"),
        ("empty", "without data"),
        ("host", r"matmul: .*\[9\]"),
    ],
)
def test_a_fault_names_the_op(operators, how, message):
    with pytest.raises((RuntimeError, ValueError), match=f"faulty: .*{message}"):
        operators.faulty(ops.ones([2]), how)


def test_results_share_no_memory_and_nothing_leaks(operators):
    x = ops.ones([2])
    operators.faulty(x, "kept").zero_()
    lent = len(_abi._lent)
    operators.faulty(x, "same").zero_()
    assert operators.faulty(x, "kept").tolist() == x.tolist() == [1, 1]
    assert len(_abi._lent) == lent


def test_the_nan_check_names_the_op(operators):
    flags.set_flags({"FLAGS_check_nan_inf": True})
    try:
        with pytest.raises(RuntimeError, match=r"faulty.*2 NaN"):
            operators.faulty(ops.ones([2]), "nan")
    finally:
        flags.set_flags({"FLAGS_check_nan_inf": False})
