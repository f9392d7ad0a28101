"""Type checkers see the true signatures through ``import paddle``."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RIGHT = """
import paddle
import paddle.nn.functional as F

x = paddle.ones([2, 3], dtype=paddle.float32)
rows: int = x.T.shape[0]
y: paddle.Tensor = paddle.add(x, 1, name="y").tanh().sum(axis=0, keepdim=True) @ -x.mT
z: paddle.Tensor = F.relu(paddle.exp(x)).add_(x)[0].astype("float64")
paddle.linalg.det(x @ x.t()).clone().backward()
layer = paddle.nn.Linear(3, 1)
paddle.optimizer.SGD(0.1, parameters=layer.parameters()).step()
paddle.Model(layer), paddle.io.DataLoader


class Net(paddle.nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = paddle.nn.LayerList([layer])
        self.register_buffer("mask", x)
        self.mask.sum()


rate = paddle.optimizer.lr.StepDecay(0.1, 2)
paddle.optimizer.Adam(rate, parameters=Net().parameters(), grad_clip=paddle.nn.ClipGradByNorm(1))
paddle.fluid.CPUPlace(), paddle.static.load_inference_model, paddle.vision.transforms.Resize(2)
"""
WRONG = [
    "x.no_such_method()",
    "x.sum(axes=0)",
    "x.matmul()",
    "x.exp(x, x)",
    "count: int = x.abs()",
    "paddle.no_such_function(x)",
    "paddle.tanh('text')",
    "paddle.concat([x], axis='first')",
    "F.relu(x, 1.0)",
    "F.no_such_function(x)",
    "paddle.nn.Linaer(3, 1)",
    "paddle.nn.Linear('3', 1)",
    "paddle.optimizer.Adamm",
    "paddle.io.DataLoder",
]


def test_the_stubs_are_up_to_date():
    subprocess.run([sys.executable, ROOT / ".ci/stubs.py", "--check"], check=True)


def test_mypy_accepts_a_right_program_and_finds_each_wrong_line(tmp_path):
    subprocess.run([sys.executable, "-c", RIGHT], check=True)
    (tmp_path / "program.py").write_text(RIGHT + "\n".join(WRONG))
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    lines = {int(number) for number in re.findall(r"(?m)^program.py:(\d+): error", report)}
    assert lines == {RIGHT.count("\n") + 1 + index for index in range(len(WRONG))}, report
