"""The allow-list names modules by text, so a move can leave it behind."""

import sys
from pathlib import Path

import pytest

from sampan import nn
from sampan.core import Tensor, fft, linalg, ops, signal
from sampan.jit import StaticFunction
from sampan.jit.guards import purity
from sampan.nn import functional

# The list also names packages that jit does not need, and that may not be installed.
SOURCES = list((Path(__file__).parents[2] / "packages").glob("*/src"))


@pytest.mark.parametrize("name", sorted(purity.LISTED_MODULES - sys.stdlib_module_names))
def test_a_listed_module_exists(name):
    paths = [root.joinpath(*name.split(".")) for root in SOURCES]
    files = [file for p in paths for file in (p / "__init__.py", *p.parent.glob(f"{p.name}.py*"))]
    assert any(file.is_file() for file in files)


@pytest.mark.parametrize("module", [ops, linalg, fft, signal, functional])
def test_public_functions_are_listed(module):
    members = {name: getattr(module, name) for name in module.__all__}
    unlisted = [
        name
        for name, x in members.items()
        if not (purity.is_pure(x) or purity.is_trusted(purity.module_of(x)))
    ]
    assert unlisted == []


def test_layers_are_listed():
    public = [getattr(nn, name) for name in nn.__all__]
    layers = [x for x in public if isinstance(x, type) and issubclass(x, nn.Layer)]
    bases = {base for layer in layers for base in layer.__mro__ if not purity.is_inert_base(base)}
    assert len(bases) > 100
    assert [base for base in bases if not purity.is_trusted(base.__module__)] == []


def test_converted_functions_are_recognized():
    assert StaticFunction.__module__ == purity.STATIC_FUNCTION_MODULE


@pytest.mark.parametrize("name", ["grad", "backward", "register_hook", "data_ptr", "name"])
def test_what_a_graph_cannot_repeat_is_not_listed(name):
    assert hasattr(Tensor, name)
    assert not purity.is_allowed_attribute(name)
