"""Starts jobs whose ranks run a function of ``programs.py``."""

import os
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs.py")


def command(ranks, name, *arguments):
    launch = [sys.executable, "-m", "sampan.distributed.launch", f"--nproc_per_node={ranks}"]
    return [*launch, str(PROGRAMS), name, *map(str, arguments)]


def run(line, **settings):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **settings}
    return subprocess.run(line, capture_output=True, text=True, timeout=120, env=environment)


def succeed(ranks, name, *arguments):
    done = run(command(ranks, name, *arguments))
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout
