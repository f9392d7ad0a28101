"""Helpers that build scripts import."""

import os
import shlex
import subprocess
import sys
from types import ModuleType

from paddle import _lazy
from sampan.extension import get_build_directory, open_library

__all__ = ["get_build_directory", "run_cmd"]


def run_cmd(command: str, verbose: bool = False) -> int:
    """Run a shell command, showing its output if ``verbose``, and raise if it fails."""
    return subprocess.check_call(
        command, shell=True, stdout=None if verbose else subprocess.DEVNULL
    )


def _jit_compile(file_path: str, verbose: bool = False) -> None:
    """Run the build of a ``setup.py``, in its folder."""
    folder, script = os.path.split(os.path.abspath(file_path))
    run_cmd(f"cd {shlex.quote(folder)} && {shlex.join([sys.executable, script, 'build'])}", verbose)


def _import_module_from_library(
    module_name: str, build_directory: str, verbose: bool = False
) -> ModuleType:
    path = os.path.join(build_directory, f"{module_name}.so")
    if verbose:
        print(f"Loading {path}.")
    return open_library(path, module_name)


__getattr__, __dir__ = _lazy.attach(__name__)
