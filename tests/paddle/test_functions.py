"""The public functions behave as Python's do, whether an op or a wrapper stands behind them."""

import copy
import inspect
import pickle
import pydoc
import subprocess
import sys
import types

import pytest

import paddle
from sampan.core.dispatch.op import registered_ops


@pytest.mark.parametrize("module", [paddle.tensor, paddle.nn.functional, paddle.linalg, paddle.fft])
def test_every_function_can_be_inspected_and_pickled(module):
    for name in module.__all__:
        if not inspect.isclass(function := getattr(module, name)):
            assert inspect.isfunction(function), name
            assert "xp" not in inspect.signature(function).parameters, name
            assert pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function, name


def test_help_and_the_source_show_an_op_as_a_function():
    text = pydoc.render_doc(paddle.add, renderer=pydoc.plaintext)
    assert "function add in module" in text
    assert "add(x, y, name=None)\n    Return ``x + y``." in text
    assert "def add(" in inspect.getsource(paddle.add)


def test_an_ops_code_agrees_with_its_signature():
    for op in registered_ops().values():
        assert op.__code__.co_varnames == tuple(inspect.signature(op).parameters)
    f = paddle.matmul
    twin = types.FunctionType(f.__code__, f.__globals__, "twin", f.__defaults__, f.__closure__)
    assert twin(paddle.ones([1, 3]), paddle.ones([1, 3]), transpose_y=True).tolist() == [[3]]


def test_ops_and_plain_functions_take_keyword_aliases():
    x, out = paddle.ones([2, 3]), paddle.zeros([2, 3])
    assert paddle.add(input=x, other=x, out=out) is out
    assert paddle.sum(input=out, dim=1).tolist() == [6, 6]
    with pytest.raises(TypeError, match="unexpected keyword argument 'dim'"):
        paddle.add(x, x, dim=1)


@pytest.mark.parametrize(
    "layer", ["nn.Linear", "vision.models.LeNet", "jit.TranslatedLayer", "fluid.dygraph.Linear"]
)
def test_layers_from_any_module_have_pytorchs_method_names(layer):
    subprocess.run([sys.executable, "-c", f"import paddle; paddle.{layer}.zero_grad"], check=True)


@pytest.mark.parametrize(
    ("layout", "wanted"),
    [
        ({}, [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]),
        ({"shape": [2, 2]}, [[0, 1], [2, 3]]),
        ({"shape": [2, 2], "stride": [4, 2], "offset": 4}, [[1, 3], [5, 7]]),
        ({"stride": [1, 3]}, [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11]]),
        ({"shape": []}, 0),
    ],
)
def test_set_shares_the_memory_of_its_source(layout, wanted):
    x, source = paddle.ones([2, 2]), paddle.arange(12.0).reshape([3, 4])
    row, source.stop_gradient = x[0], False
    assert x.set_(source, **layout) is x
    assert (x.tolist(), x.stop_gradient, row.tolist()) == (wanted, True, [1, 1])
    source.detach().add_(paddle.ones([1]))
    assert (x - 1).tolist() == wanted
    assert x.set_().shape == [0]


def test_set_refuses_what_it_cannot_view():
    x = paddle.ones([2])
    with pytest.raises(ValueError, match=r"set_: .* out of range for memory of 3"):
        x.set_(paddle.ones([3]), [2, 2])
    with pytest.raises(ValueError, match="float32, not int64"):
        x.set_(paddle.arange(3))
    x.stop_gradient = False
    with pytest.raises(ValueError, match="leaf"):
        x.set_(paddle.ones([3]))
    assert x.tolist() == [1, 1]
