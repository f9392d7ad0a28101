import importlib
import importlib.util
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import paddle

MODULES = [found.name for found in pkgutil.walk_packages(paddle.__path__, "paddle.")]


def run_python(code, folder=None):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=folder)


@pytest.mark.parametrize("name", [name for name in MODULES if "._" not in name])
def test_every_module_is_reachable_and_has_what_it_exports(name):
    module = importlib.import_module(name)
    # As in Paddle, a function may hide the module of its name.
    assert eval(name) in (module, vars(module).get(name.rpartition(".")[2]))
    assert [
        export for export in getattr(module, "__all__", ()) if not hasattr(module, export)
    ] == []


def test_importing_leaves_the_heavy_modules_unloaded():
    heavy = ["ml_dtypes", "sampan.nn", "sampan.optimizer", "tqdm"]
    heavy += ["numpy.random"] * (np.__version__ >= "2")  # NumPy 1 imports it by itself.
    code = (
        f"import sys, paddle; paddle.ones([2]) + 1; print([m for m in {heavy} if m in sys.modules])"
    )
    assert run_python(code).stdout == "[]\n"


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(paddle, "no_such_name")
    assert {"nn", "ParamAttr", "matmul"} <= set(dir(paddle))


ABSENT = """XPUPlace
callbacks.WandbCallback
dataset.voc2012
fluid.contrib.slim fluid.optimizer.DGCMomentumOptimizer"""


@pytest.mark.parametrize("name", ABSENT.split())
def test_what_is_left_out_says_so(name):
    parent, _, last = f"paddle.{name}".rpartition(".")
    message = rf"Sampan does not offer paddle\.{name}\. docs/compatibility\.md"
    assert not hasattr(importlib.import_module(parent), last)
    with pytest.raises(AttributeError, match=message):
        eval(f"paddle.{name}")
    with pytest.raises(ImportError, match=last):
        exec(f"from {parent} import {last}")


def test_a_module_that_is_left_out_can_be_probed():
    assert importlib.util.find_spec("paddle.no_such_module") is None
    with pytest.raises(ModuleNotFoundError, match=r"paddle\.tensor\.no_such_module"):
        exec("import paddle.tensor.no_such_module")


def test_tensor_is_a_module_and_a_function():
    x = paddle.tensor([1, 2], dtype=paddle.float32, requires_grad=True)
    paddle.tensor.sum(x * x).backward()
    assert x.grad.tolist() == [2, 4]


def test_a_real_paddle_in_the_same_folder_is_named(tmp_path):
    shutil.copytree(Path(paddle.__file__).parent, tmp_path / "paddle")
    (tmp_path / "paddlepaddle-3.3.1+sampan.dist-info").mkdir()
    assert run_python("import paddle", tmp_path).returncode == 0
    (tmp_path / "paddlepaddle_gpu-3.3.1.dist-info").mkdir()
    assert "pip uninstall paddlepaddle-gpu" in run_python("import paddle", tmp_path).stderr
