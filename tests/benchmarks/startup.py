"""Measures import time against NumPy's, and the size of the installed files."""

import importlib.metadata
import statistics
import subprocess
import sys

PROGRAMS = {"numpy": "import numpy", "paddle": "import paddle; paddle.ones([2]) + 1"}
ROUNDS = 21


def seconds(program):
    """Time ``program`` inside a new interpreter, leaving out the interpreter's own start."""
    timed = f"import time; t = time.perf_counter(); {program}; print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", timed]))


def main():
    rounds = [[seconds(program) for program in PROGRAMS.values()] for _ in range(ROUNDS)]
    numpy, paddle = map(statistics.median, zip(*rounds, strict=True))
    print(f"import paddle and one op: {paddle * 1e3:.0f} ms, {paddle / numpy:.2f}x import numpy")

    ours = [d for d in importlib.metadata.distributions() if d.name.split("-")[0] == "sampan"]
    size = sum(file.locate().stat().st_size for each in ours for file in each.files)
    print(f"installed without dependencies: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
