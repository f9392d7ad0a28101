"""Scripts in Paddle 1.8's style, with no mode switch, give the losses that 1.8.5 gives.

Beside each script is a ``.txt`` file with what it printed under Paddle 1.8.5.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPTS = sorted((Path(__file__).parent / "fluid_scripts").glob("[!_]*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_losses_match(script):
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    expected = np.loadtxt(script.with_suffix(".txt"))
    assert len(expected) >= 10
    np.testing.assert_allclose(np.loadtxt(result.stdout.splitlines()), expected, rtol=1e-3)
