import numpy as np
import onnxruntime
import pytest

import paddle
from paddle import nn
from paddle.static import InputSpec


class Reader(nn.Layer):
    """A layer with batch norm, dropout, an LSTM, attention, a branch and a loop."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(1, 8, 3, padding=1), nn.BatchNorm2D(8), nn.Dropout())
        self.lstm = nn.LSTM(8, 4, direction="bidirect")
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16)

    def forward(self, image):
        print("traced")
        x = self.encoder(self.lstm(self.stem(image).mean(2).transpose([0, 2, 1]))[0])
        if image.mean() > 0:
            x = -x
        rows = []
        for at in range(paddle.shape(x)[1]):
            rows.append(x[:, at] * 2)
        return paddle.stack(rows, 1), x.argmax(-1)


def run(path, **feed):
    return onnxruntime.InferenceSession(str(path)).run(None, feed)


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("opset", [None, 13])
def test_a_layer_is_exported_in_evaluation_mode(opset, is_loaded, tmp_path):
    layer, specs = Reader(), [InputSpec([None, 1, None, None], name="image")]
    if is_loaded:
        paddle.jit.save(layer, str(tmp_path / "saved"), specs)
        paddle.onnx.export(paddle.jit.load(str(tmp_path / "saved")), tmp_path / "m", None, opset)
    else:
        paddle.onnx.export(layer, tmp_path / "m", specs, opset)
    assert layer.training
    layer.eval()
    for image in (paddle.rand([2, 1, 4, 5]), -paddle.rand([1, 1, 6, 9])):
        results = run(tmp_path / "m.onnx", image=image.numpy())
        np.testing.assert_allclose(results[0], layer(image)[0].numpy(), 1e-4, 1e-5)
        assert results[1].shape == (image.shape[0], image.shape[3])


def test_outputs_and_inputs_can_be_chosen(tmp_path):
    specs = [InputSpec([2], name="a"), InputSpec([2], name="b")]
    options = {"output_spec": [1], "input_names_after_prune": ["b"], "enable_onnx_checker": True}
    paddle.onnx.export(lambda a, b: (a + b, b * 2), str(tmp_path / "m"), specs, **options)
    assert run(tmp_path / "m.onnx", b=np.float32([1, 2]))[0].tolist() == [2, 4]


def test_bad_arguments_write_nothing(tmp_path):
    with pytest.raises(TypeError, match="expected a Layer"):
        paddle.onnx.export("model", tmp_path / "m")
    with pytest.raises(ValueError, match="prefix"):
        paddle.onnx.export(nn.ReLU(), f"{tmp_path}/", [InputSpec([2])])
    with pytest.raises(NotImplementedError, match="lgamma"):
        paddle.onnx.export(lambda x: x.lgamma(), tmp_path / "m", [InputSpec([2])])
    assert not list(tmp_path.iterdir())
