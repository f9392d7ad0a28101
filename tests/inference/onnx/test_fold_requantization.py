import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_checks import export, run, specs_of

from sampan.core import to_tensor
from sampan.nn import functional as F
from sampan.nn.ops.quantization import dequantize, quantize

ACTIVATIONS = {
    "none": (lambda x: x * -1.5, True),
    "relu": (F.relu, True),
    "relu6": (F.relu6, True),
    "reversed": (lambda x: F.relu(x) * -1.0, False),
    "hardswish": (F.hardswish, False),
}


@pytest.mark.parametrize("to_even", [False, True])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_onnx_runtime_convolves_in_integers(name, to_even, tmp_path):
    rng, (activation, is_folded) = np.random.default_rng(0), ACTIVATIONS[name]
    levels, scale = to_tensor(rng.integers(-127, 128, (8, 4, 3, 3), "int8")), to_tensor([9.0])
    steps, spread, center, bias = to_tensor(rng.uniform(0.5, 1.5, (4, 8)), "float32")
    mean, gain = to_tensor(rng.standard_normal((2, 8)), "float32")

    def rounded(x):
        return dequantize(quantize(x, scale, None, 8, to_even), scale, None, 8)

    def function(x):
        y = F.conv2d(rounded(x), dequantize(levels, steps, 0, 8), bias, padding=1)
        y = activation(F.batch_norm(y, mean, spread, gain, bias))
        return [rounded(y * spread.reshape([8, 1, 1]) + (-center).reshape([8, 1, 1]))]

    x = rng.standard_normal((2, 4, 9, 9), "float32")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    model = export(function, specs_of([x]))
    onnx.checker.check_model(model, full_check=True)
    (found,) = run(onnxruntime.InferenceSession(model.SerializeToString(), options), x)
    types = {node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node}
    assert ("QLinearConv" in types) == is_folded
    # Rounding the bias takes a few results to the next level.
    gaps = abs(found - function(to_tensor(x))[0].numpy()) / (9 / 127)
    assert gaps.max() < 1.01
    assert gaps.mean() < 0.01
