"""The manual's examples run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")]
# These need data or weights from elsewhere.
FETCHING = {"fashion_mnist.py", "gpt2.py"}
EXAMPLES = [path for path in ROOT.glob("docs/examples/*.py") if path.name not in FETCHING]


def code_of(path):
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".py" else "\n".join(re.findall(r"(?s)```python\n(.*?)```", text))


@pytest.mark.parametrize(
    "path",
    [path for path in sorted([*PAGES, *EXAMPLES]) if code_of(path)],
    ids=lambda path: str(path.relative_to(ROOT)),
)
def test_example(path, tmp_path):
    script = path if path.suffix == ".py" else tmp_path / "example.py"
    if script is not path:
        script.write_text(code_of(path), encoding="utf-8")
    environment = {**os.environ, "PADDLE_EXTENSION_DIR": str(tmp_path)}
    command = [sys.executable, "-W", "error", script]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stderr


def test_the_fashion_example_learns_images_of_its_format(tmp_path):
    labels = np.arange(2560, dtype="uint8") % 10
    images = np.where(np.arange(28)[:, None] // 2 == labels[:, None, None], 255, np.zeros(28))
    for kind, array in {"images-idx3": images.astype("uint8"), "labels-idx1": labels}.items():
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        for stem in ("train", "t10k"):
            (tmp_path / f"{stem}-{kind}-ubyte.gz").write_bytes(header + array.tobytes())
    command = [sys.executable, ROOT / "docs/examples/fashion_mnist.py", tmp_path]
    assert "accuracy 100.0%" in subprocess.check_output(command, text=True)
