"""Damaged checkpoints and slot files load or raise."""

import shutil
import sys
from pathlib import Path

import pytest
from fuzzing import fuzz, fuzz_apart
from model_files import SAVED

import paddle

FILES = sorted(str(path.relative_to(SAVED)) for path in SAVED.glob("*/state.*"))


def read(path):
    if path.suffix == ".slots":
        dataset = paddle.distributed.QueueDataset()
        dataset.init(use_var=[paddle.static.Program().global_block().create_var("x", [-1, 2])])
        dataset.set_filelist([path])
        list(dataset)
    else:
        paddle.load(path, safetensors=path.suffix == ".safetensors")


@pytest.mark.parametrize("name", [*FILES, "lines.slots"])
def test_a_damaged_file(name, tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "lines.slots").write_bytes(b"2 1.5 -2\n2 3 4e2\n" * 3)
    fuzz_apart(__file__, tmp_path / name)


if __name__ == "__main__":
    fuzz(Path(sys.argv[1]), read)
