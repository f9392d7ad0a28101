"""The expected values are those of Paddle 2.6.2."""

import numpy as np
import pytest
from model_files import one_op, op_types, predict, save
from numpy.testing import assert_allclose
from program_checks import building

from sampan import inference, io, nn, static
from sampan.autograd import grad
from sampan.core import ops, to_tensor
from sampan.inference.convert import eager
from sampan.inference.saved_model import SavedModel, read_program
from sampan.io import program_desc as desc
from sampan.nn.ops.quantization import dequantize, quantize


def floats(*numbers):
    return np.float32(numbers)


WIDE = floats([-300, -2.5, -0.5, 0.5], [1.5, 2.5, 127.4, 200])
NARROW = floats([-127, -2.5, -0.5, 0.5], [1.5, 2.5, 12.4, 63.5])
ONES = np.ones((2, 2, 2), "float32")
AWAY, EVEN = [-127, -3, -1, 1, 2, 3, 127, 127], [-128, -2, 0, 0, 2, 2, 127, 127]
STORED = {"X": WIDE, "InScale": floats(127)}
LINEAR = {"X": WIDE, "Scale": floats(127), "ZeroPoint": floats(0)}
TWO_SCALES = {"X": ONES, "Scales.0": floats(254, 127), "Scales.1": floats(21)}
PER_ROW = {"Scale": floats(254, 127), "ZeroPoint": floats(0, 0)}
CASES = [
    ("fake_quantize_abs_max", {"X": NARROW}, {}, [-127, -3, -1, 1, 2, 3, 12, 64]),
    ("fake_quantize_dequantize_abs_max", {"X": NARROW * 0}, {}, [0] * 8),
    ("fake_channel_wise_quantize_abs_max", {"X": NARROW}, {}, [-127, -3, -1, 1, 3, 5, 25, 127]),
    (
        "fake_channel_wise_quantize_dequantize_abs_max",
        {"X": NARROW},
        {"round_type": 0},
        [-127, -2, 0, 0, 1.5, 2.5, 12.5, 63.5],
    ),
    ("fake_quantize_moving_average_abs_max", STORED, {}, AWAY),
    ("fake_quantize_dequantize_moving_average_abs_max", STORED, {"round_type": 0}, EVEN),
    ("fake_quantize_range_abs_max", STORED, {}, AWAY),
    ("moving_average_abs_max_scale", {"X": WIDE}, {}, WIDE),
    ("fake_dequantize_max_abs", {"X": WIDE, "Scale": floats(6)}, {"max_range": 3.0}, WIDE * 2),
    ("fake_channel_wise_dequantize_max_abs", TWO_SCALES, {"quant_bits": [8, 4]}, [6, 6, 3, 3] * 2),
    (
        "fake_channel_wise_dequantize_max_abs",
        {"X": ONES, "Scales": floats(254, 127)},
        {},
        [2] * 4 + [1] * 4,
    ),
    ("quantize_linear", LINEAR, {"quant_axis": -1}, EVEN),
    ("quantize_linear", LINEAR, {"quant_axis": -1, "bit_length": 4}, [-8, 0, 0, 0, 0, 0, 7, 7]),
    ("quantize_linear", LINEAR, {"quant_axis": -1, "only_observer": True}, WIDE),
    (
        "dequantize_linear",
        {"X": NARROW.astype("int8"), **PER_ROW},
        {},
        [-254, -4, 0, 0, 1, 2, 12, 63],
    ),
]


@pytest.mark.parametrize(("type", "inputs", "attrs", "expected"), CASES)
def test_an_op(type, inputs, attrs, expected, tmp_path):
    result = one_op(tmp_path, type, inputs, attrs, outputs=["Y" if "linear" in type else "Out"])
    assert_allclose(result.ravel(), np.ravel(expected), 1e-6)
    assert result.dtype == "float32"


def test_the_range_of_a_float8_is_refused(tmp_path):
    with pytest.raises(ValueError, match="qmax is 448"):
        one_op(tmp_path, "quantize_linear", LINEAR, {"qmax": 448}, outputs=["Y"])


@pytest.mark.parametrize("factor", [1, 0])
def test_the_gradient_goes_straight_through(factor):
    x, weights = to_tensor(NARROW * factor, stop_gradient=False), to_tensor(WIDE)
    op = eager.LEGACY_OPS["fake_channel_wise_quantize_dequantize_abs_max"]
    (slope,) = grad((eager.call(op, {"x": x})["Out"] * weights).sum(), x)
    assert_allclose(slope.numpy(), WIDE, 1e-6)


def test_training_tracks_the_scale():
    state = {"in_scale": 127, "in_accum": 10, "in_state": 2}
    state = {name: to_tensor(floats(number)) for name, number in state.items()}
    op = eager.LEGACY_OPS["fake_quantize_dequantize_moving_average_abs_max"]
    results = eager.call(op, {"x": to_tensor(WIDE), **state})
    assert_allclose(results["Out"][0].numpy(), [-110.3571, -2.6069, -0.869, 0.869], 1e-4)
    assert_allclose([x.item() for x in state.values()], [110.3571, 309, 2.8], 1e-6)


def test_an_export_has_the_ops_of_paddle(tmp_path):
    def function(x, scale):
        return dequantize(quantize(x, scale, 0, 8, False), scale, 0, 8)

    save(tmp_path / "m", function, WIDE, scale := floats(127, 127))
    assert {"quantize_linear", "fake_channel_wise_dequantize_max_abs"} <= op_types(
        tmp_path / "m.pdmodel"
    )
    assert_allclose(predict(tmp_path / "m.json", WIDE, scale)[0].ravel(), AWAY)


def test_a_stored_scale_is_a_constant_of_the_graph(program, tmp_path):
    scale = nn.Layer().create_parameter([1], nn.ParamAttr("scale", nn.initializer.Constant(127)))
    x = static.data("x", WIDE.shape)
    static.Executor().run(static.default_startup_program())
    inference.save_inference_model(tmp_path / "m", x, x * scale)
    saved = io.read_program(tmp_path / "m.pdmodel")
    saved.blocks[0].ops[1] = desc.Op(
        "fake_quantize_dequantize_moving_average_abs_max",
        {"X": ["x"], "InScale": ["scale"]},
        {**saved.blocks[0].ops[1].outputs, "OutScale": ["scale"]},
        {"is_test": True},
    )
    (tmp_path / "m.pdmodel").write_bytes(io.serialize_program(saved))
    model = SavedModel.find(tmp_path / "m.pdmodel")
    code = model.graph(model.program.inputs, True).instructions
    assert [each.op for each in code] == [quantize, dequantize]
    assert code[0].arguments[1].constant.item() == 127


def test_an_exported_scale_stays_when_the_model_trains(tmp_path):
    save(tmp_path / "m", lambda x: quantize(x, ops.full([1], 127.0), None, 8, True), WIDE)
    with building() as program:
        saved = read_program(tmp_path / "m.json")
        y = saved.build({"x0": static.data("x0", WIDE.shape)}, training=True)[saved.outputs[0]]
    assert static.Executor().run(program, {"x0": WIDE}, [y])[0].ravel().tolist() == EVEN
