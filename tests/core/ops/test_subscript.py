import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from sampan.core import ops, to_tensor

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def numbered(shape):
    return np.arange(np.prod(shape, dtype=int), dtype="float32").reshape(shape)


@st.composite
def subscripts(draw):
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    index = draw(hnp.basic_indices(shape, allow_newaxis=True, max_dims=6))
    if 0 not in shape and draw(st.booleans()):
        index = tuple(
            draw(
                st.integers(-size, size - 1)
                | st.slices(size)
                | st.lists(st.integers(-size, size - 1), min_size=2, max_size=2)
            )
            for size in shape
        )
    return numbered(shape), index


def integers_first(array, index):
    """Return a view and an index of it, which in NumPy mean what ``array[index]`` does here."""
    if not isinstance(index, tuple) or list not in map(type, index):
        return array, index
    integers = tuple(item if isinstance(item, int) else slice(None) for item in index)
    return array[integers], tuple(item for item in index if not isinstance(item, int))


@seeded
@given(subscripts())
def test_reading_and_writing_match_numpy_once_the_integers_are_applied(case):
    array, index = case
    tensor, (view, rest) = to_tensor(array), integers_first(array, index)
    assert_array_equal(tensor[index].numpy(), view[rest], strict=True)
    tensor[index] = view[rest] = -numbered(view[rest].shape)
    assert_array_equal(tensor.numpy(), array)


@seeded
@given(subscripts(), st.randoms())
def test_reshaping_a_view_matches_numpy(case, random):
    array, index = case
    view, expected = to_tensor(array)[index], operator.getitem(*integers_first(array, index))
    order = random.sample(range(view.ndim), view.ndim)
    shape = random.sample([*view.shape, 1], view.ndim + 1)
    assert_array_equal(
        view.transpose(order).reshape(shape), expected.transpose(order).reshape(shape)
    )


def test_an_integer_in_a_0d_tensor_is_applied_first_too():
    x = to_tensor(numbered([1, 2, 4]))
    assert x[to_tensor(0), :, to_tensor([0, 2])].tolist() == [[0, 2], [4, 6]]


def test_a_value_may_overlap_its_target():
    x = to_tensor(numbered([3, 3]))
    x[...] = x.T
    x[1:] = x[:-1]
    assert x.tolist() == [[0, 3, 6], [0, 3, 6], [1, 4, 7]]


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (2, IndexError, r"index 2 is out of range for axis 0 of shape \[2, 3\]"),
        (1 << 70, IndexError, "out of range"),
        (np.s_[:, [0, 1 << 40]], IndexError, "index 1099511627776 is out of range for axis 1"),
        (np.s_[0, 0, 0], IndexError, "3 indices"),
        (np.s_[..., ...], IndexError, "one ellipsis"),
        ([True], IndexError, r"mask of shape \[1\]"),
        (0.5, IndexError, "0.5"),
        ([0.5], IndexError, "dtype float"),
        (np.s_[::0], ValueError, "step"),
        (np.s_[[0, 1], [0, 1, 2]], ValueError, r"\[2\] and \[3\]"),
    ],
)
def test_a_bad_index_is_named_and_changes_nothing(index, error, message):
    x = ops.ones([2, 3])
    with pytest.raises(error, match=message):
        x[index]
    with pytest.raises(error, match=message):
        x[index] = 0
    assert x.tolist() == [[1] * 3] * 2


def test_a_value_that_does_not_fit_is_named():
    with pytest.raises(ValueError, match=r"shape \[2\] cannot be broadcast into the shape \[3\]"):
        ops.ones([2, 3])[0] = [1, 2]
    with pytest.raises(ValueError, match=r"shape \[2, 3\], but the value has shape \[3\]"):
        ops.ones([2, 3]).set_value(np.ones(3, "float32"))


def test_shapes_change_in_place():
    x = to_tensor(numbered([2, 3]))
    assert x.transpose_([1, 0]).unsqueeze_(0).squeeze_().reshape_([1, 6]).flatten_() is x
    assert x.tolist() == [0, 3, 1, 4, 2, 5]
    assert ops.index_put_(x, [to_tensor([0])], to_tensor(9.0)).copy_(x[0]).tolist() == [9] * 6
