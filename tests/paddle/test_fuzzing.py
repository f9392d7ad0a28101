"""Damaged models, checkpoints and slot files load or raise, under a cap on memory and time.

FUZZ_ROUNDS sets how many changes each file gets.
"""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

SAVED = Path(__file__).with_name("saved")
FILES = sorted(
    str(path.relative_to(SAVED))
    for path in SAVED.glob("*/*")
    if path.suffix not in (".expected", ".info")
)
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


def read(path):
    import paddle

    if path.suffix in (".pdparams", ".safetensors"):
        paddle.load(path, safetensors=path.suffix == ".safetensors")
    elif path.suffix == ".slots":
        dataset = paddle.distributed.QueueDataset()
        dataset.init(use_var=[paddle.static.Program().global_block().create_var("x", [-1, 2])])
        dataset.set_filelist([path])
        list(dataset)
    else:
        config = paddle.inference.Config(str(path.parent), path.name.partition(".")[0])
        paddle.inference.create_predictor(config)


def fuzz(path):
    import paddle.inference  # noqa: F401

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


@pytest.mark.parametrize("name", [*FILES, "lines.slots"])
def test_a_damaged_file(name, tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "lines.slots").write_bytes(b"2 1.5 -2\n2 3 4e2\n" * 3)
    done = subprocess.run(
        [sys.executable, __file__, tmp_path / name], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-1500:]


if __name__ == "__main__":
    fuzz(Path(sys.argv[1]))
