import importlib
import subprocess
import sys

import paddle
from paddle import _module_paths


def test_every_row_imports_and_gives_the_public_object():
    for path in _module_paths._table():
        names = _module_paths.names_in(path)
        module = importlib.import_module(path)
        for name, (home, original) in names.items():
            assert getattr(module, name) is getattr(importlib.import_module(home), original), path


def test_a_path_is_reached_by_attributes_and_by_imports():
    from paddle.nn.layer.norm import Layer, _BatchNormBase

    assert paddle.tensor.manipulation.concat is paddle.concat
    assert paddle.nn.loss.MarginRankingLoss is paddle.nn.MarginRankingLoss
    assert isinstance(paddle.nn.BatchNorm2D(2), _BatchNormBase)
    assert Layer is paddle.nn.Layer


def test_a_star_import_brings_only_the_modules_own_names():
    names = {}
    exec("from paddle.tensor.manipulation import *", names)
    assert "concat" in names
    assert "sum" not in names


def test_a_module_does_not_replace_the_function_of_its_name():
    code = """
import paddle
assert paddle._module_paths._table.cache_info().misses == 0, "import paddle read the table"
from paddle.tensor.einsum import einsum
from paddle.distributed.spawn import spawn
assert paddle.tensor.einsum is einsum and paddle.distributed.spawn is spawn
assert paddle.tensor([1]).tolist() == [1]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_layer_is_found_in_the_dict_of_its_module():
    code = "import paddle; assert vars(paddle.nn.layer.activation)['ReLU'] is paddle.nn.ReLU"
    subprocess.run([sys.executable, "-c", code], check=True)
