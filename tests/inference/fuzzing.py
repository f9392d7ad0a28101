"""Damages a file in many ways, and reads it each time under a cap on memory and time.

FUZZ_ROUNDS sets how many changes each file gets.
"""

import os
import re
import resource
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))
SECONDS, BYTES = 10, 3 << 30
NUMBERS = [
    b"0",
    b"-1",
    b"-7",
    b"99",
    b"4294967296",
    b"9223372036854775807",
    b"1e99",
    b"[]",
    b"null",
]


def changed(data, rng):
    at, kind = rng.integers(len(data)), rng.integers(5)
    if kind < 2 and data[:1] in b"{2":
        start, end = rng.choice([found.span() for found in re.finditer(rb"-?\d+", data)])
        return data[:start] + NUMBERS[rng.integers(len(NUMBERS))] + data[end:]
    middles = [bytes([data[at] ^ 1 << rng.integers(8)]), rng.bytes(1), b"\xff\xff\xff\x7f", b""]
    return (
        data[:at]
        if kind == 4
        else data[:at] + middles[kind] + data[at + max(len(middles[kind]), 1) :]
    )


def fuzz(path, read):
    data, rng = path.read_bytes(), np.random.default_rng(0)
    read(path)
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + BYTES,) * 2)
    warnings.simplefilter("ignore")
    for _ in range(ROUNDS):
        path.write_bytes(changed(data, rng))
        signal.alarm(SECONDS)
        try:
            read(path)
        except (ValueError, NotImplementedError, MemoryError, FileNotFoundError) as error:
            if not str(error):
                raise


def fuzz_apart(script, path):
    """Run a script that calls `fuzz` in a process of its own."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, script, path]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[-1500:]
