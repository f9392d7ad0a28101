import json
import os
import signal
import threading

import pytest

import paddle
from paddle import inference, nn
from paddle.static import InputSpec
from sampan.inference import saved_model

X = paddle.ones([1, 1])


def export(prefix, scale):
    """Save a model whose result is 0 only if its program and its weights are of one save."""

    class Cancelling(nn.Linear):
        def forward(self, x):
            return super().forward(x) - scale

    layer = Cancelling(1, 1, nn.initializer.Constant(scale))
    paddle.jit.save(layer, str(prefix), [InputSpec([1, 1])])


def predict(prefix):
    config = inference.Config(f"{prefix}.pdmodel", f"{prefix}.pdiparams")
    return inference.create_predictor(config).run([X])[0]


@pytest.mark.parametrize("run", [predict, lambda prefix: paddle.jit.load(str(prefix))(X)])
def test_a_load_that_a_save_overtakes_gets_one_version(tmp_path, monkeypatch, run):
    export(prefix := tmp_path / "net", 1)
    read_weights = saved_model.read_weights

    def overtaken(*arguments):
        monkeypatch.undo()
        export(prefix, 2)
        return read_weights(*arguments)

    monkeypatch.setattr(saved_model, "read_weights", overtaken)
    assert run(prefix).item() == 0


def test_a_json_file_that_is_no_program_stays(tmp_path):
    (labels := tmp_path / "net.json").write_text(json.dumps({"labels": ["cat"]}))
    with pytest.warns(UserWarning, match="net.json is no program"):
        export(tmp_path / "net", 1)
    assert paddle.jit.load(str(tmp_path / "net"))(X).item() == 0
    assert json.loads(labels.read_text()) == {"labels": ["cat"]}


@pytest.mark.parametrize("size", [0, 5, 100])
def test_a_damaged_program_is_replaced(tmp_path, size):
    export(tmp_path / "net", 1)
    (program := tmp_path / "net.json").write_bytes(program.read_bytes()[:size])
    export(tmp_path / "net", 2)
    assert paddle.jit.load(str(program))(X).item() == 0


def test_saving_weights_alone_keeps_the_optimizers_file(tmp_path):
    trained = paddle.Model(net := nn.Linear(1, 1))
    trained.prepare(paddle.optimizer.Adam(parameters=net.parameters()), nn.MSELoss())
    trained.train_batch([X], [X])
    trained.save(str(tmp_path / "net"))
    before = (tmp_path / "net.pdopt").read_bytes()
    paddle.Model(net).save(str(tmp_path / "net"))
    assert (tmp_path / "net.pdopt").read_bytes() == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_a_clone_serves_can_predict(tmp_path):
    paddle.jit.save(nn.Linear(64, 64), str(tmp_path / "net"), [InputSpec([None, 64])])
    first = inference.create_predictor(inference.Config(str(tmp_path)))
    clone, done = first.clone(), threading.Event()

    def serve():
        while not done.is_set():
            for rows in (1, 32):
                clone.run([paddle.ones([rows, 64])])

    (thread := threading.Thread(target=serve)).start()
    try:
        for _ in range(30):
            if (child := os.fork()) == 0:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                os._exit(first.run([paddle.ones([16, 64])])[0].shape != [16, 64])
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        thread.join()
