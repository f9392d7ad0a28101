"""The manual's examples run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")]


def code_of(path):
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".py" else "\n".join(re.findall(r"(?s)```python\n(.*?)```", text))


@pytest.mark.parametrize(
    "path",
    [path for path in sorted([*PAGES, *ROOT.glob("docs/examples/*.py")]) if code_of(path)],
    ids=lambda path: str(path.relative_to(ROOT)),
)
def test_example(path, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(code_of(path), encoding="utf-8")
    result = subprocess.run([sys.executable, "-W", "error", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
