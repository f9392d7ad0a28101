"""Helpers that build scripts import."""

import subprocess

from sampan.extension import get_build_directory

__all__ = ["get_build_directory", "run_cmd"]


def run_cmd(command: str, verbose: bool = False) -> int:
    """Run a shell command, showing its output if ``verbose``, and raise if it fails."""
    return subprocess.check_call(
        command, shell=True, stdout=None if verbose else subprocess.DEVNULL
    )
