"""A file runs by the rules of the release that wrote it. The expected values are real Paddle's."""

import numpy as np
import pytest
from model_files import SAVED, V1, V2, V3, one_op, op_types, predict, save

from sampan.core import fft, linalg, ops
from sampan.core.ops.pad import pad_axes

ROW, SIGNED = np.float32([0, 1, 2, 3]), np.int64([-7, 7])
IMAGE = np.float32([[[[1, 2], [3, 4]]]])


def backwards(end):
    return {"axes": [0], "starts": [3], "ends": [end], "strides": [-1]}


def average(pads, **more):
    window = {"ksize": [2, 2], "strides": [2, 2], "paddings": pads}
    return {"pooling_type": "avg", "exclusive": False, **window, **more}


HALVES = {"X": np.float32([0.5, 2.5, -2.5, 0.49999997])}
BY_3 = {"X": SIGNED, "Y": np.int64([3, -3])}
NEAR = {"X": np.float32([0, 0, np.inf]), "Y": np.float32([1e-9, 1e-7, np.inf])}
OVERHANG = {"X": np.ones((1, 1, 2, 3), "float32")}
DOUBLED = {"X": IMAGE[..., :1, :], "Scale": np.float32([1.7])}
CASES = [
    ("strided_slice", {"Input": ROW}, backwards(-1), {V1: [3, 2, 1, 0], V2: [3, 2, 1, 0], V3: []}),
    ("strided_slice", {"Input": ROW}, backwards(-5), {V1: [3, 2, 1, 0], V2: [3, 2, 1]}),
    ("strided_slice", {"Input": ROW}, backwards(-5), {V3: [3, 2, 1, 0]}),
    (
        "set_value",
        {"Input": ROW, "ValueTensor": np.float32([9])},
        {"axes": [0], "starts": [2], "ends": [-1], "steps": [-2]},
        {V2: [9, 1, 9, 3]},
    ),
    ("round", HALVES, {}, {V1: [1, 3, -3, 0], V2: [1, 3, -3, 0], V3: [0, 2, -2, 0]}),
    ("elementwise_floordiv", BY_3, {}, {V1: [-2, -2], V2: [-3, -3]}),
    ("elementwise_mod", BY_3, {}, {V1: [-1, 1], V2: [2, -2]}),
    ("equal", NEAR, {}, {V2: [True, False, True], V3: [False, False, True]}),
    ("scale", {"X": SIGNED}, {"scale": 2.5, "bias": 1.5}, {V1: [-13, 15], V3: [-13, 15]}),
    ("hard_shrink", HALVES, {}, {V2: [0, 2.5, -2.5, 0], V3: [0.5, 2.5, -2.5, 0]}),
    ("relu6", {"X": ROW}, {"threshold": 2.0}, {V1: [0, 1, 2, 2]}),
    ("leaky_relu", {"X": ROW - 2}, {"alpha": 2.0}, {V1: [-2, -1, 0, 2], V2: [-4, -2, 0, 1]}),
    ("unique", {"X": np.int64([5, 2, 5, 1])}, {"dtype": 2}, {V1: [5, 2, 1], V2: [1, 2, 5]}),
    (
        "one_hot_v2",
        {"X": np.int64([1, 2])},
        {"depth": 2, "allow_out_of_range": True},
        {V1: [0, 1, 0, 0]},
    ),
    ("flatten2", {"X": IMAGE}, {"axis": 4}, {V1: [1, 2, 3, 4]}),
    ("pool2d", OVERHANG, average([0, 0], ceil_mode=True), {V1: [1, 0.5], V2: [1, 1]}),
    ("pool2d", OVERHANG, average([0, 0, 0, 1]), {V1: [1, 0.5], V2: [1, 1], V3: [1, 1]}),
    ("bilinear_interp", DOUBLED, {"align_corners": False}, {V1: [1, 1 + 2 / 3, 2]}),
    ("bilinear_interp_v2", DOUBLED, {"align_corners": False}, {V2: [1, 1 + 1 / 1.7, 2]}),
    ("repeat_interleave", {"X": ROW, "RepeatsTensor": np.int64([0, 2, 0, 1])}, {}, {V2: [1, 1, 3]}),
]


@pytest.mark.parametrize(
    ("type", "inputs", "attrs", "version", "expected"),
    [
        pytest.param(type, inputs, attrs, version, expected, id=f"{type}-{version}")
        for type, inputs, attrs, results in CASES
        for version, expected in results.items()
    ],
)
def test_an_op(type, inputs, attrs, version, expected, tmp_path):
    result = one_op(tmp_path, type, inputs, attrs, version)
    np.testing.assert_allclose(result.ravel().astype(float), expected, 1e-6)


@pytest.mark.parametrize(("op_versions", "expected"), [({}, [-1, 1]), ({"flip": 1}, [2, -2])])
def test_a_build_with_no_version_is_told_by_its_list_of_ops(op_versions, expected, tmp_path):
    result = one_op(tmp_path, "elementwise_mod", BY_3, {}, 0, op_versions=op_versions)
    assert result.tolist() == expected


def test_a_file_of_sampan_follows_eager_code_though_it_names_paddle_2(tmp_path):
    assert one_op(tmp_path, "equal", NEAR, {}, fetched="y.sampan_0").tolist() == [
        False,
        False,
        True,
    ]


def test_the_first_release_counted_trailing_padding(suffix):
    (result,) = predict(SAVED / f"0.1-rules/padded{suffix}", OVERHANG["X"])
    assert result.ravel().tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (linalg.inv, "inverse"),
        (linalg.slogdet, "slogdeterminant"),
        (fft.rfft, "fft_c2c"),
        (ops.lgamma, "lgamma"),
        (lambda x: ops.cummax(x, 0)[1], "cummax"),
    ],
)
def test_an_export_uses_the_op_of_paddle(function, wanted, tmp_path):
    save(tmp_path / "m", function, np.eye(2, dtype="float32"), batch=False)
    assert wanted in op_types(tmp_path / "m.pdmodel")


def test_no_abs_of_integers_is_saved_as_paddle_2_cannot_fuse_it(tmp_path):
    save(tmp_path / "m", lambda x: (x - 2).abs(), SIGNED)
    assert "abs" not in op_types(tmp_path / "m.pdmodel")
    assert predict(tmp_path / "m.pdmodel", SIGNED)[0].tolist() == [9, 5]


def test_a_reversal_is_saved_with_no_bound_that_onednn_refuses(tmp_path):
    save(tmp_path / "m", lambda x: x[::-1], ROW)
    assert "slice" not in op_types(tmp_path / "m.pdmodel")
    assert predict(tmp_path / "m.pdmodel", ROW)[0].tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize("pairs", [[(0, 0), (1, 2)], [(1, 0), (0, 0), (0, 0), (0, 3)]])
def test_no_pad_is_saved_as_onednn_crashes_on_it(pairs, tmp_path):
    x = ROW.reshape([1] * (len(pairs) - 1) + [-1])
    save(tmp_path / "m", lambda x: pad_axes(x, pairs, value=7.0), x)
    assert "pad" not in op_types(tmp_path / "m.pdmodel")
    wanted = np.pad(x, pairs, constant_values=7)
    assert predict(tmp_path / "m.pdmodel", x)[0].tolist() == wanted.tolist()
