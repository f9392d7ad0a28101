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


def test_saving_weights_alone_keeps_the_optimizers_file(tmp_path):
    trained = paddle.Model(net := nn.Linear(1, 1))
    trained.prepare(paddle.optimizer.Adam(parameters=net.parameters()), nn.MSELoss())
    trained.train_batch([X], [X])
    trained.save(str(tmp_path / "net"))
    before = (tmp_path / "net.pdopt").read_bytes()
    paddle.Model(net).save(str(tmp_path / "net"))
    assert (tmp_path / "net.pdopt").read_bytes() == before
