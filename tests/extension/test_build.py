"""Builds are cached by content, survive races, and can be packaged."""

import subprocess
import sys

import pytest

from sampan.core import ops
from sampan.extension import BuildError, _abi, load, open_library

SOURCE = """
#include "paddle/extension.h"
#include "a factor.h"
std::vector<paddle::Tensor> Times(const paddle::Tensor& x) { return {x * kFactor}; }
PD_BUILD_OP(times).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Times));
"""
LOAD = "from sampan.extension import load; load('m', ['op.cc'], ['-O0'], build_directory='cache')"
SETUP = """
from sampan.extension.packaging import CppExtension, setup
setup(name="packaged", ext_modules=CppExtension(["op.cc"], extra_compile_args={"cxx": ["-O0"]}))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "op.cc").write_text(SOURCE)
    (tmp_path / "a factor.h").write_text("constexpr int kFactor = 2;")
    return tmp_path


def loaded():
    return load("m", ["op.cc"], ["-O0"], build_directory="cache", verbose=True)


def test_racing_builds_fill_a_cache_that_follows_the_headers(folder, capsys, monkeypatch):
    racers = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    assert (loaded().times(ops.ones([])).item(), capsys.readouterr().out) == (2, "")
    (folder / "a factor.h").write_text("constexpr int kFactor = 3;")
    module = loaded()
    assert module.times(ops.ones([])).item() == 3
    assert "op.cc" in capsys.readouterr().out
    monkeypatch.setattr(_abi, "ABI_VERSION", 2)
    with pytest.raises(ImportError, match="for version 1 of the ABI"):
        open_library(module.__file__)


def test_a_terminal_shows_the_build(folder, terminal):
    (folder / "op.cc").write_text("int f() { return undeclared_name; }")
    screen = terminal()
    with pytest.raises(BuildError):
        loaded()
    assert "Compiling m:" in screen.getvalue()


def test_a_compile_error_shows_the_message(folder, monkeypatch):
    (folder / "op.cc").write_text("int f() { return undeclared_name; }")
    with pytest.raises(BuildError, match=r"op\.cc:1.*undeclared_name"):
        loaded()
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(BuildError, match="no-such-compiler"):
        loaded()


def test_setup_makes_a_package(folder):
    (folder / "setup.py").write_text(SETUP)
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--target", "site", "."], check=True)
    code = "import packaged, sampan.core as c; assert packaged.times(c.to_tensor(4)).item() == 8"
    subprocess.run([sys.executable, "-c", code], cwd=folder / "site", check=True)
