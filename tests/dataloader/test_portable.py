"""The loader, the allocator and the thread pool work without what only Linux has."""

import os
import subprocess
import sys

PROGRAM = """
import os
for name in ("memfd_create", "posix_fallocate", "sched_getaffinity", "fork"):
    vars(os).pop(name, None)

import numpy as np
from sampan import kernels
from sampan.dataloader import DataLoader

class Pictures:
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return np.full(100_000, index, "float32")

if __name__ == "__main__":
    assert "amx" not in kernels.supported_instruction_sets()
    print([(2 * x).mean().item() for x in DataLoader(Pictures(), batch_size=2, num_workers=1)])
    kernels.empty_cache()
"""


def test_the_portable_paths(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    variables = os.environ | {"SAMPAN_PORTABLE": "1", "OMP_NUM_THREADS": ""}
    command = [sys.executable, "-W", "error", tmp_path / "train.py"]
    assert subprocess.check_output(command, env=variables, text=True) == "[1.0, 5.0, 9.0]\n"
