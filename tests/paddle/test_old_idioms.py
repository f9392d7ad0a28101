"""What scripts for Paddle 1.8 and 2 lean on."""

import io
import subprocess
import sys
import tarfile

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.dataset import wmt16
from paddle.distributed import fleet
from paddle.fluid.incubate.data_generator import MultiSlotDataGenerator
from paddle.fluid.layers import utils
from sampan.static.static_mode import recording_into


def test_an_array_of_one_element_is_a_number():
    loss = np.array(paddle.full([1], 2.5).numpy())
    assert (float(loss), int(loss.reshape(1, 1)), "%.1f" % loss) == (2.5, 2, "2.5")  # noqa: UP031
    for other in (np.ones(2), np.ones(0), np.array([None])):
        with pytest.raises(TypeError):
            float(other)


def test_a_variable_is_true_unless_it_is_a_condition():
    code = """
from paddle import fluid
mask = fluid.data("mask", [None, 4])
print(bool(mask))
bool(mask > 0)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, "cannot test the truth" in done.stderr) == ("True\n", True)


def test_a_later_script_cannot_branch_on_a_value():
    code = """
import paddle
def show():
    for x in (mask, bias, mask.sum(), flag):
        try:
            print(bool(x), end=" ")
        except TypeError:
            print("refused", end=" ")
paddle.enable_static()
mask, flag = paddle.static.data("mask", [None, 4]), paddle.static.data("flag", [1], "bool")
bias = paddle.nn.Linear(4, 1).bias
show()
import paddle.fluid
show()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["refused"] * 4 + ["True", "True", "refused", "refused"]


def test_the_version_can_be_an_older_one(monkeypatch):
    monkeypatch.setenv("SAMPAN_PADDLE_VERSION", "1.8.5")
    code = "import paddle; print(paddle.__version__, paddle.version.major)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1.8.5 1\n"


def test_fluid_meets_a_range_that_has_1_8_or_the_announced_version():
    for bounds in (["1.6.0"], ["1.7", "1.9"], ["2.0.0"]):
        fluid.require_version(*bounds)
    with pytest.raises(RuntimeError, match=r"from 4\.0"):
        fluid.require_version("4.0")


def test_a_layer_builds_once():
    class Lazy(fluid.dygraph.Layer):
        def _build_once(self, x):
            self.width = len(x)

        def forward(self, x):
            return self.width

    assert [(layer := Lazy())("abc"), layer("a")] == [3, 3]


def test_nests_are_in_the_order_of_their_keys():
    nest = {"b": 1, "a": [2, (3,)]}
    assert utils.flatten(nest) == [2, 3, 1]
    assert utils.map_structure(lambda x, y: x + y, nest, nest) == {"b": 2, "a": [4, (6,)]}
    with pytest.raises(ValueError, match="nests differ"):
        utils.assert_same_structure(nest, {"b": 1, "a": [2]})


def test_readers_and_files_are_divided_among_ranks(monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINER_ID", "1")
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "3")
    batches = paddle.batch(lambda: iter(range(14)), 4 / 2)
    assert list(fluid.contrib.reader.distributed_batch_reader(batches)()) == [[2, 3], [8, 9]]
    assert fleet.util.get_file_shard("abcdefg") == ["d", "e"]


def test_a_data_generator_prints_slots(monkeypatch, capsys):
    class Generator(MultiSlotDataGenerator):
        def generate_sample(self, line):
            return lambda: [[("words", line.split()), ("label", [0.5])]]

    monkeypatch.setattr(sys, "stdin", io.StringIO("7 8\n9\n"))
    Generator().run_from_stdin()
    assert capsys.readouterr().out == "2 7 8 1 0.5\n1 9 1 0.5\n"


def test_wmt16_numbers_the_commonest_words(tmp_path, monkeypatch):
    with tarfile.open(path := tmp_path / "wmt16.tar.gz", "w:gz") as archive:
        (member := tarfile.TarInfo("wmt16/train")).size = len(text := b"a b b\tx y\nc\ty\n")
        archive.addfile(member, io.BytesIO(text))
    monkeypatch.setattr(wmt16, "fetch", lambda: path)
    assert next(wmt16.train(5, 4)()) == ([0, 4, 3, 3, 1], [0, 2, 3], [2, 3, 1])
    assert wmt16.get_dict("de", 4, reverse=True)[3] == "y"


def test_a_vector_feeds_a_column_and_memory_is_estimated():
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program := paddle.static.Program()):
            doubled = paddle.static.data("label", [-1, 1]) * 2
        (fetched,) = paddle.static.Executor().run(program, {"label": np.ones(2, "f")}, [doubled])
    finally:
        paddle.disable_static()
    assert fetched.tolist() == [[2], [2]]
    assert fluid.contrib.memory_usage(program, 512) == (2.1, 2.2, "KB")


def test_a_later_optimizer_keeps_adding_up_its_gradients_in_a_guard():
    with fluid.dygraph.guard():
        old, new = fluid.dygraph.Linear(2, 1), paddle.nn.Linear(2, 1)
        optimizer = paddle.optimizer.SGD(1.0, new.parameters())
        for _ in range(3):
            (old(paddle.ones([1, 2])) + new(paddle.ones([1, 2]))).backward()
        optimizer.step()
        assert (old.bias.grad.tolist(), new.bias.tolist()) == ([1], [-3])


def test_sequences_of_two_dtypes_are_not_joined():
    with recording_into(fluid.Program()):
        parts = [fluid.data(dtype, [None, 2], dtype, 1) for dtype in ("float32", "int64")]
        with pytest.raises(TypeError, match=r"\['float32', 'int64'\], but must be one dtype"):
            fluid.layers.sequence_concat(parts)
