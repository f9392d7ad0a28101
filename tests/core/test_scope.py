import numpy as np
import pytest

from sampan.core import DenseTensor, DType, Scope, to_tensor
from sampan.core.places import CPUPlace


def test_a_nested_scope_sees_and_shadows_its_parents_variables():
    outer = Scope()
    weight, inner = outer.var("w"), outer.new_scope()
    assert inner.find_var("w") is weight
    assert inner.var("w") is not weight
    inner.erase(["w"])
    assert (inner.local_var_names(), inner.find_var("b")) == ([], None)


def test_a_dense_tensor_is_allocated_after_it_is_shaped():
    dense = DenseTensor()
    dense._set_dims([2, 3])
    with pytest.raises(ValueError, match="not initialized"):
        np.array(dense)
    dense._alloc_int(CPUPlace())
    dense._set_element(4, 7)
    dense._set_dims([3, 2])
    assert (np.array(dense).tolist(), dense._dtype()) == ([[0, 0], [0, 0], [7, 0]], DType.INT32)


def test_setting_a_tensors_dense_tensor_sets_the_tensor():
    tensor = to_tensor([1.0, 2.0])
    view = tensor[1:]
    tensor.value().get_tensor().set(np.array([3, 4], "float32"), CPUPlace())
    assert view.tolist() == [4]
    tensor.get_tensor().set([[5]], CPUPlace())
    assert (tensor.tolist(), tensor.dtype) == ([[5]], DType.INT64)
