import weakref

import numpy as np
import pytest
from sampling import ALL

from sampan.core import to_tensor
from sampan.core.dlpack import from_dlpack, to_dlpack


def test_numpy_and_a_tensor_see_each_others_edits():
    array = np.arange(12.0).reshape(3, 4)
    tensor = from_dlpack(array[::-1, 1::2])
    tensor[0, 0] = -1
    array[0, 3] = -2
    assert array[2, 1] == -1
    assert np.from_dlpack(tensor.T).tolist() == [[-1, 5, 1], [11, 7, -2]]
    assert np.from_dlpack(tensor).ctypes.data == tensor.data_ptr()


@pytest.mark.parametrize("dtype", ALL)
def test_a_capsule_carries_every_dtype_once(dtype):
    original = to_tensor([[0, 1]], dtype)
    capsule = to_dlpack(original)
    shared = from_dlpack(capsule)
    assert (shared.dtype, shared.data_ptr()) == (original.dtype, original.data_ptr())
    with pytest.raises(ValueError, match="used already"):
        from_dlpack(capsule)


def test_borrowed_memory_lives_exactly_as_long_as_its_views():
    array = np.ones(4)
    watcher, view = weakref.ref(array), from_dlpack(array)[1:]
    del array
    assert watcher() is not None
    del view
    assert watcher() is None


def test_overlapping_views_of_borrowed_memory_copy_correctly():
    array = np.arange(6.0)
    from_dlpack(array[1:])[...] = from_dlpack(array[:-1])
    assert array.tolist() == [0, 0, 1, 2, 3, 4]


@pytest.mark.skipif(np.__version__ < "2.1", reason="NumPy exports read-only arrays from 2.1")
def test_read_only_memory_is_copied_or_refused():
    array = np.frombuffer(bytes(8), "float32")
    from_dlpack(array)[0] = 1
    assert array.tolist() == [0, 0]
    with pytest.raises(BufferError, match="read-only"):
        from_dlpack(array, copy=False)


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_booleans_are_shared(shape):
    tensor = from_dlpack(array := np.zeros(shape, bool))
    array[...] = True
    assert (tensor.shape, tensor.tolist()) == (list(shape), array.tolist())


def test_what_cannot_be_shared_is_named():
    with pytest.raises(BufferError, match="32 bits"):
        from_dlpack(np.ones(2, "uint32"))
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(to_tensor([1.0], stop_gradient=False))
    with pytest.raises(TypeError, match="list"):
        from_dlpack([1.0])
