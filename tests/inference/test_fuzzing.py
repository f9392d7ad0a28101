"""Damaged programs and weights load or raise."""

import shutil
import sys
from pathlib import Path

import pytest
from fuzzing import fuzz, fuzz_apart
from model_files import SAVED, predictor_of

from sampan.core.dispatch.op import Array, op
from sampan.core.dispatch.shape_inference import same_as_first

PROGRAMS = (".json", ".pdmodel")
FILES = sorted(
    str(path.relative_to(SAVED))
    for path in SAVED.glob("*/*")
    if path.suffix in (*PROGRAMS, ".pdiparams")
)


def define_custom_ops():
    """The models named ``custom`` need these, as they need a user's own before they load."""

    def scaled_power(xp, x: Array, factor: float, power: int):
        return factor * x**power

    def leaky(xp, x0: Array, a0: float):
        return xp.maximum(x0, a0 * x0)

    for body, namespace in [(scaled_power, "python_op"), (leaky, "custom_op")]:
        body.__name__ = f"{namespace}.{body.__name__}"
        op(infer=same_as_first)(body)


def read(path):
    predictor_of(path if path.suffix in PROGRAMS else path.with_suffix(""))


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file(name, tmp_path):
    shutil.copytree((SAVED / name).parent, tmp_path, dirs_exist_ok=True)
    fuzz_apart(__file__, tmp_path / Path(name).name)


if __name__ == "__main__":
    define_custom_ops()
    fuzz(Path(sys.argv[1]), read)
